"""Whether a workload may be told to run a second replica, and what to tell it if not."""

from pdbctl.model.objects import Kind, Workload
from pdbctl.surge import eligibility
from pdbctl.surge.eligibility import Claims, Obstacle


def why_no_second_replica(workload: Workload | None, shared: Claims) -> str | None:
    """A clause that says why not, or None if advice may call for a second replica.

    A second copy of a database can corrupt its data, so what was not read counts against it.
    """
    if workload is None or workload.owner_kind:
        return "its own controller decides how many of its pods run"
    if workload.key.kind is Kind.STATEFUL_SET:
        return "one pod of a StatefulSet can't stand in for another"
    if workload.key.kind is Kind.ROLLOUT:
        return None
    if not workload.supports_surge:
        return "its strategy and its volumes were not read"
    if not workload.allows_an_extra_pod:
        return Obstacle.STRATEGY.explanation
    if any(claim not in shared for claim in eligibility.claims_of(workload)):
        return "its volume is not known to allow a second node"
    return None


def plan_for_an_outage(why: str) -> str:
    """What to do instead, with the clause from `why_no_second_replica`."""
    return f"Drain its node at a time when it may be down, since {why}."
