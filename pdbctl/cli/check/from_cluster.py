"""Checking a cluster. It must list pods, PDBs and workloads; all else is optional."""

import time

from pdbctl.cli.check.report import Report
from pdbctl.cli.cluster import Cluster
from pdbctl.cli.plan.surge import claims_to_read
from pdbctl.drain.check import DrainCheck
from pdbctl.drain.room import Room
from pdbctl.drain.survey import Circumstances
from pdbctl.inventory.store import NamespaceStore
from pdbctl.kube import codecs, placement
from pdbctl.kube.reader import Reader


async def check(report: Report, cluster: Cluster) -> Report:
    node = report.node
    await cluster.require(node=node)
    if node and cluster.namespace:
        cluster.note(
            f"a drain also meets the pods outside {cluster.namespace}, which -n leaves out"
        )
    stores = await cluster.stores(await cluster.namespaces(), quiet_about_rollouts=True)
    minimums = await cluster.optional(codecs.MINIMUMS, "BlocksAtMinimum is not checked") or []
    claims = await cluster.claims(claims_to_read(stores))
    circumstances = Circumstances(
        time.time(), node, dict(filter(None, minimums)), lambda *claim: claims.get(claim, False)
    )
    room = await _room(cluster, node) if node else None
    checks = {name: DrainCheck(store, name, circumstances) for name, store in stores.items()}
    async for pod in cluster.each(placement.PODS if node else codecs.PODS):
        if pod.namespace not in checks:  # it has only bare pods, or an operator's
            checks[pod.namespace] = DrainCheck(
                NamespaceStore(cluster.config), pod.namespace, circumstances
            )
        checks[pod.namespace].add(pod)
        if room:
            room.add(pod)
    report.notes, report.settings_from = cluster.notes, cluster.settings_from
    return report.take(checks.values(), room)


async def _room(cluster: Cluster, node: str) -> Room | None:
    nodes = await cluster.optional(codecs.NODES, "NowhereToGo is not checked", everywhere=True)
    if nodes is None:
        return None
    reader = Reader(cluster.client, placement.PODS, cluster.namespace, on_node=node)
    return Room(node, nodes, [pod async for pod in reader.each()])
