"""A node must have the labels of the pod's node selector, and match its required node affinity."""

from pdbctl.placement.cluster import Cluster, Filter, Host
from pdbctl.placement.objects import NodeChoice
from pdbctl.placement.profiles import Profile


def filter_for(cluster: Cluster, pod: Profile) -> Filter | None:
    choice = pod.placement.nodes
    asks = choice.selector or choice.affinity is not None
    return (lambda host: why_not(choice, host)) if asks else None


def why_not(choice: NodeChoice, host: Host) -> str | None:
    labels = host.node.labels
    for key, value in choice.selector:
        if labels.get(key) != value:
            return "its node selector"
    if choice.affinity is None or any(each.matches(host.node) for each in choice.affinity):
        return None
    return "its node affinity"
