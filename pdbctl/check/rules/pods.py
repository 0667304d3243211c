"""Rules about one unfinished pod that the drain of a named node would evict.

If a rule's code is `temporary` or `permanent`, the drain watch reports its findings too.
"""

import math

from pdbctl.check import advice
from pdbctl.check.codes import Code
from pdbctl.check.facts import Facts
from pdbctl.check.findings import Finding
from pdbctl.check.rules import karpenter
from pdbctl.drain.groups import controller_of
from pdbctl.drain.outcome import Surges, outcome_of
from pdbctl.model.objects import Pod
from pdbctl.model.pods import workload_of
from pdbctl.model.taints import CORDON
from pdbctl.model.values import format_duration, format_time
from pdbctl.surge.replacements import Lack

_LONG_GRACE = 300  # seconds


def bare_pod(facts: Facts, pod: Pod) -> Finding | None:
    if pod.controller:
        return None
    fix = "Give `kubectl drain` --force if these pods may be lost, since nothing re-creates them."
    return Finding(Code.BARE_POD, f"pod/{pod.name} has no controller.", fix)


def local_storage(facts: Facts, pod: Pod) -> Finding | None:
    if not pod.has_local_storage:
        return None
    fix = "Give `kubectl drain` --delete-emptydir-data if the data may be lost."
    return Finding(Code.LOCAL_STORAGE, f"pod/{pod.name} has an emptyDir volume.", fix)


def do_not_disrupt(facts: Facts, pod: Pod) -> Finding | None:
    ends = (pod.started_at or facts.snapshot.now) + pod.do_not_disrupt_for
    if not pod.do_not_disrupt or ends <= facts.snapshot.now:
        return None
    if karpenter.held_by_its_annotation(facts, pod):
        return None  # it is a block, and so more than this notice
    until = f", until {format_time(ends)}" if ends < math.inf else ""
    fix = "Drain the node yourself, since an autoscaler leaves it alone while these pods run."
    message = f"pod/{pod.name} has the annotation {pod.do_not_disrupt}{until}."
    return Finding(Code.DO_NOT_DISRUPT, message, fix)


def comes_back(facts: Facts, pod: Pod) -> Finding | None:
    if pod.deleting or not pod.controller:
        return None
    key = workload_of(pod)
    workload = facts.view.workloads.get(key) if key else None
    if workload and workload.sets_node_name:
        cause = "sets nodeName"
        fix = "Replace nodeName in its template with node affinity."
    elif pod.tolerates_a_cordon:
        cause = "tolerates the cordon"
        fix = f"Tolerate only the taints that it needs, and not {CORDON.key}."
    else:
        return None
    message = (
        f"The template of pod/{pod.name} {cause}, so its replacement may land on the same node."
    )
    return Finding(Code.COMES_BACK, message, fix)


def surging(facts: Facts, pod: Pod) -> Finding | None:
    outcome = outcome_of(pod, facts.snapshot)
    if not (isinstance(outcome, Surges) and outcome.under_way):
        return None
    controller = "/".join(controller_of(pod))
    starting = [other for other in facts.pods_of(controller) if other.is_active and not other.ready]
    cause = facts.why_a_pod_is_missing(controller)
    waits_for = "a replacement to be available"
    if cause and cause.lack is Lack.NO_NODE:
        waits_for = f"a node for {cause.subject}"
    elif starting and not cause:
        waits_for = f"pod/{starting[0].name} to be ready"
    until = f" until {pod.detachment.deadline} at the latest" if pod.detachment else ""
    message = f"Surge is holding pod/{pod.name}{until}. It waits for {waits_for}."
    fix = "Wait for pdbctl to evict it."
    if words := facts.quota_refusal(facts.workloads.get(controller)):
        message += f" {advice.defeated_by_a_quota(controller, words)}"
        fix = advice.RAISE_THE_QUOTA
    elif cause:
        message += f" {cause.sentence}"
        fix = advice.against_a_missing_pod(cause)
        if cause.lack is Lack.NO_NODE:
            fix = "Add a node that the replacement fits."
    return Finding(Code.SURGING, message, fix)


def long_grace(facts: Facts, pod: Pod) -> Finding | None:
    if pod.deleting or pod.grace_seconds <= _LONG_GRACE:
        return None
    message = f"pod/{pod.name} may take {format_duration(pod.grace_seconds)} to stop."
    fix = "A drain waits for as long as these take to stop, so allow for that in its timeout."
    return Finding(Code.LONG_GRACE, message, fix)


def job_fails(facts: Facts, pod: Pod) -> Finding | None:
    kind, name = controller_of(pod)
    is_on_last_try = kind == "Job" and (pod.namespace, name) in facts.snapshot.jobs_on_last_try
    if pod.deleting or not is_on_last_try:
        return None
    fix = (
        "Let these finish first, or give the Job a podFailurePolicy that ignores DisruptionTarget."
    )
    message = f"Evicting pod/{pod.name} fails Job/{name}: it has no retry left."
    return Finding(Code.JOB_FAILS, message, fix)


RULES = (bare_pod, local_storage, do_not_disrupt, comes_back, surging, long_grace, job_fails)
