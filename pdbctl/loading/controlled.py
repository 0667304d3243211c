"""A cluster's snapshot as it would be once pdbctl's controller had run on it."""

from collections.abc import Collection

from msgspec.structs import replace

from pdbctl.drain.snapshot import Snapshot
from pdbctl.inventory.pod_scan import PodScan
from pdbctl.loading import files, simulation
from pdbctl.model.objects import Kind


def with_the_controllers_budgets(
    snapshot: Snapshot, managed: Collection[Kind]
) -> tuple[Snapshot, int]:
    """The snapshot with the PDBs that the controller would keep, and how many of them are new."""
    groups = dict(snapshot.pods)
    added = 0
    for namespace, store in snapshot.stores.items():
        if not store.config.managed.covers(namespace) or groups[namespace].too_complex:
            continue
        before = dict(store.budgets)
        scan = PodScan(store, of_all_pods=True)
        for group in groups[namespace]:
            for pod in group.pods:
                scan.add(pod)
        store.record(scan)
        files.run_the_controller(store, tuple(managed), snapshot.now)
        groups[namespace] = groups[namespace].regrouped()
        for name, budget in list(store.budgets.items()):
            if name not in before or before[name].spec != budget.spec:
                simulation.recount(store, budget, groups[namespace])
        added += len(store.budgets.keys() - before.keys())
    return replace(snapshot, pods=groups), added
