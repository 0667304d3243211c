"""The loop that looks at each draining node. Its keys are the nodes' names."""

import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import anyio

from pdbctl.controller import failures
from pdbctl.controller.context import Context, ControlLoop
from pdbctl.controller.drains.judge import Judge
from pdbctl.controller.drains.teller import Teller
from pdbctl.drain import eviction
from pdbctl.drain.findings import Finding
from pdbctl.drain.patience import Hold, Patience
from pdbctl.inventory.changes import Change, WorkloadChanged
from pdbctl.inventory.view import NamespaceView
from pdbctl.kube import codecs, drains
from pdbctl.kube.errors import KubeError, UnreadableError
from pdbctl.kube.reader import Reader
from pdbctl.model import limits, ownership
from pdbctl.model.objects import Budget, ObjectKey, Pod
from pdbctl.model.pods import workload_of
from pdbctl.model.selectors import Labels
from pdbctl.runtime.loop import Done, Result

_WORKERS = 3  # few, so that a whole pool's cordon leaves time for the PDBs
_GATHER = 1.0  # one eviction changes its PDB several times
_FASTEST, _SLOWEST = 5.0, 300.0


class _Case(NamedTuple):
    """Between full looks, a judgement stands for as long as these do."""

    versions: tuple[tuple[ObjectKey, int], ...]  # of the PDBs
    refused: tuple[str, ...]  # the pods' UIDs


@dataclass
class _Drain:
    uid: str
    started: float
    patience: Patience
    next_full_look: float = 0
    labels: dict[str, list[Labels]] = field(default_factory=dict)  # of its pods, by namespace
    budgets: set[ObjectKey] = field(default_factory=set)  # those over its pods
    judged: dict[_Case, list[Finding]] = field(default_factory=dict)


