"""When turning surge on would prevent an outage or free a block, and how to say so."""

from pdbctl.check.facts import Facts
from pdbctl.drain.groups import PodGroup
from pdbctl.model.objects import Deployment
from pdbctl.policy.annotations import SURGE, Source
from pdbctl.surge import eligibility
from pdbctl.surge.eligibility import Obstacle

# The workload's own annotation overrides the first, and the advice sees to the second.
_SURMOUNTABLE = {Obstacle.HELD_BY_BUDGET, Obstacle.NOT_INSTALLED}


def offer_of_surge(facts: Facts, groups: list[PodGroup]) -> str | None:
    """A sentence to put first in a fix, if surge would move the pods of all these groups."""
    obstacles = [_what_surge_lacks(facts, each) for each in groups]
    if not any(obstacles) or None in obstacles:
        return None
    lacks = {each for found in obstacles for each in found or ()}
    steps = ["install the chart with surge.enabled=true"] * (Obstacle.NOT_INSTALLED in lacks)
    if lacks - {Obstacle.NOT_INSTALLED}:
        steps.append(f'annotate the Deployment with {SURGE}: "true"')
    how = " and ".join(steps)
    return f"If an extra pod may run for a moment, surge moves it with no outage: {how}."


def _what_surge_lacks(facts: Facts, group: PodGroup) -> set[str] | None:
    """None if surge would not help, or someone has turned it off for this workload on purpose."""
    view, deployment = facts.view, group.workload
    if not isinstance(deployment, Deployment) or facts.has_no_room_to_surge(group):
        return None
    is_on, source = view.policy_of(deployment).surge
    if not (
        (is_on or source is Source.SETTING) and eligibility.has_use_for_surge(view, deployment)
    ):
        return None
    obstacles = set(eligibility.obstacles_to(view, deployment, facts.snapshot.shared_claims))
    return {*obstacles, *([] if is_on else [SURGE])} if obstacles <= _SURMOUNTABLE else None
