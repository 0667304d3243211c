"""`pdbctl plan`."""

from typing import Annotated, Literal

import typer

from pdbctl.cli.options import AllNamespacesOption, FilesOption, KustomizeOption, NamespaceOption
from pdbctl.settings.model import Settings


def plan(
    settings: Settings,
    target: Annotated[
        str | None, typer.Argument(metavar="[KIND/NAME]", help="Explain this one workload.")
    ] = None,
    namespace: NamespaceOption = None,
    everywhere: AllNamespacesOption = False,
    files: FilesOption = None,
    kustomizations: KustomizeOption = None,
    output: Annotated[
        Literal["table", "json", "yaml"],
        typer.Option("--output", "-o", case_sensitive=False, help="yaml gives PDBs to commit."),
    ] = "table",
) -> None:
    """Show each workload's reason, and what `run` would do. Read-only.

    \b
    Examples:
      pdbctl plan
      pdbctl plan deploy/web -n shop
      helm template . | pdbctl plan -f - -o yaml
    """
    from pdbctl.cli.plan.show import show

    show(settings, target, namespace, everywhere, files, kustomizations, output)