class DrainLoop(ControlLoop[str]):
    def __init__(self, context: Context) -> None:
        super().__init__("drains", context, most_workers=_WORKERS)
        self._judge, self._teller = Judge(context), Teller(context)
        self._drains: dict[str, _Drain] = {}
        self._nodes: dict[ObjectKey, drains.NodeState] = {}
        context.metrics.draining_nodes.set_function(lambda: len(self._nodes) * self.running)
        context.metrics.budget_blocking.series = self._blocking_budgets
        if context.settings.watch_drains and not context.settings.namespaced:
            codec = drains.nodes(context.settings.drain_taints)
            source = context.sources.add(codec, lambda _, node: node.is_draining, optional=True)
            self._nodes = source.store
            self.follow(source.changes, lambda key, _: [key.name])
            self.follow(context.stores.any_budget, self._nodes_under, after=_GATHER)
            # A relist says nothing of a PDB out of scope that has gone.
            self.follow(
                context.sources.informer(codecs.BUDGETS.resource.kind).listed, self.all_keys
            )
        if context.settings.webhook_address:
            self.follow(context.stores.changes, self._nodes_left_to_surge, after=_GATHER)

    async def run(self) -> None:
        try:
            await super().run()
        finally:
            self._drains.clear()
            self._teller.forget_all()

    def all_keys(self) -> list[str]:
        return [key.name for key in self._nodes]

    def log_fields(self, node: str) -> dict[str, str]:
        return {"node": node}

    async def reconcile(self, node: str) -> Result:
        state, now = self._nodes.get(ObjectKey("", node)), anyio.current_time()
        if node in self._drains and self._drains[node].uid != (state and state.uid):
            self._teller.ended(node, self._drains.pop(node).patience.update({}, now)[1])
        if state is None:
            return Done()
        patience = Patience(self.context.settings.drain_patience)
        drain = self._drains.setdefault(node, _Drain(state.uid, now, patience))
        if is_full := now >= min(drain.next_full_look, drain.patience.next_due()):
            drain.next_full_look = now + min(max(now - drain.started, _FASTEST), _SLOWEST)
            drain.judged.clear()
        holds, retry_in = await self._look(node, drain)
        due, ended = drain.patience.update(holds, now)
        self._teller.ended(node, ended)
        self._teller.blocked(node, drain.uid, drain.patience.blocks, due, repeat=is_full)
        again_at = min(drain.next_full_look, drain.patience.next_due(), now + retry_in)
        return Done(max(again_at - anyio.current_time(), 0))

    async def _look(self, node: str, drain: _Drain) -> tuple[dict[ObjectKey, Hold], float]:
        """A namespace that can't be judged stops no other. The number is when to try it again."""
        here: defaultdict[str, list[Pod]] = defaultdict(list)
        async for pod in Reader(self.context.client, codecs.PODS, on_node=node).each():
            if eviction.drain_would_evict(pod) and eviction.is_alive(pod):
                here[pod.namespace].append(pod)
        drain.labels = {name: [pod.labels for pod in pods] for name, pods in here.items()}
        holds: dict[ObjectKey, Hold] = {}
        retry_in = math.inf
        for namespace, pods in here.items():
            try:
                holds |= await self._holds(drain, pods)
            except (KubeError, limits.TooComplexError) as error:
                cause = error if isinstance(error, KubeError) else UnreadableError(str(error))
                wait = failures.report("pass_failed", cause, namespace=namespace)
                if cause.is_transient and not isinstance(cause, UnreadableError):
                    retry_in = min(retry_in, max(wait, _FASTEST))
                told = ((key, it) for key, it in drain.patience.blocks.items() if it.is_told)
                holds |= {key: it.hold for key, it in told if key.namespace == namespace}
        return holds, retry_in

    async def _holds(self, drain: _Drain, pods: list[Pod]) -> dict[ObjectKey, Hold]:
        judged, view = drain.judged, await self._judge.view_of(pods[0].namespace)
        under: defaultdict[ObjectKey, set[str]] = defaultdict(set)
        refused: defaultdict[tuple[str, ...], list[Pod]] = defaultdict(list)
        budgets: dict[str, Budget] = {}
        for pod in pods:
            with limits.bounded():
                over = view.budgets_selecting(pod.labels)
            for each in over:
                budgets[each.name] = each
                under[each.key].add(pod.uid)
            if eviction.is_refused(pod, over):
                refused[tuple(each.name for each in over)].append(pod)
        drain.budgets.update(under)
        cases = {
            _Case(
                tuple((budgets[name].key, budgets[name].version) for name in names),
                tuple(pod.uid for pod in theirs),
            ): names
            for names, theirs in refused.items()
        }
        new = [case for case in cases if case not in judged]
        if theirs := [pod for case in new for pod in refused[cases[case]]]:
            over = [budgets[name] for case in new for name in cases[case]]
            found = await self._judge.blocks(view, over, theirs)
            judged |= {case: [it for it in found if it.pdbs == cases[case]] for case in new}
        findings = (finding for case in cases for finding in judged[case])
        worst_last = sorted(findings, key=lambda it: (not it.is_left_to_surge, -it.severity.rank))
        return {
            budget.key: Hold(
                finding,
                frozenset(under[budget.key]),
                budget.uid,
                _time_for_surge(view, refused[finding.pdbs]) if finding.is_left_to_surge else 0,
            )
            for finding in worst_last
            for budget in map(budgets.__getitem__, finding.pdbs)
        }

    def _nodes_under(self, key: ObjectKey, budget: Budget) -> list[str]:
        near = {name: it for name, it in self._drains.items() if key.namespace in it.labels}
        if not near:
            return []
        is_new = not (budget.status_is_current or ownership.is_managed(budget))
        may_block = is_new or budget.is_blocking

        def selects_a_pod(drain: _Drain) -> bool:
            selector = budget.spec.selector
            return bool(selector and any(map(selector.matches, drain.labels[key.namespace])))

        with suppress(limits.TooComplexError), limits.bounded():
            return [
                name
                for name, drain in near.items()
                if key in drain.budgets or (may_block and selects_a_pod(drain))
            ]
        return list(near)

    def _nodes_left_to_surge(self, _: NamespaceView, change: Change) -> list[str]:
        """A surge that has given up leaves its pod to the PDB."""
        if not (isinstance(change, WorkloadChanged) and change.new and change.new.rolling):
            return []
        record, woken = change.new.rolling.record, []
        for name, drain in self._drains.items() if record and record.failed else ():
            if change.key.namespace in drain.labels:
                drain.judged = {}  # not cleared, since a look in progress would refill it
                woken.append(name)
        return woken

    def _blocking_budgets(self) -> Iterator[tuple[ObjectKey, float]]:
        for store in self.context.stores if self.running else ():
            yield from ((each.key, 1) for each in store.budgets.values() if each.is_blocking)


def _time_for_surge(view: NamespaceView, pods: list[Pod]) -> float:
    """One that is under way has its own deadline. One that has yet to start may never do so."""
    makers = list(filter(None, map(view.workloads.get, filter(None, map(workload_of, pods)))))
    if any(each.rolling and each.rolling.record for each in makers):
        return math.inf
    return max((view.policy_of(each).surge_timeout.value for each in makers), default=0)
