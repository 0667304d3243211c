"""Finding a node for a pod, or the reason that there is none."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import cached_property

from pdbctl.model.objects import NoRoom
from pdbctl.placement import quantities
from pdbctl.placement.cluster import Cluster, Filter, Host
from pdbctl.placement.objects import HOSTNAME, ZONE, Layout
from pdbctl.placement.profiles import Profile, Profiles
from pdbctl.placement.rules import (
    host_ports,
    node_affinity,
    pod_affinity,
    resources,
    spread,
    taints,
    volumes,
)

# In the scheduler's order, since a node is said to be ruled out by the first that applies.
_RULES = (taints, node_affinity, host_ports, resources, volumes, spread, pod_affinity)
# Once a node fits, no more than this many are looked at. The real scheduler also takes a sample.
_SAMPLE = 16
AUTOSCALED_LABEL = "karpenter.sh/nodepool"

Preference = Callable[[Cluster, Profile, list[Host]], Host]


def as_the_scheduler_prefers(cluster: Cluster, pod: Profile, fitting: list[Host]) -> Host:
    """An empty node, and one whose zone and host have few of the pod's siblings."""
    if len(fitting) == 1 or not (siblings := cluster.running[pod.controller]):
        return fitting[0]
    in_zone = Counter[str | None]()
    for host, count in siblings.items():
        in_zone[host.node.labels.get(ZONE)] += count
    # These weights are close to those of the default spreading, which counts double.
    crowding = [
        6 + 2 * siblings.get(it, 0) + 1.5 * in_zone[it.node.labels.get(ZONE)] for it in fitting
    ]
    worst = max(crowding)
    scores = [it.idle_share - 2 * own / worst for it, own in zip(fitting, crowding, strict=True)]
    return fitting[scores.index(max(scores))]


class Scheduler:
    """It starts with every pod of the layout on its node."""

    def __init__(self, layout: Layout, profiles: Profiles, *, autoscaled: bool) -> None:
        self._layout, self._autoscaled = layout, autoscaled
        self.cluster = Cluster(layout.drain_taints)
        nodes = sorted(layout.nodes, key=lambda each: each.name)
        self.hosts = {node.name: self.cluster.add_node(node) for node in nodes}
        for pod in layout.pods:
            if (host := self.hosts.get(pod.node)) and not pod.is_finished:
                is_daemon = pod.is_active and not pod.is_drainable
                self.cluster.bind(profile := profiles.of(pod), host, is_daemon=is_daemon)
                if pod.deleting:
                    self.cluster.terminate(profile, host)

    def fitting(self, pod: Profile, sample: float = _SAMPLE) -> list[Host]:
        """The emptiest comes first."""
        filters, found = self._filters(pod), list[Host]()
        for looked_at, host in enumerate(self.cluster.ranked):
            if found and looked_at >= sample:
                break
            for why_not in filters:
                if why_not(host):
                    break
            else:
                found.append(host)
        return found

    def place(self, pod: Profile, prefer: Preference = as_the_scheduler_prefers) -> Host | None:
        if fitting := self.fitting(pod):
            host = prefer(self.cluster, pod, fitting)
        elif self._autoscaled and (original := self._to_copy_for(pod)):
            host = self.cluster.add_copy(original)
        else:
            return None
        self.cluster.bind(pod, host)
        return host

    def has_room_for(self, pod: Profile) -> bool:
        return bool(self.fitting(pod, 1) or (self._autoscaled and self._to_copy_for(pod)))

    def explain(self, pod: Profile) -> NoRoom:
        """For a pod that fits no node."""
        filters = self._filters(pod)
        causes = Counter(_first_cause(filters, each) for each in self.cluster.ranked)
        listed = ", ".join(f"{count:,} by {cause}" for cause, count in causes.most_common())
        why = f"every node is ruled out, {listed}" if causes else "there is no node left"
        copies = list(self._why_no_copy_fits(pod))
        zones = {it.node.labels.get(ZONE) for it, _ in copies}
        good = {it.node.labels.get(ZONE) for it, cause in copies if not cause}
        asked = [(name, amount) for name, amount in pod.placement.requests if name != "pods"]
        size = " and ".join(quantities.describe(*each) for each in asked)
        room = f" with {size} free" if size else ""
        if good:
            where = f" in zone {' or '.join(sorted(filter(None, good)))}"
            return NoRoom(why, f"Add a node{where * (good != zones and None not in good)}{room}.")
        # Other pools' nodes are ruled out by their taints or labels, which says the least.
        of_other_pools = ("a taint", "its node selector", "its node affinity")
        cause = min(
            (it for _, it in copies if it),
            key=lambda it: (it in of_other_pools, it == "a taint"),
            default="",
        )
        lead = "No copy of a present node would take it"
        return NoRoom(
            why, f"{lead}, because of {cause}: change that, or add a node that does{room}."
        )

    def _to_copy_for(self, pod: Profile) -> Host | None:
        return next((host for host, cause in self._why_no_copy_fits(pod) if not cause), None)

    def _why_no_copy_fits(self, pod: Profile) -> Iterator[tuple[Host, str | None]]:
        for original in self._kinds_of_node:
            with self.cluster.trying_a_copy(original) as copy:
                cause = _first_cause(self._filters(pod), copy)
            yield original, cause

    @cached_property
    def _kinds_of_node(self) -> list[Host]:
        """One of each. Nodes are alike if they differ only in labels that no rule asks about."""
        placements = {pod.placement for pod in self._layout.pods}
        affinities = [it.nodes.affinity for it in placements]
        affinities += [it.affinity for it in self._layout.volumes.values()]
        terms = (term for each in affinities for term in each or ())
        keys = {*volumes.TOPOLOGY_LABELS, *(it.key for t in terms for it in t.match_expressions)}
        for each in placements:
            keys.update(key for key, _ in each.nodes.selector)
            keys.update(it.topology_key for it in (*each.affinity, *each.anti_affinity))
            keys.update(it.topology_key for it in each.spread)
        kinds = {}
        for host in self.hosts.values():
            node = host.node
            asked = (it for it in node.labels.items() if it[0] in keys and it[0] != HOSTNAME)
            labels = frozenset(each for each in asked if each[1] != node.name)
            kinds[labels, frozenset(node.taints), frozenset(node.allocatable.items())] = host
        return list(kinds.values())

    def _filters(self, pod: Profile) -> list[Filter]:
        return [found for rule in _RULES if (found := rule.filter_for(self.cluster, pod))]


def _first_cause(filters: list[Filter], host: Host) -> str | None:
    return next(filter(None, (why_not(host) for why_not in filters)), None)
