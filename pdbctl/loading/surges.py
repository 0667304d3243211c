"""Reading afresh what bears on one detached pod."""

from contextlib import suppress

from msgspec.structs import replace

from pdbctl.kube.decoding import codecs
from pdbctl.kube.decoding.node_claims import NODE_CLAIMS
from pdbctl.kube.transport.errors import ForbiddenError, KubeError
from pdbctl.loading.reads import Reads
from pdbctl.model import pods
from pdbctl.model.objects import Kind, Node, Pod, ReplicaSet, Workload
from pdbctl.platforms.karpenter import NodeClaim
from pdbctl.surge.states import Surge

_WITHOUT_THE_LIST = (
    "ReplicaSets may not be listed, so a rollout may wait for this pod if it fills a quota."
)


async def read(reads: Reads, cached: Pod) -> Surge | None:
    """The pod's surge, or None if it has gone. One list gives the pod and its replacements."""
    owner = None
    key = pods.workload_of(cached)
    if cached.is_detached and key and key.kind is Kind.DEPLOYMENT:
        owner = await reads.workload(key)
    selected = await pods_of(reads, owner) if owner else []
    listed = next((pod for pod in selected if pod.name == cached.name), None)
    pod = listed or await reads.get(codecs.PODS, *cached.key)
    if pod is None or pod.uid != cached.uid:
        return None
    is_owned = owner and pod.controller and pod.controller.uid == owner.uid
    if owner and owner.paused:
        # Kubernetes copies a ReplicaSet's failure to its Deployment only while that is not paused.
        own = await _replica_set_of(reads, pod)
        owner = replace(
            owner, create_failure=own.create_failure, create_failing_since=own.create_failing_since
        )
    return Surge(pod, owner if is_owned else None, selected)


async def with_node(reads: Reads, surge: Surge) -> Surge:
    name = surge.pod.node
    return surge._replace(node=await reads.get(codecs.NODES, "", name)) if name else surge


async def claim_of(reads: Reads, node: Node) -> NodeClaim:
    """The node's NodeClaim, or an empty one where there is no such kind, no right or no answer."""
    if node.node_claim:
        with suppress(KubeError):
            return await reads.get(NODE_CLAIMS, "", node.node_claim) or NodeClaim()
    return NodeClaim()


async def with_replica_sets(reads: Reads, surge: Surge) -> Surge:
    """Adds the pod's own ReplicaSet, and why a newer one cannot make its pods, if it cannot."""
    own = await _replica_set_of(reads, surge.pod)
    surge = surge._replace(replica_set=own)
    deployment = surge.deployment
    if deployment and deployment.create_failure and deployment.revision > own.revision:
        try:
            return surge._replace(rollout_failure=await _newest_failure(reads, deployment))
        except ForbiddenError:
            return surge._replace(unread=[_WITHOUT_THE_LIST])
    return surge


async def _newest_failure(reads: Reads, deployment: Workload) -> str:
    """A Deployment keeps the words of its first refusal, even once another takes its place."""
    listed = reads.each(codecs.REPLICA_SETS, deployment.selector, within=deployment.key.namespace)
    for replica_set in [item async for item in listed if item]:
        if replica_set.owner_uid == deployment.uid and replica_set.revision == deployment.revision:
            return replica_set.create_failure
    return ""


async def _replica_set_of(reads: Reads, pod: Pod) -> ReplicaSet:
    record = pod.detachment
    if record is None or not record.owner:
        return ReplicaSet()
    replica_set = await reads.get(codecs.REPLICA_SETS, pod.namespace, record.owner)
    if replica_set is None:
        return ReplicaSet()
    if replica_set.uid != record.owner_uid:  # it was made anew, and would not take the pod back
        return ReplicaSet(revision=replica_set.revision)
    return replica_set


async def pods_of(reads: Reads, deployment: Workload) -> list[Pod]:
    if deployment.selector is None:
        return []
    selected = reads.each(codecs.PODS, deployment.selector, within=deployment.key.namespace)
    return [pod async for pod in selected]
