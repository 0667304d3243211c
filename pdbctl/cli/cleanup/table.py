"""What `cleanup` prints."""

from pdbctl.cli import terminal
from pdbctl.cli.cleanup import removal
from pdbctl.cli.cleanup.job import CleanupFlags, CleanupResult
from pdbctl.cli.cleanup.surges import OUT_OF_SCOPE, Leftover
from pdbctl.cli.terminal import Page
from pdbctl.model import ownership, phrases
from pdbctl.model.values import counted

_MOST_NAMED = 20


def show(done: CleanupResult, asked: CleanupFlags, why_not: str) -> None:
    """Prints the results. `why_not` is the reason to give if the run only listed."""
    with Page() as page:
        if done.leftovers:
            rows = [
                (leftover.namespace, leftover.name, _state_of(leftover))
                for leftover in done.leftovers
            ]
            page.table(("NAMESPACE", "LEFT BY SURGE", "RESULT"), rows)
            page.gap()
        if done.leftovers or asked.only_detached:
            page.paragraph(_summary_of_leftovers(done, asked, why_not), style="bold")
        if not asked.only_detached:
            page.gap()
            _show_budgets(page, done.budgets, asked, why_not)
    terminal.tell(*(f"error: {error}" for error in done.errors))


def _state_of(outcome: Leftover | removal.BudgetResult) -> terminal.Cell:
    return outcome.state, "red" if outcome.error else ""


def _summary_of_leftovers(done: CleanupResult, asked: CleanupFlags, why_not: str) -> str:
    detached = [leftover for leftover in done.leftovers if leftover.name.startswith("pod/")]
    if not detached:
        return "No detached pod was found."
    pods = [pod for pod in detached if pod.state != OUT_OF_SCOPE]
    if not pods:
        return "No detached pod is in scope."
    if not asked.acts:
        return f"{counted(len(pods), 'detached pod')} would be put back or removed. {why_not}."
    failed = sum(pod.error is not None for pod in pods)
    ended = f"{counted(len(pods) - failed, 'detached pod')} dealt with"
    return f"{ended}, {failed:,} failed." if failed else f"{ended}."


def _show_budgets(page: Page, budgets: removal.Removal, asked: CleanupFlags, why_not: str) -> None:
    if budgets.results:
        by_name = sorted(budgets.results, key=lambda result: result.budget.key)
        failures_first = sorted(by_name, key=lambda result: not result.error)
        page.table(("NAMESPACE", "PDB", "WORKLOAD", "RESULT"), map(_row, failures_first))
        page.gap()
    if budgets.outside:
        names = [f"{budget.namespace}/{budget.name}" for budget in budgets.outside]
        shown = phrases.first_few(names, _MOST_NAMED)
        page.paragraph(f"{shown}. -A takes these too.", label="Out of scope: ")
        page.gap()
    page.paragraph(_summary_of_budgets(budgets, asked, why_not), style="bold")


def _row(result: removal.BudgetResult) -> list[terminal.Cell]:
    budget = result.budget
    workload = ownership.named_workload(budget) or "-"
    return [budget.namespace, budget.name, str(workload), _state_of(result)]


def _summary_of_budgets(budgets: removal.Removal, asked: CleanupFlags, why_not: str) -> str:
    results = budgets.results
    if not results:
        where = " in scope" if budgets.outside else ""
        return f"There are no PDBs of pdbctl's{where}."
    fate = removal.HANDED_BACK if asked.hand_back else removal.DELETED
    if not asked.acts:
        return f"{counted(len(results), 'PDB')} would be {fate}. {why_not}."
    succeeded = sum(result.state == fate for result in results)
    failed = sum(result.error is not None for result in results)
    ended = f"{counted(succeeded, 'PDB')} {fate}"
    return f"{ended}, {failed:,} failed." if failed else f"{ended}."
