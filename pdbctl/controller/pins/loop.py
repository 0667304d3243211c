"""When to look for what pins nodes.

A *suspect* is a workload that might pin one: its PDB allows no eviction, two PDBs select it, or a
pod of it is marked do-not-disrupt. Only suspects are judged in full, and at rest only they are
resynced. A cause is reported once it has lasted for the *patience*, which is `drain_patience`.
"""

import time
from collections.abc import Collection, Iterable, Mapping

import anyio
from msgspec.structs import replace

from pdbctl.check.codes import Code
from pdbctl.check.pin_rules import Pin
from pdbctl.check.pins import NodePins
from pdbctl.check.standing import standing_pins
from pdbctl.controller.context import Context, ControlLoop
from pdbctl.controller.pins.reporter import PinReporter
from pdbctl.controller.pod_cache import PodChange
from pdbctl.drain.snapshot import Snapshot
from pdbctl.inventory.changes import (
    Change,
    NamespaceChanged,
    OwnBudgetChanged,
    UserBudgetChanged,
    WindowsChanged,
    WorkloadChanged,
)
from pdbctl.model.objects import Budget, Node, ObjectKey
from pdbctl.platforms.autoscalers import Autoscalers
from pdbctl.platforms.karpenter import ANY_REASON
from pdbctl.runtime.loop import Done, Result
from pdbctl.runtime.turns import in_turns
from pdbctl.tracking import snapshots
from pdbctl.tracking.pinning import NODES, Causes, PinCause, might_pin, owners_in
from pdbctl.tracking.pods import WorkloadName

_EVERYTHING = WorkloadName("", "", "")  # the key of a search through all workloads
# A look waits this long after a change, or for this part of the patience, and takes in any others.
_LONGEST_DELAY = 10.0
_DELAYS_IN_THE_PATIENCE = 8
_REST_FOR_EACH_SECOND_OF_WORK = 2
_AS_KARPENTER_SEES_IT = Autoscalers(reasons=ANY_REASON)


