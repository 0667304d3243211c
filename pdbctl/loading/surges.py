"""Reading afresh what bears on one detached pod."""

from pdbctl.kube.decoding import codecs
from pdbctl.kube.reader import Reader
from pdbctl.loading.reads import Reads
from pdbctl.model import pods
from pdbctl.model.objects import Kind, Pod, Workload
from pdbctl.surge.states import Surge


async def read(reads: Reads, known: Pod) -> Surge | None:
    """None if the pod has gone. The pod and its replacements come from one list, so they agree."""
    key = pods.workload_of(known) if known.is_detached else None
    owner = await reads.workload(key) if key and key.kind is Kind.DEPLOYMENT else None
    selected = await pods_of(reads, owner) if owner else []
    listed = next((each for each in selected if each.name == known.name), None)
    pod = listed or await reads.get(codecs.PODS, *known.key)
    if pod is None or pod.uid != known.uid:
        return None
    is_owned = owner and pod.controller and pod.controller.uid == owner.uid
    return Surge(pod, owner if is_owned else None, selected)


async def with_node(reads: Reads, surge: Surge) -> Surge:
    name = surge.pod.node
    return surge._replace(node=await reads.get(codecs.NODES, "", name)) if name else surge


async def with_replica_set(reads: Reads, surge: Surge) -> Surge:
    pod, record = surge.pod, surge.pod.detachment
    if not (record and record.owner and record.owner_uid):
        return surge
    sizes = await reads.get(codecs.REPLICA_SET_SIZES, pod.namespace, record.owner) or {}
    return surge._replace(replica_set_replicas=sizes.get(record.owner_uid, 0))


async def pods_of(reads: Reads, deployment: Workload) -> list[Pod]:
    if deployment.selector is None:
        return []
    reader = Reader(reads.client, codecs.PODS, deployment.key.namespace)
    return [pod async for pod in reader.each(deployment.selector)]
