"""The pods and PDB statuses that manifests would give, with every pod ready."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from msgspec.structs import replace

from pdbctl.inventory.view import NamespaceView
from pdbctl.model import limits, pods
from pdbctl.model.objects import Budget, BudgetStatus, Kind, Owner, Pod, Workload

_NAMED_IN_ONE, _NAMED_IN_ALL, _FEWEST_NAMED = 1000, 10_000, 5
_WITHOUT_SCALE = ("CronJob", "DaemonSet", "Job")


def names_for_each(stateful_sets: int) -> int:
    """How many of a StatefulSet's pods to name, so that all of them together stay few."""
    return max(_FEWEST_NAMED, min(_NAMED_IN_ONE, _NAMED_IN_ALL // max(stateful_sets, 1)))


def pods_of(view: NamespaceView, workload: Workload, most_named: int) -> Iterator[Pod]:
    """A StatefulSet's pods have known names. Otherwise NAME-* stands for all the replicas."""
    namespace, kind, name = workload.key
    if workload.selector is None:
        return
    owner = Owner(kind.api_version, kind, name)
    ordinals = range(workload.first_ordinal, workload.first_ordinal + workload.replicas)
    named: set[int] = set()
    if kind is Kind.STATEFUL_SET:
        named.update(ordinals[:most_named])
        with suppress(limits.TooComplexError), limits.bounded():
            selectors = [view.budgets[each].spec.selector for each in view.users.covering(workload)]
            named.update(
                filter(ordinals.__contains__, pods.named_ordinals(*filter(None, selectors)))
            )
    for ordinal in sorted(named):
        labels = pods.pod_labels(workload, workload.pod_labels, ordinal)
        yield Pod(namespace, f"{name}-{ordinal}", labels, owner)
    if workload.replicas > len(named):
        unnamed = next(each for each in ordinals if each not in named)
        labels = pods.pod_labels(workload, workload.pod_labels, unnamed)
        yield Pod(namespace, f"{name}-*", labels, owner, count=workload.replicas - len(named))


def with_statuses(view: NamespaceView, all_pods: list[Pod]) -> list[Budget]:
    """As the disruption controller would count."""
    selected: defaultdict[str, list[Pod]] = defaultdict(list)
    scale: defaultdict[Owner, int] = defaultdict(int)
    for pod in all_pods:
        if pod.controller:
            scale[pod.controller] += pod.count
        with limits.bounded():
            budgets = view.budgets_selecting(pod.labels)
        for budget in budgets:
            selected[budget.name].append(pod)
    return [
        replace(budget, generation=0, status=_status(budget, selected[name], scale))
        for name, budget in view.budgets.items()
    ]


def _status(budget: Budget, selected: list[Pod], scale: dict[Owner, int]) -> BudgetStatus:
    # A Job's pods are no replicas: they won't be there to count at the next drain.
    lasting = [
        it for it in selected if not (it.controller and it.controller.kind in ("CronJob", "Job"))
    ]
    spec, healthy = budget.spec, sum(pod.count for pod in lasting or selected)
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
