"""Nodes, cut down to whether they are being drained. A large cluster sends a great many."""

from typing import NamedTuple

from pdbctl.kube import resources, wire
from pdbctl.kube.codecs import Codec


class NodeState(NamedTuple):
    uid: str = ""
    is_draining: bool = False


class _Metadata(wire.Identity, frozen=True):
    uid: str = ""


class _Node(wire.Wire, frozen=True):
    metadata: _Metadata
    spec: wire.NodeSpec = wire.NodeSpec()


def nodes(drain_taints: tuple[str, ...]) -> Codec[NodeState]:
    def state(node: _Node) -> NodeState:
        is_tainted = any(each.key in drain_taints for each in node.spec.taints or ())
        return NodeState(node.metadata.uid, node.spec.unschedulable or is_tainted)

    return Codec(resources.NODES, _Node, state, lambda *_: NodeState(), page_size=50)
