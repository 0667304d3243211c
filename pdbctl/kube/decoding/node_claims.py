"""Decoding Karpenter's NodeClaims. The controller reads one at a surge's start."""

import math

from pdbctl.kube.decoding import fields, wire
from pdbctl.kube.decoding.codecs import Codec
from pdbctl.kube.transport import resources
from pdbctl.model.values import parse_duration
from pdbctl.platforms.karpenter import NodeClaim

DEADLINE = "karpenter.sh/nodeclaim-termination-timestamp"


class Spec(wire.Wire, frozen=True):
    termination_grace_period: str | None = None

    def __post_init__(self) -> None:
        """A malformed duration raises here, which makes the object unreadable."""
        self.termination_grace()

    def termination_grace(self) -> float:
        text = self.termination_grace_period
        return parse_duration(text) if text else math.inf


class _Status(wire.Conditions, frozen=True):
    node_name: str = ""


class _NodeClaim(wire.MetadataOnly, frozen=True):
    spec: Spec = Spec()
    status: _Status = _Status()


def _node_claim(source: _NodeClaim) -> NodeClaim:
    conditions = {condition.type: condition.status for condition in source.status.conditions or ()}
    annotations = source.metadata.annotations or {}
    deadline = fields.time(annotations.get(DEADLINE))
    return NodeClaim(
        node=source.status.node_name,
        termination_grace=source.spec.termination_grace(),
        is_planned=conditions.get("DisruptionReason") == "True",
        deadline=deadline or math.inf,
    )


NODE_CLAIMS = Codec(resources.NODE_CLAIMS, _NodeClaim, _node_claim, stand_in=lambda *_: NodeClaim())
