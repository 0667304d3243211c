"""Which pods the scheduler deletes, to make room for a pod of higher priority that fits no node.

On each node it supposes that all pods of lower priority have gone. If the pod then fits, it spares
as many of them as it can, and last of all it picks the node whose victims matter least.

https://github.com/kubernetes/kubernetes/tree/master/pkg/scheduler/framework/plugins/defaultpreemption
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Generic, NamedTuple, Protocol, TypeVar

from pdbctl.placement.cluster import Cluster, Host
from pdbctl.placement.profiles import Profile
from pdbctl.placement.rules import node_affinity, taints, volumes

# The real scheduler also stops looking once it has enough nodes to choose from.
_ENOUGH_CANDIDATES = 100
# It hardly matters which placeholders go, so fewer do if those are the only victims.
_ENOUGH_WITH_PLACEHOLDERS = 16
# No victim changes what these rules say, so they rule a node out at little cost.
_RULES_ABOUT_THE_NODE_ALONE = (taints, node_affinity, volumes)
# The scheduler adds this to each priority in a sum, so that one more victim always makes it larger.
_PRIORITY_OFFSET = 2**31


class _Harm(NamedTuple):
    """What preempting on one node costs. The scheduler compares these fields in this order."""

    breaches: int
    top_priority: int
    sum_of_priorities: int
    victims: int
    negated_first_start: float  # so that the victims which started last cost least


BudgetKey = Hashable  # whatever the caller uses to tell one PDB from another


class Occupant(Protocol):
    """A pod on a node."""

    @property
    def profile(self) -> Profile: ...

    @property
    def started_at(self) -> float: ...

    @property
    def deleted(self) -> bool: ...

    @property
    def budgets(self) -> Sequence[BudgetKey]: ...


PodT = TypeVar("PodT", bound=Occupant)


class Occupancy(NamedTuple, Generic[PodT]):
    """What preemption must know of single pods, which a `Cluster` only counts."""

    pods_on: Callable[[Host], Iterable[PodT]]
    disruptions_allowed: Callable[[BudgetKey], int]


class Spot(NamedTuple, Generic[PodT]):
    """A node for a pod, and the pods that must first go from it."""

    host: Host
    victims: Sequence[PodT] = ()
    breaches: int = 0  # how many of the victims go against a PDB


def best_spot(
    cluster: Cluster, pod: Profile, occupancy: Occupancy[PodT], fits: Callable[[Host], bool]
) -> Spot[PodT] | None:
    """The node where preemption does the least harm, or None if it helps nowhere.

    `fits` says whether the pod fits a node by all but its requests, as the cluster then is.
    """
    if not pod.placement.may_preempt:
        return None
    candidates: list[Spot[PodT]] = []
    harms: list[_Harm] = []
    for lowest_priority, host in _hosts_worth_trying(cluster, pod):
        least_possible = (0, lowest_priority)  # no breach of a PDB, and the lowest of victims
        if harms and min(harms) < least_possible:
            break  # Any victim on the remaining nodes would matter more.
        if spot := _spot_on(host, cluster, pod, occupancy, fits):
            candidates.append(spot)
            harms.append(_harm(spot))
        if harms and _are_enough(harms):
            break
    return candidates[harms.index(min(harms))] if candidates else None


def _are_enough(harms: list[_Harm]) -> bool:
    """Whether to look no further. The scheduler goes on until some node breaks no PDB."""
    least = min(harms)
    enough = _ENOUGH_WITH_PLACEHOLDERS if least.top_priority < 0 else _ENOUGH_CANDIDATES
    return least.breaches == 0 and len(harms) >= enough


def might_have_room(cluster: Cluster, host: Host, pod: Profile, occupancy: Occupancy[PodT]) -> bool:
    """Whether its requests would fit there, if every pod that it may preempt had gone."""
    lower = []
    if pod.placement.may_preempt and min(cluster.by_priority, default=0) < pod.placement.priority:
        lower = _lower_on(host, pod, occupancy)
    return not _is_short(_left_over(host, pod, lower))


def _lower_on(host: Host, pod: Profile, occupancy: Occupancy[PodT]) -> list[PodT]:
    priority = pod.placement.priority
    return [other for other in occupancy.pods_on(host) if _priority(other) < priority]


def _hosts_worth_trying(cluster: Cluster, pod: Profile) -> Iterator[tuple[int, Host]]:
    """The hosts with pods of lower priority, each with the lowest priority on it.

    The lowest come first, since only a sample is tried.
    """
    lower = sorted(value for value in cluster.by_priority if value < pod.placement.priority)
    if not lower:
        return
    filters = [rule.filter_for(cluster, pod) for rule in _RULES_ABOUT_THE_NODE_ALONE]
    seen = set[Host]()
    for priority in lower:
        for host in cluster.by_priority[priority]:
            if host not in seen and not any(why_not(host) for why_not in filters if why_not):
                yield priority, host
            seen.add(host)


def _spot_on(
    host: Host,
    cluster: Cluster,
    pod: Profile,
    occupancy: Occupancy[PodT],
    fits: Callable[[Host], bool],
) -> Spot[PodT] | None:
    lower = _lower_on(host, pod, occupancy)
    if not lower or _is_short(_left_over(host, pod, lower)):
        return None
    # Pods are spared in this order: those that a PDB protects, then by priority, then by age.
    lower.sort(key=lambda other: (-_priority(other), other.started_at))
    protected = _against_a_budget(lower, occupancy)
    lower.sort(key=lambda other: other not in protected)
    with cluster.experiment():
        victims = _victims_among(lower, host, cluster, pod, fits)
    if not victims:
        return None
    return Spot(host, victims, breaches=sum(victim in protected for victim in victims))


def _victims_among(
    lower: list[PodT], host: Host, cluster: Cluster, pod: Profile, fits: Callable[[Host], bool]
) -> list[PodT]:
    """The pods of `lower` that must go, or none if even removing them all would not help.

    It spares them in the order given. Sums settle whether there is room, so only the pods that
    other rules count are taken out of the cluster.
    """
    left_over = _left_over(host, pod, lower)
    taken_away = [other for other in lower if _bears_on(other.profile, pod)]

    def suppose(others: list[PodT], sign: int) -> None:
        for other in others:
            cluster.suppose(other.profile, host, sign, is_terminating=other.deleted)

    def spare(other: PodT) -> bool:
        """Puts `other` back if the pod still fits then, and gives whether it did."""
        requests = dict(other.profile.placement.requests)
        then_left = {name: amount - requests.get(name, 0) for name, amount in left_over.items()}
        if _is_short(then_left):
            return False
        if other in taken_away:
            suppose([other], 1)
            if not fits(host):
                suppose([other], -1)
                return False
            taken_away.remove(other)
        left_over.update(then_left)
        return True

    suppose(taken_away, -1)
    victims = [other for other in lower if not spare(other)] if fits(host) else []
    suppose(taken_away, 1)
    return victims


def _bears_on(other: Profile, pod: Profile) -> bool:
    """Whether `other` may decide where the pod fits, other than by its requests."""
    if other.placement.host_ports or other.volumes:
        return True
    counted_as = (*other.found_by, *other.placement.anti_affinity)
    return bool(pod.neighbours) and any(key in pod.neighbours for key in counted_as)


def _left_over(host: Host, pod: Profile, gone: list[PodT]) -> dict[str, int]:
    """What the host would have left of each requested resource, with the pod in place of `gone`."""
    left_over = {name: host.free.get(name, 0) - amount for name, amount in pod.placement.requests}
    for other in gone:
        for name, amount in other.profile.placement.requests:
            if name in left_over:
                left_over[name] += amount
    return left_over


def _is_short(left_over: dict[str, int]) -> bool:
    return min(left_over.values(), default=0) < 0


def _against_a_budget(pods: list[PodT], occupancy: Occupancy[PodT]) -> set[PodT]:
    """Those whose loss would break a PDB, if all of them went in this order."""
    lost: dict[BudgetKey, int] = {}
    breaching = set()
    for pod in pods:
        for budget in pod.budgets:
            lost[budget] = lost.get(budget, 0) + 1
            if lost[budget] > occupancy.disruptions_allowed(budget):
                breaching.add(pod)
    return breaching


def _harm(spot: Spot[PodT]) -> _Harm:
    priorities = [_priority(victim) for victim in spot.victims]
    top = max(priorities)
    total = sum(priority + _PRIORITY_OFFSET for priority in priorities)
    first_start = min(victim.started_at for victim in spot.victims if _priority(victim) == top)
    return _Harm(spot.breaches, top, total, len(priorities), -first_start)


def _priority(pod: Occupant) -> int:
    return pod.profile.placement.priority
