"""Why some pods cannot be evicted, whether waiting helps, and what to do."""

from msgspec.structs import replace

from pdbctl.drain import fixes
from pdbctl.drain.findings import Code, Finding
from pdbctl.drain.fixes import Fixes
from pdbctl.drain.groups import Group
from pdbctl.drain.remedies import remedy
from pdbctl.drain.survey import Survey
from pdbctl.drain.tally import Tally
from pdbctl.inventory.view import MOST_BUDGETS_NAMED
from pdbctl.model.objects import Pod
from pdbctl.model.values import EvictionPolicy, format_duration, parse_time
from pdbctl.policy.annotations import NON_READY_TTL


def finding(survey: Survey, planner: Fixes, names: tuple[str, ...], groups: list[Group]) -> Finding:
    """For the blocked pods of these groups, which are under just these PDBs."""
    found = _explain(survey, planner, names, groups)
    if survey.is_left_to_surge(groups):
        fix = (
            "Nothing: surge starts a replacement when the pod is evicted. "
            "If a drain is stuck on it, the API server is not reaching pdbctl's webhook."
        )
        overlap = found if len(names) > 1 else replace(found, fix=fix, commands=())
        found = replace(overlap, ends_by_itself=True, is_left_to_surge=True)
    return replace(
        found,
        pdbs=names,
        workloads=tuple(sorted({each.maker for each in groups if each.maker})),
        pods=tuple(sorted(name for each in groups for name in each.blocked)),
        pod_count=sum(each.blocked_count for each in groups),
    )


def _explain(
    survey: Survey, planner: Fixes, names: tuple[str, ...], groups: list[Group]
) -> Finding:
    def permanent(code: Code, message: str) -> Finding:
        return Finding(code, message, *remedy(survey, planner.for_budget(names[0]), names, groups))

    if len(names) > 1:
        count = f"{len(names)}{' or more' * (len(names) == MOST_BUDGETS_NAMED)}"
        message = (
            f"{count} PDBs select these pods, and the eviction API refuses such a pod outright."
        )
        return permanent(Code.MULTIPLE_BUDGETS, message)
    tally = survey.tallies[names[0]]
    failure, rule = tally.budget.status.sync_failure, tally.budget.spec.describe()
    if tally.holds_only_jobs:
        code = Code.NO_HEADROOM if failure is None else Code.SYNC_FAILED
        message = f"With {rule}, it holds these pods until they finish."
        return Finding(code, message, "Wait for them to finish.", ends_by_itself=True)
    if failure is not None:
        message = f"Kubernetes cannot work out this budget: {failure}."
        if tally.fails_only_over_terminating_pods:
            fix = "Wait for its terminating pods to go."
            return Finding(Code.SYNC_FAILED, message, fix, ends_by_itself=True)
        return permanent(Code.SYNC_FAILED, message)
    if tally.never_allows():
        expected, capacity, required = tally.count()
        message = f"{rule} needs {required} healthy, out of {capacity} at best."
        if not expected:
            message = f"With {rule}, Kubernetes finds no replicas to count, and allows nothing."
        return permanent(Code.NEVER_ALLOWS_EVICTION, message)
    return _stale(survey, tally) if tally.is_stale else _no_headroom(survey, tally, groups)


def _stale(survey: Survey, tally: Tally) -> Finding:
    budget, ready = tally.budget, sum(each.ready for each in tally.groups)
    lag = f"counts {budget.status.current_healthy} healthy pods where {ready} are ready"
    message = f"The PDB's status {lag if budget.status_is_current else 'is behind its spec'}."
    if survey.view.own.workload_of(budget.name):
        fix = (
            "kube-controller-manager recounts it when one of its pods changes; check that it runs."
        )
        return Finding(Code.STALE_STATUS, message, fix)
    fix = "If it stays so, touch the PDB: kube-controller-manager then recounts it."
    touch = ("annotate", "--overwrite", f"pdb/{budget.name}", f"recount={budget.version}")
    return Finding(Code.STALE_STATUS, message, fix, (touch,))


def _no_headroom(survey: Survey, tally: Tally, groups: list[Group]) -> Finding:
    budget, status = tally.budget, tally.budget.status
    message = (
        f"{status.current_healthy} of its pods are healthy, and "
        f"{budget.spec.describe()} needs {status.desired_healthy + 1} before one may go."
    )
    if stuck := next(filter(None, (each.unschedulable for each in tally.groups)), None):
        return _unschedulable(survey, tally, stuck, message)
    manager = survey.manager_of(budget.name)
    if any(each.has_blocked_unready for each in groups) and not survey.view.own.workload_of(
        budget.name
    ):
        fix = "Let unready pods go, with unhealthyPodEvictionPolicy: AlwaysAllow."
        if manager and not manager.survives_a_patch:
            return Finding(
                Code.NO_HEADROOM, message, f"{fix} Set it at its source ({manager.name})."
            )
        spec = {"unhealthyPodEvictionPolicy": EvictionPolicy.ALWAYS_ALLOW}
        return Finding(Code.NO_HEADROOM, message, fix, (fixes.patch(budget.name, spec),))
    if unready := [name for each in tally.groups for name in each.unready_examples][:3]:
        fix = f"Wait for {', '.join(unready)} to be ready, or find out why not."
        return Finding(Code.NO_HEADROOM, message, fix, (("describe", f"pod/{unready[0]}"),))
    if status.being_evicted:
        fix = "Wait: Kubernetes counts a pod as evicted, for two minutes at most."
        return Finding(Code.NO_HEADROOM, message, fix)
    fix = "Wait for the missing pods, or find out why they don't come, before any change."
    if tally.unknown:
        fix += " If their controller was scaled down for good, none will, and the PDB must follow."
    events = ("get", "events", "--field-selector=type=Warning")
    return Finding(Code.NO_HEADROOM, message, fix, (events,))


def _unschedulable(survey: Survey, tally: Tally, pod: Pod, message: str) -> Finding:
    now, since = survey.circumstances.now, parse_time(pod.unschedulable_since)
    waited = f" for {format_duration(max(int(now - since), 0))}" if now and since else ""
    message += f" {pod.name} has had no node{waited}. The scheduler says: {pod.unschedulable}"
    fix = f"Add or uncordon a node that {pod.name} fits, or relax what keeps it off the others."
    if survey.view.own.workload_of(tally.budget.name):
        fix += f" Or give the workload {NON_READY_TTL}: pdbctl removes its PDB after that long."
    describe = ("describe", f"pod/{pod.name}")
    return Finding(Code.NO_HEADROOM, message, fix, (describe,), awaits_the_scheduler=True)
