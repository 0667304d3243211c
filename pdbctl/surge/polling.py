"""When a detached pod is worth reading again.

Where a watch would tell of a change, the pod is read seldom. Otherwise it is read often just after
something has changed, and less often the longer that nothing does. All times are in seconds.
"""

from pdbctl.inventory.view import NamespaceView
from pdbctl.model.objects import Pod
from pdbctl.model.pods import workload_of
from pdbctl.model.values import parse_time
from pdbctl.surge import states
from pdbctl.surge.states import CLOCK_SKEW, Surge

SHORTEST = 2.0
LONGEST = 60.0
_WHILE_PAUSED = 15.0  # no watch shows that a quota refuses a paused Deployment's pods
_SHARE_OF_THE_LULL = 0.1  # of the time since the last change


def idle_until(view: NamespaceView, pod: Pod, now: float) -> float | None:
    """Until when no read is needed, while the cached Deployment is short of ready pods."""
    key = workload_of(pod)
    owner = view.workloads.get(key) if key else None
    record = pod.detachment
    if not view.config.has_webhook:
        return None  # no change of status would wake it
    if not (record and owner and owner.supports_surge):
        return None
    if owner.create_failure or owner.paused:
        return None
    if owner.ready < record.replicas and states.is_on_course(view, Surge(pod, owner, ()), now):
        return record.ends_at
    return None


def period(view: NamespaceView, surge: Surge, now: float, *, is_woken: bool = False) -> float:
    """The seconds until the next read.

    `is_woken` says that the caches tell of each change to the replacements and to the node. Without
    them, a cached Deployment's status still tells of a surge that is on course.
    """
    owner = surge.owner
    is_cached = owner is not None and view.workloads.get(owner.key) is not None
    is_watched = view.config.has_webhook and is_cached
    if is_watched and (is_woken or states.is_on_course(view, surge, now)):
        is_paused = owner is not None and owner.paused
        return _WHILE_PAUSED if is_paused else LONGEST
    lull = now - _last_change(surge, now)
    return min(max(lull * _SHARE_OF_THE_LULL, SHORTEST), LONGEST)


def _last_change(surge: Surge, now: float) -> float:
    """When the surge began or failed, or a pod was made. A forged, future time is left out."""
    times = [pod.started_at or 0 for pod in surge.selected]
    record = surge.pod.detachment
    if record:
        times.append(parse_time(record.deadline if record.failed else record.started) or 0)
    return max((time for time in times if time <= now + CLOCK_SKEW), default=0)
