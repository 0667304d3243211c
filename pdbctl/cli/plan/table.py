"""`plan`'s table of all workloads."""

from collections import Counter

from pdbctl.budgets.decision import Action
from pdbctl.budgets.forecast import Forecast
from pdbctl.budgets.verdict import Reason
from pdbctl.cli import terminal
from pdbctl.cli.plan import surge
from pdbctl.model import naming
from pdbctl.model.values import counted

_HEADINGS = ("NAMESPACE", "WORKLOAD", "REASON", "ACTION", "PDB")
_SURGE_HEADINGS = ("NAMESPACE", "WORKLOAD", "NO SURGE, BECAUSE")
# In the order in which the table lists them.
_ACTION_STYLES = {"delete": "red", "update": "yellow", "create": "green", "none": "dim"}
_NEEDS_A_LOOK = {
    Reason.SELECTOR_OVERLAP,
    Reason.UNRESOLVED,
    Reason.POSSIBLE_USER_BUDGET,
    Reason.WAITING_FOR_READY,
}
_USUAL_NAME = "*"  # it stands for a PDB's usual name, if the page is too narrow for those


def show(forecasts: list[Forecast], surges: surge.SurgeObstacles, suffix: str) -> None:
    with terminal.Page() as page:
        if forecasts:
            _show_workloads(page, forecasts, suffix)
        _show_obstacles(page, surges)
        page.paragraph(_summary(forecasts, surges), style="bold")


def _show_workloads(page: terminal.Page, forecasts: list[Forecast], suffix: str) -> None:
    in_order = sorted(forecasts, key=_worst_first)
    rows = [_row(expected, expected.pdb or "-") for expected in in_order]
    if not page.fits([_HEADINGS, *rows]):
        rows = [_row(expected, _abbreviated_pdb(expected, suffix)) for expected in in_order]
    page.table(_HEADINGS, rows)
    page.gap()
    if any(row[-1] == _USUAL_NAME for row in rows):
        page.paragraph(f"{_USUAL_NAME} {naming.plain_name('NAME', suffix)}", style="dim")


def _worst_first(expected: Forecast) -> tuple[bool, bool, int]:
    """A sort key: deletions come first, then what needs a look, and then the rest by action."""
    is_fine = expected.verdict.reason not in _NEEDS_A_LOOK
    return expected.action != Action.DELETE, is_fine, list(_ACTION_STYLES).index(expected.action)


def _row(expected: Forecast, pdb: str) -> list[terminal.Cell]:
    reason = expected.verdict.reason
    return [
        expected.key.namespace,
        str(expected.key),
        (reason, "yellow" if reason in _NEEDS_A_LOOK else ""),
        (expected.action, _ACTION_STYLES[expected.action]),
        pdb,
    ]


def _abbreviated_pdb(expected: Forecast, suffix: str) -> str:
    if expected.pdb == naming.plain_name(expected.key.name, suffix):
        return _USUAL_NAME
    return expected.pdb or "-"


def _show_obstacles(page: terminal.Page, surges: surge.SurgeObstacles) -> None:
    rows = [
        (key.namespace, str(key), obstacle) for key, obstacle in sorted(surges.items()) if obstacle
    ]
    if not rows:
        return
    page.gap()
    page.table(_SURGE_HEADINGS, rows)
    for key, quote in sorted(surges.quotes.items()):
        page.paragraph(quote, label=f"{key.namespace}: ")
    page.gap()


def _summary(forecasts: list[Forecast], surges: surge.SurgeObstacles) -> str:
    writes = Counter(write.action for expected in forecasts for write in expected.writes)
    to_do = ", ".join(f"{writes[action]:,} to {action}" for action in Action if writes[action])
    summary = f"{counted(len(forecasts), 'workload')}: {to_do or 'nothing to do'}."
    if surges:
        covered = sum(not obstacle for obstacle in surges.values())
        asking = counted(len(surges), "Deployment")
        summary += f" Surge covers {covered:,} of {asking} that ask for it."
    return summary
