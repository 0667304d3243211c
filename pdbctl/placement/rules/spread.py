"""No topology domain, such as a zone, may get more than `maxSkew` pods ahead of the emptiest."""

from collections import Counter

from pdbctl.model.selectors import Selector
from pdbctl.placement.cluster import Cluster, Filter, Host
from pdbctl.placement.objects import Placement, Spread
from pdbctl.placement.profiles import Profile
from pdbctl.placement.rules import node_affinity, taints


def filter_for(cluster: Cluster, pod: Profile) -> Filter | None:
    if not pod.placement.spread:
        return None
    full = [(it.topology_key, _full_domains(cluster, pod, it)) for it in pod.placement.spread]

    def why_not(host: Host) -> str | None:
        for key, values in full:
            if (value := host.node.labels.get(key)) is None or value in values:
                return "topology spread"
        return None

    return why_not


def _full_domains(cluster: Cluster, pod: Profile, spread: Spread) -> set[str]:
    if spread.pods.labels == Selector():  # the scheduler counts no pod for an empty selector
        return set()
    hosts, domains = _counted(cluster, pod.placement, spread)
    query, counts = (spread.pods,), Counter[str]()
    for host, count in cluster.running[query].items():
        if host in hosts:
            counts[host.node.labels[spread.topology_key]] += count
    fewest = min(counts.values()) if len(counts) == domains >= spread.min_domains else 0
    most = fewest + spread.max_skew - (query in pod.found_by)
    return {value for value, count in counts.items() if count > most}


def _counted(cluster: Cluster, placement: Placement, spread: Spread) -> tuple[set[Host], int]:
    """The nodes that count, and how many domains they make. By default a cordoned one does."""
    choice, keys = placement.nodes, frozenset(each.topology_key for each in placement.spread)
    question = choice, keys, spread.topology_key, spread.honors_affinity, spread.honors_taints
    if question not in cluster.domains:
        hosts = {
            host
            for host in cluster.ranked
            if keys <= host.node.labels.keys()
            and not (spread.honors_affinity and node_affinity.why_not(choice, host))
            and not (spread.honors_taints and taints.why_not(choice, host))
        }
        domains = {each.node.labels[spread.topology_key] for each in hosts}
        cluster.domains[question] = hosts, len(domains)
    return cluster.domains[question]
