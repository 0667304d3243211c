"""Whether the replacements of one node's pods would fit the other nodes, all together."""

from collections.abc import Container

from msgspec.structs import replace

from pdbctl.model.objects import NoRoom, ObjectKey
from pdbctl.model.surge import DETACHED_HASH, TEMPLATE_HASH
from pdbctl.placement.objects import Layout, PlacedPod
from pdbctl.placement.profiles import Profiles
from pdbctl.placement.scheduler import Scheduler

Unplaced = dict[ObjectKey, NoRoom]


def to_be_replaced(layout: Layout, nodes: set[str]) -> list[PlacedPod]:
    """A detached pod has its replacement already."""
    here = (pod for pod in layout.pods if pod.node in nodes and pod.is_active and pod.is_drainable)
    return [pod for pod in here if pod.controller and not pod.is_detached]


def as_detached(pod: PlacedPod) -> PlacedPod:
    """A topology spread with `matchLabelKeys` may no longer count it."""
    return replace(pod, labels={**pod.labels, TEMPLATE_HASH: DETACHED_HASH})


def without_room(
    layout: Layout,
    node: str,
    protected: Container[ObjectKey],
    surging: Container[ObjectKey],
    *,
    autoscaled: bool,
) -> tuple[Unplaced, Unplaced]:
    """The pods whose replacement fits nowhere once they have gone, and while they still run.

    Replacements race for room, so each answer supposes that those with most to lose come last.
    """
    leaving = to_be_replaced(layout, {node})
    leaving.sort(key=lambda it: (it.key in protected, it.placement.requests, it.key))
    unplaced, beside_itself = _place_in_turn(layout, node, leaving, autoscaled=autoscaled)
    surges = [it for it in leaving if it.key in surging]
    others = [it for it in leaving if it.key not in surging]
    # Surges race each other too, so the smallest comes last as well as the largest.
    for order in (others + surges, others + surges[::-1]):
        if surges and order != leaving:
            beside_itself |= _place_in_turn(layout, node, order, autoscaled=autoscaled)[1]
    return unplaced, beside_itself


def _place_in_turn(
    layout: Layout, node: str, leaving: list[PlacedPod], *, autoscaled: bool
) -> tuple[Unplaced, Unplaced]:
    scheduler = Scheduler(layout, profiles := Profiles(layout), autoscaled=autoscaled)
    cluster, host = scheduler.cluster, scheduler.hosts[node]
    cluster.cordon(host)
    beside_itself: Unplaced = {}
    waiting = []
    for pod in leaving:
        profile, detached = profiles.of(pod), profiles.of(as_detached(pod))
        cluster.evict(profile, host)
        cluster.bind(detached, host)
        if not scheduler.has_room_for(profile):
            beside_itself[pod.key] = scheduler.explain(profile)
        cluster.evict(detached, host)
        if not scheduler.place(profile):
            waiting.append(pod)
    # One may have been waiting for another to come or to go.
    while (left := [it for it in waiting if not scheduler.place(profiles.of(it))]) != waiting:
        waiting = left
    unplaced = {pod.key: scheduler.explain(profiles.of(pod)) for pod in waiting}
    return unplaced, beside_itself
