"""Which nodes an autoscaler can add, and which pods Karpenter could move to no node at all."""

from collections import defaultdict
from collections.abc import Sequence

from pdbctl.model.taints import KARPENTER_TAINT, Taint
from pdbctl.placement.cluster import Host
from pdbctl.placement.drained_node import to_be_replaced
from pdbctl.placement.objects import Layout, PlacedPod, Requests, SizedNode
from pdbctl.placement.profiles import Profile, Profiles
from pdbctl.placement.quantities import ONE
from pdbctl.placement.scheduler import Scheduler
from pdbctl.platforms.autoscalers import Autoscalers, Immovable
from pdbctl.platforms.karpenter import NodePool
from pdbctl.platforms.pools import pool_of
from pdbctl.platforms.rows import KARPENTER

_TAINT = Taint(KARPENTER_TAINT, effect="NoSchedule")


def autoscaled_nodes(
    nodes: Sequence[SizedNode], autoscalers: Autoscalers, *, given: bool | None = None
) -> frozenset[str]:
    """The nodes that may be copied: all or none if the user says, or else Karpenter's."""
    if given is not None:
        return frozenset(node.name for node in nodes if given)
    full = _exceeded_limits(_members(nodes, autoscalers), autoscalers, with_one_more=True)
    return frozenset(
        node.name
        for node in _of_karpenter(nodes, autoscalers)
        if autoscalers.node_pool(node).name not in full
    )


def immovable(
    layout: Layout, autoscalers: Autoscalers, nodes: Sequence[SizedNode]
) -> dict[str, Immovable]:
    """For each node that Karpenter could not drain by itself, the pod that fits nowhere else."""
    if not nodes:
        return {}
    leaving = defaultdict[str, list[PlacedPod]](list)
    for pod in to_be_replaced(layout, {node.name for node in nodes}):
        leaving[pod.node].append(pod)
    profiles = Profiles(layout)
    growing = autoscaled_nodes(layout.nodes, autoscalers)
    members = _members(layout.nodes, autoscalers)
    exceeded = _exceeded_limits(members, autoscalers, with_one_more=False)
    schedulers: dict[frozenset[str], Scheduler] = {}  # by the nodes that each may copy
    by_node = {}
    for node in nodes:
        pool = autoscalers.node_pool(node)
        # Karpenter counts the node as gone, so a NodePool that is only full can still replace it.
        full_limit = exceeded.get(pool.name, "")
        copied = growing
        if node.name not in growing and not full_limit:
            copied = growing | {member.name for member in members[pool.name]}
        if copied not in schedulers:
            schedulers[copied] = Scheduler(layout, profiles, copied)
        scheduler = schedulers[copied]
        pods = [(pod, profiles.of(pod)) for pod in leaving[node.name]]
        if stuck := _first_without_a_node(scheduler, scheduler.hosts[node.name], pods, full_limit):
            by_node[node.name] = stuck
    return by_node


def _first_without_a_node(
    scheduler: Scheduler, host: Host, pods: list[tuple[PlacedPod, Profile]], full_limit: str
) -> Immovable | None:
    """The first of the pods that would fit no other node, if any.

    The largest are placed first, and none preempts. The cluster is left as it was.
    """
    cluster = scheduler.cluster
    node = host.node
    cluster.cordon(host, _TAINT)
    for _, profile in pods:
        cluster.evict(profile, host)
    placed: list[tuple[Profile, Host]] = []
    stuck = None

    def requests_of(pair: tuple[PlacedPod, Profile]) -> Requests:
        _, profile = pair
        return profile.placement.requests

    for pod, profile in sorted(pods, key=requests_of, reverse=True):
        if target := scheduler.place(profile):
            placed.append((profile, target))
        elif not scheduler.has_room_for(profile):
            stuck = Immovable(pod.key, scheduler.explain(profile), full_limit)
            break
    for profile, target in placed:
        cluster.evict(profile, target)
    for _, profile in pods:
        cluster.bind(profile, host)
    cluster.restore(host, node)
    return stuck


def is_within_its_limits_without(
    gone: Sequence[SizedNode], nodes: Sequence[SizedNode], autoscalers: Autoscalers
) -> bool:
    """Whether their NodePool is, once the nodes in `gone` have left it."""
    pool = autoscalers.node_pool(gone[0])
    members = _members(nodes, autoscalers)[pool.name]
    return _exceeded_limit(pool, members, with_one_more=False, without=gone) is None


def _of_karpenter(nodes: Sequence[SizedNode], autoscalers: Autoscalers) -> list[SizedNode]:
    """Karpenter's nodes. It adds nodes for pending pods, whichever platform does the drain."""
    return [node for node in nodes if KARPENTER in (pool_of(node).platform, autoscalers.given)]


def _members(nodes: Sequence[SizedNode], autoscalers: Autoscalers) -> dict[str, list[SizedNode]]:
    """The nodes of each NodePool, by its name."""
    members = defaultdict[str, list[SizedNode]](list)
    for node in _of_karpenter(nodes, autoscalers):
        members[autoscalers.node_pool(node).name].append(node)
    return members


def _exceeded_limits(
    members: dict[str, list[SizedNode]], autoscalers: Autoscalers, *, with_one_more: bool
) -> dict[str, str]:
    """By NodePool, a resource that is over its limit. `with_one_more` adds its smallest node."""
    exceeded = {}
    for name, own in members.items():
        pool = autoscalers.node_pool(own[0])
        if resource := _exceeded_limit(pool, own, with_one_more=with_one_more):
            exceeded[name] = resource
    return exceeded


def _exceeded_limit(
    pool: NodePool,
    nodes: list[SizedNode],
    *,
    with_one_more: bool,
    without: Sequence[SizedNode] = (),
) -> str | None:
    for resource, limit in sorted(pool.limits.items()):
        amounts = [_amount_of(resource, node) for node in nodes]
        used = pool.used.get(resource, sum(amounts))
        used -= sum(_amount_of(resource, node) for node in without)
        if with_one_more:
            used += min(amounts)
        if used > limit:
            return resource
    return None


def _amount_of(resource: str, node: SizedNode) -> int:
    return ONE if resource == "nodes" else node.allocatable.get(resource, 0)
