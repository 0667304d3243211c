"""`pdbctl cleanup`."""

import time
from functools import partial
from typing import Annotated

import typer

from pdbctl.cli.options import AllNamespacesOption
from pdbctl.model import ownership
from pdbctl.settings.model import Settings

_ONLY = "Only this namespace, in scope or not."
_NAMESPACE = typer.Option("--namespace", "-n", metavar="NAME", help=_ONLY)

HELP = """List pdbctl's PDBs, delete them, or hand them back. Stop the controller first.

\b
Examples:
  pdbctl cleanup
  pdbctl cleanup --yes
  pdbctl cleanup --hand-back --yes
"""


def cleanup(
    settings: Settings,
    namespace: Annotated[str | None, _NAMESPACE] = None,
    everywhere: AllNamespacesOption = False,
    yes: Annotated[bool, typer.Option("--yes", help="Do it. Without this, only list.")] = False,
    hand_back: Annotated[
        bool,
        typer.Option("--hand-back", help="Return them to pdb-controller instead of deleting them."),
    ] = False,
    wait: Annotated[
        bool, typer.Option("--wait", help="First wait until no controller holds the Lease.")
    ] = False,
) -> None:
    from pdbctl.cli import inputs, terminal
    from pdbctl.cli.cleanup import removal
    from pdbctl.cli.cluster import visit
    from pdbctl.cli.terminal import counted

    scope = inputs.Scope(namespace, everywhere)
    # What it deletes must never depend on what someone has put in a ConfigMap.
    settings = settings.model_copy(update={"settings_from": None})
    acts = yes and not settings.dry_run
    job = partial(removal.remove_all, settings, hand_back=hand_back, acts=acts, wait=wait)
    results, outside, unread = visit(
        settings, lambda it: scope.applied_to(it.config(time.time())), namespace, job
    )
    failed = [each for each in results if each.error]
    results.sort(key=lambda each: (not each.error, each.budget.key))
    rows = [
        (*budget.key, str(ownership.named_workload(budget) or "-"), (state, "red" if error else ""))
        for budget, state, error in results
    ]
    done = removal.HANDED_BACK if hand_back else removal.DELETED
    if acts:
        summary = f"{counted(sum(each.state == done for each in results), 'PDB')} {done}"
        summary += f", {len(failed):,} failed." if failed else "."
    else:
        how = "dry_run is set" if yes else "Add --yes to do it"
        summary = f"{counted(len(rows), 'PDB')} would be {done}. {how}."
    with terminal.Page() as page:
        if rows:
            page.table(("NAMESPACE", "PDB", "WORKLOAD", "RESULT"), rows)
            page.gap()
        if outside:
            names = ", ".join(f"{each.namespace}/{each.name}" for each in outside[:20])
            more = f" and {len(outside) - 20:,} more" * (len(outside) > 20)
            page.paragraph(f"{names}{more}. -A takes these too.", label="Out of scope: ")
            page.gap()
        none = f"There are no PDBs of pdbctl's{' in scope' * bool(outside)}."
        page.paragraph(summary if rows else none, style="bold")
    for error in dict.fromkeys([*unread, *(each.error for each in failed)]):
        terminal.note(f"error: {error}")
    if failed or unread:
        raise typer.Exit(2)
