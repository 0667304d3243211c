"""A surge's course: what to answer an eviction, and how each surge ends."""

import math
from collections.abc import Iterator
from datetime import UTC, datetime
from enum import Enum, auto

from msgspec.structs import replace

from pdbctl.inventory.view import NamespaceView
from pdbctl.model import pods
from pdbctl.model.objects import Deployment, Kind, Node, Pod, WorkloadKey
from pdbctl.model.surge import Record, Rolling
from pdbctl.model.values import format_time, parse_time
from pdbctl.policy.config import AUTOSCALER_TAINT

ALLOWED_AFTER_FAILURE = 3600
_ON_A_SPOT_NODE = 60  # which goes in two minutes at most, and the pod must still have time to stop
_UNDER_THE_AUTOSCALER = 100  # which gives up after two minutes
_CLOCK_SKEW = 60
_SPOT_LABELS = {
    ("karpenter.sh/capacity-type", "spot"),
    ("eks.amazonaws.com/capacityType", "SPOT"),
    ("cloud.google.com/gke-spot", "true"),
    ("cloud.google.com/gke-preemptible", "true"),
    ("kubernetes.azure.com/scalesetpriority", "spot"),
}
# A generated name is cut to this length before it gets its five random characters.
_POD_NAME_STEM, _LONGEST_POD_NAME = 58, 63
LONGEST_WHOLE_NAME = 240  # a Deployment's longer name is cut short in its ReplicaSets' names


class Answer(Enum):
    ALLOW = auto()
    HOLD = auto()  # a surge is under way
    START = auto()  # one, if the Deployment is eligible


class Ending(Enum):
    NOT_YET = auto()
    FINISHED = auto()  # a replacement is available
    FAILED = auto()
    MOOT = auto()  # the record is of no more use, and there is nothing to tell


def possible_owners(view: NamespaceView, namespace: str, pod_name: str) -> Iterator[Deployment]:
    """The Deployments that a pod of this name could belong to: it is DEPLOYMENT-HASH-RANDOM."""
    names = {pod_name.rsplit("-", 2)[0]}
    if len(pod_name) == _LONGEST_POD_NAME:
        stem = pod_name[:_POD_NAME_STEM]
        names.add(stem.rpartition("-")[0])
        names.update(key.name for key in view.workloads if key.name.startswith(stem))
    keys = (WorkloadKey(namespace, Kind.DEPLOYMENT, name) for name in sorted(names))
    return (each for each in map(view.workloads.get, keys) if isinstance(each, Deployment))


def is_owned_by(pod: Pod, deployment: Deployment) -> bool:
    owner = pods.workload_of(pod)
    if owner is None or owner.kind is not Kind.DEPLOYMENT or deployment.selector is None:
        return False
    was_cut = len(owner.name) > LONGEST_WHOLE_NAME and deployment.key.name.startswith(owner.name)
    return (owner == deployment.key or was_cut) and deployment.selector.matches(pod.labels)


def answer(deployment: Deployment, pod: Pod, timeout: float, now: float) -> Answer:
    rolling = deployment.rolling
    if deployment.replicas == 0 or pod.deleting or not pod.ready:
        return Answer.ALLOW
    if record := rolling.record:
        is_recorded = record.pod_uid == pod.uid
        if record.failed:
            if not deployment.rolled_out or (is_recorded and now < deadline_of(record)):
                return Answer.ALLOW
        elif not deployment.rolled_out:
            # The replacement is held too, since the old pod may be deleted at any moment.
            is_held = is_recorded or deployment.replicas == 1
            is_running = _is_running(rolling, record, timeout, now)
            return Answer.HOLD if is_held and is_running else Answer.ALLOW
        elif is_recorded and record.restarted_at:
            return Answer.ALLOW  # someone took the restart back, and a pod gets only one
    if deployment.replicas != 1 or (rolling.is_stuck and not deployment.rolled_out):
        return Answer.ALLOW
    return Answer.START


def begin(deployment: Deployment, pod: Pod, node: Node, timeout: float, now: float) -> Record:
    """A rollout that is under way brings a replacement already, so it is only waited for."""
    if not _SPOT_LABELS.isdisjoint(node.labels.items()):
        timeout = min(timeout, _ON_A_SPOT_NODE)
    if any(taint.key == AUTOSCALER_TAINT for taint in node.taints):
        timeout = min(timeout, _UNDER_THE_AUTOSCALER)
    deadline = format_time(max(math.floor(now + timeout), math.ceil(now)))
    waiting = deployment.rolling.record
    if waiting and waiting.pod_uid == pod.uid and not waiting.failed and deadline_of(waiting) > now:
        deadline = min(deadline, waiting.deadline)
    record = Record(pod.uid, pod.name, deadline, deployment.rolling.revision)
    if not deployment.rolled_out:
        return record
    # To the millisecond, since a second restart with the same value would change nothing.
    stamp = datetime.fromtimestamp(now, UTC).isoformat(timespec="milliseconds")
    return replace(record, restarted_at=stamp, former=deployment.rolling.restarted_at)


def ending(deployment: Deployment, is_pod_there: bool, timeout: float, now: float) -> Ending:
    """`is_pod_there` is whether the recorded pod still runs."""
    rolling = deployment.rolling
    assert rolling.record
    record = rolling.record
    if deployment.replicas == 0:
        return Ending.MOOT
    if record.failed:
        is_recent = 0 < deadline_of(record) - now <= ALLOWED_AFTER_FAILURE + _CLOCK_SKEW
        return Ending.NOT_YET if is_pod_there and is_recent else Ending.MOOT
    # Until the status catches up, the revision can't say whether the template is still ours.
    if not deployment.status_is_current:
        return Ending.NOT_YET
    is_running = _is_running(rolling, record, timeout, now)
    if is_pod_there and deployment.rolled_out:  # so nothing rolled after all
        if record.restarted_at:
            return Ending.FAILED
        # The next eviction restarts it. A write now would only put the status behind again.
        return Ending.NOT_YET if is_running else Ending.MOOT
    # Without a restart of ours, the recorded pod may itself be the new one.
    if rolling.available > rolling.old_pods and (record.restarted_at or not is_pod_there):
        return Ending.FINISHED
    return Ending.NOT_YET if is_running else Ending.FAILED


def is_undisturbed(rolling: Rolling) -> bool:
    """Whether the template is still the one that our restart made.

    Each ReplicaSet keeps a copy of the record, and `kubectl rollout undo` brings that back with
    its template. The revision never goes back, so it tells.
    """
    assert rolling.record
    is_next = rolling.revision == rolling.record.revision + 1
    # A paused Deployment gets no new revision for a new template.
    return is_next and not rolling.paused and rolling.record.restarted_at == rolling.restarted_at


def after_failure(record: Record, now: float) -> Record:
    until = format_time(now + ALLOWED_AFTER_FAILURE)
    return Record(record.pod_uid, record.pod, until, record.revision, failed=True)


def deadline_of(record: Record) -> float:
    return parse_time(record.deadline) or 0


def _is_running(rolling: Rolling, record: Record, timeout: float, now: float) -> bool:
    waits_in_vain = rolling.is_stuck and record.restarted_at is None
    # A deadline beyond the timeout was not set by pdbctl, or not under this policy.
    return not waits_in_vain and 0 < deadline_of(record) - now <= timeout + _CLOCK_SKEW
