"""Reading what `pdbctl nodes` needs: every pod and PDB, and what each node's autoscaler goes by."""

from collections.abc import Collection

from msgspec.structs import replace

from pdbctl.creation.objects import Admission
from pdbctl.drain.snapshot import Snapshot
from pdbctl.kube.decoding import placement, wire
from pdbctl.kube.decoding.codecs import Codec
from pdbctl.kube.transport import resources
from pdbctl.kube.transport.errors import KubeError
from pdbctl.loading import admission, karpenter, layouts, loader
from pdbctl.loading.reads import Reads
from pdbctl.model.objects import ObjectKey
from pdbctl.placement.drained_node import to_be_replaced
from pdbctl.placement.objects import Layout, PlacedPod, SizedNode
from pdbctl.platforms.autoscalers import Autoscalers
from pdbctl.platforms.karpenter import ANY_REASON
from pdbctl.platforms.pools import pool_of
from pdbctl.platforms.rows import CLUSTER_AUTOSCALER, KARPENTER, KUBECTL, Platform
from pdbctl.rehearsal import surge_room

# cluster-autoscaler keeps this up to date for as long as it runs.
STATUS = ObjectKey("kube-system", "cluster-autoscaler-status")
EXISTS = Codec(resources.CONFIG_MAPS, wire.Identified, lambda _: True, stand_in=lambda *_: True)


async def load(
    reads: Reads,
    nodes: list[SizedNode],
    chosen: Collection[str],
    platform: Platform | None,
    now: float,
) -> Snapshot:
    snapshot = await loader.load(reads, loader.Needs(pods=placement.PODS), now)
    pods = [pod for pod in snapshot.all_pods() if isinstance(pod, PlacedPod)]
    pods.sort(key=lambda pod: pod.key)
    layout = Layout(nodes, pods, drain_taints=reads.config.drain_taints)
    of_karpenter = {
        node.name
        for node in nodes
        if node.name in chosen and pool_of(node, _for_pools(platform)).platform is KARPENTER
    }
    autoscalers = Autoscalers(_for_pools(platform), reasons=ANY_REASON)
    if platform is CLUSTER_AUTOSCALER:
        autoscalers = replace(autoscalers, cluster_autoscaler_runs=True, has_its_default_rules=True)
    elif platform is not KUBECTL and len(of_karpenter) < len(chosen):
        is_running = await _cluster_autoscaler_runs(reads)
        autoscalers = replace(autoscalers, cluster_autoscaler_runs=is_running)
    if of_karpenter:
        moving = to_be_replaced(layout, of_karpenter)
        layout = await layouts.completed(
            reads, layout, moving, needs_volumes=False, needs_labels=False
        )
        autoscalers = await karpenter.added_to(
            autoscalers, reads, layout, of_karpenter, may_grow=True
        )
    quotas = await admission.quotas_quietly(reads)
    snapshot = reads.finished(replace(snapshot, nodes=nodes, autoscalers=autoscalers))
    return surge_room.added_to(snapshot, Admission(quotas))


def _for_pools(platform: Platform | None) -> Platform | None:
    """The platform that decides the pools. cluster-autoscaler does not: it runs beside one."""
    return None if platform is CLUSTER_AUTOSCALER else platform


async def _cluster_autoscaler_runs(reads: Reads) -> bool:
    try:
        return bool(await reads.get(EXISTS, *STATUS))
    except KubeError:
        reads.note(
            f"the ConfigMap {'/'.join(STATUS)} was not read, so cluster-autoscaler's rules "
            "are left out; if it runs, give --platform cluster-autoscaler"
        )
        return False
