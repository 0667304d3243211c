"""A detached pod's states, and the step that takes each towards its end.

    held ──▶ removed, once the Deployment has enough available pods of its own
     │ ▲
     ▼ │ once, if a replacement gets a node only after the failure
    failed ──▶ removed as above, or put back into its ReplicaSet

From either state a rollout may end it: a detached pod never stands in a rollout's way, and never
outlives one. `why_a_rollout_ends_it` has that rule.

All of it is worked out from the pod's record and live objects, so any leader can carry on.
"""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from pdbctl.inventory.view import NamespaceView
from pdbctl.model.limits import TooComplexError
from pdbctl.model.objects import Budget, Node, Pod, ReplicaSet, Workload
from pdbctl.model.surge import Detachment
from pdbctl.model.values import parse_time
from pdbctl.policy.annotations import longest_surge_timeout
from pdbctl.surge import quota, replacements
from pdbctl.surge.eligibility import extra_pods_needed
from pdbctl.surge.owners import is_detached_from, is_replica_of

CLOCK_SKEW = 60  # seconds by which the clocks of two replicas of pdbctl may differ
QUOTA_PATIENCE = 30  # a quota's usage lags, so it may refuse for a moment and then relent


class Surge(NamedTuple):
    """A detached pod, and what bears on it."""

    pod: Pod
    owner: Workload | None  # the Deployment that controls it, by UID
    selected: Sequence[Pod]  # every pod that the Deployment selects
    # These matter only once the surge is off course, so only then are they read.
    node: Node | None = None
    replica_set: ReplicaSet | None = None  # the one that it came from
    rollout_failure: str = ""  # why a newer ReplicaSet cannot make a pod
    unread: Sequence[str] = ()  # a sentence for each read that was refused

    @property
    def deployment(self) -> Workload | None:
        """The owner, unless it could not be read."""
        return self.owner if self.owner and self.owner.supports_surge else None


class Wait(NamedTuple):
    until: float = math.inf


class Remove(NamedTuple):
    deployment: Workload


class Fail(NamedTuple):
    deployment: Workload
    refusal: str  # the words of the quota that has defeated it, if one has
    is_draining: bool
    puts_back: bool


class HoldAgain(NamedTuple):
    deployment: Workload
    node: Node


class PutBack(NamedTuple):
    why: str
    during_drain: bool = False  # a rollout ends it, and the drainer will try it again at once


Step = Wait | Remove | Fail | HoldAgain | PutBack


def next_step(view: NamespaceView, surge: Surge, now: float, *, may_remove: bool = True) -> Step:
    """The surge's next step. `may_remove` is off once the pod's eviction has been refused."""
    pod = surge.pod
    deployment = surge.deployment
    if pod.deleting or not pod.is_detached:
        return Wait()
    cancelled = why_cancelled(surge)
    if cancelled and may_be_put_back(surge, now):
        return PutBack(cancelled)
    if deployment is None or deployment.deleting:
        return Wait()  # the garbage collector deletes it or orphans it
    if may_remove and is_replaced(surge, now):
        return Remove(deployment)
    if why := why_a_rollout_ends_it(surge, now):
        return PutBack(why, during_drain=_is_draining(view, surge))
    record = pod.detachment
    if record is None:
        return Wait(_next_available(surge, now))
    if record.failed:
        return _step_once_failed(view, surge, deployment, record, now)
    return _step_while_held(view, surge, deployment, record, now)


def _step_while_held(
    view: NamespaceView, surge: Surge, deployment: Workload, record: Detachment, now: float
) -> Wait | Fail:
    quota_deadline = _quota_deadline(surge)
    if is_running(view, deployment, record.ends_at, now) and now < quota_deadline:
        return Wait(min(record.ends_at, quota_deadline, _next_available(surge, now)))
    by_quota = quota_deadline < math.inf
    is_draining = _is_draining(view, surge)
    return Fail(
        deployment,
        refusal=quota.words_in(deployment.create_failure) if by_quota else "",
        is_draining=is_draining,
        puts_back=may_be_put_back(surge, now) and (by_quota or not is_draining),
    )


