"""Reading what Karpenter goes by. It is read only where some node is Karpenter's."""

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from pdbctl.kube.decoding.node_claims import NODE_CLAIMS
from pdbctl.kube.decoding.node_pools import NODE_POOLS
from pdbctl.kube.transport.errors import KubeError
from pdbctl.loading.reads import Reads
from pdbctl.model.phrases import first_few
from pdbctl.placement import growth
from pdbctl.placement.objects import Layout, SizedNode
from pdbctl.platforms.autoscalers import Autoscalers
from pdbctl.platforms.pools import pool_of
from pdbctl.platforms.rows import KARPENTER
from pdbctl.policy.scope import WHOLE_CLUSTER

_DEFAULTS = "a disruption budget of 10%, no limits and no terminationGracePeriod"


async def added_to(
    autoscalers: Autoscalers,
    reads: Reads,
    layout: Layout,
    drained: Collection[str],
    *,
    may_grow: bool,
) -> Autoscalers:
    """Adds the NodePools and NodeClaims, and if the pools `may_grow`, the pods that fit nowhere."""
    own = [node for node in layout.nodes if pool_of(node, autoscalers.given).platform is KARPENTER]
    if not own:
        return autoscalers
    autoscalers = await _with_node_pools(autoscalers, reads, own)
    note = (
        "nodeclaims were not read, so each node is taken to have its NodePool's "
        "terminationGracePeriod"
    )
    if autoscalers.is_for_an_upgrade:
        with reads.if_permitted(note, KubeError):
            listed = reads.each(NODE_CLAIMS, within=WHOLE_CLUSTER)
            claims = {claim.node: claim async for claim in listed}
            autoscalers = replace(autoscalers, node_claims=claims)
    if not may_grow:
        return autoscalers
    asked_about = [node for node in own if node.name in drained]
    return replace(autoscalers, immovable=growth.immovable(layout, autoscalers, asked_about))


async def _with_node_pools(
    autoscalers: Autoscalers, reads: Reads, nodes: Sequence[SizedNode]
) -> Autoscalers:
    note = f"nodepools were not read, so each is taken to have {_DEFAULTS}"
    with reads.if_permitted(note, KubeError):
        listed = [pool async for pool in reads.each(NODE_POOLS, within=WHOLE_CLUSTER)]
        pools = {pool.name: pool for pool in listed if not pool.is_unreadable}
        if missing := sorted({pool_of(node).name for node in nodes} - pools.keys()):
            names = first_few(missing, 1)
            reads.note(
                f"the NodePool {names} is missing or cannot be decoded, so it is taken to "
                f"have {_DEFAULTS}"
            )
        return replace(autoscalers, node_pools=pools)
    return autoscalers
