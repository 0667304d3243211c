"""Rules that say why PDBs refuse some pods. The first in `RULES` that applies gives the finding."""

from msgspec.structs import replace

from pdbctl.check import advice, edits
from pdbctl.check.codes import Code
from pdbctl.check.facts import Blocked, Facts
from pdbctl.check.findings import Finding
from pdbctl.check.remedies import Remedies, Remedy
from pdbctl.inventory.view import MOST_BUDGETS_PER_POD
from pdbctl.model import phrases
from pdbctl.model.objects import Pod
from pdbctl.model.values import EvictionPolicy, counted, format_duration
from pdbctl.platforms.rows import Platform
from pdbctl.policy.annotations import NON_READY_TTL
from pdbctl.surge import replacements
from pdbctl.surge.replacements import Cause, Lack

_MOST_PODS_NAMED = 3
_LEFT_TO_SURGE = (
    "Evict the pod, as `kubectl drain` does, and surge starts its replacement. If a drain is stuck "
    "on it, read the drainer's output, since some never ask while a PDB allows no eviction."
)
_REPAIR_THE_WEBHOOK = (
    "Let the API server reach pdbctl's webhook. Its probe has failed, so no surge can start. "
    "The log line webhook_unreachable has the answer that the probe got."
)


def explain(facts: Facts, remedies: Remedies, blocked: Blocked) -> Finding:
    """The one finding for these pods, amended for what surge will do about them."""
    findings = (rule(facts, remedies, blocked) for rule in RULES)
    finding = next(finding for finding in findings if finding)
    if facts.is_left_to_surge(blocked.groups):
        finding = replace(finding, ends_by_itself=True, is_left_to_surge=True)
        if finding.code is not Code.MULTIPLE_BUDGETS:  # an overlap is worth fixing all the same
            finding = replace(finding, fix=_left_to_surge(facts, blocked), commands=())
    elif facts.autoscaler:
        finding = _as_an_autoscaler_meets_it(facts.autoscaler, blocked, finding)
    else:
        finding = _with_any_quota(facts, remedies, blocked, finding)
    return replace(
        finding,
        pdbs=blocked.budgets,
        workloads=tuple(sorted({group.controller for group in blocked.groups if group.controller})),
        pods=tuple(sorted(pod.name for pod in blocked.pods)),
        pod_count=sum(pod.count for pod in blocked.pods),
    )


def _as_an_autoscaler_meets_it(autoscaler: Platform, blocked: Blocked, finding: Finding) -> Finding:
    fix = finding.fix
    if finding.code is Code.HELD_BY_OPERATOR:
        fix = (
            f"Cordon the node yourself. Many operators let go then, and {autoscaler.title} never "
            "cordons."
        )
    elif not any(pod.is_drainable for pod in blocked.pods):
        fix = (
            f"Keep the DaemonSet's pods out of {phrases.named('pdb', blocked.budgets)}, since no "
            "drain evicts them."
        )
    message = f"{finding.message} So {autoscaler.title} does not begin a drain."
    return replace(finding, message=message, fix=fix)


def _with_any_quota(
    facts: Facts, remedies: Remedies, blocked: Blocked, finding: Finding
) -> Finding:
    """The finding, quoting each quota that defeated a surge. That leads if nothing else blocks."""
    quotes = []
    others = []
    for group in blocked.groups:
        words = facts.quota_refusal(group.workload)
        if group.controller and words:
            quotes.append(advice.defeated_by_a_quota(group.controller, words))
        else:
            others.append(group)
    if not quotes:
        return finding
    finding = replace(finding, message=" ".join([finding.message, *quotes]))
    if others and not facts.is_left_to_surge(others):
        return finding
    change = None
    if finding.code is Code.NEVER_ALLOWS_EVICTION or finding.code is Code.MULTIPLE_BUDGETS:
        change = remedies.harmless_change(blocked)
    if change is None:
        return replace(finding, fix=advice.RAISE_THE_QUOTA, commands=())
    return replace(
        finding,
        fix=phrases.either(advice.RAISE_THE_QUOTA, change.fix),
        commands=change.commands,
        alternative_commands=change.commands,
    )


