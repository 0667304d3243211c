"""What each of surge's patches sets on a pod."""

import math
from typing import NamedTuple

from msgspec.structs import replace

from pdbctl.model.objects import Deployment, Node, Owner, Pod
from pdbctl.model.surge import DETACHED_HASH, TEMPLATE_HASH, Detachment
from pdbctl.model.values import format_time, parse_time
from pdbctl.policy.annotations import Policy, Source
from pdbctl.policy.config import KARPENTER_TAINT

# An interruption leaves two minutes, can't be told from a consolidation, and the pod must stop too.
_ON_A_SPOT_NODE = 90
_SPOT_TAINT = "aws-node-termination-handler/spot-itn"
_SPOT_LABELS = {
    ("karpenter.sh/capacity-type", "spot"),
    ("eks.amazonaws.com/capacityType", "SPOT"),
    ("cloud.google.com/gke-spot", "true"),
    ("cloud.google.com/gke-preemptible", "true"),
    ("kubernetes.azure.com/scalesetpriority", "spot"),
}


class Marks(NamedTuple):
    record: Detachment
    do_not_disrupt: str | None = None  # None takes the annotation off, if it is pdbctl's
    controller: Owner | None = None  # None leaves the controller and the hash as they are
    hash: str = ""


def detached(pod: Pod, deployment: Deployment, policy: Policy, node: Node, now: float) -> Marks:
    assert pod.controller
    name, uid = pod.controller.name, pod.controller.uid
    record = Detachment(pod.labels[TEMPLATE_HASH], name, uid, deployment.replicas, "")
    owner = Owner("apps/v1", "Deployment", deployment.key.name, deployment.uid)
    return _held(pod, record, policy, node, now)._replace(controller=owner, hash=DETACHED_HASH)


def held_again(pod: Pod, record: Detachment, policy: Policy, node: Node, now: float) -> Marks:
    return _held(pod, replace(record, failed=False, quota=False, extended=True), policy, node, now)


def failed(record: Detachment, now: float, *, quota: bool) -> Marks:
    ended = format_time(min(record.ends_at or now, now))
    return Marks(replace(record, deadline=ended, failed=True, quota=quota, holds_karpenter=False))


def put_back(record: Detachment, now: float) -> Marks:
    ended = replace(record, deadline=format_time(now), failed=True, holds_karpenter=False)
    owner = Owner("apps/v1", "ReplicaSet", record.owner, record.owner_uid)
    return Marks(ended, controller=owner, hash=record.hash)


def timeout_on(node: Node, policy: Policy) -> float:
    (timeout, source), taints = policy.surge_timeout, {each.key for each in node.taints}
    is_spot = _SPOT_TAINT in taints or not _SPOT_LABELS.isdisjoint(node.labels.items())
    return min(timeout, _ON_A_SPOT_NODE) if is_spot and source is not Source.WORKLOAD else timeout


def _held(pod: Pod, record: Detachment, policy: Policy, node: Node, now: float) -> Marks:
    deadline = max(math.floor(now + timeout_on(node, policy)), math.floor(now) + 1)
    record = replace(record, started=format_time(now), deadline=format_time(deadline))
    if pod.has_karpenter_annotation or all(it.key != KARPENTER_TAINT for it in node.taints):
        return Marks(record)
    # Otherwise Karpenter buys room for this pod as well as for its replacement.
    seconds = math.ceil(deadline - (parse_time(pod.started_at) or now))
    return Marks(replace(record, holds_karpenter=True), f"{max(seconds, 1)}s")
