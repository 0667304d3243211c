"""Reading the rest of what the scheduler goes by: volumes, attach limits and namespaces."""

from collections.abc import Collection
from contextlib import nullcontext

from msgspec.structs import replace

from pdbctl.kube.decoding import topology
from pdbctl.kube.transport.errors import KubeError
from pdbctl.loading.reads import Reads
from pdbctl.model.objects import ObjectKey
from pdbctl.model.phrases import first_few
from pdbctl.model.selectors import Labels
from pdbctl.placement.objects import Layout, PlacedPod, SizedNode, Volume
from pdbctl.policy.scope import WHOLE_CLUSTER


async def completed(
    reads: Reads,
    layout: Layout,
    moving: Collection[PlacedPod],
    *,
    needs_volumes: bool,
    needs_labels: bool,
) -> Layout:
    """The layout with whatever else the scheduler would read to place the `moving` pods."""
    note = "claims or volumes may not be listed, so any node is taken to suit a volume"
    with nullcontext() if needs_volumes else reads.if_permitted(note):
        layout = replace(layout, volumes=await _volumes_for(reads, moving))
    layout = replace(layout, nodes=await _with_attach_limits(reads, layout, moving))
    if needs_labels or any(map(_selects_namespaces_by_label, layout.pods)):
        layout = replace(layout, namespace_labels=await _namespace_labels(reads))
    return layout


def _claims_of(pods: Collection[PlacedPod]) -> set[ObjectKey]:
    return {
        ObjectKey(pod.namespace, name)
        for pod in pods
        for name in (*pod.claims, *pod.ephemeral_claims)
    }


async def _volumes_for(reads: Reads, pods: Collection[PlacedPod]) -> dict[ObjectKey, Volume]:
    """Every bound volume, by its claim. None is read unless one of these pods has a claim."""
    claims = _claims_of(pods)
    if not claims:
        return {}
    volumes = reads.each(topology.VOLUMES, within=WHOLE_CLUSTER)
    by_name = {volume.name: volume async for volume in volumes}
    by_claim = {}
    async for binding in reads.each(topology.VOLUME_NAMES, within=WHOLE_CLUSTER):
        if binding is None:
            continue
        claim, volume_name = binding
        if volume_name in by_name:
            by_claim[claim] = by_name[volume_name]
    unbound = sorted("/".join(claim) for claim in claims - by_claim.keys())
    if unbound:
        claim_names = first_few(unbound, 1)
        reads.note(f"no volume was found for the claim {claim_names}, so any node may suit it")
    return by_claim


async def _with_attach_limits(
    reads: Reads, layout: Layout, moving: Collection[PlacedPod]
) -> list[SizedNode]:
    """The nodes with their attach limits, which are read only if a moving pod has a CSI volume."""
    volumes = (layout.volumes.get(claim) for claim in _claims_of(moving))
    limits: dict[str, dict[str, int] | None] = {}
    if any(volume and volume.driver for volume in volumes):
        note = "csinodes were not read, so each node is taken to attach any number of volumes"
        with reads.if_permitted(note, KubeError):
            csi_nodes = reads.each(topology.ATTACH_LIMITS, within=WHOLE_CLUSTER)
            limits = {name: by_driver async for name, by_driver in csi_nodes}
    if unreadable := sorted(name for name, by_driver in limits.items() if by_driver is None):
        names = first_few(unreadable, 1)
        reads.note(f"the csinode {names} could not be decoded, so it sets no limit")
    return [replace(node, attach_limits=limits.get(node.name) or {}) for node in layout.nodes]


async def _namespace_labels(reads: Reads) -> dict[str, Labels]:
    without = "pod affinity and webhooks find namespaces by their names alone"
    return dict(await reads.all_if_permitted(topology.NAMESPACE_LABELS, without) or [])


def _selects_namespaces_by_label(pod: PlacedPod) -> bool:
    for term in (*pod.placement.affinity, *pod.placement.anti_affinity):
        selector = term.pods.namespace_labels
        if selector and selector.requirements:
            return True
    return False
