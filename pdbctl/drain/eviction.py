"""The eviction API's rules, in its order."""

from pdbctl.model.objects import Budget, Pod
from pdbctl.model.values import EvictionPolicy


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
    always = budget.spec.eviction_policy == EvictionPolicy.ALWAYS_ALLOW
    if not pod.ready and (always or status.current_healthy >= status.desired_healthy > 0):
        return False
    return not budget.status_is_current or status.disruptions_allowed <= 0
