"""The pods and PDB statuses that manifests would give, with every pod ready."""

from collections.abc import Iterator
from contextlib import suppress

from msgspec.structs import replace

from pdbctl.drain.groups import PodGroup, PodGroups
from pdbctl.inventory.store import NamespaceStore
from pdbctl.inventory.view import NamespaceView
from pdbctl.model import limits, pods
from pdbctl.model.objects import Budget, BudgetStatus, Kind, Owner, Pod, Workload

# How many pods of StatefulSets are simulated one by one, under their own names.
_NAMED_IN_ONE = 1000
_NAMED_IN_ALL = 10_000
_FEWEST_NAMED = 5
# These kinds have no replica count for the disruption controller to read.
_WITHOUT_SCALE = ("CronJob", "DaemonSet", "Job")


def pods_of(view: NamespaceView, workload: Workload, stateful_sets: int = 1) -> Iterator[Pod]:
    """The workload's pods. One named NAME-* stands for all, but a StatefulSet's have their names.

    The more `stateful_sets` there are, the fewer pods of each are named, to bound the total.
    """
    if workload.selector is None:
        return
    ordinals = range(workload.first_ordinal, workload.first_ordinal + workload.replicas)
    named: set[int] = set()
    if workload.key.kind is Kind.STATEFUL_SET:
        share = min(_NAMED_IN_ONE, _NAMED_IN_ALL // stateful_sets)
        named.update(ordinals[: max(_FEWEST_NAMED, share)])
        # A pod that a user's PDB picks by name or index is always simulated by itself.
        with suppress(limits.TooComplexError), view.limit:
            budgets = [view.budgets[name] for name in view.users.covering(workload)]
            selectors = [budget.spec.selector for budget in budgets if budget.spec.selector]
            singled_out = pods.named_ordinals(*selectors)
            named.update(ordinal for ordinal in singled_out if ordinal in ordinals)
    for ordinal in sorted(named):
        yield replace(replica_of(workload, ordinal), name=f"{workload.key.name}-{ordinal}")
    if workload.replicas > len(named):
        unnamed = next(ordinal for ordinal in ordinals if ordinal not in named)
        yield replace(replica_of(workload, unnamed), count=workload.replicas - len(named))


def replica_of(workload: Workload, ordinal: int | None = None) -> Pod:
    namespace, kind, name = workload.key
    labels = pods.pod_labels(workload, workload.pod_labels, ordinal)
    return Pod(namespace, f"{name}-*", labels, Owner(kind.api_version, kind, name))


def with_statuses(view: NamespaceView, groups: PodGroups) -> list[Budget]:
    """The namespace's PDBs, as the disruption controller would count them."""
    return [
        replace(budget, generation=0, status=status_of(budget, groups))
        for budget in view.budgets.values()
    ]


def recount(store: NamespaceStore, budget: Budget, groups: PodGroups) -> None:
    """Gives a PDB of a live cluster the status that the disruption controller would."""
    status = replace(status_of(budget, groups), observed_generation=budget.generation)
    store.put_budget(budget.name, replace(budget, status=status))


def status_of(budget: Budget, groups: PodGroups) -> BudgetStatus:
    selected = groups.by_budget[budget.name]
    unscalable = next((group for group in selected if group.kind in _WITHOUT_SCALE), None)
    if unscalable and budget.spec.needs_scale:
        cause = f"it selects pods of {unscalable.controller}, which has no replica count"
        return BudgetStatus(sync_failure=cause)
    # A Job's pods may have finished by the next drain, so they count only if there are no others.
    lasting = [group for group in selected if group.kind not in ("CronJob", "Job")]
    controllers = {group.controller for group in selected} - {None}
    scale = sum(_scale(groups.by_controller[name]) for name in controllers)
    counted = lasting or selected
    count = budget.spec.count(sum(group.active for group in counted), scale)
    count = count._replace(healthy=sum(group.ready for group in counted))
    return BudgetStatus(
        expected_pods=count.expected,
        current_healthy=count.healthy,
        desired_healthy=count.required,
        disruptions_allowed=count.allowed,
    )


def _scale(of_one_controller: list[PodGroup]) -> int:
    if workload := of_one_controller[0].workload:
        return workload.pod_count
    return sum(group.active for group in of_one_controller)
