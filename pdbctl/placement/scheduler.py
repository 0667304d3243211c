"""Finding a node for a pod, or the reason that there is none.

A pod takes a node that it fits, or else preempts, or else gets a node from an autoscaler. The
scheduler remembers each failure, and skips a new try until the cluster has changed in a way that
might help.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cached_property

from pdbctl.model.no_replacement import NoRoom
from pdbctl.placement import preemption, quantities
from pdbctl.placement.cluster import Cluster, Filter, Host, Moment, Topology
from pdbctl.placement.objects import HOSTNAME, ZONE, Layout, Requests
from pdbctl.placement.preemption import Occupancy, PodT, Spot
from pdbctl.placement.profiles import Profile, Profiles
from pdbctl.placement.rules import (
    attach_limits,
    host_ports,
    node_affinity,
    pod_affinity,
    resources,
    spread,
    taints,
    volumes,
)

# These are in the scheduler's order, since the first that applies is given as the reason.
_RULES = (
    taints,
    node_affinity,
    host_ports,
    resources,
    attach_limits,
    volumes,
    spread,
    pod_affinity,
)
# Once a node fits, no more than this many are looked at. The real scheduler also takes a sample.
_SAMPLE = 16

# These weights are close to those of the scheduler's default spreading, which counts double.
_LEAST_CROWDING = 6
_PER_SIBLING_ON_THE_NODE = 2
_PER_SIBLING_IN_THE_ZONE = 1.5
_WEIGHT_OF_SPREADING = 2
# Other pools' nodes are ruled out by their labels or taints, which tells the user the least.
_VAGUENESS = {"its node selector": 1, "its node affinity": 1, "a taint": 2}

Preference = Callable[[Cluster, Profile, list[Host]], Host]


def as_the_scheduler_prefers(cluster: Cluster, pod: Profile, fitting: list[Host]) -> Host:
    """Picks an empty node, in a zone and on a host with few of the pod's siblings."""
    if len(fitting) == 1:
        return fitting[0]
    siblings = cluster.running[pod.controller]
    if not siblings:
        return fitting[0]
    if ZONE not in cluster.topologies:
        cluster.topologies[ZONE] = Topology.by_label(ZONE, cluster.ranked)
    in_zone = cluster.running_by_domain(pod.controller, cluster.topologies[ZONE])
    crowding = [
        _LEAST_CROWDING
        + _PER_SIBLING_ON_THE_NODE * siblings.get(host, 0)
        + _PER_SIBLING_IN_THE_ZONE * in_zone.get(host.node.labels.get(ZONE), 0)
        for host in fitting
    ]
    worst = max(crowding)
    scores = [
        host.idle_share - _WEIGHT_OF_SPREADING * crowded / worst
        for host, crowded in zip(fitting, crowding, strict=True)
    ]
    return fitting[scores.index(max(scores))]


