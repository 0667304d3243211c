"""The eviction API's rules, in its order."""

from collections.abc import Iterable

from pdbctl.core import pods
from pdbctl.core.index import LabelIndex
from pdbctl.core.model import Budget, Pod
from pdbctl.core.values import EvictionPolicy


class BudgetFinder:
    """The PDBs of one namespace, found by the pod that they select."""

    def __init__(self, budgets: Iterable[Budget]) -> None:
        self.by_name = {budget.name: budget for budget in budgets}
        self._index: LabelIndex[str] = LabelIndex()
        for name, budget in self.by_name.items():
            if budget.spec.selector:
                self._index.add(name, pods.selector_pins(budget.spec.selector))

    def selecting(self, pod: Pod) -> list[Budget]:
        names = sorted(self._index.within(pods.label_pins(pod.labels)))
        found = (self.by_name[name] for name in names)
        return [
            each for each in found if each.spec.selector and each.spec.selector.matches(pod.labels)
        ]


def is_alive(pod: Pod) -> bool:
    return not pod.deleting and pod.phase not in ("Succeeded", "Failed")


def drain_would_evict(pod: Pod) -> bool:
    return not pod.mirror and not (pod.controller and pod.controller.kind == "DaemonSet")


def budgets_apply_to(pod: Pod) -> bool:
    return is_alive(pod) and pod.phase != "Pending"


def is_refused(pod: Pod, budgets: list[Budget]) -> bool:
    if not budgets or not budgets_apply_to(pod):
        return False
    if len(budgets) > 1:
        return True
    budget, status = budgets[0], budgets[0].status
    if not pod.ready and (
        budget.spec.eviction_policy == EvictionPolicy.ALWAYS_ALLOW
        or status.current_healthy >= status.desired_healthy > 0
    ):
        return False
    return not budget.status_is_current or status.disruptions_allowed <= 0
