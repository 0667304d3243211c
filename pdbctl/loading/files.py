"""Loading a snapshot from manifests, as they would be once applied and with every pod ready."""

from collections import defaultdict

from msgspec.structs import replace

from pdbctl.budgets.forecast import forecast
from pdbctl.drain.snapshot import Objects, Snapshot
from pdbctl.inventory.store import NamespaceStore
from pdbctl.loading import simulation
from pdbctl.loading.manifests.definitions import Conflict
from pdbctl.loading.manifests.objects import Manifests
from pdbctl.model.objects import Kind, Pod
from pdbctl.model.values import counted
from pdbctl.policy.rules import NAME_LABEL, asked_by

_MOST_NAMED = 10  # namespaces in one note


def for_plan(manifests: Manifests, now: float, *, at_minimum: bool = False) -> Snapshot:
    """The workloads and PDBs that are in scope, with no pods."""
    config = manifests.config
    notes = []
    everything = list(manifests.workloads(at_minimum=at_minimum))
    workloads = [workload for workload in everything if workload.key.kind in config.kinds]
    if rollouts := len(everything) - len(workloads):
        notes.append(f"skipped {counted(rollouts, 'Rollout')}; see --enable-rollouts")
    objects: Objects = [*workloads, *manifests.budgets.values()]
    names = {item.key.namespace for item in objects}
    left_out = {name for name in names if not manifests.is_in_scope(name)}
    if left_out:
        notes.append(f"left out, as out of scope: {', '.join(sorted(left_out))}; see -A")
    undescribed = sorted(names - left_out - manifests.namespaces.keys())
    if undescribed and asked_by(config.rules).namespace_labels - {NAME_LABEL}:
        listed = ", ".join(undescribed[:_MOST_NAMED])
        notes.append(f"no Namespace in these files for {listed}, so rules see no labels on it")
    objects = [item for item in objects if item.key.namespace not in left_out]
    snapshot = replace(
        Snapshot.of(config, now, [*manifests.namespaces.values()], objects),
        shared_claims={key for key, is_shared in manifests.claim_is_shared.items() if is_shared},
        notes=notes,
        is_simulated=True,
        skipped_kinds=manifests.skipped,
        places=manifests.places,
        services_by_hash=manifests.services_by_hash(),
    )
    snapshot.saw_priorities(manifests.priorities())
    return without_namespaces(snapshot, manifests.conflicts)


def without_namespaces(snapshot: Snapshot, conflicts: list[Conflict]) -> Snapshot:
    """The snapshot without each namespace where an object has two conflicting definitions."""
    unknown = {conflict.name.namespace for conflict in conflicts}
    deployments = {
        key: workload
        for key, workload in snapshot.deployments.items()
        if key.namespace not in unknown
    }
    return replace(
        snapshot,
        stores={name: store for name, store in snapshot.stores.items() if name not in unknown},
        pods={name: groups for name, groups in snapshot.pods.items() if name not in unknown},
        deployments=deployments,
    )


def for_check(manifests: Manifests, managed: tuple[Kind, ...], now: float) -> Snapshot:
    """The snapshot with simulated pods, and with pdbctl's own PDBs for the `managed` kinds."""
    snapshot = for_plan(manifests, now, at_minimum=True)
    others: defaultdict[str, list[Pod]] = defaultdict(list)
    for pod in manifests.other_pods():
        others[pod.namespace].append(pod)
    keys = (key for store in snapshot.stores.values() for key in store.workloads)
    stateful_sets = sum(key.kind is Kind.STATEFUL_SET for key in keys)
    for name, store in snapshot.stores.items():
        if managed and store.config.managed.covers(name):
            run_the_controller(store, managed, now)
        groups = snapshot.pods[name]
        for pod in others[name]:
            groups.add(pod)
        for workload in store.workloads.values():
            for pod in simulation.pods_of(store, workload, stateful_sets):
                groups.add(pod)
        for budget in simulation.with_statuses(store, groups):
            store.put_budget(budget.name, budget)
    return snapshot


def run_the_controller(store: NamespaceStore, managed: tuple[Kind, ...], now: float) -> None:
    """Writes to the store the PDBs that pdbctl would keep for the `managed` kinds."""
    config = store.config
    store.config = replace(config, kinds=managed)
    forecast(store, now)
    store.config = config
    # The caller goes on to write statuses, which the finished forecast must not hear of.
    store.on_change = lambda store, change: None