class Scheduler:
    """Places pods in a cluster that begins with every pod of the layout on its node."""

    def __init__(
        self, layout: Layout, profiles: Profiles, autoscaled: Collection[str] = ()
    ) -> None:
        """A pod that fits nowhere may get a new copy of one of the `autoscaled` nodes."""
        self._layout = layout
        self._autoscaled = autoscaled
        self._failed_at: dict[Profile, Moment] = {}
        # For requests that fitted no node, this has the length of `room_made` at the last look.
        self._too_full_since: dict[Requests, int] = {}
        self.cluster = Cluster(layout.drain_taints)
        nodes = sorted(layout.nodes, key=lambda node: node.name)
        self.hosts = {node.name: self.cluster.add_node(node) for node in nodes}
        for pod in layout.pods:
            host = self.hosts.get(pod.node)
            if host and not pod.is_finished:
                is_daemon = pod.is_active and not pod.is_drainable
                profile = profiles.of(pod)
                self.cluster.bind(profile, host, is_daemon=is_daemon)
                if pod.deleting:
                    self.cluster.terminate(profile, host)

    def fitting(self, pod: Profile, sample: float = _SAMPLE) -> list[Host]:
        """A sample of the hosts that the pod fits, with the emptiest first."""
        if self._all_are_too_full_for(pod):
            return []
        filters = self._filters(pod)
        hosts: list[Host] = []
        for looked_at, host in enumerate(self._open_to(pod)):
            if hosts and looked_at >= sample:
                break
            for why_not in filters:
                if why_not(host):
                    break
            else:
                hosts.append(host)
        return hosts

    def spot_for(
        self,
        pod: Profile,
        occupancy: Occupancy[PodT],
        prefer: Preference = as_the_scheduler_prefers,
    ) -> Spot[PodT] | None:
        """A node that it fits, or else one where it preempts, or else one that is added for it."""
        if not self._would_fail_again(pod, occupancy):
            if fitting := self.fitting(pod):
                return Spot(prefer(self.cluster, pod, fitting))
            if spot := self._by_preemption(pod, occupancy):
                return spot
            if original := self._to_copy_for(pod):
                return Spot(self.cluster.add_copy(original))
        self._failed_at[pod] = self.cluster.moment_for(pod)
        return None

    def place(self, pod: Profile) -> Host | None:
        """Binds the pod to a node that it fits as things are, if there is one."""
        fitting = self.fitting(pod)
        if not fitting:
            return None
        host = as_the_scheduler_prefers(self.cluster, pod, fitting)
        self.cluster.bind(pod, host)
        return host

    def has_room_for(self, pod: Profile, occupancy: Occupancy[PodT] | None = None) -> bool:
        """Whether the pod would get a node. With an `occupancy`, preemption counts too."""
        if self.fitting(pod, sample=1) or self._to_copy_for(pod):
            return True
        return occupancy is not None and self._by_preemption(pod, occupancy) is not None

    def explain(self, pod: Profile) -> NoRoom:
        """Why the pod fits no node, and what node to add."""
        filters = self._filters(pod)
        hosts = self._open_to(pod)
        causes = Counter(_first_cause(filters, host) for host in hosts)
        if cordoned := len(self.cluster.ranked) - len(hosts):
            causes[taints.A_CORDON] = cordoned
        listed = ", ".join(f"{count:,} by {cause}" for cause, count in causes.most_common())
        why = f"every node is ruled out, {listed}" if causes else "there is no node left"
        copies = list(self._why_no_copy_fits(pod, self._kinds_of_node))
        fits_a_copy = any(cause is None for _, cause in copies)
        return NoRoom(why, _remedy(pod, copies), fits_a_copy)

    def _open_to(self, pod: Profile) -> list[Host]:
        if taints.tolerates_a_cordon(pod.placement.nodes, self.cluster.cordons):
            return self.cluster.ranked
        return self.cluster.uncordoned()

    def _all_are_too_full_for(self, pod: Profile) -> bool:
        """Whether no node has room for the pod's requests.

        Once that is so, only the nodes that have gained room since then need another look.
        """
        if taints.tolerates_a_cordon(pod.placement.nodes, self.cluster.cordons):
            return False
        cluster = self.cluster
        requests = pod.placement.requests
        since = self._too_full_since.pop(requests, None)
        hosts = cluster.uncordoned() if since is None else cluster.room_made[since:]
        if not all(map(resources.filter_for(cluster, pod), hosts)):
            return False
        self._too_full_since[requests] = len(cluster.room_made)
        return True

    def _would_fail_again(self, pod: Profile, occupancy: Occupancy[PodT]) -> bool:
        """Whether the pod has failed before, and nothing that might help has changed since."""
        failed_at = self._failed_at.pop(pod, None)
        if failed_at is None or failed_at.changes_around != self.cluster.changes_around(pod):
            return False
        if taints.tolerates_a_cordon(pod.placement.nodes, self.cluster.cordons):
            return False  # The room that cordoned nodes gain is not listed.
        roomier = set(self.cluster.room_made[failed_at.room_made :])
        return not any(
            preemption.might_have_room(self.cluster, host, pod, occupancy) for host in roomier
        )

    def _by_preemption(self, pod: Profile, occupancy: Occupancy[PodT]) -> Spot[PodT] | None:
        def fits_but_for_resources(host: Host) -> bool:
            rules = (rule for rule in _RULES if rule is not resources)
            filters = (rule.filter_for(self.cluster, pod) for rule in rules)
            applicable = (why_not for why_not in filters if why_not)
            return _first_cause(applicable, host) is None

        return preemption.best_spot(self.cluster, pod, occupancy, fits_but_for_resources)

    def _to_copy_for(self, pod: Profile) -> Host | None:
        """The node of which an autoscaler would add a copy, if there is an autoscaler."""
        copies = self._why_no_copy_fits(pod, self._kinds_of_autoscaled_node)
        return next((host for host, cause in copies if not cause), None)

    def _why_no_copy_fits(
        self, pod: Profile, originals: list[Host]
    ) -> Iterator[tuple[Host, str | None]]:
        for original in originals:
            with self.cluster.trying_a_copy(original) as copy:
                cause = _first_cause(self._filters(pod), copy)
            yield original, cause

    @cached_property
    def _kinds_of_node(self) -> list[Host]:
        return self._one_of_each_kind(self.hosts.values())

    @cached_property
    def _kinds_of_autoscaled_node(self) -> list[Host]:
        hosts = [host for name, host in self.hosts.items() if name in self._autoscaled]
        return self._one_of_each_kind(hosts) if hosts else []

    def _one_of_each_kind(self, hosts: Iterable[Host]) -> list[Host]:
        """One host for each set that differ only in labels that no rule asks about."""
        keys = _labels_that_rules_read(self._layout) - {HOSTNAME}
        kinds = {}
        for host in hosts:
            node = host.node
            labels = frozenset(
                (key, value)
                for key, value in node.labels.items()
                if key in keys and value != node.name
            )
            size = frozenset([*node.allocatable.items(), *node.attach_limits.items()])
            kinds[labels, frozenset(node.taints), size] = host
        return list(kinds.values())

    def _filters(self, pod: Profile) -> list[Filter]:
        filters = (rule.filter_for(self.cluster, pod) for rule in _RULES)
        return [why_not for why_not in filters if why_not]


