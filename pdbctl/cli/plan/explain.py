"""`pdbctl plan KIND/NAME`: why one workload has the PDB it has, and what to change."""

from pdbctl.budgets.decision import Delete, Update, Write, warnings_for
from pdbctl.budgets.forecast import Outlook
from pdbctl.budgets.verdict import Reason
from pdbctl.cli import terminal
from pdbctl.cli.inputs import Stores
from pdbctl.cli.plan import surge
from pdbctl.inventory.view import NamespaceView
from pdbctl.model.values import format_duration, format_time
from pdbctl.policy.annotations import ENABLED

_WHAT_TO_CHANGE = {
    Reason.OPTED_OUT: f'Annotate the workload with {ENABLED}: "true".',
    Reason.UNRESOLVED: "Give it a selector, or a workloadRef to a Deployment that exists.",
    Reason.USER_BUDGET: "Nothing, if that PDB is wanted. Delete it, and pdbctl adds its own.",
    Reason.POSSIBLE_USER_BUDGET: (
        "If that PDB is not meant for these pods, delete it, or add a label to its selector that "
        "they have with another value."
    ),
    Reason.SHARED_BUDGET: "Nothing. For its own budget, re-create it with another selector.",
    Reason.TOO_FEW_REPLICAS: "Scale it to 2 or more replicas, or leave a lone one to surge.",
    Reason.SELECTOR_OVERLAP: (
        "Re-create the other workload with a label in its selector that these pods lack, or write "
        "one PDB for both."
    ),
    Reason.WAITING_FOR_READY: "Get its pods ready; the PDB follows at once.",
}


def show(stores: Stores, outlooks: list[Outlook], surges: surge.Surges) -> None:
    with terminal.Page() as page:
        for outlook in outlooks:
            page.gap()
            _explain(page, stores[outlook.key.namespace], outlook, surges)


def _explain(
    page: terminal.Page, view: NamespaceView, outlook: Outlook, surges: surge.Surges
) -> None:
    key, verdict = outlook.key, outlook.verdict

    def line(label: str, text: str) -> None:
        page.paragraph(text, label=f"  {label:<9}")

    page.paragraph(f"{key} in {key.namespace}: {verdict.reason}", style="bold")
    line("Why", outlook.message)
    line("Action", "; ".join(map(_describe, outlook.writes)) or "none")
    if key in surges:
        line("Surge", surge.describe(surges[key]))
    if verdict.expires_at is not None:
        line("Expires", f"{format_time(verdict.expires_at)}, unless it recovers")
    for warning in warnings_for(view, key, verdict):
        if warning.reason != verdict.reason:
            line("Warning", f"{warning.reason}: {warning.message}")
    ours = [budget.name for budget in view.own.of(verdict.holder or key)]
    for name in dict.fromkeys((*ours, *verdict.user_budgets, *outlook.waits_for)):
        spec = view.budgets[name].spec
        whose = "pdbctl's" if view.own.workload_of(name) else "someone else's"
        line("PDB", f"{name} ({whose}): {spec.describe()}, selector {str(spec.selector) or '{}'}")
    if verdict.reason in _WHAT_TO_CHANGE and not verdict.unknown:
        line("Change", _WHAT_TO_CHANGE[verdict.reason])
    if workload := view.workloads.get(key):
        policy = view.policy_of(workload)
        ttl, ttl_source = policy.non_ready_ttl
        timeout, timeout_source = policy.surge_timeout
        page.gap()
        page.table(
            ("  POLICY", "VALUE", "FROM"),
            [
                ("  enabled", str(policy.enabled.value).lower(), policy.enabled.source),
                ("  budget", policy.budget.value.describe(), policy.budget.source),
                ("  unhealthy pods", *policy.eviction_policy),
                ("  non-ready TTL", format_duration(ttl) if ttl else "none", ttl_source),
                ("  surge", str(policy.surge.value).lower(), policy.surge.source),
                ("  surge timeout", format_duration(timeout), timeout_source),
            ],
        )


def _describe(write: Write) -> str:
    if isinstance(write, Update):
        return f"update {write.name} ({', '.join(write.changes)})"
    cause = f" ({write.cause})" if isinstance(write, Delete) else ""
    return f"{write.action} {write.name}{cause}"
