"""What surge does about one pod's eviction: start a hold, keep one, or stand aside.

A hold that is under way comes first, whatever the policy says by then. After a failure surge stands
aside for a while, so that a drain is not held again and again for a replacement that never comes.
"""

from collections.abc import Iterable
from typing import NamedTuple

from pdbctl.inventory.view import NamespaceView
from pdbctl.model.objects import Node, Pod, Workload
from pdbctl.model.surge import Detachment
from pdbctl.surge import eligibility, states
from pdbctl.surge.eligibility import Claims, Obstacle
from pdbctl.surge.owners import is_detached_from

_ALLOWED_AFTER_FAILURE = 3600  # seconds


class Start:
    """The pod is detached, or if it is already, held for one more timeout."""


class Hold(NamedTuple):
    """A surge is under way for `replaced`, which is this pod or the one that it replaces."""

    replaced: str
    deadline: str


class Eviction(NamedTuple):
    pod: Pod
    deployment: Workload
    siblings: Iterable[Pod]  # the Deployment's pods, this one included; gone through once at most
    is_blocked: bool  # a PDB would refuse it just now
    is_by_a_drain: bool  # its node is draining; a descheduler's eviction is not
    now: float
    nodes: Iterable[Node] = ()  # the pod's own is among them, if it was read


def answer(
    view: NamespaceView, eviction: Eviction, shared: Claims
) -> Start | Hold | Obstacle | None:
    """What surge does about the eviction, or None if it has no part to play."""
    pod = eviction.pod
    deployment = eviction.deployment
    if not (pod.ready and pod.is_active):
        return None
    if pod.is_detached:
        return _for_a_detached_pod(view, eviction)
    if hold := _hold_of_a_replica(view, eviction):
        return hold
    if not eligibility.asks_for_surge(view, deployment):
        return None
    if obstacles := eligibility.obstacles_to(view, deployment, shared):
        return obstacles[0]
    if _has_just_failed(view, eviction):
        return Obstacle.SURGE_FAILED
    if deployment.replicas == 1:
        return Start()
    if not (eviction.is_blocked and eviction.is_by_a_drain):
        return None
    return Start() if _is_at_full_strength(eviction) else None


def is_marked(pod: Pod, deployment: Workload) -> bool:
    """Whether an earlier surge has left a record of this pod, which may change the answer."""
    restart = deployment.restart
    return pod.detachment is not None or (restart is not None and restart.pod_uid == pod.uid)


def may_carry_a_hold(deployment: Workload) -> bool:
    """Whether the answer may be a hold although no pod is detached and no surge could start."""
    return deployment.restart is not None


def _is_at_full_strength(eviction: Eviction) -> bool:
    """Whether all replicas are ready and none is detached, since they move one at a time."""
    active = [pod for pod in eviction.siblings if pod.is_active]
    ready = sum(pod.count for pod in active if pod.ready)
    return ready >= eviction.deployment.replicas and not any(pod.is_detached for pod in active)


def _restart_hold(view: NamespaceView, deployment: Workload, now: float) -> Hold | None:
    """The hold of a surge by restart, which `model.restarts` explains."""
    restart = deployment.restart
    if restart is None or not deployment.replicas:
        return None
    is_under_way = restart.is_under_way(now, rolled_out=deployment.rolled_out)
    if is_under_way and states.is_running(view, deployment, restart.ends_at, now):
        return Hold(restart.pod, restart.deadline)
    return None


def _for_a_detached_pod(view: NamespaceView, eviction: Eviction) -> Start | Hold | Obstacle | None:
    pod = eviction.pod
    deployment = eviction.deployment
    now = eviction.now
    if not (is_detached_from(pod, deployment) and view.config.managed.covers(pod.namespace)):
        return None
    if not view.config.has_webhook:
        return Obstacle.NOT_INSTALLED
    if record := states.hold_of(view, deployment, pod, now):
        return Hold(pod.name, record.deadline)
    has_a_chance = states.deserves_more_time(pod, deployment, eviction.siblings, now)
    return Start() if has_a_chance else Obstacle.SURGE_FAILED


def _hold_of_a_replica(view: NamespaceView, eviction: Eviction) -> Hold | None:
    """The hold on a pod that is not detached, if any.

    A lone replica's replacement is held too, since the old pod may be removed at any moment.
    """
    if not view.config.has_webhook:
        return None
    deployment = eviction.deployment
    is_lone = deployment.replicas == 1
    if is_lone:
        for old in eviction.siblings:
            if record := states.hold_of(view, deployment, old, eviction.now):
                return Hold(old.name, record.deadline)
    hold = _restart_hold(view, deployment, eviction.now)
    if hold is None:
        return None
    return hold if is_lone or hold.replaced == eviction.pod.name else None


def _has_just_failed(view: NamespaceView, eviction: Eviction) -> bool:
    """Whether a recent failure lets the pod go, lest its next eviction be held all over again."""
    pod = eviction.pod
    deployment = eviction.deployment
    now = eviction.now
    restart = deployment.restart
    if restart and restart.lets_go(pod.uid, now, rolled_out=deployment.rolled_out):
        return True
    record = pod.detachment
    if record is None or not record.failed:
        return False
    if now >= record.ends_at + _ALLOWED_AFTER_FAILURE:
        return False
    if record.quota:
        return not _may_try_the_quota_again(view, eviction, record)
    if not eviction.is_by_a_drain:
        return True
    # A rollout put it back because its PDB refused it. Each new surge would cost a replacement.
    if record.during_drain and eviction.is_blocked:
        return not (_has_waited(view, eviction, record) or _is_a_new_drain(view, eviction, record))
    return False


def _may_try_the_quota_again(view: NamespaceView, eviction: Eviction, record: Detachment) -> bool:
    """Whether a new try would hold nobody up. Nothing else would show that a quota was raised."""
    if eviction.is_blocked and _has_waited(view, eviction, record):
        return True
    if not eviction.is_by_a_drain:
        return record.during_drain
    return _is_a_new_drain(view, eviction, record)


def _has_waited(view: NamespaceView, eviction: Eviction, record: Detachment) -> bool:
    return eviction.now >= record.ends_at + view.config.drain_patience


def _is_a_new_drain(view: NamespaceView, eviction: Eviction, record: Detachment) -> bool:
    """Whether the node's drain began after the surge ended, or has yet to begin."""
    for node in eviction.nodes:
        if node.name == eviction.pod.node:
            is_yet_to_begin = not node.is_draining(view.config.drain_taints)
            return is_yet_to_begin or node.marked_at >= record.ends_at
    return False
