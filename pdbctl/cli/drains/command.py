"""`pdbctl drains`: looking at the drains, once or again and again."""

import json
import sys
import time
from contextlib import nullcontext
from typing import Annotated

import anyio
import msgspec
import typer
from msgspec.structs import replace
from typer import Option

from pdbctl.cli import exit_codes, inputs, terminal
from pdbctl.cli.cluster import ClusterReads, NeededRights, visit
from pdbctl.cli.drains import checklist, table
from pdbctl.cli.options import ReportFormatOption, duration_of
from pdbctl.errors import UserError
from pdbctl.kube.transport.errors import KubeError
from pdbctl.loading import drains as loading
from pdbctl.loading import rights
from pdbctl.loading.reads import Reads
from pdbctl.model.objects import ObjectKey
from pdbctl.policy.config import Config
from pdbctl.settings.model import Settings
from pdbctl.tracking.report import DrainsReport, notes_on_what_was_dropped, report

_SHORTEST_PAUSE = 2.0
_LONGEST_PAUSE = 60.0
_PAUSE_FOR_EACH_SECOND_OF_READING = 5  # so that a large cluster is looked at less often

HELP = """\
\b
Examples:
  pdbctl drains
  pdbctl drains --watch
  pdbctl drains --since 7d -o json
"""
_SINCE_HELP = "Show the drains that ended within this time."


def drains(
    settings: Settings,
    since: Annotated[str, Option(metavar="DURATION", help=_SINCE_HELP)] = "24h",
    watch: Annotated[bool, Option("--watch", "-w", help="Keep it live, until Ctrl-C.")] = False,
    output: ReportFormatOption = "table",
) -> None:
    if watch and output == "markdown":
        raise UserError("--watch keeps a table or JSON live, and -o markdown is printed once")
    viewer = _Viewer(settings, duration_of("--since", since), output)
    try:
        shown = visit(
            settings,
            configure=viewer.adopt,
            namespace=None,
            job=viewer.watch if watch else viewer.show_once,
            needs=NeededRights("drains", rights.FOR_DRAINS),
            has_no_namespace_flag=True,
        )
    except KeyboardInterrupt:
        if not watch:
            raise
        return  # Ctrl-C is how a watch is meant to end
    if shown.not_checked:
        raise typer.Exit(exit_codes.COULD_NOT_FINISH)


class _Viewer:
    """Reads the drains from a cluster and prints them, once or as a watch."""

    def __init__(self, settings: Settings, since: float, output: str) -> None:
        self._settings = settings
        self._since = since
        self._output = output
        self._told: set[str] = set()  # so that a watch gives each note once
        self._most_pods: dict[str, int] = {}  # by node, for progress where there is no record

    def adopt(self, adopted: Settings) -> Config:
        """Keeps the release's settings, which say where its record is, and returns the config."""
        self._settings = adopted
        return inputs.looking_at_everything(adopted.config(time.time()))

    async def show_once(self, cluster: ClusterReads) -> DrainsReport:
        latest = await self._look(cluster)
        if self._output == "json":
            terminal.print_json(msgspec.to_builtins(latest))
        elif self._output == "markdown":
            checklist.show(latest, self._since)
        else:
            table.page_of(latest, self._since).print()
        return latest

    async def watch(self, cluster: ClusterReads) -> DrainsReport:
        """Shows the drains again and again, until it is interrupted.

        On a terminal the table is redrawn in place. Elsewhere a report is printed whenever more
        than the clock has changed.
        """
        shown: DrainsReport | None = None
        is_redrawn = sys.stdout.isatty() and self._output == "table"
        screen = terminal.live() if is_redrawn else nullcontext()
        with screen as redraw:
            while True:
                began = anyio.current_time()
                try:
                    latest = self._with_progress(await self._look(cluster))
                except KubeError as error:
                    if shown is None or not error.is_transient:
                        raise
                    terminal.tell(f"warning: what is shown is out of date: {error}")
                else:
                    if redraw:
                        redraw(table.page_of(latest, self._since))
                    elif shown is None or _without_clocks(latest) != _without_clocks(shown):
                        self._print_a_frame(latest)
                    shown = latest
                pause = (anyio.current_time() - began) * _PAUSE_FOR_EACH_SECOND_OF_READING
                await anyio.sleep(max(_SHORTEST_PAUSE, min(pause, _LONGEST_PAUSE)))

    def _print_a_frame(self, latest: DrainsReport) -> None:
        if self._output == "json":
            sys.stdout.write(json.dumps(msgspec.to_builtins(latest)) + "\n")
        else:
            sys.stdout.write(f"--- {time.strftime('%H:%M:%S UTC', time.gmtime())}\n")
            table.page_of(latest, self._since).print()
        sys.stdout.flush()

    async def _look(self, cluster: ClusterReads) -> DrainsReport:
        now = time.time()
        # Each look has a `Reads` of its own, so that it starts with no notes.
        reads = Reads(cluster.source, cluster.config, namespace=None)
        snapshot = await loading.present(cluster.client, reads, now)
        # A controller that was run from this kubeconfig keeps it in the context's namespace.
        otherwise_in = "" if self._settings.lease_namespace else cluster.client.namespace
        record_key = self._record_key(cluster)
        stored = await loading.recorded(cluster.client, reads, record_key, otherwise_in)
        cluster.was_refused = reads.was_refused
        since = now - self._since
        latest = report(snapshot, stored.drains, since)
        latest = replace(latest, notes=[*latest.notes, *notes_on_what_was_dropped(stored, since)])
        self._tell_what_is_new(latest)
        return latest

    def _record_key(self, cluster: ClusterReads) -> ObjectKey:
        """The record's ConfigMap. It is beside the Lease, by default in the release's namespace."""
        settings = self._settings
        release_namespace = cluster.client.namespace
        if settings.settings_from:
            release_namespace, _ = settings.settings_from
        return ObjectKey(settings.lease_namespace or release_namespace, settings.drain_history)

    def _tell_what_is_new(self, latest: DrainsReport) -> None:
        messages = [f"note: {note}" for note in latest.notes]
        messages += [f"error: not checked: {gap}" for gap in latest.not_checked]
        terminal.tell(*(message for message in messages if message not in self._told))
        self._told.update(messages)

    def _with_progress(self, latest: DrainsReport) -> DrainsReport:
        """Counts the pods that each node has lost during the watch, in case there is no record."""
        self._most_pods = {
            drain.node: max(len(drain.pods), self._most_pods.get(drain.node, 0))
            for drain in latest.draining
        }
        draining = []
        for drain in latest.draining:
            seen_to_leave = self._most_pods[drain.node] - len(drain.pods)
            draining.append(replace(drain, pods_moved=max(drain.pods_moved or 0, seen_to_leave)))
        return replace(latest, draining=draining)


def _without_clocks(found: DrainsReport) -> object:
    """What a watch compares to tell if anything has happened. It omits times that only tick."""
    nodes = [
        (drain.node, drain.waiting, drain.dark, [(pod.name, pod.code) for pod in drain.pods])
        for drain in found.draining
    ]
    return nodes, found.finished
