"""Reading the room on nodes and in quotas, to tell where a drained node's pods would go."""

from typing import NamedTuple

from msgspec.structs import replace

from pdbctl.creation.objects import Admission
from pdbctl.drain.snapshot import Snapshot
from pdbctl.kube.decoding import placement, topology
from pdbctl.loading import admission, karpenter, layouts, loader
from pdbctl.loading.reads import Reads
from pdbctl.model.objects import ObjectKey
from pdbctl.placement.drained_node import to_be_replaced, without_room
from pdbctl.placement.growth import autoscaled_nodes
from pdbctl.placement.objects import Layout, PlacedPod, SizedNode
from pdbctl.placement.profiles import Profiles
from pdbctl.platforms.autoscalers import Autoscalers
from pdbctl.platforms.karpenter import DRIFTED, UNDERUTILIZED
from pdbctl.platforms.rows import KARPENTER, Platform
from pdbctl.rehearsal import one_node, surge_room
from pdbctl.surge.eligibility import asks_for_surge


class Assumptions(NamedTuple):
    """What the user says about a drain, where that changes what is read."""

    platform: Platform | None = None  # None leaves it to each node's labels
    autoscaled: bool | None = None
    asks_admission: bool = True
    is_a_scale_down: bool = False


class WithLayout(NamedTuple):
    snapshot: Snapshot
    layout: Layout
    admission: Admission


async def for_any_node(reads: Reads, now: float) -> Snapshot:
    """A snapshot that says which surges a quota would defeat.

    Pods' requests are slow to decode, so they are read only where a quota may defeat a surge.
    """
    quotas = await admission.quotas_quietly(reads)
    needs = loader.Needs(pods=placement.PODS) if quotas else loader.Needs()
    snapshot = reads.finished(await loader.load(reads, needs, now))
    return surge_room.added_to(snapshot, Admission(quotas))


async def for_one_node(reads: Reads, name: str, now: float, assumed: Assumptions) -> Snapshot:
    """A snapshot that says which of the node's pods would have no room, or not be made again."""
    without = "NowhereToGo, NotReplaced and NodeNotReady are not checked"
    nodes = await reads.all_if_permitted(topology.NODES, without) or []
    snapshot, layout, admitting = await with_layout(
        reads, nodes, {name}, now, assumed, for_rehearsal=False
    )
    node = next((node for node in nodes if node.name == name), None)
    if node is None:
        return snapshot
    protected = set[ObjectKey]()
    surging = set[ObjectKey]()
    for groups in snapshot.pods.values():
        for group in groups:
            keys = [pod.key for pod in group.pods]
            if group.budgets:
                protected.update(keys)
            if group.workload and asks_for_surge(groups.view, group.workload):
                surging.update(keys)
    autoscalers = snapshot.autoscalers or Autoscalers()
    growing = autoscaled_nodes(nodes, autoscalers, given=assumed.autoscaled)
    is_replaced = autoscalers.of(node) is KARPENTER and name not in autoscalers.immovable
    if is_replaced and assumed.autoscaled is None:
        growing |= {name}  # The node itself does not count against its NodePool's limits.
    unplaced = without_room(layout, name, protected, surging, growing)
    played = one_node.added_to(
        snapshot, layout, admitting, name, growing, is_tight=unplaced.is_tight
    )
    return replace(played, no_room=unplaced.once_gone, no_room_to_surge=unplaced.while_running)


async def with_layout(
    reads: Reads,
    nodes: list[SizedNode],
    drained: set[str],
    now: float,
    assumed: Assumptions,
    *,
    for_rehearsal: bool,
) -> WithLayout:
    """A snapshot, with all that decides where the drained nodes' pods would go.

    A rehearsal can't do without the volumes, and also places the pods that have no node yet.
    """
    needs = loader.Needs(pods=placement.PODS, nodes=nodes, drained=drained)
    snapshot = await loader.load(reads, needs, now)
    pods = [pod for pod in snapshot.all_pods() if isinstance(pod, PlacedPod)]
    if not nodes:
        return WithLayout(reads.finished(snapshot), Layout([], pods), Admission())
    if reads.namespace:
        without = f"the room that those outside {reads.namespace} take is not counted"
        pods = await reads.all_if_permitted(placement.PODS, without) or pods
    pods.sort(key=lambda pod: pod.key)
    layout = Layout(nodes, pods, drain_taints=reads.config.drain_taints)
    moving = to_be_replaced(layout, drained)
    admitting = await admission.read(reads, snapshot, moving, asks=assumed.asks_admission)
    if for_rehearsal:
        moving += (pod for pod in pods if pod.deleting or (pod.is_active and not pod.node))
    layout = await layouts.completed(
        reads, layout, moving, needs_volumes=for_rehearsal, needs_labels=bool(admitting.webhooks)
    )
    reason = UNDERUTILIZED if assumed.is_a_scale_down else DRIFTED
    autoscalers = await karpenter.added_to(
        Autoscalers(assumed.platform, reasons=(reason,)),
        reads,
        layout,
        drained,
        may_grow=assumed.autoscaled is not False,
    )
    snapshot = replace(snapshot, autoscalers=autoscalers)
    judged = (pod for pod in moving if pod.namespace in snapshot.stores)
    for note in Profiles(layout).unmodelled_notes(judged):
        reads.note(note)
    return WithLayout(surge_room.added_to(reads.finished(snapshot), admitting), layout, admitting)
