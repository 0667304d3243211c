"""Decoding the Services that would lose a pod when surge detaches it."""

from pdbctl.kube.decoding import wire
from pdbctl.model.objects import Service
from pdbctl.model.selectors import Selector
from pdbctl.model.surge import TEMPLATE_HASH


class _Spec(wire.Wire, frozen=True):
    selector: dict[str, str] | None = None


class WireService(wire.MetadataOnly, frozen=True):
    spec: _Spec = _Spec()


def if_by_hash(source: WireService) -> Service | None:
    """The Service, if it selects on pod-template-hash, the one label that a detach changes."""
    labels = source.spec.selector or {}
    if TEMPLATE_HASH not in labels:
        return None
    return Service(source.metadata.namespace, source.metadata.name, Selector.of(labels))
