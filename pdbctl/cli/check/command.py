"""`pdbctl check`."""

from functools import partial
from typing import Annotated, Literal

import typer
from msgspec.structs import replace

from pdbctl.cli.options import AllNamespacesOption, FilesOption, KustomizeOption, NamespaceOption
from pdbctl.drain.findings import Code, Severity
from pdbctl.errors import UserError
from pdbctl.model.values import without_password
from pdbctl.policy.config import Config
from pdbctl.settings.model import Settings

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
    from pdbctl.cli import inputs, terminal
    from pdbctl.cli.check import formats, from_files, table
    from pdbctl.cli.check.report import Report

    reads_files, ignored = bool(files or kustomizations), _parse_codes(ignore or [])
    if node is not None and (reads_files or not node):
        raise UserError("--node needs the name of a node in a cluster, so it can't go with -f")
    if with_controller and not reads_files:
        raise UserError("--with-controller is for files: give -f or -k")
    is_wide = everywhere or bool(node and namespace is None)  # a drain knows no scope
    scope = inputs.Scope(namespace, is_wide, reads_files)

    def configure(adopted: Settings) -> Config:
        """A release's scope says where it acts, but never hides a namespace from `check`."""
        own, run = settings.config(), adopted.config()
        config = replace(run.looking_at(*own.namespaces), exclude_namespaces=own.exclude_namespaces)
        return scope.applied_to(replace(config, namespaced=own.namespaced)).for_check()

    if reads_files:
        config = configure(settings)
        stores, manifests, notes = inputs.read_files(
            files, kustomizations, namespace, config, at_minimum=True
        )
        managed = settings.config().kinds if with_controller else ()
        report = from_files.check(stores, manifests, managed, Report(ignored, notes=notes))
    else:
        from pdbctl.cli.check import from_cluster
        from pdbctl.cli.cluster import visit

        job = partial(from_cluster.check, Report(ignored, node, _kubectl(settings)))
        report = visit(settings, configure, namespace, job, may_narrow=not is_wide)
    report.fail_on = None if fail_on == "none" else Severity(fail_on)
    printers = {"json": formats.json, "sarif": formats.sarif, "junit": formats.junit}
    printers.get(output, table.show)(report)
    for gap in report.gaps:
        terminal.note(f"error: not checked: {gap}")
    if report.gaps or any(map(report.fails, report.findings)):
        raise typer.Exit(2 if report.gaps else 1)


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
