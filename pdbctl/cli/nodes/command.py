"""`pdbctl nodes`: its flags, and its exit code."""

from functools import partial

import typer

from pdbctl.cli import exit_codes, inputs, terminal
from pdbctl.cli.cluster import NeededRights
from pdbctl.cli.nodes import report, table
from pdbctl.cli.options import (
    DumpsOption,
    IgnoreOption,
    ListedNamespaceOption,
    NodeSelectorOption,
    PlatformOption,
    ReportFormatOption,
    codes_to_ignore,
    kubectl_for,
)
from pdbctl.cli.whole_cluster import NodeFlags, Visit, WholeClusterReader
from pdbctl.drain.snapshot import Snapshot
from pdbctl.loading import pinned, rights
from pdbctl.placement.objects import SizedNode
from pdbctl.platforms import rows
from pdbctl.settings.model import Settings

HELP = """\
\b
Examples:
  pdbctl nodes
  pdbctl nodes -l karpenter.sh/nodepool=batch
  pdbctl nodes -n shop -o markdown
"""
_PRINTERS = {"table": table.show, "json": report.print_json, "markdown": table.markdown}


def nodes(
    settings: Settings,
    labels: NodeSelectorOption = None,
    platform: PlatformOption = "auto",
    dumps: DumpsOption = None,
    namespace: ListedNamespaceOption = None,
    output: ReportFormatOption = "table",
    ignore: IgnoreOption = None,
) -> None:
    ignored = codes_to_ignore(ignore)
    load = partial(_load, platform=rows.BY_NAME.get(platform))
    reader = WholeClusterReader(settings, NodeFlags.of(labels), load)
    snapshot, chosen = reader.read(dumps, NeededRights("nodes", rights.FOR_NODES))
    inputs.require_namespace(namespace, snapshot)
    nodes_report = report.of(snapshot, chosen, ignored, namespace, kubectl_for(settings))
    _PRINTERS[output](nodes_report)
    terminal.not_checked(nodes_report.not_checked)
    if nodes_report.not_checked:
        raise typer.Exit(exit_codes.COULD_NOT_FINISH)
    if nodes_report.pinned:
        raise typer.Exit(exit_codes.FOUND_A_PROBLEM)


async def _load(visit: Visit, platform: rows.Platform | None) -> tuple[Snapshot, list[SizedNode]]:
    chosen = set(visit.chosen)
    snapshot = await pinned.load(visit.reads, visit.nodes, chosen, platform, visit.now)
    return snapshot, [node for node in visit.nodes if node.name in chosen]
