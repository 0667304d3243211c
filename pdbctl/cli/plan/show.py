"""What `pdbctl plan` reads and prints."""

import sys
import time
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import yaml
from msgspec.structs import replace

from pdbctl.budgets import manifest
from pdbctl.budgets.decision import Action
from pdbctl.budgets.forecast import Outlook, forecast
from pdbctl.budgets.verdict import Reason
from pdbctl.cli import inputs, terminal
from pdbctl.cli.inputs import Stores
from pdbctl.cli.plan import explain, surge
from pdbctl.drain.eligibility import Eligibility
from pdbctl.errors import UserError
from pdbctl.model import naming
from pdbctl.model.objects import Kind
from pdbctl.settings.model import Settings

if TYPE_CHECKING:
    from pdbctl.cli.cluster import Cluster

_SHORT_KINDS = {"deploy": Kind.DEPLOYMENT, "sts": Kind.STATEFUL_SET, "ro": Kind.ROLLOUT}
_HEADINGS = ("NAMESPACE", "WORKLOAD", "REASON", "ACTION", "PDB")
_SURGE_HEADINGS = ("NAMESPACE", "WORKLOAD", "NO SURGE, BECAUSE")
_ACTION_STYLES = {"delete": "red", "update": "yellow", "create": "green", "none": "dim"}
_NEEDS_A_LOOK = (
    Reason.SELECTOR_OVERLAP,
    Reason.UNRESOLVED,
    Reason.POSSIBLE_USER_BUDGET,
    Reason.WAITING_FOR_READY,
)


def show(
    settings: Settings,
    target: str | None,
    namespace: str | None,
    everywhere: bool,
    files: list[str] | None,
    kustomizations: list[str] | None,
    output: str,
) -> None:
    wanted = _parse_target(target, settings) if target is not None else None
    reads_files = bool(files or kustomizations)
    config = inputs.config_for(settings, namespace, everywhere=everywhere, from_files=reads_files)
    config = replace(config, reads_rolling=True)
    skipped: dict[str, int] = {}
    if reads_files:
        stores, manifests = inputs.read_files(files, kustomizations, namespace, config)
        claims, skipped = manifests.claim_is_shared, manifests.skipped
    else:
        from pdbctl.cli.cluster import visit

        may_narrow = wanted is not None and not everywhere
        stores, claims = visit(settings, config, namespace, _read, may_narrow=may_narrow)
    live = {name: dict(store.budgets) for name, store in stores.items()} if wanted else {}
    now, surges = time.time(), surge.assess_all(stores, claims)
    outlooks = [each for store in stores.values() for each in forecast(store, now)]
    if wanted:
        outlooks = [each for each in outlooks if (each.key.kind, each.key.name) == wanted]
        if not outlooks:
            where = (
                "these files" if reads_files else f"namespace {namespace}" if namespace else "scope"
            )
            raise UserError(f"there is no {'/'.join(wanted)} in {where}")
    if output == "json":
        records = [_record(each, surges) for each in outlooks]
        terminal.print_json({"workloads": records, **({"skipped": skipped} if reads_files else {})})
    elif output == "yaml":
        yaml.safe_dump_all(_plain_manifests(stores, outlooks), sys.stdout, sort_keys=False)
    elif wanted:
        explain.show(stores, live, outlooks, surges)
    else:
        _show_table(outlooks, surges, config.suffix)
    if skipped and output != "json":
        terminal.note(f"note: skipped {inputs.describe_skipped(skipped)}")


async def _read(cluster: "Cluster") -> tuple[Stores, dict[tuple[str, str], bool]]:
    stores = await cluster.stores(await cluster.namespaces())
    await cluster.look_up_pods(stores)
    return stores, await cluster.claims(surge.claims_to_read(stores))


def _parse_target(target: str, settings: Settings) -> tuple[Kind, str]:
    spelt, _, name = target.strip().partition("/")
    word = spelt.lower().partition(".")[0]
    kinds = _SHORT_KINDS | {kind.lower() + ending: kind for kind in Kind for ending in ("", "s")}
    if word not in kinds or not name:
        raise UserError(f"bad workload {target!r}: expected deploy/NAME, sts/NAME or rollout/NAME")
    if kinds[word] is Kind.ROLLOUT and not settings.enable_rollouts:
        raise UserError("Rollouts get a PDB only with --enable-rollouts")
    return kinds[word], name


def _record(outlook: Outlook, surges: surge.Surges) -> dict[str, Any]:
    writes = [{"action": write.action, "pdb": write.name} for write in outlook.writes]
    why = {"reason": outlook.verdict.reason, "message": outlook.message}
    what = {"action": outlook.action, "pdb": outlook.pdb, "writes": writes}
    moved = surges.get(outlook.key, Eligibility())
    surging = {"eligible": moved.is_eligible, "reason": moved.obstacle}
    return {**outlook.key._asdict(), **why, **what, "surge": surging}


def _plain_manifests(stores: Stores, outlooks: list[Outlook]) -> Iterator[dict[str, Any]]:
    used = {(namespace, name) for namespace, store in stores.items() for name in store.users}
    for outlook in outlooks:
        if desired := outlook.verdict.desired:
            namespace = outlook.key.namespace
            names = naming.candidate_names(outlook.key, "pdb")
            name = next(each for each in names if (namespace, each) not in used)
            used.add((namespace, name))
            yield manifest.blank(namespace, name) | {"spec": desired.spec.to_json()}


def _show_table(outlooks: list[Outlook], surges: surge.Surges, suffix: str) -> None:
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
        if stay := [(key, each.obstacle) for key, each in sorted(surges.items()) if each.obstacle]:
            page.gap()
            page.table(_SURGE_HEADINGS, [(key.namespace, str(key), why) for key, why in stay])
            page.gap()
        summary = f"{terminal.counted(len(outlooks), 'workload')}: {to_do or 'nothing to do'}."
        if surges:
            lone = terminal.counted(len(surges), "lone replica")
            summary += f" Surge covers {len(surges) - len(stay):,} of {lone}."
        page.paragraph(summary, style="bold")