def _left_to_surge(facts: Facts, blocked: Blocked) -> str:
    if any(pod.is_detached for pod in blocked.pods):  # so the webhook is not to blame
        return "Surge is moving it. If its replacement has no node, add one that it fits."
    for pod in blocked.pods:
        if no_room := facts.snapshot.no_room_to_surge.get(pod.key):
            return f"{no_room.remedy} Only then can surge start a replacement, and move the pod."
    if facts.snapshot.webhook_is_unreachable:
        return _REPAIR_THE_WEBHOOK
    name = blocked.budgets[0]
    groups = facts.selected[name].groups
    are_lone = all(
        group.workload and group.workload.replicas == 1 for group in groups if group.active
    )
    if not (are_lone and facts.is_left_to_surge(groups)):
        return _LEFT_TO_SURGE
    return phrases.either(
        _LEFT_TO_SURGE,
        f"With Karpenter or cluster-autoscaler, delete pdb/{name}. Neither chooses a node while a "
        "PDB there allows no eviction, and surge needs no PDB.",
    )


def multiple_budgets(facts: Facts, remedies: Remedies, blocked: Blocked) -> Finding | None:
    count = len(blocked.budgets)
    if count == 1:
        return None
    # The search for a pod's PDBs stops at this limit, so there may be others.
    many = f"{count} or more" if count == MOST_BUDGETS_PER_POD else count
    message = f"{many} PDBs select these pods, and the eviction API refuses such a pod outright."
    offer = advice.offer_of_surge(facts, blocked.groups)
    return remedies.finding(Code.MULTIPLE_BUDGETS, message, blocked, offer)


def only_jobs(facts: Facts, remedies: Remedies, blocked: Blocked) -> Finding | None:
    selected = facts.selected[blocked.budgets[0]]
    if not selected.are_only_jobs:
        return None
    code = Code.NO_HEADROOM if selected.budget.status.sync_failure is None else Code.SYNC_FAILED
    message = f"With {selected.budget.spec.describe()}, it holds these pods until they finish."
    return Finding(code, message, "Wait for them to finish.", ends_by_itself=True)


def sync_failed(facts: Facts, remedies: Remedies, blocked: Blocked) -> Finding | None:
    selected = facts.selected[blocked.budgets[0]]
    if (failure := selected.budget.status.sync_failure) is None:
        return None
    message = f"Kubernetes cannot work out this budget: {failure}."
    if selected.sync_failure_will_clear:
        fix = "Wait for its terminating pods to go."
        return Finding(Code.SYNC_FAILED, message, fix, ends_by_itself=True)
    offer = advice.offer_of_surge(facts, blocked.groups)
    return remedies.finding(Code.SYNC_FAILED, message, blocked, offer)


def never_allows_eviction(facts: Facts, remedies: Remedies, blocked: Blocked) -> Finding | None:
    selected = facts.selected[blocked.budgets[0]]
    if not selected.never_allows():
        return None
    if facts.surge_awaits_ready_pods(blocked) and not facts.is_left_to_surge(blocked.groups):
        return None  # what holds the drain is the pod that is missing, which a later rule names
    count = selected.steady_count()
    amount = selected.budget.spec.describe()
    required = counted(count.required, "healthy pod")
    message = f"{amount} needs {required}, and has {count.healthy} at best, so none may go."
    if not count.expected:
        message = f"With {amount}, Kubernetes finds no replicas to count, and allows nothing."
    if facts.is_an_operators(selected.budget.name) and not selected.are_one_deployment:
        fix = (
            "Leave the PDB as it is, since it may guard a leader or a disk in use. Many operators "
            "let go once the node is cordoned. If this one doesn't, see its log and its "
            "resource's status."
        )
        return Finding(Code.HELD_BY_OPERATOR, f"Its operator holds it shut: {message}", fix)
    offer = advice.offer_of_surge(facts, blocked.groups)
    return remedies.finding(Code.NEVER_ALLOWS_EVICTION, message, blocked, offer)


def stale_status(facts: Facts, remedies: Remedies, blocked: Blocked) -> Finding | None:
    selected = facts.selected[blocked.budgets[0]]
    if not selected.status_is_stale:
        return None
    budget = selected.budget
    ready = sum(group.ready for group in selected.groups)
    lag = f"counts {budget.status.current_healthy} healthy pods where {ready} are ready"
    if not budget.status_is_current:
        lag = "is behind its spec"
    message = f"The PDB's status {lag}."
    if facts.is_ours(budget.name) or facts.is_an_operators(budget.name):
        fix = "Check that kube-controller-manager runs. It recounts a PDB when a pod changes."
        return Finding(Code.STALE_STATUS, message, fix)
    fix = f"If it stays so, annotate pdb/{budget.name}, and kube-controller-manager recounts it."
    # Any change to the PDB causes a recount, and its version is a value that it has not had yet.
    touch = ("annotate", "--overwrite", f"pdb/{budget.name}", f"recount={budget.version}")
    return Finding(Code.STALE_STATUS, message, fix, (touch,))


