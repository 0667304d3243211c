"""The nodes and where each pod is, kept counted so that the rules can ask cheaply.

`ranked` is always sorted, and a host is found in it by its rank. So whatever changes a rank takes
the host out first, and puts it back afterwards.
"""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from pdbctl.model.taints import CORDON, Taint
from pdbctl.placement.objects import HOSTNAME, HostPort, SizedNode
from pdbctl.placement.profiles import CountKey, Profile

_KEEPS_PODS_OFF = ("NoSchedule", "NoExecute")
_OF_A_NODES_STATE = ("node.kubernetes.io/", "node.cloudprovider.kubernetes.io/")
NODES = "nodes"  # the key of `Cluster.changes` for a node that comes, goes or is cordoned
_RANK = attrgetter("rank")
_Key = TypeVar("_Key")


@dataclass(eq=False, slots=True)
class Host:
    """A node, with what is left of it."""

    node: SizedNode
    serial: int
    free: dict[str, int]
    taints: list[Taint]  # those that keep pods off
    ports: list[HostPort] = field(default_factory=list)
    # By CSI driver, and then by volume: how many of its pods mount that.
    attached: dict[str, dict[str, int]] = field(default_factory=dict)
    daemons: list[Profile] = field(default_factory=list)  # which a copy of it would run too
    idle_share: float = 1  # of its CPU and memory
    rank: tuple[bool, float, int] = (False, 0, 0)  # the emptiest first, and cordoned ones last


@dataclass(eq=False, slots=True)
class Topology:
    """A division of nodes into domains, such as zones. A node that it leaves out does not count."""

    domain_of: dict[Host, str | None]
    domains: int

    @classmethod
    def by_label(cls, key: str, hosts: Iterable[Host]) -> "Topology":
        domain_of = {host: host.node.labels.get(key) for host in hosts}
        return cls(domain_of, len(set(domain_of.values())))


Counts = dict[Host, int]  # none is zero
CountsByDomain = dict[str | None, int]  # none is zero
# Gives the words for why a pod does not fit a node, or None if it does.
Filter = Callable[[Host], str | None]


class Moment(NamedTuple):
    """Two are equal if nothing has happened between them that might let a certain pod in."""

    room_made: int
    changes_around: int


