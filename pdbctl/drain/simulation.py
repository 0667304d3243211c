"""The pods and PDB statuses that manifests would give, with every pod ready."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from pdbctl.inventory.view import NamespaceView
from pdbctl.model import pods
from pdbctl.model.objects import Budget, BudgetStatus, Kind, Owner, Pod, Workload

_NAMED_PODS = 1000
_WITHOUT_SCALE = ("CronJob", "DaemonSet", "Job")


def pods_of(workload: Workload) -> Iterator[Pod]:
    """A StatefulSet's pods have known names. Otherwise NAME-* stands for all the replicas."""
    namespace, kind, name = workload.key
    if workload.selector is None:
        return
    owner = Owner(kind.api_version, kind, name)
    named = min(workload.replicas, _NAMED_PODS) if kind is Kind.STATEFUL_SET else 0
    ordinals = range(workload.first_ordinal, workload.first_ordinal + named)
    for ordinal in ordinals:
        labels = pods.pod_labels(workload, workload.pod_labels, ordinal)
        yield Pod(namespace, f"{name}-{ordinal}", labels, owner)
    if workload.replicas > named:
        labels = pods.pod_labels(workload, workload.pod_labels, ordinals.stop)
        yield Pod(namespace, f"{name}-*", labels, owner, count=workload.replicas - named)


def with_statuses(view: NamespaceView, all_pods: list[Pod]) -> list[Budget]:
    """As the disruption controller would count."""
    selected: defaultdict[str, list[Pod]] = defaultdict(list)
    scale: defaultdict[Owner, int] = defaultdict(int)
    for pod in all_pods:
        if pod.controller:
            scale[pod.controller] += pod.count
        for budget in view.budgets_selecting(pod.labels):
            selected[budget.name].append(pod)
    return [
        replace(budget, generation=0, status=_status(budget, selected[name], scale))
        for name, budget in view.budgets.items()
    ]


def _status(budget: Budget, selected: list[Pod], scale: dict[Owner, int]) -> BudgetStatus:
    spec, healthy = budget.spec, sum(pod.count for pod in selected)
    owners = dict.fromkeys(pod.controller for pod in selected if pod.controller)
    if isinstance(spec.min_available, int):
        expected = healthy
    elif spec.min_available is None and spec.max_unavailable is None:
        expected = 0
    elif unscalable := next((each for each in owners if each.kind in _WITHOUT_SCALE), None):
        maker = f"{unscalable.kind}/{unscalable.name}"
        return BudgetStatus(sync_failure=f"it selects pods of {maker}, which has no replica count")
    else:
        expected = sum(scale[owner] for owner in owners)
    desired = spec.required(expected)
    allowed = max(healthy - desired, 0) if expected else 0
    counted = BudgetStatus(expected_pods=expected, current_healthy=healthy)
    return replace(counted, desired_healthy=desired, disruptions_allowed=allowed)
