"""`pdbctl cleanup`: its flags, and its exit code."""

import time
from functools import partial
from typing import Annotated

import typer

from pdbctl.cli import exit_codes, inputs
from pdbctl.cli.cleanup import job, table
from pdbctl.cli.cluster import NeededRights, visit
from pdbctl.cli.options import AllNamespacesOption
from pdbctl.errors import UserError
from pdbctl.loading import rights
from pdbctl.model.objects import Kind
from pdbctl.settings.model import Settings

_NAMESPACE = typer.Option(
    "--namespace", "-n", metavar="NAME", help="Only this namespace, in scope or not."
)

HELP = """\
Without -n or --namespaces, it removes no PDB while a controller renews the Lease.

\b
Examples:
  pdbctl cleanup
  pdbctl cleanup --yes
  pdbctl cleanup --hand-back --yes
  pdbctl cleanup --detached --yes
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
    detached: Annotated[
        bool, typer.Option("--detached", help="Only end what surge left behind. Touch no PDB.")
    ] = False,
    wait: Annotated[
        bool, typer.Option("--wait", help="First wait until no controller holds the Lease.")
    ] = False,
) -> None:
    if detached and hand_back:
        raise UserError("--hand-back is for PDBs, which --detached leaves alone; give only one")
    scope = inputs.NamespaceFlags(namespace, everywhere)
    asked = job.CleanupFlags(
        acts=yes and not settings.dry_run, hand_back=hand_back, only_detached=detached, wait=wait
    )
    done = visit(
        # What it deletes must never depend on what someone has put in a ConfigMap.
        settings.model_copy(update={"settings_from": None}),
        configure=lambda own: scope.applied_to(own.config(time.time())),
        namespace=namespace,
        job=partial(job.clean_up, settings, asked, time.time),
        needs=NeededRights("cleanup", rights.FOR_CLEANUP, kinds=(Kind.DEPLOYMENT,)),
    )
    table.show(done, asked, why_not="dry_run is set" if yes else "Add --yes to do it")
    if done.errors:
        raise typer.Exit(exit_codes.COULD_NOT_FINISH)