def _remedy(pod: Profile, copies: list[tuple[Host, str | None]]) -> str:
    """What node to add. `copies` has an empty copy of each kind, and any cause against it."""
    size = " and ".join(
        quantities.describe(resource, amount)
        for resource, amount in pod.placement.requests
        if resource != "pods"
    )
    room = f" with {size} free" if size else ""
    zones = {host.node.labels.get(ZONE) for host, _ in copies}
    good_zones = {host.node.labels.get(ZONE) for host, cause in copies if not cause}
    if not good_zones:
        causes = (cause for _, cause in copies if cause)
        plainest = min(causes, key=lambda cause: _VAGUENESS.get(cause, 0), default="")
        lead = "No copy of a present node would take it"
        return f"{lead}, because of {plainest}: change that, or add a node that does{room}."
    if good_zones == zones or None in good_zones:
        return f"Add a node{room}."
    names = sorted(zone for zone in good_zones if zone)
    return f"Add a node in zone {' or '.join(names)}{room}."


def _labels_that_rules_read(layout: Layout) -> set[str]:
    keys = set(volumes.TOPOLOGY_LABELS)
    affinities = [volume.affinity for volume in layout.volumes.values()]
    for placement in {pod.placement for pod in layout.pods}:
        affinities.append(placement.nodes.affinity)
        keys.update(key for key, _ in placement.nodes.selector)
        keys.update(term.topology_key for term in (*placement.affinity, *placement.anti_affinity))
        keys.update(constraint.topology_key for constraint in placement.spread)
    for terms in affinities:
        for term in terms or ():
            keys.update(expression.key for expression in term.match_expressions)
    return keys


def _first_cause(filters: Iterable[Filter], host: Host) -> str | None:
    for why_not in filters:
        if cause := why_not(host):
            return cause
    return None
