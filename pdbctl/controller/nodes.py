"""The informer of nodes. Of one that is not draining, it keeps only what may pin it."""

from dataclasses import replace

from pdbctl.controller.sources import Sources
from pdbctl.kube.decoding import codecs
from pdbctl.model.objects import Node, ObjectKey
from pdbctl.platforms.rows import KARPENTER
from pdbctl.runtime.informer import Informer
from pdbctl.settings.model import Settings


def informer(sources: Sources, settings: Settings) -> Informer[ObjectKey, Node] | None:
    def trim(node: Node, _: object) -> Node:
        if node.is_draining(settings.drain_taints):
            return node
        pool = node.labels.get(KARPENTER.pool_label)
        if pool is None:
            return Node(node.name, uid=node.uid)
        labels = {KARPENTER.pool_label: pool}
        return Node(node.name, labels, annotations=node.annotations, uid=node.uid)

    if not settings.follows_drains:
        return None
    return sources.add(replace(codecs.NODES, refine=trim), lambda key, node: True, optional=True)
