"""What happens if a pod is evicted. `check`, `plan`, the watch and the webhook all ask here."""

from collections.abc import Iterable

from msgspec import Struct

from pdbctl.drain import eviction_api
from pdbctl.drain.groups import PodGroup, controller_of
from pdbctl.drain.snapshot import Snapshot
from pdbctl.model import pods
from pdbctl.model.limits import TooComplexError
from pdbctl.model.objects import Budget, Pod, Workload
from pdbctl.surge import owners
from pdbctl.surge.answer import Eviction, Hold, Start, answer
from pdbctl.surge.eligibility import Obstacle


class Outcome(Struct, frozen=True, kw_only=True):
    pod: Pod
    blocked_by: tuple[str, ...] = ()  # the PDBs that would refuse the eviction just now
    obstacle: Obstacle | None = None  # why surge would not move the pod, though it asks for surge


class Stays(Outcome, frozen=True):
    """A drain does not evict it."""


class Goes(Outcome, frozen=True):
    """The eviction succeeds."""


class GoesDark(Goes, frozen=True):
    """The eviction succeeds, and the drain of its node leaves its controller with no ready pod."""


class Waits(Outcome, frozen=True):
    """Its one PDB allows no eviction. The drainer gets 429, and keeps trying."""


class Refused(Outcome, frozen=True):
    """Several PDBs select it. The drainer gets 500, which kubectl takes as fatal."""


class Surges(Outcome, frozen=True):
    """pdbctl's webhook holds the eviction until a replacement is available."""

    under_way: Hold | None  # None if this eviction would start the hold


class Unknown(Outcome, frozen=True):
    """Finding its PDBs is too much work."""


def outcome_of(pod: Pod, snapshot: Snapshot, *, by_a_drain: bool = True) -> Outcome:
    """What evicting the pod would do. The webhook comes before the PDBs, as in the API server.

    The pod's node is taken to be draining, unless `by_a_drain` is off, as for a descheduler.
    """
    if not pod.is_drainable:
        return Stays(pod=pod)
    try:
        blocked_by = _refusing(pod, snapshot)
        is_known = True
    except TooComplexError:
        blocked_by = ()
        is_known = False
    surge = surge_answer(pod, snapshot, is_blocked=bool(blocked_by), by_a_drain=by_a_drain)
    starts_with_no_room = isinstance(surge, Start) and pod.key in snapshot.no_room_to_surge
    if starts_with_no_room and not blocked_by:
        surge = Obstacle.NO_ROOM  # it is held until the deadline, and then goes with no replacement
    if isinstance(surge, Start | Hold):
        under_way = surge if isinstance(surge, Hold) else None
        return Surges(under_way=under_way, pod=pod, blocked_by=blocked_by)
    if not is_known:
        return Unknown(pod=pod, obstacle=surge)
    if blocked_by:
        kind = Refused if len(blocked_by) > 1 else Waits
        return kind(pod=pod, blocked_by=blocked_by, obstacle=surge)
    if _is_last_ready(pod, snapshot) and not _is_expendable(pod, snapshot):
        return GoesDark(pod=pod, obstacle=surge)
    return Goes(pod=pod, obstacle=surge)


def surge_answer(
    pod: Pod,
    snapshot: Snapshot,
    *,
    is_blocked: bool,
    by_a_drain: bool = True,
    siblings: Iterable[Pod] | None = None,
) -> Start | Hold | Obstacle | None:
    """Surge's part of the outcome. A rehearsal gives the `siblings` that it would have by then."""
    deployment = _deployment_of(pod, snapshot)
    if deployment is None:
        return None
    if siblings is None:
        groups = snapshot.pods[pod.namespace].by_controller.get(str(deployment.key), ())
        siblings = (sibling for group in groups for sibling in group.pods)
    eviction = Eviction(
        pod=pod,
        deployment=deployment,
        siblings=siblings,
        is_blocked=is_blocked,
        is_by_a_drain=by_a_drain,
        now=snapshot.now,
        nodes=snapshot.nodes or (),
    )
    return answer(snapshot.stores[pod.namespace], eviction, snapshot.shared_claims)


def _is_expendable(pod: Pod, snapshot: Snapshot) -> bool:
    deployment = _deployment_of(pod, snapshot)
    return deployment is not None and snapshot.stores[pod.namespace].is_expendable(deployment)


def _deployment_of(pod: Pod, snapshot: Snapshot) -> Workload | None:
    if (key := pods.workload_of(pod)) is None:
        return None
    if key in snapshot.deployments or len(key.name) <= owners.LONGEST_WHOLE_NAME:
        return snapshot.deployments.get(key)
    # The name may have been cut short in the ReplicaSet's, so each Deployment has to be tried.
    for deployment in snapshot.deployments.values():
        if deployment.key.namespace == pod.namespace and owners.is_replica_of(pod, deployment):
            return deployment
    return None


def _refusing(pod: Pod, snapshot: Snapshot) -> tuple[str, ...]:
    if not eviction_api.budgets_apply_to(pod):
        return ()
    names = snapshot.pods[pod.namespace].budgets_of(pod)
    budgets = [snapshot.stores[pod.namespace].budgets[name] for name in names]
    return () if _let_go(budgets, ready=pod.ready) else names


def _let_go(budgets: list[Budget], *, ready: bool, at_once: int = 1) -> bool:
    allowing = (eviction_api.allows(budget, ready=ready, at_once=at_once) for budget in budgets)
    return len(budgets) <= 1 and all(allowing)


def _is_last_ready(pod: Pod, snapshot: Snapshot) -> bool:
    """Whether all of its controller's ready pods are on its node, and may go at once."""
    kind, name = controller_of(pod)
    if not (name and pod.ready and eviction_api.budgets_apply_to(pod)):
        return False
    view = snapshot.stores[pod.namespace]

    def goes_too(group: PodGroup) -> bool:
        budgets = [view.budgets[budget] for budget in group.budgets]
        is_here = group.is_replica and group.nodes_of_ready_pods == {pod.node}
        return is_here and _let_go(budgets, ready=True, at_once=group.ready)

    ready = 0
    for group in snapshot.pods[pod.namespace].by_controller.get(f"{kind}/{name}", ()):
        if not group.ready:
            continue
        ready += group.ready
        # Simulated pods have no node, so two or more of them are taken to be on different ones.
        are_spread = not pod.node and ready > 1
        if are_spread or not goes_too(group):
            return False
    return True
