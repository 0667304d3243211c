"""What would prevent an outage: surge, a second replica, or neither."""

from pdbctl.check.facts import Facts
from pdbctl.drain.groups import PodGroup
from pdbctl.drain.second_replica import plan_for_an_outage, why_no_second_replica
from pdbctl.model import phrases
from pdbctl.policy.annotations import SURGE, Source
from pdbctl.surge import eligibility, quota
from pdbctl.surge.eligibility import Obstacle
from pdbctl.surge.replacements import Cause, Lack

# An offer of surge removes these two: by the workload's own annotation, and by the chart's value.
_SURMOUNTABLE = {Obstacle.HELD_BY_BUDGET, Obstacle.NOT_INSTALLED}


RAISE_THE_QUOTA = (
    "Raise the ResourceQuota, so that it has room for one more pod. Surge then tries again by "
    "itself: after drain_patience where a PDB holds the pod, or else at the next drain."
)


def against_a_missing_pod(cause: Cause) -> str:
    if cause.lack is Lack.NO_NODE:
        return f"Add or uncordon a node that {cause.subject} fits."
    if cause.lack is Lack.FAILING_CONTAINER:
        return f"Repair the container of {cause.subject}. Its Events and its log say why it fails."
    return f"Change the template of {cause.subject}, or the policy or quota that refuses its pod."


def defeated_by_a_quota(controller: str, words: str) -> str:
    return f'A quota has no room for a surge of {controller}: "{words}".'


def against_going_dark(facts: Facts, groups: list[PodGroup]) -> str:
    """The fix for one controller whose last ready pods, in these groups, a drain would take."""
    workload = groups[0].workload if groups else None
    if sum(group.ready for group in groups) > 1:
        if all(group.budgets for group in groups):
            names = sorted({name for group in groups for name in group.budgets})
            return _tighten(facts, names)
        return (
            "Put it under a PDB that keeps a pod. `pdbctl plan` shows whether pdbctl's controller "
            "would give it one."
        )
    if workload and workload.replicas > 1:
        return "Get its other pods ready before the drain, and keep them under a PDB."
    if why := why_no_second_replica(workload, facts.snapshot.shared_claims):
        fix = plan_for_an_outage(why)
    else:
        fix = "Run two replicas or more under a PDB."
        if words := facts.full_quota(workload):
            fix = f"{quota.step_to_make_room(words)}, and run two replicas under a PDB."
        if loose := _budgets_that_would_let_both_go(facts, groups):
            fix += f" {_tighten(facts, loose)}"
    offer = offer_of_surge(facts, groups)
    return phrases.either(offer, fix) if offer else fix


def _budgets_that_would_let_both_go(facts: Facts, groups: list[PodGroup]) -> list[str]:
    """The PDBs of a lone pod that would not protect it even beside a second replica."""
    loose = []
    for name in sorted({name for group in groups for name in group.budgets}):
        selected = facts.selected[name]
        today = selected.steady_count()
        with_one_more = selected.budget.spec.count(today.healthy + 1, today.expected + 1)
        if with_one_more.allowed > 1:
            loose.append(name)
    return loose


def _tighten(facts: Facts, budgets: list[str]) -> str:
    """An edit of a PDB that pdbctl or another tool manages would be undone."""
    if all(map(facts.is_ours, budgets)):
        return (
            "Tighten the annotation, rule or setting that gives it its PDB, so that a pod of it "
            "has to stay. `pdbctl plan` shows which that is."
        )
    where = " at its source" if any(map(facts.manager_of, budgets)) else ""
    return f"Tighten {phrases.named('pdb', budgets)}{where}, so that a pod of it has to stay."


def offer_of_surge(facts: Facts, groups: list[PodGroup]) -> str | None:
    """A sentence for a fix, if turning surge on would move the pods of all these groups."""
    lacks = set[str]()
    for group in groups:
        if (lacking := _what_surge_lacks(facts, group)) is None:
            return None
        lacks |= lacking
    steps = []
    if Obstacle.NOT_INSTALLED in lacks:
        steps.append("install the chart with surge.enabled=true")
    if lacks - {Obstacle.NOT_INSTALLED}:
        steps.append(f'annotate the Deployment with {SURGE}: "true"')
    if not steps:
        return None
    how = " and ".join(steps)
    return f"If an extra pod may run for a moment, {how}. Then surge moves it with no outage."


def _what_surge_lacks(facts: Facts, group: PodGroup) -> set[str] | None:
    """The obstacles to remove, and the annotation if surge is off.

    None if surge would not help, or someone has turned it off for this workload on purpose.
    """
    view = facts.view
    deployment = group.workload
    if deployment is None or not deployment.supports_surge:
        return None
    if facts.has_no_room_to_surge(group):
        return None
    if facts.full_quota(deployment):
        return None
    is_on, source = view.policy_of(deployment).surge
    is_off_on_purpose = not is_on and source is not Source.SETTING
    if is_off_on_purpose or not eligibility.has_use_for_surge(view, deployment):
        return None
    lacks = set[str](eligibility.obstacles_to(view, deployment, facts.snapshot.shared_claims))
    if not lacks <= _SURMOUNTABLE:
        return None
    if not is_on:
        lacks.add(SURGE)
    return lacks
