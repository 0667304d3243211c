"""Reading `check`'s snapshot from a cluster, or a dump of one.

It is apart from `sources` because it imports the Kubernetes client, which is slow to load.
"""

import anyio

from pdbctl.cli import published, terminal
from pdbctl.cli.check.sources import CheckRequest, LoadedForCheck
from pdbctl.cli.cluster import ClusterReads, NeededRights, visit
from pdbctl.cli.inputs import NamespaceFlags
from pdbctl.cli.options import kubectl_for
from pdbctl.drain.snapshot import Snapshot
from pdbctl.errors import UserError
from pdbctl.kube.transport import resources
from pdbctl.loading import rights, room
from pdbctl.loading.dump import Dump
from pdbctl.loading.dump_reads import DumpReads
from pdbctl.loading.manifests.files import Text
from pdbctl.loading.reads import Reads
from pdbctl.model.objects import ObjectKey


def read_cluster(request: CheckRequest) -> LoadedForCheck:
    scope = request.scope(from_files=False)

    async def read(cluster: ClusterReads) -> LoadedForCheck:
        await cluster.require(node=request.node)
        return LoadedForCheck(
            await _load(request, cluster, request.now),
            not_checked=[],
            settings_from=cluster.settings_from,
            kubectl=kubectl_for(request.settings),
        )

    return visit(
        request.settings,
        lambda adopted: request.config(adopted, scope),
        request.namespace,
        read,
        needs=NeededRights("check", rights.FOR_PLACEMENT if request.node else rights.FOR_CHECK),
        may_narrow=not scope.everywhere,
    )


def read_dump(request: CheckRequest, texts: list[Text]) -> LoadedForCheck | None:
    """Reads the files as a dump. Returns None if they turn out to be plain manifests."""
    dump = Dump(texts, request.namespace)
    if not (request.node or dump.is_of_a_cluster):
        return None
    adopted = published.adopt_from_dump(dump, request.settings)
    # With -A, -n only gives a namespace to the objects that have none.
    only = None if request.everywhere else request.namespace
    everywhere = request.scope(from_files=True).everywhere
    scope = NamespaceFlags(only, everywhere)
    reads = DumpReads(dump, request.config(adopted.settings, scope), only)
    if request.node and ObjectKey("", request.node) not in dump.of(resources.NODES):
        raise UserError(f"there is no node {request.node} in the dump")
    if not dump.covers(resources.AUTOSCALERS):
        reads.note("the dump has no horizontalpodautoscalers, so no workload has a minimum")
    snapshot = anyio.run(_load, request, reads, dump.made_at or request.now)
    terminal.notes(snapshot.notes)
    return LoadedForCheck(
        snapshot,
        not_checked=[str(conflict) for conflict in reads.conflicts],
        settings_from=adopted.source,
        kubectl=kubectl_for(request.settings),
    )


async def _load(request: CheckRequest, reads: Reads, now: float) -> Snapshot:
    if not request.node:
        return await room.for_any_node(reads, now)
    if reads.namespace:
        reads.note(f"a drain also meets the pods outside {reads.namespace}, which -n leaves out")
    assumed = room.Assumptions(request.platform, request.autoscaled, request.asks_admission)
    return await room.for_one_node(reads, request.node, now, assumed)
