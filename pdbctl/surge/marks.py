"""What each of surge's patches sets on a pod."""

import math
from typing import NamedTuple

from msgspec.structs import replace

from pdbctl.model.objects import Node, Owner, Pod, Workload
from pdbctl.model.surge import DETACHED_HASH, TEMPLATE_HASH, Detachment
from pdbctl.model.taints import KARPENTER_TAINT
from pdbctl.model.values import format_time
from pdbctl.platforms.karpenter import NodeClaim
from pdbctl.policy.annotations import Policy, Source
from pdbctl.surge import quota

# A spot node is taken away two minutes after its warning, and the pod needs some of that to stop.
# Only a NodeClaim tells such a drain from another, so any other surge there gets this many seconds.
_ON_A_SPOT_NODE = 90
_SPOT_TAINT = "aws-node-termination-handler/spot-itn"
_SPOT_LABELS = {
    ("karpenter.sh/capacity-type", "spot"),
    ("eks.amazonaws.com/capacityType", "SPOT"),
    ("cloud.google.com/gke-spot", "true"),
    ("cloud.google.com/gke-preemptible", "true"),
    ("kubernetes.azure.com/scalesetpriority", "spot"),
}


# Karpenter retries a held eviction within this time. Until then it must not buy room for the pod.
_HOLDS_KARPENTER_AFTER_FAILURE = 30


_NO_CLAIM = NodeClaim()


class Marks(NamedTuple):
    record: Detachment
    do_not_disrupt: str | None = None  # None takes the annotation off, if it is pdbctl's
    controller: Owner | None = None  # None leaves the controller and the hash as they are
    hash: str = ""


def detached(
    pod: Pod,
    deployment: Workload,
    policy: Policy,
    node: Node,
    now: float,
    release: str,
    claim: NodeClaim = _NO_CLAIM,
) -> Marks:
    assert pod.controller
    record = Detachment(
        hash=pod.labels[TEMPLATE_HASH],
        owner=pod.controller.name,
        owner_uid=pod.controller.uid,
        replicas=deployment.replicas,
        deadline="",
        release=release,
        revision=deployment.revision if deployment.rolled_out else 0,
        refusal=quota.refusal_of(pod, now),
    )
    owner = Owner("apps/v1", "Deployment", deployment.key.name, deployment.uid)
    held = _held(pod, record, policy, node, claim, now)
    return held._replace(controller=owner, hash=DETACHED_HASH)


def held_again(
    pod: Pod,
    record: Detachment,
    policy: Policy,
    node: Node,
    now: float,
    claim: NodeClaim = _NO_CLAIM,
) -> Marks:
    extended = replace(record, failed=False, quota=False, refusal="", extended=True)
    return _held(pod, extended, policy, node, claim, now)


def failed(pod: Pod, record: Detachment, now: float, *, refusal: str, during_drain: bool) -> Marks:
    """The marks of a failed surge. `refusal` is the words of any quota that defeated it."""
    ended = replace(
        record,
        deadline=format_time(min(record.ends_at or now, now)),
        failed=True,
        quota=bool(refusal),
        refusal=refusal,
        during_drain=bool(refusal) and during_drain,
    )
    if record.holds_karpenter:
        return Marks(ended, _do_not_disrupt(pod, fails_at=now, now=now))
    return Marks(ended)


def put_back(record: Detachment, now: float, *, during_drain: bool = False) -> Marks:
    ended = replace(record, deadline=format_time(now), failed=True, holds_karpenter=False)
    if not record.quota:
        # Any refusal that it still has was an earlier surge's.
        ended = replace(ended, refusal="", during_drain=during_drain)
    owner = Owner("apps/v1", "ReplicaSet", record.owner, record.owner_uid)
    return Marks(ended, controller=owner, hash=record.hash)


def timeout_on(node: Node, policy: Policy, *, is_planned: bool) -> float:
    """The policy's timeout. It is cut short if the drain may be a spot node's interruption."""
    timeout, source = policy.surge_timeout
    may_be_an_interruption = is_spot(node) and not is_planned
    if may_be_an_interruption and source is not Source.WORKLOAD:
        return min(timeout, _ON_A_SPOT_NODE)
    return timeout


def is_spot(node: Node) -> bool:
    has_the_taint = any(taint.key == _SPOT_TAINT for taint in node.taints)
    return has_the_taint or not _SPOT_LABELS.isdisjoint(node.labels.items())


def _held(
    pod: Pod, record: Detachment, policy: Policy, node: Node, claim: NodeClaim, now: float
) -> Marks:
    deleted_at = claim.deadline - pod.grace_seconds  # by Karpenter, whatever holds it
    ends_at = min(now + timeout_on(node, policy, is_planned=claim.is_planned), deleted_at)
    # The record keeps whole seconds, and the deadline must still lie ahead once it is rounded.
    deadline = max(math.floor(ends_at), math.floor(now) + 1)
    record = replace(record, started=format_time(now), deadline=format_time(deadline))
    is_karpenters_drain = any(taint.key == KARPENTER_TAINT for taint in node.taints)
    if not is_karpenters_drain or pod.holds_karpenter_until(now) > now:
        return Marks(replace(record, holds_karpenter=False))
    # Otherwise Karpenter buys room for this pod as well as for its replacement.
    duration = _do_not_disrupt(pod, fails_at=deadline, now=now)
    return Marks(replace(record, holds_karpenter=True), duration)


def _do_not_disrupt(pod: Pod, *, fails_at: float, now: float) -> str:
    """The annotation's duration, which Karpenter counts from the pod's start."""
    seconds = _age(pod, now) + fails_at - now + _HOLDS_KARPENTER_AFTER_FAILURE
    return f"{math.ceil(seconds)}s"


def _age(pod: Pod, now: float) -> float:
    return max(now - (pod.started_at or now), 0)