def no_headroom(facts: Facts, remedies: Remedies, blocked: Blocked) -> Finding:
    selected = facts.selected[blocked.budgets[0]]
    budget = selected.budget
    status = budget.status
    message = (
        f"It has {counted(status.current_healthy, 'healthy pod')}, and "
        f"{budget.spec.describe()} needs {status.desired_healthy + 1} before one may go."
    )
    if status.current_healthy > status.desired_healthy:
        message = f"An eviction has just used up what {budget.spec.describe()} allows."
    unready = [
        pod for group in selected.groups for pod in group.pods if pod.is_active and not pod.ready
    ]
    cause = _why_a_pod_is_missing(facts, budget.name)
    if cause is None:
        remedy = _way_to_headroom(facts, blocked, unready)
        return Finding(Code.NO_HEADROOM, message, remedy.fix, remedy.commands)
    describe = ("describe", cause.subject)
    fix = advice.against_a_missing_pod(cause)
    if cause.lack is not Lack.NO_NODE:
        remedy = _letting_unready_pods_go(facts, blocked) or Remedy(fix, (describe,))
        message += f" {cause.sentence}"
        return Finding(Code.NO_HEADROOM, message, remedy.fix, remedy.commands)
    since = cause.since
    waited = f" for {format_duration(max(int(facts.snapshot.now - since), 0))}" if since else ""
    message += f" {cause.subject} has had no node{waited}. {cause.sentence}"
    alternative = "Relax what keeps it off the other nodes."
    if facts.is_ours(budget.name):
        alternative = (
            f"Annotate the workload with {NON_READY_TTL}. pdbctl removes its PDB after that long, "
            "which lets its last pod go."
        )
    fix = phrases.either(fix, alternative)
    return Finding(Code.NO_HEADROOM, message, fix, (describe,), awaits_the_scheduler=True)


def _why_a_pod_is_missing(facts: Facts, budget: str) -> Cause | None:
    """The cause, as the PDB's pods show it, or else its workloads, which may have no pod left."""
    selected = facts.selected[budget]
    own = (pod for group in selected.groups for pod in group.pods)
    if cause := replacements.why_missing(None, own):
        return cause
    selector = selected.budget.spec.selector
    workloads = facts.view.workloads.each_selected_by(selector) if selector else ()
    for name in sorted(str(workload.key) for workload in workloads):
        cause = facts.why_a_pod_is_missing(name)
        if cause and cause.lack is Lack.NOT_CREATED:
            return cause
    return None


def _letting_unready_pods_go(facts: Facts, blocked: Blocked) -> Remedy | None:
    name = blocked.budgets[0]
    if all(pod.ready for pod in blocked.pods) or facts.is_ours(name):
        return None
    fix = f"Give pdb/{name} unhealthyPodEvictionPolicy: AlwaysAllow, to let unready pods go."
    manager = facts.manager_of(name)
    if manager and not manager.tolerates_a_patch:
        return Remedy(f"{fix} Set it at its source ({manager.name}).")
    spec = {"unhealthyPodEvictionPolicy": EvictionPolicy.ALWAYS_ALLOW}
    return Remedy(fix, (edits.patch(name, spec),))


def _way_to_headroom(facts: Facts, blocked: Blocked, unready: list[Pod]) -> Remedy:
    name = blocked.budgets[0]
    if remedy := _letting_unready_pods_go(facts, blocked):
        return remedy
    if names := [pod.name for pod in unready[:_MOST_PODS_NAMED]]:
        fix = f"Wait for {phrases.named('pod', names)} to be ready, or find out why not."
        return Remedy(fix, (("describe", f"pod/{names[0]}"),))
    if facts.view.budgets[name].status.being_evicted:
        return Remedy("Wait, since Kubernetes counts a pod as evicted for two minutes at most.")
    fix = "Wait for the missing pods, or find out why they don't come, before any change."
    if facts.selected[name].of_unknown_scale:
        fix += " If their controller was scaled down for good, none will, and the PDB must follow."
    return Remedy(fix, (("get", "events", "--field-selector=type=Warning"),))


# The first takes every overlap, so the others have one PDB to look at. The last always applies.
RULES = (multiple_budgets, only_jobs, sync_failed, never_allows_eviction, stale_status, no_headroom)
