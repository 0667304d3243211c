"""No fault of a PDB's, but what someone who is about to drain wants to know."""

from collections.abc import Iterator

from pdbctl.drain import eviction
from pdbctl.drain.findings import Code, Finding
from pdbctl.drain.groups import Group, maker_of
from pdbctl.drain.survey import Survey
from pdbctl.drain.tally import Tally
from pdbctl.model.objects import Pod


def goes_dark(survey: Survey, groups: list[Group]) -> Iterator[Finding]:
    """For all the groups of one maker."""
    serving = [each for each in groups if each.ready]
    if not serving or not serving[0].maker or not serving[0].is_replica:
        return
    first, ready = serving[0], sum(each.ready for each in serving)
    nodes = {node for each in serving for node in each.ready_on}
    is_on_one_node = ready == 1 or (len(nodes) == 1 and "" not in nodes)  # files name no node
    if not (is_on_one_node and all(_may_all_go(survey, each) for each in serving)):
        return
    surge = survey.surge_for(first.workload)
    if surge.is_eligible:
        return
    taken = "the last ready pod" if ready == 1 else f"all {ready} ready pods"
    message = f"A drain would take {taken} of {first.maker}."
    if surge.obstacle:
        message += f" Surge won't prevent it ({surge.obstacle}): {surge.obstacle.explanation}."
    fix = "Run two replicas or more under a PDB, or for a Deployment's lone replica, use surge."
    names = tuple(sorted(name for each in serving for name in each.leaving))
    makers, obstacle = (str(first.maker),), surge.obstacle
    yield Finding(Code.GOES_DARK, message, fix, workloads=makers, pods=names, obstacle=obstacle)


def protects_nothing(survey: Survey, tally: Tally) -> Iterator[Finding]:
    is_relevant = any(each.here for each in tally.groups) and not any(
        it.blocked for it in tally.groups
    )
    expected, capacity, required = tally.count() if is_relevant else (0, 0, 0)
    if expected and capacity >= 2 and required == 0:
        message = f"{tally.budget.spec.describe()} lets all {capacity} pods go at once."
        makers = tuple(sorted({each.maker for each in tally.replicas if each.maker}))
        fix = "Use maxUnavailable: 1, unless an outage is fine."
        yield Finding(Code.PROTECTS_NOTHING, message, fix, (), (tally.budget.name,), makers)


def of_pod(pod: Pod) -> Iterator[Finding]:
    """For a pod on the node. kubectl's checks skip one that has finished."""
    if pod.phase in ("Succeeded", "Failed") or not eviction.drain_would_evict(pod):
        return
    kind, name = maker_of(pod)
    makers = (f"{kind}/{name}",) if name else ()

    def notice(code: Code, message: str, fix: str) -> Finding:
        return Finding(code, f"{pod.name} {message}", fix, workloads=makers, pods=(pod.name,))

    if pod.controller is None:
        fix = "`kubectl drain` refuses the node without --force, and nothing re-creates these pods."
        yield notice(Code.BARE_POD, "has no controller.", fix)
    if pod.has_local_storage:
        fix = "`kubectl drain` refuses the node without --delete-emptydir-data; the data is lost."
        yield notice(Code.LOCAL_STORAGE, "has an emptyDir volume.", fix)
    if pod.do_not_disrupt:
        fix = "An autoscaler leaves the node alone while these pods run; `kubectl drain` does not."
        yield notice(Code.DO_NOT_DISRUPT, f"has the annotation {pod.do_not_disrupt}.", fix)


def _may_all_go(survey: Survey, group: Group) -> bool:
    if group.blocked or not group.leaving:
        return False
    statuses = (survey.view.budgets[name].status for name in group.budgets)
    return all(each.disruptions_allowed >= group.ready for each in statuses)
