"""No topology domain, such as a zone, may get more than `maxSkew` pods ahead of the emptiest."""

import math

from pdbctl.model.selectors import Selector
from pdbctl.placement.cluster import Cluster, CountsByDomain, Filter, Host, Topology
from pdbctl.placement.objects import Placement, Spread
from pdbctl.placement.profiles import Profile
from pdbctl.placement.rules import node_affinity, taints

_EMPTY_SELECTOR = Selector()


def filter_for(cluster: Cluster, pod: Profile) -> Filter | None:
    if not pod.placement.spread:
        return None
    limits = [
        (spread.topology_key, *_counts_and_limit(cluster, pod, spread))
        for spread in pod.placement.spread
    ]

    def why_not(host: Host) -> str | None:
        for key, counts, most in limits:
            value = host.node.labels.get(key)
            if value is None or counts.get(value, 0) > most:
                return "topology spread"
        return None

    return why_not


def _counts_and_limit(
    cluster: Cluster, pod: Profile, spread: Spread
) -> tuple[CountsByDomain, float]:
    """The pods in each domain, and the most that one may have if it is to take this pod."""
    if spread.pods.labels == _EMPTY_SELECTOR:  # the scheduler counts no pod for that
        return {}, math.inf
    topology = _topology(cluster, pod.placement, spread)
    query = (spread.pods,)
    counts = cluster.running_by_domain(query, topology)
    # The emptiest domain counts as zero if one has no pod, or if there are fewer than `minDomains`.
    fewest = 0
    if len(counts) == topology.domains >= spread.min_domains:
        fewest = min(counts.values(), default=0)
    most = fewest + spread.max_skew
    if query in pod.found_by:
        most -= 1  # The pod will count too, once it is placed.
    return counts, most


def _topology(cluster: Cluster, placement: Placement, spread: Spread) -> Topology:
    """The domains of the nodes that count for this constraint. By default a cordoned one does."""
    choice = placement.nodes
    keys = frozenset(constraint.topology_key for constraint in placement.spread)

    def counts(host: Host) -> bool:
        if not keys <= host.node.labels.keys():
            return False
        if spread.honors_affinity and node_affinity.why_not(choice, host):
            return False
        return not (spread.honors_taints and taints.why_not(choice, host))

    # Many workloads ask the same, and the answer holds until the nodes change.
    question = choice, keys, spread.topology_key, spread.honors_affinity, spread.honors_taints
    if question not in cluster.topologies:
        hosts = filter(counts, cluster.ranked)
        cluster.topologies[question] = Topology.by_label(spread.topology_key, hosts)
    return cluster.topologies[question]
