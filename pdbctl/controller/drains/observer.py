"""What holds up one node's pods, found with `check`'s rules and as few requests as will do."""

import math
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from operator import attrgetter

from msgspec.structs import replace

from pdbctl.check import run
from pdbctl.check.facts import Blocked, Facts
from pdbctl.check.findings import Finding
from pdbctl.check.remedies import Remedies
from pdbctl.controller.context import Context
from pdbctl.controller.drains.timers import BlockKey, Observation
from pdbctl.drain.outcome import Surges
from pdbctl.inventory.store import NamespaceStore
from pdbctl.kube.decoding import codecs
from pdbctl.kube.reader import Reader
from pdbctl.kube.transport import errors
from pdbctl.loading.cluster import for_blocked_pods, from_cache
from pdbctl.loading.reads import Reads
from pdbctl.model.objects import Kind, ObjectKey, Pod

# An explanation is kept while the same versions of the PDBs refuse the same pods, by their UIDs.
_Case = tuple[tuple[tuple[ObjectKey, int], ...], tuple[str, ...]]
_Findings = dict[tuple[str, ...], Finding]  # by the names of the PDBs


class NodeObserver:
    def __init__(self, context: Context, node: str) -> None:
        self._context, self._node = context, node
        self._explained: dict[_Case, tuple[Finding | None, Sequence[str]]] = {}
        self.pods: dict[str, list[Pod]] = {}  # those that a drain would evict, by namespace
        self.budgets: set[ObjectKey] = set()  # every PDB that has selected one of them

    def forget_explanations(self) -> None:
        self._explained = {}  # not `clear`, or an `observe` in flight would put stale ones back

    async def list_pods(self) -> None:
        found: defaultdict[str, list[Pod]] = defaultdict(list)
        async for pod in Reader(self._context.client, codecs.PODS, on_node=self._node).each():
            if pod.is_drainable and not pod.is_finished:
                found[pod.namespace].append(pod)
        self.pods = dict(found)

    async def observe(self, namespace: str) -> dict[BlockKey, Observation]:
        """The cached PDBs show which pods are blocked. It reads more only to explain why."""
        reads = Reads(self._context.client, self._context.stores.config, namespace)
        explained, cache = self._explained, await self._cache_of(reads)
        snapshot = from_cache(cache, self.pods[namespace], self._context.clock())
        here = Facts(snapshot, namespace, self._node)
        if here.groups.too_complex:
            raise run.NotCheckedError(here.groups.too_complex)
        # The cache moves on during a read, so all that is needed of it is taken first.
        under, seen = here.groups.by_budget, _blocks_with_no_pdb(here)
        budgets = {name: cache.budgets[name] for name in under}
        self.budgets.update(each.key for each in budgets.values())
        cases = {_case_of(each, cache): each for each in here.blocked}
        if new := {case: each for case, each in cases.items() if case not in explained}:
            found = await self._explain(reads, cache, list(new.values()))
            explained |= {case: (found.get(it.budgets), reads.notes) for case, it in new.items()}
        for case, blocked in cases.items():
            finding, notes = explained[case]
            wait = _time_for_surge(here, blocked) if finding and finding.is_left_to_surge else 0
            for name in blocked.budgets:
                key, uid = BlockKey(namespace, name), budgets[name].uid
                if finding and (key not in seen or _is_as_bad(finding, seen[key].finding)):
                    pods = frozenset(each.pod.uid for each in here.evictions_in(under[name]))
                    seen[key] = Observation(finding, pods, uid, wait, notes)
        return seen

    async def _cache_of(self, reads: Reads) -> NamespaceStore:
        """A drain also meets namespaces that pdbctl doesn't cache, whose PDBs are listed here."""
        if reads.config.covers(reads.namespace):
            return self._context.stores[reads.namespace]
        store = NamespaceStore(replace(reads.config, kinds=tuple(Kind)))
        with suppress(errors.ForbiddenError):
            async for budget in reads.each(codecs.BUDGETS):
                store.put_budget(budget.name, budget)
        return store

    async def _explain(self, reads: Reads, cache: NamespaceStore, new: list[Blocked]) -> _Findings:
        pods = [pod for each in new for pod in each.pods]
        budgets = [cache.budgets[name] for each in new for name in each.budgets]
        snapshot = await for_blocked_pods(reads, cache, pods, budgets, self._context.clock())
        if not snapshot.stores:  # the PDBs were deleted during the reads
            return {}
        facts = Facts(snapshot, reads.namespace, self._node)
        found = {each.pdbs: each for each in run.budget_blocks(facts, Remedies(facts))}
        if not found and (unreadable := snapshot.unreadable(reads.namespace)):
            raise run.NotCheckedError(unreadable[0])
        return found


def _case_of(blocked: Blocked, cache: NamespaceStore) -> _Case:
    versions = tuple((cache.budgets[it].key, cache.budgets[it].version) for it in blocked.budgets)
    return versions, tuple(pod.uid for pod in blocked.pods)


def _is_as_bad(one: Finding, other: Finding) -> bool:
    """A PDB with several findings is reported by its worst."""
    mildness = attrgetter("is_left_to_surge", "severity.rank")
    return bool(mildness(one) <= mildness(other))


def _blocks_with_no_pdb(here: Facts) -> dict[BlockKey, Observation]:
    """The blocks that the rules about single pods find. Those with one code count as one."""
    blocks = [each for each in run.pod_findings(here) if each.severity.is_a_block]
    seen = {}
    for code, finding in {each.code: each for each in reversed(blocks)}.items():
        pods = tuple(each.pods[0] for each in blocks if each.code is code)
        key = BlockKey(here.namespace, code=code)
        seen[key] = Observation(replace(finding, pods=pods), frozenset(pods))
    return seen


def _time_for_surge(here: Facts, blocked: Blocked) -> float:
    """A surge that is under way has its own deadline. One that has yet to start may never do so."""
    outcomes = here.evictions_in(blocked.groups)
    if any(isinstance(each, Surges) and each.under_way for each in outcomes):
        return math.inf
    workloads = (each.workload for each in blocked.groups if each.workload)
    return max((here.view.policy_of(each).surge_timeout.value for each in workloads), default=0)
