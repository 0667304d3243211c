"""Why a workload went dark, in words for its owner."""

from contextlib import suppress

from pdbctl.inventory.view import NamespaceView
from pdbctl.model import phrases
from pdbctl.model.limits import TooComplexError
from pdbctl.model.objects import Pod, Workload
from pdbctl.model.pods import workload_of
from pdbctl.surge import eligibility, quota

UNSEEN = "Its last ready pod went while no pdbctl was watching, when this node was being drained."


def of_outage(view: NamespaceView, pod: Pod, now: float, *, node_was_deleted: bool = False) -> str:
    """Says how `pod`, its workload's last ready one, was lost, and why surge did not help."""
    key = workload_of(pod)
    workload = view.workloads.get(key) if key else None
    is_lone = workload is not None and workload.replicas == 1
    subject = "Its only pod" if is_lone else "Its last ready pod"
    if node_was_deleted:
        went = f"was still on {pod.node} when that was deleted"
    else:
        went = _how_it_went(view, pod, is_lone=is_lone)
    loss = f"{subject}, {pod.name}, {went}."
    why_no_surge = _why_surge_did_not_help(view, pod, workload, now)
    return f"{loss} {why_no_surge}" if why_no_surge else loss


def _how_it_went(view: NamespaceView, pod: Pod, *, is_lone: bool) -> str:
    if pod.was_preempted:
        return f"was preempted on {pod.node}, to make room for a pod of higher priority"
    if pod.was_evicted and is_lone:
        return f"was evicted from {pod.node}"
    if pod.was_evicted:
        return f"was evicted from {pod.node}, and no PDB held it"
    if pod.is_finished and not pod.deleting:
        return f"stopped on {pod.node}"
    with suppress(TooComplexError), view.limit:
        if names := [budget.name for budget in view.budgets_selecting(pod.labels)]:
            budgets = phrases.named("pdb", names)
            return f"was deleted on {pod.node} past {budgets}, since a PDB holds only evictions"
    return f"was deleted on {pod.node}"


def _why_surge_did_not_help(
    view: NamespaceView, pod: Pod, workload: Workload | None, now: float
) -> str:
    """One sentence, or none if surge was off, since nobody then expected it to help."""
    if words := quota.refusal_of(pod, now):
        return f'A quota defeated its surge: "{words}".'
    if pod.is_detached:
        return "Its surge had yet to bring a ready replacement."
    if not (workload and eligibility.asks_for_surge(view, workload)):
        return ""
    if not pod.was_evicted:
        return "Surge holds only evictions."
    if obstacles := eligibility.obstacles_to(view, workload, eligibility.claims_of(workload)):
        return f"Surge did not move it ({obstacles[0]}): {obstacles[0].explanation}."
    if pod.detachment:
        return "Its last surge had failed."
    if workload.replicas > 1:
        return "Surge moves one of several replicas only while all of them are ready."
    unheld = "the webhook was not reached or could not decide, which the log tells"
    if workload.claims:
        return f"Surge did not hold its eviction: a claim of its can't be shared, or {unheld}."
    return f"Surge did not hold its eviction: {unheld}."
