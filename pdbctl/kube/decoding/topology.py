"""Decoding what the scheduler reads of nodes, volumes and namespaces. Only commands import this."""

from msgspec.structs import asdict

from pdbctl.kube.decoding import amounts, codecs, convert, wire
from pdbctl.kube.decoding.codecs import Codec
from pdbctl.kube.decoding.placement import NodeSelector, terms_of
from pdbctl.kube.transport import resources
from pdbctl.model.objects import ObjectKey
from pdbctl.model.selectors import Labels
from pdbctl.placement.objects import NodeRequirement, SizedNode, Volume
from pdbctl.placement.rules.volumes import TOPOLOGY_LABELS


class _NodeStatus(wire.Conditions, frozen=True):
    allocatable: amounts.Quantities | None = None

    def __post_init__(self) -> None:
        """A malformed quantity raises here, which makes the object unreadable."""
        amounts.parsed(self.allocatable)


class _Node(wire.Node, frozen=True):
    status: _NodeStatus = _NodeStatus()


class _Slots(wire.Wire, frozen=True):
    count: int | None = None


class _Driver(wire.Wire, frozen=True):
    name: str = ""
    allocatable: _Slots | None = None


class _CsiNodeSpec(wire.Wire, frozen=True):
    drivers: tuple[_Driver, ...] | None = None


class _CsiNode(wire.MetadataOnly, frozen=True):
    spec: _CsiNodeSpec = _CsiNodeSpec()


class _VolumeAffinity(wire.Wire, frozen=True):
    required: NodeSelector | None = None


class _Csi(wire.Wire, frozen=True):
    driver: str = ""


class _VolumeSpec(wire.Wire, frozen=True):
    node_affinity: _VolumeAffinity = _VolumeAffinity()
    csi: _Csi | None = None
    aws_elastic_block_store: wire.Wire | None = None
    azure_disk: wire.Wire | None = None
    gce_persistent_disk: wire.Wire | None = None

    @property
    def driver(self) -> str:
        """The clouds' older kinds of volume are attached by their CSI drivers too."""
        if self.aws_elastic_block_store:
            return "ebs.csi.aws.com"
        if self.azure_disk:
            return "disk.csi.azure.com"
        if self.gce_persistent_disk:
            return "pd.csi.storage.gke.io"
        return self.csi.driver if self.csi else ""


class _Volume(wire.MetadataOnly, frozen=True):
    spec: _VolumeSpec = _VolumeSpec()


def _node(source: _Node) -> SizedNode:
    allocatable = dict(amounts.parsed(source.status.allocatable))
    return SizedNode(**asdict(convert.node(source)), allocatable=allocatable)


def _attach_limits(source: _CsiNode) -> tuple[str, dict[str, int]]:
    limits = {}
    for driver in source.spec.drivers or ():
        if driver.allocatable and driver.allocatable.count is not None:
            limits[driver.name] = driver.allocatable.count
    return source.metadata.name, limits


def _volume(source: _Volume) -> Volume:
    labels = source.metadata.labels or {}
    # A volume that spans zones has them in one label, joined by "__".
    zones_by_label = ((key, labels[key].split("__")) for key in TOPOLOGY_LABELS if key in labels)
    return Volume(
        name=source.metadata.name,
        driver=source.spec.driver,
        affinity=terms_of(source.spec.node_affinity.required),
        zones=tuple(NodeRequirement(key, "In", tuple(values)) for key, values in zones_by_label),
    )


def _volume_name(claim: wire.Claim) -> tuple[ObjectKey, str]:
    return ObjectKey(claim.metadata.namespace, claim.metadata.name), claim.spec.volume_name


NODES = Codec(
    resources.NODES,
    _Node,
    _node,
    stand_in=lambda meta, _: SizedNode(meta.name),
    page_size=codecs.NODES_PER_PAGE,
)
# By the node's name. One that cannot be decoded has None for its limits.
ATTACH_LIMITS: Codec[tuple[str, dict[str, int] | None]] = Codec(
    resources.CSI_NODES, _CsiNode, _attach_limits, stand_in=lambda meta, _: (meta.name, None)
)
VOLUMES = Codec(
    resources.VOLUMES,
    _Volume,
    _volume,
    stand_in=lambda meta, _: Volume(meta.name, is_unreadable=True),
)
VOLUME_NAMES = Codec(resources.CLAIMS, wire.Claim, _volume_name, stand_in=lambda *_: None)
NAMESPACE_LABELS: Codec[tuple[str, Labels]] = Codec(
    resources.NAMESPACES,
    wire.MetadataOnly,
    convert=lambda namespace: (namespace.metadata.name, namespace.metadata.labels or {}),
    stand_in=lambda meta, _: (meta.name, {}),
)
