"""Rules about the pods of one controller, which is named as Kind/name."""

from pdbctl.check import advice
from pdbctl.check.codes import Code
from pdbctl.check.facts import Facts
from pdbctl.check.findings import Finding
from pdbctl.drain.outcome import GoesDark, Outcome, Surges
from pdbctl.model import phrases, pods
from pdbctl.model.objects import Workload
from pdbctl.surge.eligibility import Obstacle


def goes_dark(facts: Facts, controller: str) -> Finding | None:
    groups = facts.groups.by_controller[controller]
    evictions = facts.evictions_in(groups)
    workload = facts.workloads.get(controller)
    is_lone = workload is not None and workload.replicas == 1
    words = facts.quota_refusal(workload) if is_lone else None
    if words:
        return _goes_dark_for_a_quota(controller, evictions, words)
    last = [outcome for outcome in evictions if isinstance(outcome, GoesDark)]
    if not last:
        return None
    taken = "the last ready pod" if len(last) == 1 else f"all {len(last)} ready pods"
    message = f"A drain would take {taken} of {controller}."
    if obstacle := last[0].obstacle:
        message += f" Surge won't prevent it ({obstacle}): {obstacle.explanation}."
    if obstacle is Obstacle.SURGE_FAILED:
        fix = "Remove what keeps its replacement from starting, which its SurgeFailed Event names."
    elif obstacle is Obstacle.NO_ROOM:
        no_room = facts.snapshot.no_room_to_surge[last[0].pod.key]
        message = f"{message.removesuffix('.')}, since {no_room.why}."
        fix = no_room.remedy
    else:
        fix = advice.against_going_dark(facts, [group for group in groups if group.ready])
    names = tuple(sorted(outcome.pod.name for outcome in last))
    return Finding(
        Code.GOES_DARK, message, fix, workloads=(controller,), pods=names, obstacle=obstacle
    )


def _goes_dark_for_a_quota(controller: str, evictions: list[Outcome], words: str) -> Finding | None:
    """The outage from a surge that meets the same quota again, unless a PDB holds the pod."""
    last = []
    for outcome in evictions:
        if isinstance(outcome, GoesDark | Surges) and not outcome.blocked_by:
            last.append(outcome.pod.name)
    if not last:
        return None
    quote = advice.defeated_by_a_quota(controller, words)
    return Finding(
        Code.GOES_DARK,
        f"A drain would take the last ready pod of {controller}. {quote}",
        advice.RAISE_THE_QUOTA,
        workloads=(controller,),
        pods=tuple(sorted(last)),
        obstacle=Obstacle.SURGE_FAILED,
    )


def preempted(facts: Facts, controller: str) -> Finding | None:
    preemptor = facts.snapshot.preemptors.get((facts.namespace, controller))
    if preemptor is None:
        return None
    message = (
        f"The last ready pod of {controller} may be preempted for a pod of {preemptor}, "
        "which fits no node otherwise. Neither a PDB nor surge stops that."
    )
    return Finding(Code.GOES_DARK, message, "Add a node before the drain.", workloads=(controller,))


def nowhere_to_go(facts: Facts, controller: str) -> Finding | None:
    if controller not in facts.with_nowhere_to_go:
        return None
    pod, no_room = facts.with_nowhere_to_go[controller]
    message = f"The replacement of pod/{pod.name} would fit no other node: {no_room.why}."
    budgets = facts.groups.budgets_of(pod)
    otherwise = "its PDB may hold the drain" if budgets else "the replacement stays pending"
    fix = f"{no_room.remedy} Until then, {otherwise}."
    return Finding(
        Code.NOWHERE_TO_GO,
        message,
        fix,
        pdbs=budgets,
        workloads=(controller,),
        holds_no_drain=not budgets,
    )


def not_replaced(facts: Facts, controller: str) -> Finding | None:
    refusals = facts.snapshot.refusals
    if not refusals:
        return None
    pod = next((pod for pod in facts.pods_of(controller) if pod.key in refusals), None)
    if pod is None:
        return None
    refusal = refusals[pod.key]
    verb = "would" if refusal.is_certain else "may"
    message = f"The replacement of pod/{pod.name} {verb} not be made. {refusal.why}"
    budgets = facts.groups.budgets_of(pod)
    return Finding(
        Code.NOT_REPLACED, message, refusal.remedy, pdbs=budgets, workloads=(controller,)
    )


def unprotected(facts: Facts, controller: str) -> Finding | None:
    workload = facts.workloads.get(controller)
    groups = facts.groups.by_controller[controller]
    if workload is None or workload.replicas <= 1:
        return None
    if workload.deleting or facts.view.is_expendable(workload):
        return None
    without = [group for group in groups if not group.budgets]
    active = sum(group.active for group in groups)
    uncovered = sum(group.active for group in without)
    if active or facts.node:
        lacks_a_pdb = bool(facts.evictions_in(without))
    else:
        lacks_a_pdb = _would_have_no_pdb(facts, workload)
    if not lacks_a_pdb:
        return None
    share = "its pods" if uncovered == active else f"{uncovered} of its {active} pods"
    message = f"{controller} has {workload.replicas} replicas, and no PDB covers {share}."
    fix = phrases.either(
        "Let pdbctl give it a PDB. `pdbctl plan` says whether it would, and why.",
        "Write a PDB of your own.",
    )
    return Finding(Code.UNPROTECTED, message, fix, workloads=(controller,))


def _would_have_no_pdb(facts: Facts, workload: Workload) -> bool:
    labels = pods.pod_labels(workload, workload.pod_labels)
    return workload.selector is not None and not facts.view.budgets_selecting(labels)


RULES = (goes_dark, preempted, nowhere_to_go, not_replaced, unprotected)