def _step_once_failed(
    view: NamespaceView, surge: Surge, deployment: Workload, record: Detachment, now: float
) -> Step:
    if surge.node and deserves_more_time(surge.pod, deployment, surge.selected, now):
        return HoldAgain(deployment, surge.node)
    # During a drain it stays detached, since its replacement may yet start. Under a quota none can.
    may_yet_be_replaced = _is_draining(view, surge) and not record.quota
    if may_be_put_back(surge, now) and not may_yet_be_replaced:
        return PutBack("Its surge has failed.")
    return Wait(_next_available(surge, now))


def _is_draining(view: NamespaceView, surge: Surge) -> bool:
    return surge.node is not None and surge.node.is_draining(view.config.drain_taints)


def _next_available(surge: Surge, now: float) -> float:
    """When the next replica will have been ready for minReadySeconds."""
    return min((moment for moment in _available_from(surge) if moment > now), default=math.inf)


def is_on_course(view: NamespaceView, surge: Surge, now: float) -> bool:
    """Whether the next step can only be to wait or to remove the pod."""
    record = surge.pod.detachment
    deployment = surge.deployment
    if record is None or deployment is None:
        return False
    if record.failed or why_cancelled(surge):
        return False
    if record.revision != deployment.revision:  # a rollout may have begun
        return False
    return is_running(view, deployment, record.ends_at, now) and now < _quota_deadline(surge)


def is_running(view: NamespaceView, deployment: Workload, deadline: float, now: float) -> bool:
    """Whether the deadline lies ahead. One beyond the policy's timeout is forged, and so passed."""
    timeout = longest_surge_timeout(view.policy_of(deployment), view.config)
    return 0 < deadline - now <= timeout + CLOCK_SKEW


def hold_of(view: NamespaceView, deployment: Workload, pod: Pod, now: float) -> Detachment | None:
    """The pod's record, if its eviction is to be held just now."""
    record = pod.detachment
    if record is None:
        return None
    is_serving = pod.ready and pod.is_active
    if not (is_serving and is_detached_from(pod, deployment)):
        return None
    is_held = not record.failed and is_running(view, deployment, record.ends_at, now)
    return record if is_held and view.config.managed.covers(pod.namespace) else None


def is_replaced(surge: Surge, now: float) -> bool:
    """Whether enough replicas are available. It counts pods, since the status lags a moment."""
    return surge.deployment is not None and _available(surge, now) >= replicas_needed(surge)


def replicas_needed(surge: Surge) -> int:
    asked = surge.owner.replicas if surge.owner else 0
    record = surge.pod.detachment
    return min(asked, record.replicas) if record else asked


def deserves_more_time(pod: Pod, deployment: Workload, selected: Iterable[Pod], now: float) -> bool:
    """Whether a replacement got its node only after the failure. Adding a node must then work."""
    record = pod.detachment
    if record is None or record.extended:
        return False
    if not pod.ready:
        return False
    if not record.failed and now < record.ends_at:  # the leader may not have marked it yet
        return False
    replicas = _replicas(deployment, selected)
    starting = (replica for replica in replicas if _available_at(replica, deployment) > now)
    return any((replica.scheduled_at or 0) >= record.ends_at for replica in starting)


def may_be_put_back(surge: Surge, now: float) -> bool:
    """Whether the pod may rejoin its ReplicaSet, which then deletes any surplus pod."""
    if surge.pod.detachment is None:
        return False
    if _has_room(surge) or not replicas_needed(surge) or is_replaced(surge, now):
        return True
    return why_a_rollout_ends_it(surge, now) is not None


def why_a_rollout_ends_it(surge: Surge, now: float) -> str | None:
    """Why the pod is to be put back, draining node or not, though its ReplicaSet has no room.

    That ReplicaSet then chooses which pod goes, and asks no PDB, just as in any rollout. A release
    whose pods start but never turn ready ends nothing, since this pod may be the last that serves.
    """
    deployment = surge.deployment
    if deployment is None:
        return None
    if not _has_a_newer_replica_set(surge, deployment) or _has_room(surge):
        return None
    if is_replaced(surge, now):
        return "It has been replaced, and its Deployment has a newer ReplicaSet."
    if deployment.recreates:
        return "Its Deployment has a newer ReplicaSet, and the strategy Recreate."
    can_spare_it = _available(surge, now) >= deployment.replicas - deployment.max_unavailable
    if can_spare_it and _a_new_pod_lacks_room(surge, deployment):
        return (
            "A rollout's new pod has no room, and the Deployment's maxUnavailable spares this one."
        )
    return None