class Cluster:
    """The nodes, and the counts of their pods that the scheduler's rules go by."""

    def __init__(self, drain_taints: tuple[str, ...]) -> None:
        self._drain_taints = drain_taints
        self._serial = 0
        self.ranked: list[Host] = []
        self.cordons = frozenset([CORDON])  # every cordoned node has one of these taints
        self.present = defaultdict[CountKey, Counts](dict)
        self.running = defaultdict[CountKey, Counts](dict)  # without those that are terminating
        self.by_priority = defaultdict[int, Counts](dict)  # where to look for pods to preempt
        # These two are worked out when first asked for, and forgotten when the nodes change.
        self.topologies: dict[Hashable, Topology] = {}  # by whatever key the asking rule chooses
        self._by_domain: dict[CountKey, dict[Topology, CountsByDomain]] = {}
        # A pod that fits no node need not be tried again until one of these has grown.
        self.room_made: list[Host] = []  # a host is listed each time that it gains room
        self.changes = defaultdict[CountKey | str, int](int)  # to each count, and to `NODES`

    def running_by_domain(self, key: CountKey, topology: Topology) -> CountsByDomain:
        """The running pods under `key` in each domain, summed once and then kept up to date."""
        by_topology = self._by_domain.setdefault(key, {})
        if topology not in by_topology:
            by_topology[topology] = {}
            for host, count in self.running[key].items():
                if host in topology.domain_of:
                    _add(by_topology[topology], topology.domain_of[host], count)
        return by_topology[topology]

    def uncordoned(self) -> list[Host]:
        """The hosts that are not cordoned, with the emptiest first."""
        # A rank begins with whether the host is cordoned.
        first_cordoned = bisect_left(self.ranked, (True,), key=_RANK)
        return self.ranked[:first_cordoned]

    def moment_for(self, pod: Profile) -> Moment:
        return Moment(len(self.room_made), self.changes_around(pod))

    def changes_around(self, pod: Profile) -> int:
        """A count that grows whenever the nodes change, or the pods that this pod's rules count."""
        if not pod.neighbours:
            return 0
        return self.changes[NODES] + sum(map(self.changes.__getitem__, pod.neighbours))

    def add_node(self, node: SizedNode) -> Host:
        self._serial += 1
        taints = [taint for taint in node.taints if taint.effect in _KEEPS_PODS_OFF]
        host = Host(node, self._serial, dict(node.allocatable), taints)
        self.room_made.append(host)
        self._rank(host)
        self._nodes_changed()
        return host

    def add_copy(self, original: Host) -> Host:
        """An empty node like that one, in good health, and with the pods of the same DaemonSets."""
        node = original.node
        name = f"{node.name}+{self._serial}"
        labels = {key: name if value == node.name else value for key, value in node.labels.items()}
        copy = SizedNode(
            name,
            labels | {HOSTNAME: name},
            self._lasting_taints(node),
            allocatable=node.allocatable,
            attach_limits=node.attach_limits,
        )
        host = self.add_node(copy)
        for daemon in original.daemons:
            self.bind(daemon, host, is_daemon=True)
        return host

    @contextmanager
    def experiment(self) -> Iterator[None]:
        """Keeps what the block does from counting as a change. The block must undo all of it.

        Otherwise, trying something for one pending pod would make the others due for another try,
        and so on for ever.
        """
        room_made = self.room_made
        changes = self.changes
        self.room_made = []
        self.changes = defaultdict(int)
        yield
        self.room_made = room_made
        self.changes = changes

    @contextmanager
    def trying_a_copy(self, original: Host) -> Iterator[Host]:
        """Adds a copy for the length of the block."""
        topologies = self.topologies
        by_domain = self._by_domain
        with self.experiment():
            copy = self.add_copy(original)
            yield copy
            self.remove_node(copy)
        self.topologies = topologies
        self._by_domain = by_domain

    def remove_node(self, host: Host) -> None:
        """Removes a host whose pods have all been unbound, but for those of DaemonSets."""
        for daemon in host.daemons:
            self.evict(daemon, host)
        self._unrank(host)
        self._nodes_changed()

    def cordon(self, host: Host, taint: Taint = CORDON) -> None:
        """Keeps new pods off the host. An autoscaler passes its own taint."""
        if not host.node.cordoned:
            self._unrank(host)
            host.node = replace(host.node, cordoned=True)
            host.taints = [taint, *host.taints]
            self.cordons |= {taint}
            self._rank(host)
            self._nodes_changed()

    def restore(self, host: Host, node: SizedNode) -> None:
        """Gives the host the cordon and the taints of `node`, which is an earlier state of it."""
        self._unrank(host)
        host.node = node
        host.taints = [taint for taint in node.taints if taint.effect in _KEEPS_PODS_OFF]
        self._rank(host)
        self.room_made.append(host)
        self._nodes_changed()

    def uncordon(self, host: Host) -> None:
        """Lifts the cordon, and the taints of ill health too, as a reboot does."""
        self.restore(
            host, replace(host.node, taints=self._lasting_taints(host.node), cordoned=False)
        )

    def _lasting_taints(self, node: SizedNode) -> tuple[Taint, ...]:
        return tuple(
            taint
            for taint in node.taints
            if not taint.key.startswith(_OF_A_NODES_STATE) and taint.key not in self._drain_taints
        )

    def bind(self, pod: Profile, host: Host, *, is_daemon: bool = False) -> None:
        self._take(pod, host, 1)
        self._count_as_running(pod, host, 1)
        if is_daemon:
            host.daemons.append(pod)

    def terminate(self, pod: Profile, host: Host) -> None:
        """Stops counting the pod for topology spread. It keeps its room until `unbind`."""
        self._count_as_running(pod, host, -1)

    def unbind(self, pod: Profile, host: Host) -> None:
        self._take(pod, host, -1)
        if not host.node.cordoned:
            self.room_made.append(host)

    def evict(self, pod: Profile, host: Host) -> None:
        self.terminate(pod, host)
        self.unbind(pod, host)

    def suppose(self, pod: Profile, host: Host, sign: int, *, is_terminating: bool) -> None:
        """For an `experiment`: with -1 the pod has gone, and with 1 it is back. No rank changes."""
        self._occupy(pod, host, sign)
        if not is_terminating:
            self._count_as_running(pod, host, sign)

    def _nodes_changed(self) -> None:
        self.topologies = {}
        self._by_domain = {}
        self.changes[NODES] += 1

    def _take(self, pod: Profile, host: Host, sign: int) -> None:
        self._unrank(host)
        self._occupy(pod, host, sign)
        self._rank(host)
        _add(self.by_priority[pod.placement.priority], host, sign)

    def _occupy(self, pod: Profile, host: Host, sign: int) -> None:
        placement = pod.placement
        for resource, amount in placement.requests:
            host.free[resource] = host.free.get(resource, 0) - sign * amount
        for port in placement.host_ports:
            if sign > 0:
                host.ports.append(port)
            else:
                host.ports.remove(port)
        for volume in pod.volumes:
            _add(host.attached.setdefault(volume.driver, {}), volume.name, sign)
        keys: tuple[CountKey, ...] = (*pod.found_by, *placement.anti_affinity)
        for key in keys:
            self.changes[key] += 1
            _add(self.present[key], host, sign)

    def _count_as_running(self, pod: Profile, host: Host, sign: int) -> None:
        for key in (pod.controller, *pod.found_by):
            self.changes[key] += 1
            _add(self.running[key], host, sign)
            if key in self._by_domain:
                for topology, counts in self._by_domain[key].items():
                    if host in topology.domain_of:
                        _add(counts, topology.domain_of[host], sign)

    def _rank(self, host: Host) -> None:
        size = host.node.allocatable
        idle_cpu = host.free.get("cpu", 0) / (size.get("cpu") or 1)
        idle_memory = host.free.get("memory", 0) / (size.get("memory") or 1)
        host.idle_share = (idle_cpu + idle_memory) / 2
        host.rank = host.node.cordoned, -host.idle_share, host.serial
        insort(self.ranked, host, key=_RANK)

    def _unrank(self, host: Host) -> None:
        del self.ranked[bisect_left(self.ranked, host.rank, key=_RANK)]


def _add(counts: dict[_Key, int], key: _Key, change: int) -> None:
    """Changes a count, and drops it if it reaches zero."""
    if count := counts.pop(key, 0) + change:
        counts[key] = count
