"""A surge that a ResourceQuota defeats, since the old pod and its replacement both count.

The controller reads no quota. It knows of one only by the ReplicaSet's refused create, whose words
it keeps in the pod's record.
"""

import re
from collections.abc import Iterable

from pdbctl.model.objects import Pod, Workload
from pdbctl.surge.owners import is_replica_of

EXCEEDED = "exceeded quota"  # the API server's words
REMEMBERED_FOR = 3600  # seconds after the surge's deadline
_LONGEST_REFUSAL = 400
_NAME_AND_REQUEST = re.compile(rf"{EXCEEDED}: (\S+), requested: (\S+), used")


def words_in(create_failure: str) -> str:
    """The quota's own part of a ReplicaSet's failure, or nothing if no quota is the cause."""
    _, opening, rest = create_failure.partition(EXCEEDED)
    return (opening + rest)[:_LONGEST_REFUSAL]


def step_to_make_room(words: str) -> str:
    """How to get one more pod past the quota that refused it in those words."""
    found = _NAME_AND_REQUEST.match(words)
    if not found:
        return "Raise the full ResourceQuota"
    name, request = found.groups()
    return f"Raise the ResourceQuota {name} until it has room for {request} more"


def refusal_of(pod: Pod, now: float) -> str:
    """The words of the quota that defeated this pod's surge within the hour, or nothing."""
    record = pod.detachment
    if record is None or now >= record.ends_at + REMEMBERED_FOR:
        return ""
    if record.quota:  # a quota defeated this very surge, even if the record lacks its words
        return record.refusal or EXCEEDED
    return record.refusal  # any words here were carried over from the pod's previous surge


def refusal(deployment: Workload, pods: Iterable[Pod], now: float) -> str | None:
    """The words of a quota that has defeated a surge of the Deployment, and may do so again.

    `pods` are all of the Deployment's. None once another surge's replacement has been admitted.
    """
    active = [pod for pod in pods if pod.is_active]
    replicas = sum(pod.count for pod in active if is_replica_of(pod, deployment))
    is_surging = any(pod.is_detached for pod in active)
    if is_surging and replicas >= deployment.replicas:
        return None
    for pod in active:
        words = refusal_of(pod, now)
        if words:
            return words
    return None