def _has_a_newer_replica_set(surge: Surge, deployment: Workload) -> bool:
    record = surge.pod.detachment
    if record is None or surge.replica_set is None:
        return False
    # A rollback makes an old ReplicaSet the newest, so the record counts only once that has gone.
    return deployment.revision > (surge.replica_set.revision or record.revision)


def _has_room(surge: Surge) -> bool:
    """Whether its ReplicaSet could take it back, and delete no ready pod."""
    if surge.replica_set is None:
        return False
    serving = [pod for pod in surge.selected if pod.ready and pod.is_active]
    return sum(_is_of_its_replica_set(pod, surge) for pod in serving) < surge.replica_set.replicas


def _a_new_pod_lacks_room(surge: Surge, deployment: Workload) -> bool:
    """Whether a pod of another ReplicaSet, and so of the rollout, lacks a node or quota."""
    for pod in _replicas(deployment, surge.selected):
        if pod.unschedulable and not _is_of_its_replica_set(pod, surge):
            return True
    return bool(quota.words_in(surge.rollout_failure))


def _is_of_its_replica_set(pod: Pod, surge: Surge) -> bool:
    record = surge.pod.detachment
    return bool(record and pod.controller and pod.controller.uid == record.owner_uid)


def may_be_deleted(view: NamespaceView, surge: Surge) -> bool:
    """Whether it is a lone replica whose PDBs would refuse it however ready its replacement is."""
    if surge.owner is None or surge.owner.replicas != 1:
        return False
    with suppress(TooComplexError), view.limit:
        budgets = view.budgets_selecting(surge.pod.labels)
        return len(budgets) > 1 or any(_never_allows(view, budget) for budget in budgets)
    return False


def _never_allows(view: NamespaceView, budget: Budget) -> bool:
    """Whether an extra pod would not open the PDB, and it counts no spare pod of another kind."""
    status = budget.status
    has_spare_pods = status.sync_failure is None and status.expected_pods > status.desired_healthy
    return extra_pods_needed(view, budget) is None and not has_spare_pods


def why_no_replacement(surge: Surge, deployment: Workload, now: float) -> str:
    if is_replaced(surge, now):
        return "The replacement is available, but this pod's eviction is refused."
    cause = replacements.why_missing(deployment, _replicas(deployment, surge.selected))
    why = cause.sentence if cause else "The new pod did not become available."
    return " ".join([why, *surge.unread])


def why_cancelled(surge: Surge) -> str | None:
    """Why the surge is of no more use, whatever becomes of the replacement."""
    pod = surge.pod
    owner = surge.owner
    if pod.controller is None:
        return "It has lost its owner."
    if owner is None or owner.deleting:
        return None
    if not (owner.supports_surge and is_detached_from(pod, owner)):
        return f"{owner.key} no longer selects it, or cannot be read."
    if pod.detachment and owner.replicas < pod.detachment.replicas:
        return f"{owner.key} was scaled down."
    return None


def _quota_deadline(surge: Surge) -> float:
    """When to give up on a replacement that a quota refuses. Never, if no quota does."""
    deployment = surge.deployment
    record = surge.pod.detachment
    if not (record and deployment):
        return math.inf
    is_missing = len(_replicas(deployment, surge.selected)) < replicas_needed(surge)
    if not (is_missing and quota.words_in(deployment.create_failure)):
        return math.inf
    since = max(deployment.create_failing_since or 0, parse_time(record.started) or 0)
    return since + QUOTA_PATIENCE


def _replicas(deployment: Workload, selected: Iterable[Pod]) -> list[Pod]:
    return [pod for pod in selected if pod.is_active and is_replica_of(pod, deployment)]


def _available(surge: Surge, now: float) -> int:
    return sum(moment <= now for moment in _available_from(surge))


def _available_from(surge: Surge) -> list[float]:
    deployment = surge.deployment
    if deployment is None:
        return []
    return [_available_at(pod, deployment) for pod in _replicas(deployment, surge.selected)]


def _available_at(pod: Pod, deployment: Workload) -> float:
    """When the pod is available. With no minReadySeconds, the kubelet's clock plays no part."""
    if not pod.ready:
        return math.inf
    if not deployment.min_ready_seconds:
        return -math.inf
    return (pod.ready_since or math.inf) + deployment.min_ready_seconds