class PinLoop(ControlLoop[WorkloadName]):
    """Its keys are workloads, `_EVERYTHING` for a search, and `NODES` for nodes' own pins."""

    def __init__(self, context: Context) -> None:
        super().__init__("pins", context, most_workers=1)
        self._patience = context.stores.config.drain_patience
        self._causes = Causes(self._patience)
        self._reporter = PinReporter(context, told=self._causes_told)
        self._suspects: set[WorkloadName] = set()
        # One look judges all workloads that share a PDB. These need no look until they change,
        # or until the time given, since the one that they were judged with may be gone by then.
        self._judged_with_another: dict[WorkloadName, float] = {}
        if context.nodes is None:
            return
        delay = min(self._patience / _DELAYS_IN_THE_PATIENCE, _LONGEST_DELAY)
        # The search needs both caches, and either may be the last to catch up.
        self.follow(context.pod_cache.caught_up, lambda: [_EVERYTHING])
        self.follow(context.nodes.caught_up, lambda: [_EVERYTHING])
        self.follow(context.pod_cache.changes, self._of_a_pod, after=delay)
        self.follow(context.stores.all_changes, self._of_a_change, after=delay)
        self.follow(context.nodes.changes, self._of_a_node, after=delay)

    async def run(self) -> None:
        """Starts afresh, since another leader may have reported anything in the meantime."""
        self._causes = Causes(self._patience)
        self._suspects.clear()
        self._judged_with_another.clear()
        self.queue.add(_EVERYTHING)
        await super().run()

    def all_keys(self) -> list[WorkloadName]:
        return self._changed([NODES, *self._suspects])

    def log_fields(self, key: WorkloadName) -> dict[str, str]:
        return {}  # A line is about a cause, which may be several workloads'.

    async def reconcile(self, key: WorkloadName) -> Result:
        if not self._is_current():
            return Done()
        if key == _EVERYTHING:
            await self._find_the_suspects()
            return Done()
        judged_for = self._judged_with_another.get(key, 0) - self.context.clock()
        if judged_for > 0:
            return Done(again_in=judged_for)
        if key != NODES and key not in self._suspects and not self._might_pin(key):
            return Done()
        began = time.perf_counter()
        look_again_at = self._look_at_the_nodes() if key == NODES else self._look_at(key)
        await anyio.sleep((time.perf_counter() - began) * _REST_FOR_EACH_SECOND_OF_WORK)
        return Done(again_in=max(look_again_at - self.context.clock(), 0))

    async def _find_the_suspects(self) -> None:
        async for workload in in_turns(list(self.context.pod_cache.pods.workloads())):
            if self._might_pin(workload):
                self._suspects.add(workload)
        for key in self.all_keys():
            self.queue.add(key, backlog=True)

    def _look_at(self, key: WorkloadName) -> float:
        """Judges a workload and those that share its PDBs. Returns when to look again."""
        context = self.context
        stores = context.stores
        snapshot = snapshots.of_workload(
            key, context.pod_cache.pods, stores.view, stores.config, context.clock()
        )
        owners = owners_in(snapshot)
        judged = {key, *owners.values()}
        self._suspects -= judged
        self._suspects.update(filter(self._might_pin, judged))
        cached_nodes = self._nodes()
        node_keys = [ObjectKey("", name) for name in {pod.node for pod in snapshot.all_pods()}]
        nodes = [cached_nodes[node_key] for node_key in node_keys if node_key in cached_nodes]
        standing = standing_pins(replace(snapshot, autoscalers=_AS_KARPENTER_SEES_IT), nodes)
        changes = self._causes.looked(judged, owners, _worth_telling(standing.pins), snapshot.now)
        self._reporter.tell(changes)
        look_again_at = min(changes.next_due, standing.may_change_at)
        self._judged_with_another |= dict.fromkeys(judged - {key}, look_again_at)
        return look_again_at

    def _look_at_the_nodes(self) -> float:
        now = self.context.clock()
        snapshot = Snapshot(
            now, stores={}, pods={}, deployments={}, autoscalers=_AS_KARPENTER_SEES_IT
        )
        annotated = (node for node in self._nodes().values() if node.annotations)
        changes = self._causes.looked([NODES], {}, standing_pins(snapshot, annotated).pins, now)
        self._reporter.tell(changes)
        return changes.next_due

    def _might_pin(self, workload: WorkloadName) -> bool:
        pods = self.context.pod_cache.pods.of(workload)
        return bool(pods) and might_pin(self.context.stores.view(workload.namespace), pods)

    def _nodes(self) -> Mapping[ObjectKey, Node]:
        return self.context.nodes.store if self.context.nodes else {}

    def _is_current(self) -> bool:
        nodes = self.context.nodes
        return nodes is not None and nodes.is_current and self.context.pod_cache.is_current

    def _causes_told(self) -> list[PinCause]:
        """The causes that were reported, but none on a standby or while a cache is stale."""
        return list(self._causes.told()) if self.running and self._is_current() else []

    def _changed(self, workloads: Iterable[WorkloadName]) -> list[WorkloadName]:
        """Marks each workload as needing a look of its own, and returns the keys to wake."""
        keys = list(workloads)
        for key in keys:
            self._judged_with_another.pop(key, None)
        return keys

    def _of_a_pod(self, change: PodChange) -> Collection[WorkloadName]:
        if not change.matters:
            return ()
        return self._changed({WorkloadName.of(pod) for pod in (change.old, change.new) if pod})

    def _of_a_change(self, change: Change) -> Collection[WorkloadName]:
        match change:
            case OwnBudgetChanged(_, old, new) | UserBudgetChanged(old, new):
                return self._changed(self._under(old, new))
            case WorkloadChanged(key, _, _):
                return self._changed(self._suspects & {WorkloadName(*key)})
            case NamespaceChanged() | WindowsChanged():  # They may turn surge on or off.
                return self._changed(self._suspects)
        return ()

    def _under(self, old: Budget | None, new: Budget | None) -> set[WorkloadName]:
        """The workloads that a PDB selects or selected, unless its change cannot alter any pin."""
        if old and new and old.spec == new.spec:
            is_open = old.status.disruptions_allowed > 0 and new.status.disruptions_allowed > 0
            if is_open and old.waived_codes == new.waived_codes:
                return set()
        workloads: set[WorkloadName] = set()
        for budget in (old, new):
            if budget and budget.spec.selector:
                selector = budget.spec.selector
                pods = self.context.pod_cache.pods.selected_by(budget.namespace, selector)
                workloads.update(map(WorkloadName.of, pods))
        return workloads

    def _of_a_node(self, key: ObjectKey, _: Node | None) -> Collection[WorkloadName]:
        on_the_node = map(WorkloadName.of, self.context.pod_cache.pods.on_node(key.name))
        return self._changed([NODES, *self._suspects.intersection(on_the_node)])


def _worth_telling(pins: NodePins) -> NodePins:
    """The pins, less those that end by themselves, and a node's own, which `NODES` covers."""

    def is_worth_telling(pin: Pin) -> bool:
        is_temporary = pin.finding.code is Code.PINNED and not pin.is_lasting
        return bool(pin.finding.namespace) and not is_temporary

    return {node: list(filter(is_worth_telling, own)) for node, own in pins.items()}
