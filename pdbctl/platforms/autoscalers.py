"""Which autoscaler decides whether a node is drained, and what it goes by."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct

from pdbctl.model.no_replacement import NoRoom
from pdbctl.model.objects import Budget, Node, ObjectKey, Pod
from pdbctl.model.surge import DO_NOT_DISRUPT
from pdbctl.model.values import EvictionPolicy
from pdbctl.platforms.karpenter import DRIFTED, NodeClaim, NodePool
from pdbctl.platforms.pools import OPENSHIFT_CONFIG, pool_of
from pdbctl.platforms.rows import CLUSTER_AUTOSCALER, KARPENTER, Platform

SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
EXPENDABLE_VOLUMES = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"
SCALE_DOWN_DISABLED = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
NODE_ANNOTATIONS = (DO_NOT_DISRUPT, SCALE_DOWN_DISABLED, OPENSHIFT_CONFIG)


class Immovable(NamedTuple):
    """A pod for which Karpenter finds no other node, present or new."""

    pod: ObjectKey
    no_room: NoRoom
    full_limit: str  # the resource of which its NodePool is over the limit, if there is one


class Autoscalers(Struct, frozen=True):
    given: Platform | None = None  # the platform that the user names
    reasons: tuple[str, ...] = (DRIFTED,)  # for which Karpenter may want a node gone
    cluster_autoscaler_runs: bool = False  # over each node that is not Karpenter's
    has_its_default_rules: bool = False  # cluster-autoscaler has the rules that platforms turn off
    node_pools: Mapping[str, NodePool] = {}
    node_claims: Mapping[str, NodeClaim] = {}  # by the name of the node
    immovable: Mapping[str, Immovable] = {}  # by the name of the node

    @property
    def is_for_an_upgrade(self) -> bool:
        """Whether only drift counts. No terminationGracePeriod forces a scale-down."""
        return self.reasons == (DRIFTED,)

    def of(self, node: Node) -> Platform | None:
        """The autoscaler that decides on the node. None if there is none, or it has decided."""
        platform = pool_of(node, self.given).platform
        if self.cluster_autoscaler_runs and platform is not KARPENTER:
            platform = CLUSTER_AUTOSCALER
        is_chosen = any(taint.key == platform.autoscaler_taint for taint in node.taints)
        return platform if platform.is_an_autoscaler and not is_chosen else None

    def heeding_pods_of(self, node: Node) -> Platform | None:
        """As `of`, but None where a grace period lets it pass over pods and PDBs."""
        return self.of(node) if self.termination_grace(node) == math.inf else None

    def node_pool(self, node: Node) -> NodePool:
        """The node's NodePool. One that was not read has Karpenter's defaults."""
        name = node.labels.get(KARPENTER.pool_label, "")
        return self.node_pools.get(name) or NodePool(name)

    def termination_grace(self, node: Node) -> float:
        """How long a drift's drain may take, before Karpenter has deleted all its pods."""
        if not self.is_for_an_upgrade or pool_of(node, self.given).platform is not KARPENTER:
            return math.inf
        if claim := self.node_claims.get(node.name):
            return claim.termination_grace
        return self.node_pool(node).termination_grace


def is_put_off_by(autoscaler: Platform, pod: Pod, budgets: Sequence[Budget]) -> bool:
    """Whether the autoscaler passes over the pod's node, going by these PDBs' statuses alone.

    https://github.com/kubernetes-sigs/karpenter/blob/main/pkg/utils/pdb/pdb.go
    """
    if not pod.is_active or pod.mirror:
        return False
    shut = [budget for budget in budgets if budget.status.disruptions_allowed <= 0]
    if autoscaler is not KARPENTER:
        return bool(shut) and pod.is_drainable and not pod.safe_to_evict
    if pod.tolerates_karpenter:
        return False
    if len(budgets) > 1:
        return True
    lets_unready_pods_go = all(
        budget.spec.eviction_policy == EvictionPolicy.ALWAYS_ALLOW for budget in shut
    )
    return bool(shut) and (pod.ready or not lets_unready_pods_go)
