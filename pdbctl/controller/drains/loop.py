"""The loop that looks at each draining node. Its keys are the nodes' names."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

import anyio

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
from pdbctl.model.selectors import Labels
from pdbctl.runtime.loop import Done, Result

_WORKERS = 3  # few, so that a whole pool's cordon leaves time for the PDBs
_GATHER = 1.0  # one eviction changes its PDB several times
_FASTEST, _SLOWEST = 5.0, 300.0

# All that a judgement is known to rest on: the PDBs with their versions, and the refused pods.
_Evidence = tuple[tuple[Budget, ...], tuple[str, ...]]


@dataclass
class _Drain:
    uid: str
    started: float
    patience: Patience
    next_full_look: float = 0
    labels: dict[str, list[Labels]] = field(default_factory=dict)  # of its pods, by namespace
    budgets: set[ObjectKey] = field(default_factory=set)  # those over its pods
    judged: dict[tuple[ObjectKey, ...], tuple[_Evidence, list[Finding]]] = field(
        default_factory=dict
    )


class DrainLoop(ControlLoop[str]):
    def __init__(self, context: Context) -> None:
        super().__init__("drains", context, most_workers=_WORKERS)
        self._judge, self._teller = Judge(context), Teller(context)
        self._drains: dict[str, _Drain] = {}
        self._nodes: dict[ObjectKey, drains.NodeState] = {}
        context.metrics.draining_nodes.set_function(lambda: len(self._nodes) * self.running)
        context.metrics.budget_blocking.series = self._blocking_budgets
        if context.settings.watch_drains:
            codec = drains.nodes(context.settings.drain_taints)
            source = context.sources.add(codec, lambda _, node: node.is_draining, optional=True)
            self._nodes = source.store
            self.follow(source.changes, lambda key, _: [key.name])
            self.follow(context.stores.any_budget, self._nodes_under, after=_GATHER)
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
        holds, failure = await self._look(node, drain)
        due, ended = drain.patience.update(holds, now)
        self._teller.ended(node, ended)
        self._teller.blocked(node, drain.uid, drain.patience.blocks, due, repeat=is_full)
        if failure:
            raise failure
        again_at = min(drain.next_full_look, drain.patience.next_due())
        return Done(max(again_at - anyio.current_time(), 0))

    async def _look(
        self, node: str, drain: _Drain
    ) -> tuple[dict[ObjectKey, Hold], KubeError | None]:
        """A namespace that can't be judged keeps what was known of it, and stops no other."""
        here: defaultdict[str, list[Pod]] = defaultdict(list)
        async for pod in Reader(self.context.client, codecs.PODS, on_node=node).each():
            if eviction.drain_would_evict(pod) and eviction.is_alive(pod):
                here[pod.namespace].append(pod)
        drain.labels = {name: [pod.labels for pod in pods] for name, pods in here.items()}
        holds: dict[ObjectKey, Hold] = {}
        failure = None
        for namespace, pods in here.items():
            try:
                holds |= await self._holds(node, drain, pods)
            except (KubeError, limits.TooComplexError) as error:
                failure = error if isinstance(error, KubeError) else UnreadableError(str(error))
                known = drain.patience.blocks.items()
                holds |= {key: it.hold for key, it in known if key.namespace == namespace}
        return holds, failure

    async def _holds(self, node: str, drain: _Drain, pods: list[Pod]) -> dict[ObjectKey, Hold]:
        view = await self._judge.view_of(pods[0].namespace)
        under: defaultdict[ObjectKey, set[str]] = defaultdict(set)
        refused: dict[tuple[ObjectKey, ...], tuple[list[Budget], list[Pod]]] = {}
        for pod in pods:
            with limits.bounded():
                budgets = view.budgets_selecting(pod.labels)
            for key in (keys := tuple(each.key for each in budgets)):
                under[key].add(pod.uid)
            if eviction.is_refused(pod, budgets):
                refused.setdefault(keys, (budgets, []))[1].append(pod)
        drain.budgets.update(under)
        holds: dict[ObjectKey, Hold] = {}
        for keys, (budgets, theirs) in refused.items():
            evidence = tuple(budgets), tuple(pod.uid for pod in theirs)
            if keys not in drain.judged or drain.judged[keys][0] != evidence:
                drain.judged[keys] = evidence, await self._judge.blocks(node, view, budgets, theirs)
            for finding, budget in ((it, pdb) for it in drain.judged[keys][1] for pdb in budgets):
                other = holds.get(budget.key)
                if other is None or finding.severity.rank < other.finding.severity.rank:
                    holds[budget.key] = Hold(finding, frozenset(under[budget.key]), budget.uid)
        return holds

    def _nodes_under(self, key: ObjectKey, budget: Budget) -> list[str]:
        near = {name: it for name, it in self._drains.items() if key.namespace in it.labels}
        if not near:
            return []
        is_new = not (budget.status_is_current or ownership.is_managed(budget))

        def selects_a_pod(drain: _Drain) -> bool:
            selector = budget.spec.selector
            return bool(selector and any(map(selector.matches, drain.labels[key.namespace])))

        with suppress(limits.TooComplexError), limits.bounded():
            return [
                name
                for name, drain in near.items()
                if key in drain.budgets or (is_new and selects_a_pod(drain))
            ]
        return list(near)

    def _nodes_left_to_surge(self, _: NamespaceView, change: Change) -> list[str]:
        """A surge that has given up leaves its pod to the PDB."""
        if not (isinstance(change, WorkloadChanged) and change.new and change.new.rolling):
            return []
        record, woken = change.new.rolling.record, []
        for name, drain in self._drains.items() if record and record.failed else ():
            if any(each.hold.finding.is_left_to_surge for each in drain.patience.blocks.values()):
                drain.judged.clear()
                woken.append(name)
        return woken

    def _blocking_budgets(self) -> Iterator[tuple[ObjectKey, float]]:
        for store in self.context.stores if self.running else ():
            yield from ((each.key, 1) for each in store.budgets.values() if each.is_blocking)
