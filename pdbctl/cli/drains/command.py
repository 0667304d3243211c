"""`pdbctl drains`."""

from typing import Annotated, Literal

import typer
from typer import Option

from pdbctl.cli.options import duration_of
from pdbctl.settings.model import Settings

HELP = """Show what each draining node waits for, and a timeline of earlier drains. Read-only.

\b
Examples:
  pdbctl drains
  pdbctl drains --watch
  pdbctl drains --since 7d -o json
"""
_SINCE = "Show the drains that ended within this time."


def drains(
    settings: Settings,
    since: Annotated[str, Option(metavar="DURATION", help=_SINCE)] = "24h",
    watch: Annotated[bool, Option("--watch", "-w", help="Keep it live, until Ctrl-C.")] = False,
    output: Annotated[
        Literal["table", "json"],
        Option("--output", "-o", case_sensitive=False, help="How to print."),
    ] = "table",
) -> None:
    from pdbctl.cli.drains import job

    viewer = job.Viewer(settings, duration_of("--since", since), as_json=output == "json")
    if not viewer.run(keeps_watching=watch):
        raise typer.Exit(2)
