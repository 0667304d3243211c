"""`pdbctl plan`: its flags, choosing what to read, and choosing how to print it."""

import time
from typing import Annotated, Literal, NamedTuple

import typer

from pdbctl.budgets.forecast import Forecast, forecast
from pdbctl.cli import exit_codes, inputs, terminal
from pdbctl.cli.options import AllNamespacesOption, FilesOption, KustomizeOption, NamespaceOption
from pdbctl.cli.plan import explain, formats, sources, surge, table
from pdbctl.errors import UserError
from pdbctl.loading.manifests.files import read_all
from pdbctl.model.objects import KIND_WORDS, Kind
from pdbctl.model.values import parse_time
from pdbctl.policy.config import Config
from pdbctl.settings.model import Settings

_YEAR_9000 = 221_845_392_000  # so that no window runs past the last date that Python has

HELP = """\
\b
Examples:
  pdbctl plan
  pdbctl plan deploy/web -n shop
  helm template . | pdbctl plan -f - -o yaml
"""


class _Target(NamedTuple):
    kind: Kind
    name: str


def plan(
    settings: Settings,
    target: Annotated[
        str | None, typer.Argument(metavar="[KIND/NAME]", help="Explain this one workload.")
    ] = None,
    namespace: NamespaceOption = None,
    everywhere: AllNamespacesOption = False,
    files: FilesOption = None,
    kustomizations: KustomizeOption = None,
    at: Annotated[
        str | None, typer.Option(metavar="TIME", help="As at this time: 2026-12-26T22:30:00+01:00.")
    ] = None,
    output: Annotated[
        Literal["table", "json", "yaml"],
        typer.Option("--output", "-o", case_sensitive=False, help="yaml gives PDBs to commit."),
    ] = "table",
) -> None:
    scope = inputs.NamespaceFlags(namespace, everywhere, from_files=bool(files or kustomizations))
    wanted = None if target is None else _parse_target(target)
    now = _parse_moment(at)
    wants_a_rollout = wanted is not None and wanted.kind is Kind.ROLLOUT

    def configure(adopted: Settings) -> Config:
        if wants_a_rollout and not adopted.enable_rollouts:
            raise UserError("Rollouts get a PDB only with --enable-rollouts")
        return scope.applied_to(adopted.config(now))

    if scope.from_files:
        config = configure(settings)
        # The texts are given no name here, so that they are freed once they have been parsed.
        loaded = sources.read_manifests(
            read_all(files or [], kustomizations or []), namespace, config, now
        )
    else:
        from pdbctl.cli.plan import from_cluster  # plain manifests do without the slow client

        may_narrow = wanted is not None and not everywhere
        loaded = from_cluster.read_cluster(
            settings, configure, namespace, now, may_narrow=may_narrow
        )
    _print(loaded, wanted, output)
    if loaded.not_checked:
        terminal.not_checked(loaded.not_checked)
        raise typer.Exit(exit_codes.COULD_NOT_FINISH)


def _parse_target(target: str) -> _Target:
    resource, _, name = target.strip().partition("/")
    word, _, _group = resource.lower().partition(".")  # as in deployments.apps
    if word not in KIND_WORDS or not name:
        raise UserError(f"bad workload {target!r}: expected deploy/NAME, sts/NAME or rollout/NAME")
    return _Target(KIND_WORDS[word], name)


def _parse_moment(text: str | None) -> float:
    if text is None:
        return time.time()
    moment = parse_time(text)
    if moment is None or not 0 <= moment < _YEAR_9000:
        expected = "a time with its zone, such as 2026-12-26T22:30:00+01:00 or 2026-12-26T21:30Z"
        raise UserError(f"bad value {text!r} for --at: expected {expected}")
    return moment


def _print(loaded: sources.LoadedForPlan, wanted: _Target | None, output: str) -> None:
    snapshot = loaded.snapshot
    # A forecast applies its writes to the stores, so whatever describes the present comes first.
    live = {name: dict(store.budgets) for name, store in snapshot.stores.items()} if wanted else {}
    surges = surge.obstacles(snapshot)
    unmatched_rules = [] if wanted else _unmatched_rules(loaded)
    forecasts = _forecasts(loaded, wanted)
    if output == "json":
        formats.print_json(loaded, forecasts, surges, unmatched_rules)
    elif output == "yaml":
        formats.print_yaml(snapshot, forecasts)
    elif wanted:
        explain.show(snapshot, live, forecasts, surges)
    else:
        table.show(forecasts, surges, loaded.config.suffix)
    if loaded.skipped and output != "json":
        terminal.tell(f"note: skipped {inputs.describe_skipped(loaded.skipped)}")
    for name in unmatched_rules:
        terminal.tell(f"warning: rule {name} matches no workload in {loaded.where}")


def _forecasts(loaded: sources.LoadedForPlan, wanted: _Target | None) -> list[Forecast]:
    snapshot = loaded.snapshot
    forecasts = [
        expected for store in snapshot.stores.values() for expected in forecast(store, snapshot.now)
    ]
    if wanted is None:
        return forecasts
    matching = [
        expected for expected in forecasts if (expected.key.kind, expected.key.name) == wanted
    ]
    if not matching and not loaded.not_checked:
        raise UserError(f"there is no {wanted.kind}/{wanted.name} in {loaded.where}")
    return matching


def _unmatched_rules(loaded: sources.LoadedForPlan) -> list[str]:
    """The rules that match no workload, whether or not their windows are open."""
    if loaded.not_checked:
        return []  # a rule may match what was left out
    everything = [
        (workload, store.namespace)
        for store in loaded.snapshot.stores.values()
        if store.namespace is not None  # a snapshot gives every store one
        for workload in store.workloads.values()
    ]
    return [
        rule.name
        for rule in loaded.config.rules
        if not any(rule.matches(workload, namespace) for workload, namespace in everything)
    ]
