"""Required pod affinity and anti-affinity. Terminating pods still count."""

from pdbctl.placement.cluster import Cluster, Counts, Filter, Host
from pdbctl.placement.profiles import Profile, affinity_query


def filter_for(cluster: Cluster, pod: Profile) -> Filter | None:
    own = pod.placement
    present = cluster.present
    has_terms = bool(own.affinity or own.anti_affinity)
    if not (has_terms or pod.repelled_by):
        return None
    query = affinity_query(own)
    wanted = [_domains(term.topology_key, present[query]) for term in own.affinity]
    # Pods that want only each other could never start, so the first of them may go anywhere.
    is_first = query in pod.found_by and not any(values for _, values in wanted)
    # Anti-affinity works both ways: the pod's own terms count, and so do its neighbours'.
    shunned = [_domains(term.topology_key, present[(term.pods,)]) for term in own.anti_affinity]
    shunned += [_domains(term.topology_key, present[term]) for term in pod.repelled_by]

    def why_not(host: Host) -> str | None:
        labels = host.node.labels
        for key, values in wanted:
            if key not in labels or not (is_first or labels[key] in values):
                return "pod affinity"
        for key, values in shunned:
            if labels.get(key) in values:
                return "anti-affinity"
        return None

    return why_not


def _domains(key: str, pods: Counts) -> tuple[str, set[str]]:
    """The topology key, with its values on the nodes that have these pods."""
    return key, {host.node.labels[key] for host in pods if key in host.node.labels}
