"""`pdbctl check`: its flags, choosing what to read, and its exit code.

The Kubernetes client is slow to import, and plain manifests don't need it. So `from_cluster` is
imported only where it is called.
"""

import re
from typing import Annotated, Literal

import typer

from pdbctl.check import run
from pdbctl.check.codes import Severity
from pdbctl.cli import exit_codes, terminal
from pdbctl.cli.check import formats, sources, table
from pdbctl.cli.check.report import CheckReport
from pdbctl.cli.options import (
    AllNamespacesOption,
    AskAdmissionOption,
    AutoscaledOption,
    FilesOption,
    IgnoreOption,
    KustomizeOption,
    NamespaceOption,
    PlatformOption,
    codes_to_ignore,
)
from pdbctl.errors import UserError
from pdbctl.loading.manifests.files import Text, read_all
from pdbctl.platforms import rows
from pdbctl.settings.model import Settings

# A dump has Nodes, or the mark that `pdbctl dump` leaves. Files with neither are not parsed as one.
_MAY_BE_A_DUMP = re.compile(rb"""kind["']?\s*:\s*["']?Node(List)?\b|pdbctl/listed""")
_PRINTERS = {
    "table": table.show,
    "json": formats.json,
    "markdown": table.markdown,
    "sarif": formats.sarif,
    "junit": formats.junit,
}

HELP = """\
\b
Examples:
  pdbctl check
  pdbctl check --node node-1
  pdbctl check -k overlays/prod --fail-on warning -o sarif
  pdbctl check -f dump.json -f fix.yaml
"""


def check(
    settings: Settings,
    namespace: NamespaceOption = None,
    everywhere: AllNamespacesOption = False,
    node: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only this node's pods, in every namespace.")
    ] = None,
    platform: PlatformOption = "auto",
    autoscaled: AutoscaledOption = None,
    files: FilesOption = None,
    kustomizations: KustomizeOption = None,
    with_controller: Annotated[
        bool,
        typer.Option("--with-controller", help="Judge files as they will be once pdbctl has run."),
    ] = False,
    output: Annotated[
        Literal["table", "json", "markdown", "sarif", "junit"],
        typer.Option("--output", "-o", case_sensitive=False, help="How to print."),
    ] = "table",
    fail_on: Annotated[
        Literal["permanent", "temporary", "warning", "notice", "none"],
        typer.Option(case_sensitive=False, help="Exit 1 on a finding this bad, or worse."),
    ] = "temporary",
    ignore: IgnoreOption = None,
    ask_admission: AskAdmissionOption = True,
) -> None:
    reads_files = bool(files or kustomizations)
    ignored = codes_to_ignore(ignore)
    request = sources.CheckRequest(
        settings, namespace, everywhere, node, rows.BY_NAME.get(platform), autoscaled, ask_admission
    )
    _refuse_flags_at_odds(request, reads_files=reads_files, with_controller=with_controller)
    if reads_files:
        texts = read_all(files or [], kustomizations or [])
        loaded = _read_files(request, texts, with_controller=with_controller)
        del texts  # the rules need the memory
    else:
        loaded = _read_cluster(request)
    checked = run.check(loaded.snapshot, node, ignored)
    report = CheckReport(
        findings=checked.findings,
        waived=checked.waived,
        paced=checked.paced,
        not_checked=[*loaded.not_checked, *checked.not_checked],
        node=node,
        fail_on=None if fail_on == "none" else Severity(fail_on),
        kubectl=loaded.kubectl,
        notes=loaded.snapshot.notes,
        skipped=loaded.snapshot.skipped_kinds,
        places=loaded.snapshot.places,
        settings_from=loaded.settings_from,
    )
    _PRINTERS[output](report)
    terminal.not_checked(report.not_checked)
    if report.not_checked:
        raise typer.Exit(exit_codes.COULD_NOT_FINISH)
    if any(report.fails(finding) for finding in report.findings):
        raise typer.Exit(exit_codes.FOUND_A_PROBLEM)


def _refuse_flags_at_odds(
    request: sources.CheckRequest, *, reads_files: bool, with_controller: bool
) -> None:
    if request.node == "":
        raise UserError("--node needs the name of a node")
    if request.node and with_controller:
        raise UserError("--with-controller is for manifests, and --node for a cluster or a dump")
    if request.autoscaled and request.node is None:
        raise UserError("--autoscaled is about the room for one node's pods: give --node")
    if request.platform and request.node is None:
        raise UserError("--platform is about the drain of one node: give --node")
    if with_controller and not reads_files:
        raise UserError("--with-controller is for files: give -f or -k")


def _read_files(
    request: sources.CheckRequest, texts: list[Text], *, with_controller: bool
) -> sources.LoadedForCheck:
    scope = request.scope(from_files=True)
    marks_of_a_dump = (_MAY_BE_A_DUMP.search(text.content) for text in texts)
    may_be_a_dump = not with_controller and any(marks_of_a_dump)
    if request.node or may_be_a_dump:
        from pdbctl.cli.check import from_cluster  # slow to import

        if loaded := from_cluster.read_dump(request, texts):
            return loaded
    return sources.read_manifests(request, scope, texts, with_controller=with_controller)


def _read_cluster(request: sources.CheckRequest) -> sources.LoadedForCheck:
    from pdbctl.cli.check import from_cluster  # slow to import

    return from_cluster.read_cluster(request)
