"""Which platform and pool a node belongs to, as its labels and annotations show."""

from typing import NamedTuple

from pdbctl.model.objects import Node
from pdbctl.platforms.rows import AKS, EKS, GKE, IN_PLACE, KARPENTER, KUBECTL, Platform

OPENSHIFT_CONFIG = "machineconfiguration.openshift.io/currentConfig"  # rendered-POOL-HASH
# Karpenter comes first, since its nodes may have their cloud's label too.
FOUND_BY_LABEL = (KARPENTER, EKS, GKE, AKS)


class Pool(NamedTuple):
    platform: Platform
    name: str = ""  # empty for the nodes that show no pool


def pool_of(node: Node, given: Platform | None = None) -> Pool:
    """The node's pool, under the platform that the user has `given`. To kubectl, all are one."""
    if given is KUBECTL:
        return Pool(KUBECTL)
    marked = _as_marked(node)
    return marked if given is None else Pool(given, marked.name)


def _as_marked(node: Node) -> Pool:
    for platform in FOUND_BY_LABEL:
        if platform.pool_label in node.labels:
            return Pool(platform, node.labels[platform.pool_label])
    if OPENSHIFT_CONFIG in node.annotations:
        config = node.annotations[OPENSHIFT_CONFIG].removeprefix("rendered-")
        name, _, _ = config.rpartition("-")
        return Pool(IN_PLACE, name or config)
    return Pool(KUBECTL)
