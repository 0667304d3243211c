"""A pod's requests must fit in what the node's other pods leave of its allocatable."""

from pdbctl.placement.cluster import Cluster, Filter, Host
from pdbctl.placement.profiles import Profile


def filter_for(cluster: Cluster, pod: Profile) -> Filter:
    requests = pod.placement.requests

    def why_not(host: Host) -> str | None:
        for resource, amount in requests:
            if host.free.get(resource, 0) < amount:
                return "too many pods" if resource == "pods" else f"too little {resource}"
        return None

    return why_not
