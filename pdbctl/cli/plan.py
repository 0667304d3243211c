"""`pdbctl plan`."""

import sys
import time
from collections import Counter
from collections.abc import Iterator
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer
import yaml

from pdbctl.cli import explain, inventory, terminal
from pdbctl.cli.inventory import Views
from pdbctl.cli.options import FilesOption, NamespaceOption
from pdbctl.core import marks, naming
from pdbctl.core.decision import Action
from pdbctl.core.errors import UserError
from pdbctl.core.forecast import Outlook, forecast
from pdbctl.core.model import Kind
from pdbctl.core.verdict import Reason
from pdbctl.settings.model import Settings

if TYPE_CHECKING:
    from pdbctl.cli.cluster import Cluster

_SHORT_KINDS = {"deploy": Kind.DEPLOYMENT, "sts": Kind.STATEFUL_SET, "ro": Kind.ROLLOUT}
_HEADINGS = ("NAMESPACE", "WORKLOAD", "REASON", "ACTION", "PDB")
_ACTION_STYLES = {"delete": "red", "update": "yellow", "create": "green", "none": "dim"}
_NEEDS_A_LOOK = (
    Reason.SELECTOR_OVERLAP,
    Reason.UNRESOLVED,
    Reason.POSSIBLE_USER_BUDGET,
    Reason.WAITING_FOR_READY,
)


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    YAML = "yaml"


def plan(
    settings: Settings,
    target: Annotated[
        str | None, typer.Argument(metavar="[KIND/NAME]", help="Explain this one workload.")
    ] = None,
    namespace: NamespaceOption = None,
    files: FilesOption = None,
    output: Annotated[
        Format,
        typer.Option("--output", "-o", case_sensitive=False, help="yaml gives PDBs to commit."),
    ] = Format.TABLE,
) -> None:
    """Show each workload's reason, and what `run` would do. Read-only.

    \b
    Examples:
      pdbctl plan
      pdbctl plan deploy/web -n shop
      helm template . | pdbctl plan -f - -o yaml
    """
    wanted = _parse_target(target, settings) if target is not None else None
    config = inventory.config_for(settings, namespace, from_files=bool(files))
    if files:
        views, _ = inventory.read_files(files, namespace, config)
    else:
        from pdbctl.cli.cluster import visit

        views = visit(settings, config, namespace, _read)
    now = time.time()
    outlooks = [each for view in views.values() for each in forecast(view, now)]
    if wanted:
        outlooks = [each for each in outlooks if (each.key.kind, each.key.name) == wanted]
        if not outlooks:
            where = "these files" if files else f"namespace {namespace}" if namespace else "scope"
            raise UserError(f"there is no {'/'.join(wanted)} in {where}")
    if output is Format.JSON:
        terminal.print_json({"workloads": [_record(each) for each in outlooks]})
    elif output is Format.YAML:
        yaml.safe_dump_all(_plain_manifests(views, outlooks), sys.stdout, sort_keys=False)
    elif wanted:
        explain.show(views, outlooks)
    else:
        _show_table(outlooks, config.suffix)


async def _read(cluster: "Cluster") -> Views:
    views = await cluster.views(await cluster.namespaces())
    await cluster.look_up_pods(views)
    return views


def _parse_target(target: str, settings: Settings) -> tuple[Kind, str]:
    spelt, _, name = target.strip().partition("/")
    word = spelt.lower().partition(".")[0]
    kinds = _SHORT_KINDS | {kind.lower() + ending: kind for kind in Kind for ending in ("", "s")}
    if word not in kinds or not name:
        raise UserError(f"bad workload {target!r}: expected deploy/NAME, sts/NAME or rollout/NAME")
    if kinds[word] is Kind.ROLLOUT and not settings.enable_rollouts:
        raise UserError("Rollouts get a PDB only with --enable-rollouts")
    return kinds[word], name


def _record(outlook: Outlook) -> dict[str, Any]:
    return {
        **outlook.key._asdict(),
        "reason": outlook.verdict.reason,
        "message": outlook.message,
        "action": outlook.action,
        "pdb": outlook.pdb,
        "writes": [{"action": write.action, "pdb": write.name} for write in outlook.writes],
    }


def _plain_manifests(views: Views, outlooks: list[Outlook]) -> Iterator[dict[str, Any]]:
    used = {
        (namespace, name)
        for namespace, view in views.items()
        for name in view.budgets
        if not view.own.workload_of(name)
    }
    for outlook in outlooks:
        if desired := outlook.verdict.desired:
            namespace = outlook.key.namespace
            names = naming.candidate_names(outlook.key, "pdb")
            name = next(each for each in names if (namespace, each) not in used)
            used.add((namespace, name))
            yield marks.blank_manifest(namespace, name) | {"spec": desired.spec.to_json()}


def _show_table(outlooks: list[Outlook], suffix: str) -> None:
    def worst_first(each: Outlook) -> tuple[bool, bool, int]:
        fine = each.verdict.reason not in _NEEDS_A_LOOK
        return each.action != Action.DELETE, fine, list(_ACTION_STYLES).index(each.action)

    def row(each: Outlook, *, abbreviate: bool) -> list[terminal.Cell]:
        has_usual_name = each.pdb == naming.plain_name(each.key.name, suffix)
        return [
            each.key.namespace,
            str(each.key),
            (each.verdict.reason, "yellow" if each.verdict.reason in _NEEDS_A_LOOK else ""),
            (each.action, _ACTION_STYLES[each.action]),
            "*" if abbreviate and has_usual_name else each.pdb or "-",
        ]

    writes = Counter(write.action for each in outlooks for write in each.writes)
    to_do = ", ".join(f"{writes[action]:,} to {action}" for action in Action if writes[action])
    with terminal.Page() as page:
        if outlooks:
            wide = not page.fits([_HEADINGS, *(row(each, abbreviate=False) for each in outlooks)])
            rows = [row(each, abbreviate=wide) for each in sorted(outlooks, key=worst_first)]
            page.table(_HEADINGS, rows)
            page.gap()
            if any(each[-1] == "*" for each in rows):
                page.paragraph(f"* {naming.plain_name('NAME', suffix)}", style="dim")
        summary = f"{terminal.counted(len(outlooks), 'workload')}: {to_do or 'nothing to do'}."
        page.paragraph(summary, style="bold")
