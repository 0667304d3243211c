"""`pdbctl plan KIND/NAME`: why one workload has the PDB it has, and what to change."""

from collections.abc import Mapping

from pdbctl.budgets.decision import Delete, Update, Write, warnings_for
from pdbctl.budgets.forecast import Forecast
from pdbctl.check.facts import Facts
from pdbctl.check.rules import services
from pdbctl.cli.plan import advice
from pdbctl.cli.plan.surge import SurgeObstacles
from pdbctl.cli.terminal import Page
from pdbctl.drain.snapshot import Snapshot
from pdbctl.inventory.store import NamespaceStore
from pdbctl.model.objects import Budget, Workload
from pdbctl.model.values import format_duration, format_time

Live = Mapping[str, Budget]  # a namespace's PDBs before any write


def show(
    snapshot: Snapshot, live: Mapping[str, Live], forecasts: list[Forecast], surges: SurgeObstacles
) -> None:
    with Page() as page:
        for expected in forecasts:
            page.gap()
            _explain(page, snapshot, live[expected.key.namespace], expected, surges)


def _explain(
    page: Page, snapshot: Snapshot, live: Live, expected: Forecast, surges: SurgeObstacles
) -> None:
    key = expected.key
    verdict = expected.verdict
    view = snapshot.stores[key.namespace]
    page.paragraph(f"{key} in {key.namespace}: {verdict.reason}", style="bold")
    _line(page, "Why", expected.message)
    _line(page, "Action", "; ".join(map(_describe, expected.writes)) or "none")
    if key in surges:
        _line(page, "Surge", surges.describe(key))
    if finding := services.selected_by_hash(Facts(snapshot, key.namespace, None), str(key)):
        _line(page, "Warning", f"{finding.code}: {finding.message} {finding.fix}")
    if verdict.expires_at is not None:
        _line(page, "Expires", f"{format_time(verdict.expires_at)}, unless it recovers")
    for warning in warnings_for(view, key, verdict):
        if warning.reason != verdict.reason:
            _line(page, "Warning", f"{warning.reason}: {warning.message}")
    _show_budgets(page, view, live, expected)
    if change := advice.what_to_change(view, key, verdict, snapshot.shared_claims, snapshot.now):
        _line(page, "Change", change)
    if workload := view.workloads.get(key):
        page.gap()
        _show_policy(page, view, workload)


def _line(page: Page, label: str, text: str) -> None:
    page.paragraph(text, label=f"  {label:<9}")


def _show_budgets(page: Page, view: NamespaceStore, live: Live, expected: Forecast) -> None:
    """Each PDB that bears on the workload: as it is, and as the writes would leave it."""
    verdict = expected.verdict
    ours = [budget.name for budget in view.own.of(verdict.holder or expected.key)]
    written = [write.name for write in expected.writes]
    for name in dict.fromkeys((*written, *ours, *verdict.user_budgets, *expected.waits_for)):
        whose = "pdbctl's" if name in written or view.own.workload_of(name) else "someone else's"
        present = live.get(name)
        if present is not None:
            _line(page, "PDB", f"{name} ({whose}): {_spec_of(present)}")
        wanted = view.budgets.get(name)
        if wanted is None:
            continue
        if present is None or present.spec != wanted.spec:
            _line(page, "Wanted", f"{name} ({whose}): {_spec_of(wanted)}")


def _show_policy(page: Page, view: NamespaceStore, workload: Workload) -> None:
    policy = view.policy_of(workload)
    ttl = policy.non_ready_ttl
    timeout = policy.surge_timeout
    page.table(
        ("  POLICY", "VALUE", "FROM"),
        [
            ("  enabled", str(policy.enabled.value).lower(), policy.enabled.source),
            ("  budget", policy.budget.value.describe(), policy.budget.source),
            ("  unhealthy pods", policy.eviction_policy.value, policy.eviction_policy.source),
            ("  non-ready TTL", format_duration(ttl.value) if ttl.value else "none", ttl.source),
            ("  surge", str(policy.surge.value).lower(), policy.surge.source),
            ("  surge timeout", format_duration(timeout.value), timeout.source),
        ],
    )


def _spec_of(budget: Budget) -> str:
    selector = "none"
    if budget.spec.selector is not None:
        selector = str(budget.spec.selector) or "{}"  # an empty one selects every pod
    return f"{budget.spec.describe()}, selector {selector}"


def _describe(write: Write) -> str:
    if isinstance(write, Update):
        return f"update {write.name} ({', '.join(write.changes)})"
    cause = f" ({write.cause})" if isinstance(write, Delete) else ""
    return f"{write.action} {write.name}{cause}"
