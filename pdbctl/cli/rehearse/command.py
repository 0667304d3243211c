"""`pdbctl rehearse`: its flags, playing the upgrade that they describe, and its exit code."""

from functools import partial
from typing import Annotated, Literal

import msgspec
import typer
from typer import Option

from pdbctl.cli import exit_codes, inputs, terminal
from pdbctl.cli.cluster import NeededRights
from pdbctl.cli.options import (
    AskAdmissionOption,
    AutoscaledOption,
    DumpsOption,
    IgnoreOption,
    ListedNamespaceOption,
    NodeSelectorOption,
    PlatformOption,
    ReportFormatOption,
    codes_to_ignore,
    duration_of,
    kubectl_for,
)
from pdbctl.cli.rehearse import sources, table
from pdbctl.cli.whole_cluster import NodeFlags, WholeClusterReader
from pdbctl.errors import UserError
from pdbctl.loading import rights
from pdbctl.loading.room import Assumptions
from pdbctl.model.values import Amount, parse_amount
from pdbctl.placement.drained_node import to_be_replaced
from pdbctl.platforms import rows
from pdbctl.rehearsal import gaps, pools
from pdbctl.rehearsal.report import Rehearsal, of_all_pools, of_one_pool
from pdbctl.rehearsal.run import ENOUGH_TRIALS, default_trials
from pdbctl.rehearsal.run import rehearse as play_trials
from pdbctl.settings.model import Settings

HELP = """\
\b
Examples:
  pdbctl rehearse
  pdbctl rehearse --platform in-place
  pdbctl rehearse -l pool=old --extra-nodes 1
  pdbctl rehearse --node node-1 --node node-2 --remove
  pdbctl dump > dump.json
  pdbctl rehearse -f dump.json -f fix.yaml
"""
_PODS_SET_UP_IN_ONE_MOVE = 5  # about as many as take the same time
_Texts = list[str] | None
_NODE_HELP = "This node. Repeatable: they are drained in the order given."
_EXTRA_HELP = "Copies that are made ahead of their node's drain, as a platform's max surge."
_REMOVE_HELP = "The nodes are not replaced: a scale-down, or a move to a pool that is there."
_TIMEOUT_HELP = "The platform's limit for one node's drain, such as 15m."
_TRIALS_HELP = "How many times to play it. Default: 100, or fewer above 300 pods."
_FAIL_ON_HELP = "Exit 1 if a drain may stick or a pod find no place; with dark, on an outage too."
_CONTROLLER_HELP = "Add the PDBs that pdbctl's controller would."


def rehearse(
    settings: Settings,
    labels: NodeSelectorOption = None,
    nodes: Annotated[_Texts, Option("--node", metavar="NAME", help=_NODE_HELP)] = None,
    platform: PlatformOption = "auto",
    extra_nodes: Annotated[str | None, Option(metavar="N|N%", help=_EXTRA_HELP)] = None,
    at_a_time: Annotated[str | None, Option(metavar="N|N%", help="Nodes drained together.")] = None,
    cordon_first: Annotated[
        bool | None,
        Option(
            "--cordon-first/--no-cordon-first", help="Cordon all at the start.", show_default=False
        ),
    ] = None,
    remove: Annotated[bool, Option("--remove", help=_REMOVE_HELP)] = False,
    drain_timeout: Annotated[str | None, Option(metavar="DURATION", help=_TIMEOUT_HELP)] = None,
    autoscaled: AutoscaledOption = None,
    trials: Annotated[int | None, Option(min=1, metavar="N", help=_TRIALS_HELP)] = None,
    dumps: DumpsOption = None,
    namespace: ListedNamespaceOption = None,
    output: ReportFormatOption = "table",
    fail_on: Annotated[
        Literal["stuck", "dark"], Option(case_sensitive=False, help=_FAIL_ON_HELP)
    ] = "stuck",
    ignore: IgnoreOption = None,
    with_controller: Annotated[bool, Option("--with-controller", help=_CONTROLLER_HELP)] = False,
    ask_admission: AskAdmissionOption = True,
) -> None:
    choice = NodeFlags.of(labels, nodes)
    flags = pools.Flags(
        is_in_order=bool(nodes),
        extra_nodes=_parse_amount("--extra-nodes", extra_nodes),
        at_a_time=_parse_amount("--at-a-time", at_a_time),
        cordons_first=cordon_first,
        removes=remove,
        drain_timeout=_parse_duration("--drain-timeout", drain_timeout),
        autoscaled=autoscaled,
        ignored=codes_to_ignore(ignore),
    )
    if flags.at_a_time == 0:
        raise UserError("bad value '0' for --at-a-time: at least one node must be drained")
    may_grow = False if remove and autoscaled is None else autoscaled
    assumed = Assumptions(rows.BY_NAME.get(platform), may_grow, ask_admission, remove)
    load = partial(sources.load, assumed=assumed, with_controller=with_controller)
    reader = WholeClusterReader(settings, choice, load)
    loaded = reader.read(dumps, NeededRights("rehearse", rights.FOR_PLACEMENT))
    inputs.require_namespace(namespace, loaded.templates.snapshot)
    report = _play(loaded, flags, trials, kubectl_for(settings))
    is_a_scale_down = remove or assumed.platform is rows.CLUSTER_AUTOSCALER
    _PRINTERS[output](table.Shown(report, is_a_scale_down, namespace))
    terminal.not_checked(report.not_checked)
    if report.not_checked:
        raise typer.Exit(exit_codes.COULD_NOT_FINISH)
    fails_on_an_outage = fail_on == "dark" and bool(report.dark)
    if report.stuck or report.pending or fails_on_an_outage:
        raise typer.Exit(exit_codes.FOUND_A_PROBLEM)


def _play(
    loaded: sources.Loaded, flags: pools.Flags, trials: int | None, kubectl: list[str]
) -> Rehearsal:
    templates = loaded.templates
    planned = pools.plan(templates, loaded.nodes, flags)
    notes = gaps.notes(templates, [plan.upgrade for plan in planned])
    if trials is None:
        moves = len(to_be_replaced(templates.layout, set(loaded.nodes)))
        # Each further pool has to set the whole cluster up again.
        moves += (len(planned) - 1) * len(templates.all) // _PODS_SET_UP_IN_ONE_MOVE
        trials = default_trials(moves)
        if trials < ENOUGH_TRIALS:
            notes.append(f"there are so many pods that it runs only {trials} trials; see --trials")
    terminal.notes(notes)
    reports = []
    with terminal.progress("Playing trials") as advance:
        for plan in planned:
            results = play_trials(templates, plan.upgrade, trials, advance)
            reports.append(of_one_pool(templates, plan, results, kubectl))
    return of_all_pools(templates, reports, [*templates.snapshot.notes, *notes])


def _parse_amount(flag: str, text: str | None) -> Amount | None:
    try:
        return None if text is None else parse_amount(text)
    except ValueError as error:
        raise UserError(f"bad value {text!r} for {flag}: {error}") from None


def _parse_duration(flag: str, text: str | None) -> float | None:
    return None if text is None else duration_of(flag, text)


def _print_json(shown: table.Shown) -> None:
    terminal.print_json(msgspec.to_builtins(shown.listed))


_PRINTERS = {"table": table.show, "json": _print_json, "markdown": table.markdown}
