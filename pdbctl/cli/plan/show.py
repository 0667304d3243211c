"""What `pdbctl plan` reads and prints."""

import sys
import time
from collections.abc import Iterator, Mapping
from itertools import starmap
from typing import TYPE_CHECKING, Any, NamedTuple

import yaml
from msgspec.structs import replace

from pdbctl.budgets import manifest
from pdbctl.budgets.forecast import Outlook, forecast
from pdbctl.cli import inputs, terminal
from pdbctl.cli.inputs import Stores
from pdbctl.cli.plan import explain, surge, table
from pdbctl.drain.eligibility import Eligibility
from pdbctl.errors import UserError
from pdbctl.inventory.view import NamespaceView
from pdbctl.model import naming
from pdbctl.model.objects import KIND_WORDS, Kind
from pdbctl.model.values import parse_time
from pdbctl.policy.config import Config
from pdbctl.settings.model import Settings

if TYPE_CHECKING:
    from pdbctl.cli.cluster import Cluster

_YEAR_9000 = 221_845_392_000  # so that no window runs past the last date that Python has


class _Found(NamedTuple):
    stores: Stores
    config: Config
    claims: Mapping[tuple[str, str], bool]
    where: str  # in words
    about: dict[str, Any]  # for the JSON


def show(
    settings: Settings,
    target: str | None,
    scope: inputs.Scope,
    files: list[str] | None,
    kustomizations: list[str] | None,
    at: str | None,
    output: str,
) -> None:
    wanted, now = None if target is None else _parse_target(target), _parse_moment(at)

    def configure(adopted: Settings) -> Config:
        if wanted and wanted[0] is Kind.ROLLOUT and not adopted.enable_rollouts:
            raise UserError("Rollouts get a PDB only with --enable-rollouts")
        return replace(scope.applied_to(adopted.config()).at(now), reads_rolling=True)

    if scope.from_files:
        config = configure(settings)
        stores, manifests, _ = inputs.read_files(files, kustomizations, scope.namespace, config)
        about = {"skipped": manifests.skipped}
        found = _Found(stores, config, manifests.claim_is_shared, "these files", about)
    else:
        from pdbctl.cli.cluster import visit

        may_narrow = wanted is not None and not scope.everywhere
        found = visit(settings, configure, scope.namespace, _read, may_narrow=may_narrow)
    _print(found, wanted, now, output)


def _print(found: _Found, wanted: tuple[Kind, str] | None, now: float, output: str) -> None:
    stores = found.stores
    live = {name: dict(store.budgets) for name, store in stores.items()} if wanted else {}
    surges, unmatched = surge.assess_all(stores, found.claims), [] if wanted else _unmatched(found)
    outlooks = [each for store in stores.values() for each in forecast(store, now)]
    if wanted:
        outlooks = [each for each in outlooks if (each.key.kind, each.key.name) == wanted]
        if not outlooks:
            raise UserError(f"there is no {'/'.join(wanted)} in {found.where}")
    if output == "json":
        records = [_record(stores[each.key.namespace], each, surges) for each in outlooks]
        unused = {"unmatched_rules": unmatched} if unmatched else {}
        terminal.print_json({"workloads": records, **found.about, **unused})
    elif output == "yaml":
        yaml.safe_dump_all(_plain_manifests(stores, outlooks), sys.stdout, sort_keys=False)
    elif wanted:
        explain.show(stores, live, outlooks, surges, now)
    else:
        table.show(outlooks, surges, found.config.suffix)
    if (skipped := found.about.get("skipped")) and output != "json":
        terminal.note(f"note: skipped {inputs.describe_skipped(skipped)}")
    for name in unmatched:
        terminal.note(f"warning: rule {name} matches no workload in {found.where}")


async def _read(cluster: "Cluster") -> _Found:
    stores = await cluster.stores(await cluster.namespaces())
    await cluster.look_up_pods(stores)
    claims = await cluster.claims(surge.claims_to_read(stores))
    where = f"namespace {cluster.namespace}" if cluster.namespace else "scope"
    about = {"settings_from": cluster.settings_from} if cluster.settings_from else {}
    return _Found(stores, cluster.config, claims, where, about)


def _unmatched(found: _Found) -> list[str]:
    """Whether or not their windows are open."""
    everything = [
        (store.workloads[key], store.namespace)
        for store in found.stores.values()
        if store.namespace
        for key in store.workloads
    ]
    return [it.name for it in found.config.rules if not any(starmap(it.matches, everything))]


def _parse_target(target: str) -> tuple[Kind, str]:
    spelt, _, name = target.strip().partition("/")
    if (word := spelt.lower().partition(".")[0]) not in KIND_WORDS or not name:
        raise UserError(f"bad workload {target!r}: expected deploy/NAME, sts/NAME or rollout/NAME")
    return KIND_WORDS[word], name


def _parse_moment(text: str | None) -> float:
    if text is None:
        return time.time()
    if (moment := parse_time(text)) is None or not 0 <= moment < _YEAR_9000:
        expected = "a time with its zone, such as 2026-12-26T22:30:00+01:00 or 2026-12-26T21:30Z"
        raise UserError(f"bad value {text!r} for --at: expected {expected}")
    return moment


def _record(view: NamespaceView, outlook: Outlook, surges: surge.Surges) -> dict[str, Any]:
    writes = [{"action": write.action, "pdb": write.name} for write in outlook.writes]
    why = {"reason": outlook.verdict.reason, "message": outlook.message}
    what = {"action": outlook.action, "pdb": outlook.pdb, "writes": writes}
    moved = surges.get(outlook.key, Eligibility())
    surging = {"eligible": moved.is_eligible, "reason": moved.obstacle}
    record = {**outlook.key._asdict(), **why, **what, "surge": surging}
    if view.config.rules and (workload := view.workloads.get(outlook.key)):
        record["rules"] = view.policy_of(workload).rules_behind()
    return record


def _plain_manifests(stores: Stores, outlooks: list[Outlook]) -> Iterator[dict[str, Any]]:
    used = {(namespace, name) for namespace, store in stores.items() for name in store.users}
    for outlook in outlooks:
        if desired := outlook.verdict.desired:
            namespace = outlook.key.namespace
            names = naming.candidate_names(outlook.key, "pdb")
            name = next(each for each in names if (namespace, each) not in used)
            used.add((namespace, name))
            yield manifest.blank(namespace, name) | {"spec": desired.spec.to_json()}
