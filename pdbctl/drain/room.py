"""Whether the pods on one node fit anywhere else, by the scheduler's rules, resources aside."""

from collections import Counter, defaultdict

from pdbctl.drain import eviction
from pdbctl.model.objects import Node, Pod
from pdbctl.model.placement import CORDON, Placement

_KEEPS_PODS_OFF = ("NoSchedule", "NoExecute")


class Room:
    """Give `add` every pod of the cluster, for the sake of anti-affinity."""

    def __init__(self, drained: str, nodes: list[Node], leaving: list[Pod]) -> None:
        self._drained = drained
        self._nodes = {node.name: node for node in nodes}
        self._leaving = leaving
        self._repelling = [
            each for each in leaving if each.placement and each.placement.anti_affinity
        ]
        # For each leaving pod: the topology labels that anti-affinity rules out.
        self._taken: defaultdict[str, set[tuple[str, str]]] = defaultdict(set)

    def add(self, other: Pod) -> None:
        node = self._nodes.get(other.node)
        if node is None or other.node == self._drained or not eviction.is_alive(other):
            return
        theirs = other.placement.anti_affinity if other.placement else ()
        for pod in self._leaving if theirs else self._repelling:
            ours = pod.placement.anti_affinity if pod.placement else ()
            keys = [
                each.topology_key for each in ours if each.repels(other.namespace, other.labels)
            ]
            keys += (each.topology_key for each in theirs if each.repels(pod.namespace, pod.labels))
            self._taken[pod.uid].update(
                (key, node.labels[key]) for key in keys if key in node.labels
            )

    def why_none_for(self, pod: Pod) -> str | None:
        causes: Counter[str] = Counter()
        for node in self._nodes.values():
            if node.name != self._drained:
                if (cause := self._rules_out(pod, pod.placement or Placement(), node)) is None:
                    return None
                causes[cause] += 1
        listed = ", ".join(f"{count} by {cause}" for cause, count in causes.most_common())
        return f"the others are ruled out, {listed}" if causes else "there is no other"

    def _rules_out(self, pod: Pod, placement: Placement, node: Node) -> str | None:
        if not placement.node_selector.items() <= node.labels.items():
            return "its node selector"
        terms = placement.node_terms
        if terms is not None and not any(each.matches(node.name, node.labels) for each in terms):
            return "its node affinity"
        for taint in (each for each in node.taints if each.effect in _KEEPS_PODS_OFF):
            if not any(each.tolerates(taint) for each in placement.tolerations):
                return "a cordon" if taint.key == CORDON.key else "a taint"
        return None if self._taken[pod.uid].isdisjoint(node.labels.items()) else "anti-affinity"
