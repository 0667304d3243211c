"""Whether the replacements of one node's pods would fit the other nodes, all together.

It plays the drain once on the model. Each replacement is tried twice: while the old pod still runs,
as in a surge, and once the old pod has gone.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Container
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from pdbctl.model.no_replacement import NoRoom
from pdbctl.model.objects import ObjectKey
from pdbctl.model.surge import DETACHED_HASH, TEMPLATE_HASH
from pdbctl.placement.cluster import Host
from pdbctl.placement.objects import Layout, PlacedPod
from pdbctl.placement.preemption import Occupancy
from pdbctl.placement.profiles import Profile, Profiles
from pdbctl.placement.scheduler import Scheduler

Unplaced = dict[ObjectKey, NoRoom]


class WithoutRoom(NamedTuple):
    """The pods whose replacements would fit no node."""

    once_gone: Unplaced
    while_running: Unplaced  # as the old pod is during a surge
    is_tight: bool  # some replacement finds no room, or only in another pod's place


def to_be_replaced(layout: Layout, nodes: set[str]) -> list[PlacedPod]:
    """The pods on these nodes that would need a replacement. A detached pod has one already."""
    here = (pod for pod in layout.pods if pod.node in nodes and pod.is_active and pod.is_drainable)
    return [pod for pod in here if pod.controller and not pod.is_detached]


def as_detached(pod: PlacedPod) -> PlacedPod:
    """The pod with surge's hash, so that a spread with `matchLabelKeys` may not count it."""
    return replace(pod, labels={**pod.labels, TEMPLATE_HASH: DETACHED_HASH})


def without_room(
    layout: Layout,
    node: str,
    protected: Container[ObjectKey],
    surging: Container[ObjectKey],
    autoscaled: Collection[str],
) -> WithoutRoom:
    """Plays the node's drain. Replacements race for room, so those under a PDB come last."""
    leaving = to_be_replaced(layout, {node})
    # The pods with no PDB go first, and within each kind the smaller ones.
    leaving.sort(key=lambda pod: (pod.key in protected, pod.placement.requests, pod.key))
    drain = _Drain(layout, node, autoscaled)
    beside_itself: Unplaced = {}
    for pod in leaving:
        beside_itself |= drain.no_room_beside_itself(pod)
        drain.evict(pod)
    unplaced = drain.still_waiting()
    # A surge that found room in that order might not if it came last, so each is tried there too.
    for last in leaving:
        if last.key not in surging or last.key in beside_itself:
            continue
        drain.undo()
        for pod in leaving:
            if pod is not last:
                drain.evict(pod)
        beside_itself |= drain.no_room_beside_itself(last)
    is_tight = bool(unplaced or beside_itself) or drain.has_preempted
    return WithoutRoom(unplaced, beside_itself, is_tight)


@dataclass(eq=False)
class _Pod:
    """What preemption needs of a pod. Its PDBs would only change which victim is chosen."""

    profile: Profile
    host: Host | None
    started_at: float = math.inf
    deleted: bool = False
    budgets: tuple[()] = ()


class _Drain:
    """One node's drain on the model, which can be taken back to try another order."""

    def __init__(self, layout: Layout, node: str, autoscaled: Collection[str]) -> None:
        self._profiles = Profiles(layout)
        self._scheduler = Scheduler(layout, self._profiles, autoscaled)
        self._cluster = self._scheduler.cluster
        self._host = self._scheduler.hosts[node]
        self._cluster.cordon(self._host)
        self.has_preempted = False  # in any order that was tried
        self._replacements: dict[ObjectKey, _Pod] = {}
        self._preempted: dict[_Pod, Host] = {}  # of the other nodes' own pods, with where each was
        self._pods_on = defaultdict[Host, list[_Pod]](list)
        self._occupancy = Occupancy(self._pods_on.__getitem__, disruptions_allowed=lambda budget: 0)
        for pod in layout.pods:
            host = self._scheduler.hosts.get(pod.node)
            is_elsewhere = host is not self._host
            if host and is_elsewhere and pod.is_active and pod.is_drainable:
                self._pods_on[host].append(_Pod(self._profiles.of(pod), host, pod.started_at or 0))

    def evict(self, pod: PlacedPod) -> None:
        replacement = _Pod(self._profiles.of(pod), host=None)
        self._cluster.evict(replacement.profile, self._host)
        self._replacements[pod.key] = replacement
        self._place(replacement)

    def no_room_beside_itself(self, pod: PlacedPod) -> Unplaced:
        """The pod with the reason, if its replacement fits no node while it still runs."""
        profile = self._profiles.of(pod)
        detached = self._profiles.of(as_detached(pod))
        self._cluster.evict(profile, self._host)
        self._cluster.bind(detached, self._host)
        fits = self._scheduler.has_room_for(profile, self._occupancy)
        unplaced = {} if fits else {pod.key: self._scheduler.explain(profile)}
        self._cluster.evict(detached, self._host)
        self._cluster.bind(profile, self._host)
        return unplaced

    def still_waiting(self) -> Unplaced:
        """The replacements that have no node, after a retry: one may have awaited another."""
        replacements = self._replacements
        while any(self._place(pod) for pod in replacements.values() if not pod.host):
            pass
        waiting = (key for key, pod in replacements.items() if not pod.host)
        return {key: self._scheduler.explain(replacements[key].profile) for key in waiting}

    def undo(self) -> None:
        for replacement in self._replacements.values():
            self._take_off_its_node(replacement)
            self._cluster.bind(replacement.profile, self._host)
        for victim, host in self._preempted.items():
            self._put_on(host, victim)
        self._replacements.clear()
        self._preempted.clear()

    def _place(self, pod: _Pod) -> bool:
        spot = self._scheduler.spot_for(pod.profile, self._occupancy)
        if spot is None:
            return False
        for victim in spot.victims:
            self.has_preempted = True
            self._take_off_its_node(victim)
            if victim not in self._replacements.values():
                self._preempted[victim] = spot.host
        self._put_on(spot.host, pod)
        return True

    def _put_on(self, host: Host, pod: _Pod) -> None:
        self._cluster.bind(pod.profile, host)
        self._pods_on[host].append(pod)
        pod.host = host

    def _take_off_its_node(self, pod: _Pod) -> None:
        if pod.host:
            self._cluster.evict(pod.profile, pod.host)
            self._pods_on[pod.host].remove(pod)
            pod.host = None
