"""`plan`'s output for programs: JSON, and plain PDBs as YAML."""

import sys
from collections.abc import Iterator
from typing import Any

import yaml

from pdbctl.budgets import manifest
from pdbctl.budgets.forecast import Forecast
from pdbctl.cli import terminal
from pdbctl.cli.plan.sources import LoadedForPlan
from pdbctl.cli.plan.surge import SurgeObstacles
from pdbctl.drain.snapshot import Snapshot
from pdbctl.inventory.view import NamespaceView
from pdbctl.model import naming


def print_json(
    loaded: LoadedForPlan,
    forecasts: list[Forecast],
    surges: SurgeObstacles,
    unmatched_rules: list[str],
) -> None:
    stores = loaded.snapshot.stores
    records = [_record(stores[expected.key.namespace], expected, surges) for expected in forecasts]
    document: dict[str, object] = {"workloads": records}
    if loaded.skipped is not None:
        document["skipped"] = loaded.skipped
    if loaded.not_checked:
        document["not_checked"] = loaded.not_checked
    if loaded.settings_from:
        document["settings_from"] = loaded.settings_from
    if unmatched_rules:
        document["unmatched_rules"] = unmatched_rules
    terminal.print_json(document)


def _record(view: NamespaceView, expected: Forecast, surges: SurgeObstacles) -> dict[str, Any]:
    key = expected.key
    obstacle = surges.get(key)
    surge: dict[str, Any] = {"eligible": key in surges and not obstacle, "reason": obstacle}
    if key in surges.quotes:
        surge["message"] = surges.quotes[key]
    record = {
        **key._asdict(),
        "reason": expected.verdict.reason,
        "message": expected.message,
        "action": expected.action,
        "pdb": expected.pdb,
        "writes": [{"action": write.action, "pdb": write.name} for write in expected.writes],
        "surge": surge,
    }
    workload = view.workloads.get(key)
    if view.config.rules and workload:
        record["rules"] = view.policy_of(workload).rules_behind()
    return record


def print_yaml(snapshot: Snapshot, forecasts: list[Forecast]) -> None:
    yaml.safe_dump_all(_plain_budgets(snapshot, forecasts), sys.stdout, sort_keys=False)


def _plain_budgets(snapshot: Snapshot, forecasts: list[Forecast]) -> Iterator[dict[str, Any]]:
    """The wanted PDBs, with none of pdbctl's marks, and names that no user's PDB has taken."""
    taken = {
        (namespace, name) for namespace, store in snapshot.stores.items() for name in store.users
    }
    for expected in forecasts:
        if desired := expected.verdict.desired:
            namespace = expected.key.namespace
            candidates = naming.candidate_names(expected.key, "pdb")
            name = next(name for name in candidates if (namespace, name) not in taken)
            taken.add((namespace, name))
            yield manifest.blank(namespace, name) | {"spec": desired.spec.to_json()}
