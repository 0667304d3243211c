"""Whether a pod of a drained node fits another, by the scheduler's rules but for resources."""

from collections import Counter
from collections.abc import Iterable, Iterator

from pdbctl.model.objects import Node, Pod
from pdbctl.model.placement import CORDON

_KEEPS_PODS_OFF = ("NoSchedule", "NoExecute")
_Domain = tuple[str, str]  # a node label, such as a zone's, and its value


class OtherNodes:
    """Every node but the drained one, with the pods that run on them."""

    def __init__(self, drained: str, nodes: Iterable[Node], pods: Iterable[Pod]) -> None:
        self._nodes = {node.name: node for node in nodes if node.name != drained}
        self._pods = [pod for pod in pods if pod.node in self._nodes and pod.is_active]
        self._with_anti_affinity = [pod for pod in self._pods if pod.placement.anti_affinity]

    def why_none_fits(self, pod: Pod) -> str | None:
        """None if some node does."""
        taken = set(self._domains_ruled_out(pod))
        causes = Counter(_why_not(pod, node, taken) for node in self._nodes.values())
        if None in causes:
            return None
        listed = ", ".join(f"{count} by {cause}" for cause, count in causes.most_common())
        return f"the others are ruled out, {listed}" if causes else "there is no other"

    def _domains_ruled_out(self, pod: Pod) -> Iterator[_Domain]:
        """Anti-affinity works both ways: the pod's terms count, and so do its neighbours'."""
        for other in self._pods if pod.placement.anti_affinity else self._with_anti_affinity:
            labels = self._nodes[other.node].labels
            for owner, target in ((pod, other), (other, pod)):
                for term in owner.placement.anti_affinity:
                    if term.topology_key in labels and term.repels(target.namespace, target.labels):
                        yield term.topology_key, labels[term.topology_key]


def _why_not(pod: Pod, node: Node, taken: set[_Domain]) -> str | None:
    placement, terms = pod.placement, pod.placement.node_terms
    if not placement.node_selector.items() <= node.labels.items():
        return "its node selector"
    if terms is not None and not any(each.matches(node.name, node.labels) for each in terms):
        return "its node affinity"
    for taint in (each for each in node.taints if each.effect in _KEEPS_PODS_OFF):
        if not any(each.tolerates(taint) for each in placement.tolerations):
            return "a cordon" if taint.key == CORDON.key else "a taint"
    return None if taken.isdisjoint(node.labels.items()) else "anti-affinity"
