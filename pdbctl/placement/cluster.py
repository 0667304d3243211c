"""The nodes and where each pod is, kept counted so that the rules can ask cheaply."""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from operator import attrgetter

from msgspec.structs import replace

from pdbctl.model.taints import CORDON, Taint
from pdbctl.placement.objects import HOSTNAME, HostPort, SizedNode
from pdbctl.placement.profiles import Profile

_KEEPS_PODS_OFF = ("NoSchedule", "NoExecute")
_OF_A_NODES_STATE = ("node.kubernetes.io/", "node.cloudprovider.kubernetes.io/")
NODES = "nodes"
_RANK = attrgetter("rank")


@dataclass(eq=False, slots=True)
class Host:
    """A node, with what is left of it."""

    node: SizedNode
    serial: int
    free: dict[str, int]
    taints: list[Taint]  # those that keep pods off
    ports: list[HostPort] = field(default_factory=list)
    daemons: list[Profile] = field(default_factory=list)  # which a copy of it would run too
    idle_share: float = 1  # of its CPU and memory
    rank: tuple[bool, float, int] = (False, 0, 0)  # the emptiest first, and cordoned ones last


Counts = dict[Host, int]  # none is zero
# Gives the words for why a pod does not fit a node, or None if it does.
Filter = Callable[[Host], str | None]


class Cluster:
    def __init__(self, drain_taints: tuple[str, ...]) -> None:
        self._drain_taints, self._serial = drain_taints, 0
        self.ranked: list[Host] = []
        # The keys are queries that find the pods, their controllers, and their anti-affinity terms.
        self.present = defaultdict[Hashable, Counts](dict)
        self.running = defaultdict[Hashable, Counts](dict)  # without those that are terminating
        self.domains: dict[Hashable, tuple[set[Host], int]] = {}  # the spread rule's cache
        # A pod that fits no node need not be tried again until one of these has gone up.
        self.room_made = 0
        self.changes = defaultdict[Hashable, int](int)  # to each of those counts, and to `NODES`

    def add_node(self, node: SizedNode) -> Host:
        self._serial += 1
        self.room_made += 1
        taints = [each for each in node.taints if each.effect in _KEEPS_PODS_OFF]
        host = Host(node, self._serial, dict(node.allocatable), taints)
        self._rank(host)
        self._nodes_changed()
        return host

    def add_copy(self, original: Host) -> Host:
        """An empty node like that one, in good health, and with the pods of the same DaemonSets."""
        node, name = original.node, f"{original.node.name}+{self._serial}"
        labels = {key: name if value == node.name else value for key, value in node.labels.items()}
        lasting = (it for it in node.taints if not it.key.startswith(_OF_A_NODES_STATE))
        taints = tuple(each for each in lasting if each.key not in self._drain_taints)
        copy = SizedNode(name, labels | {HOSTNAME: name}, taints, allocatable=node.allocatable)
        host = self.add_node(copy)
        for each in original.daemons:
            self.bind(each, host, is_daemon=True)
        return host

    @contextmanager
    def trying_a_copy(self, original: Host) -> Iterator[Host]:
        """It counts as no change, or pods that fit nowhere would wake each other for ever."""
        counters, self.changes = (self.room_made, self.changes), defaultdict(int)
        yield (copy := self.add_copy(original))
        self.remove_node(copy)
        self.room_made, self.changes = counters

    def remove_node(self, host: Host) -> None:
        """Its pods must have been unbound, but for its DaemonSets'."""
        for each in host.daemons:
            self.evict(each, host)
        self._unrank(host)
        self._nodes_changed()

    def cordon(self, host: Host) -> None:
        if not host.node.cordoned:
            self._unrank(host)
            host.node, host.taints = replace(host.node, cordoned=True), [CORDON, *host.taints]
            self._rank(host)
            self._nodes_changed()

    def bind(self, pod: Profile, host: Host, *, is_daemon: bool = False) -> None:
        self._take(pod, host, 1)
        self._count(self.running, [pod.controller, *pod.found_by], host, 1)
        host.ports += pod.placement.host_ports
        if is_daemon:
            host.daemons.append(pod)

    def terminate(self, pod: Profile, host: Host) -> None:
        """It keeps its room until `unbind`, but topology spread no longer counts it."""
        self._count(self.running, [pod.controller, *pod.found_by], host, -1)

    def unbind(self, pod: Profile, host: Host) -> None:
        self._take(pod, host, -1)
        for each in pod.placement.host_ports:
            host.ports.remove(each)
        self.room_made += not host.node.cordoned

    def evict(self, pod: Profile, host: Host) -> None:
        self.terminate(pod, host)
        self.unbind(pod, host)

    def _nodes_changed(self) -> None:
        self.domains.clear()
        self.changes[NODES] += 1

    def _take(self, pod: Profile, host: Host, sign: int) -> None:
        self._unrank(host)
        for resource, amount in pod.placement.requests:
            host.free[resource] = host.free.get(resource, 0) - sign * amount
        self._rank(host)
        self._count(self.present, [*pod.found_by, *pod.placement.anti_affinity], host, sign)

    def _count(
        self, counts: defaultdict[Hashable, Counts], keys: list[Hashable], host: Host, sign: int
    ) -> None:
        for key in keys:
            by_host = counts[key]
            self.changes[key] += 1
            if count := by_host.pop(host, 0) + sign:
                by_host[host] = count

    def _rank(self, host: Host) -> None:
        free, size = host.free, host.node.allocatable
        cpu = free.get("cpu", 0) / (size.get("cpu") or 1)
        host.idle_share = (cpu + free.get("memory", 0) / (size.get("memory") or 1)) / 2
        host.rank = host.node.cordoned, -host.idle_share, host.serial
        insort(self.ranked, host, key=_RANK)

    def _unrank(self, host: Host) -> None:
        del self.ranked[bisect_left(self.ranked, host.rank, key=_RANK)]
