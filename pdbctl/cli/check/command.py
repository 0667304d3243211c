"""`pdbctl check`."""

import time
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from msgspec.structs import replace

from pdbctl.check.codes import Code, Severity
from pdbctl.cli.options import (
    AllNamespacesOption,
    AutoscaledOption,
    FilesOption,
    KustomizeOption,
    NamespaceOption,
)
from pdbctl.errors import UserError
from pdbctl.model.objects import Kind
from pdbctl.model.values import without_password
from pdbctl.policy.config import Config
from pdbctl.settings.model import Settings

if TYPE_CHECKING:
    from pdbctl.cli.cluster import Cluster
    from pdbctl.drain.snapshot import Snapshot

HELP = """Show which pods a drain cannot evict, why, and the fix. Read-only.

\b
Examples:
  pdbctl check
  pdbctl check --node node-1
  pdbctl check -k overlays/prod --fail-on warning -o sarif
"""


def check(
    settings: Settings,
    namespace: NamespaceOption = None,
    everywhere: AllNamespacesOption = False,
    node: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only this node's pods, in every namespace.")
    ] = None,
    autoscaled: AutoscaledOption = None,
    files: FilesOption = None,
    kustomizations: KustomizeOption = None,
    with_controller: Annotated[
        bool,
        typer.Option("--with-controller", help="Judge files as they will be once pdbctl has run."),
    ] = False,
    output: Annotated[
        Literal["table", "json", "sarif", "junit"],
        typer.Option("--output", "-o", case_sensitive=False, help="How to print."),
    ] = "table",
    fail_on: Annotated[
        Literal["permanent", "temporary", "warning", "notice", "none"],
        typer.Option(case_sensitive=False, help="Exit 1 on a finding this bad, or worse."),
    ] = "temporary",
    ignore: Annotated[
        list[str] | None,
        typer.Option(metavar="CODE", help="Waive findings with this code. Repeatable."),
    ] = None,
) -> None:
    from pdbctl.check import run
    from pdbctl.cli import inputs, terminal
    from pdbctl.cli.check import formats, table
    from pdbctl.cli.check.report import Report

    reads_files, ignored = bool(files or kustomizations), _parse_codes(ignore or [])
    if node is not None and (reads_files or not node):
        raise UserError("--node needs the name of a node in a cluster, so it can't go with -f")
    if autoscaled and node is None:
        raise UserError("--autoscaled is about the room for one node's pods: give --node")
    if with_controller and not reads_files:
        raise UserError("--with-controller is for files: give -f or -k")
    is_wide = everywhere or bool(node and namespace is None)  # a drain knows no scope
    scope, now = inputs.Scope(namespace, is_wide, reads_files), time.time()

    def configure(adopted: Settings) -> Config:
        """A release's scope says where it acts, but never hides a namespace from `check`."""
        own, theirs = settings.config(now), adopted.config(now)
        config = replace(theirs.looking_at(*own.namespaces), namespaced=own.namespaced)
        # A drain meets a Rollout's pods, whether or not pdbctl manages Rollouts.
        config = replace(config, exclude_namespaces=own.exclude_namespaces, kinds=tuple(Kind))
        return scope.applied_to(config)

    async def read(cluster: "Cluster") -> "tuple[Snapshot, str | None]":
        await cluster.require(node=node)
        if node and (only := cluster.namespace):
            cluster.note(f"a drain also meets the pods outside {only}, which -n leaves out")
        if not node:
            return await loader.for_check(cluster, now), cluster.settings_from
        from pdbctl.loading.drains import for_one_node

        return await for_one_node(cluster, node, now, autoscaled=autoscaled), cluster.settings_from

    if reads_files:
        from pdbctl.loading.files import for_check
        from pdbctl.loading.manifests.objects import Manifests

        manifests = Manifests(files or [], kustomizations or [], namespace, configure(settings))
        managed = settings.config(now).kinds if with_controller else ()
        snapshot, source = for_check(manifests, managed, now), None
        terminal.note(*(f"note: {each}" for each in snapshot.notes))
    else:
        from pdbctl.cli.cluster import visit
        from pdbctl.loading import cluster as loader

        snapshot, source = visit(settings, configure, namespace, read, may_narrow=not is_wide)
    found = run.check(snapshot, node, ignored)
    threshold = None if fail_on == "none" else Severity(fail_on)
    asked = node, threshold, None if reads_files else _kubectl(settings)
    report = Report(*found, *asked, snapshot.notes, snapshot.skipped_kinds, snapshot.places, source)
    printers = {"json": formats.json, "sarif": formats.sarif, "junit": formats.junit}
    printers.get(output, table.show)(report)
    terminal.note(*(f"error: not checked: {each}" for each in report.not_checked))
    if report.not_checked or any(map(report.fails, report.findings)):
        raise typer.Exit(2 if report.not_checked else 1)


def _parse_codes(given: list[str]) -> set[Code]:
    known = {code.lower(): code for code in Code}
    words = [word.strip() for each in given for word in each.split(",") if word.strip()]
    for word in (word for word in words if word.lower() not in known):
        raise UserError(f"bad value {word!r} for --ignore: expected one of {', '.join(Code)}")
    return {known[word.lower()] for word in words}


def _kubectl(settings: Settings) -> list[str]:
    """A suggested command must reach the cluster that was checked."""
    server = without_password(settings.apiserver)
    flags = {"kubeconfig": settings.kubeconfig, "context": settings.context, "server": server}
    return ["kubectl", *(f"--{flag}={value}" for flag, value in flags.items() if value)]
