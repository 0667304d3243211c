"""The loops that list live pods, when templates can't tell which PDB selects them."""

from collections.abc import Iterator
from contextlib import suppress

from pdbctl.budgets import lookups
from pdbctl.budgets.decision import decide
from pdbctl.budgets.verdict import Reason
from pdbctl.controller.context import Context, ControlLoop, WorkloadLoop
from pdbctl.inventory.pod_scan import PodScan
from pdbctl.inventory.store import NamespaceStore
from pdbctl.inventory.view import NamespaceView
from pdbctl.model import pods
from pdbctl.model.limits import TooComplexError
from pdbctl.model.objects import ObjectKey, WorkloadKey
from pdbctl.runtime.loop import Done, Result


class UserBudgetLookupLoop(ControlLoop[ObjectKey]):
    """Finds whose pods a user's PDB selects."""

    def __init__(self, context: Context) -> None:
        super().__init__("pod-lookups", context)
        self.follow(context.stores.changes, lookups.users_budgets)
        self.follow(context.stores.changes, lookups.strays_to_recheck, after=lookups.REPEAT)

    def keys_in(self, view: NamespaceView) -> list[ObjectKey]:
        return [view.budgets[name].key for name in view.users]

    def log_fields(self, key: ObjectKey) -> dict[str, str]:
        return {"namespace": key.namespace, "pdb": key.name}

    async def reconcile(self, key: ObjectKey) -> Result:
        store = self.context.stores[key.namespace]
        store.users.recount(key.name)
        if store.users.is_in_doubt(key.name) and not store.budgets[key.name].unreadable:
            await self._look_up(store, key)
        return Done(lookups.REPEAT) if lookups.may_come_to_overlap(store, key.name) else Done()

    async def _look_up(self, store: NamespaceStore, key: ObjectKey) -> None:
        """Records the workloads whose live pods the PDB selects."""
        selector = store.budgets[key.name].spec.selector
        workloads: set[WorkloadKey] = set()
        async for pod in self.context.pods(key.namespace, selector):
            with suppress(TooComplexError), store.limit:
                workloads |= store.workloads_of(pod)
        # If the PDB has changed meanwhile, that change has queued a lookup of its own.
        if store.users.is_in_doubt(key.name) and store.budgets[key.name].spec.selector == selector:
            store.saw_pods_of(key.name, workloads, complete=True)


class ForeignPodLookupLoop(WorkloadLoop):
    """Finds other controllers' pods under our own PDBs."""

    def __init__(self, context: Context) -> None:
        super().__init__("stranger-lookups", context)
        self.follow(context.stores.changes, lookups.own_budgets)
        self.follow(context.stores.changes, lookups.with_own_pods_kept_out)
        self.follow(context.stores.changes, lookups.with_known_foreign_pods, after=lookups.REPEAT)

    def keys_in(self, view: NamespaceView) -> Iterator[WorkloadKey]:
        yield from view.own.foreign_pods
        yield from (key for key in view.own if lookups.may_hold_foreign_pods(view, key))

    async def reconcile(self, key: WorkloadKey) -> Result:
        store = self.context.stores[key.namespace]
        if lookups.may_hold_foreign_pods(store, key) or self._has_lost_its_pdb(store, key):
            selector = pods.base_selector(store.workloads[key])
            scan = await PodScan(store).read(self.context.pods(key.namespace, selector))
            store.record(scan, complete_for=key)
        return Done(lookups.REPEAT) if self._has_lost_its_pdb(store, key) else Done()

    def _has_lost_its_pdb(self, view: NamespaceView, key: WorkloadKey) -> bool:
        """Whether foreign pods deny the workload a PDB, so that no status would show them go."""
        if key not in view.own.foreign_pods:
            return False
        return decide(view, key, self.context.clock()).verdict.reason is Reason.SELECTOR_OVERLAP
