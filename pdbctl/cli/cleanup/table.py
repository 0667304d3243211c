"""What `cleanup` prints."""

from pdbctl.cli import terminal
from pdbctl.cli.cleanup import removal
from pdbctl.cli.cleanup.job import Asked, Done
from pdbctl.cli.cleanup.surges import OUT_OF_SCOPE
from pdbctl.cli.terminal import Page
from pdbctl.model import ownership
from pdbctl.model.values import counted


def show(done: Done, asked: Asked, why_not: str) -> None:
    """`why_not` says why nothing was changed, if so."""
    with Page() as page:
        if done.leftovers:
            rows = [
                (*each[:2], (each.state, "red" if each.error else "")) for each in done.leftovers
            ]
            page.table(("NAMESPACE", "LEFT BY SURGE", "RESULT"), rows)
            page.gap()
        if done.leftovers or asked.only_detached:
            page.paragraph(_summary_of_leftovers(done, asked, why_not), style="bold")
        if not asked.only_detached:
            page.gap()
            _show_budgets(page, done.budgets, asked, why_not)
    terminal.note(*(f"error: {each}" for each in done.errors))


def _summary_of_leftovers(done: Done, asked: Asked, why_not: str) -> str:
    found = [each for each in done.leftovers if each.name.startswith("pod/")]
    if not (pods := [each for each in found if each.state != OUT_OF_SCOPE]):
        return "No detached pod is in scope." if found else "No detached pod was found."
    if not asked.acts:
        return f"{counted(len(pods), 'detached pod')} would be put back or removed. {why_not}."
    failed = sum(each.error is not None for each in pods)
    ended = f"{counted(len(pods) - failed, 'detached pod')} dealt with"
    return f"{ended}, {failed:,} failed." if failed else f"{ended}."


def _show_budgets(page: Page, budgets: removal.Removal, asked: Asked, why_not: str) -> None:
    results, outside, _ = budgets
    rows = [
        (*budget.key, str(ownership.named_workload(budget) or "-"), (state, "red" if error else ""))
        for budget, state, error in sorted(results, key=lambda it: (not it.error, it.budget.key))
    ]
    fate = removal.HANDED_BACK if asked.hand_back else removal.DELETED
    summary = f"{counted(len(rows), 'PDB')} would be {fate}. {why_not}."
    if asked.acts:
        failed = sum(each.error is not None for each in results)
        summary = f"{counted(sum(each.state == fate for each in results), 'PDB')} {fate}"
        summary += f", {failed:,} failed." if failed else "."
    if rows:
        page.table(("NAMESPACE", "PDB", "WORKLOAD", "RESULT"), rows)
        page.gap()
    if outside:
        names = ", ".join(f"{each.namespace}/{each.name}" for each in outside[:20])
        more = f" and {len(outside) - 20:,} more" * (len(outside) > 20)
        page.paragraph(f"{names}{more}. -A takes these too.", label="Out of scope: ")
        page.gap()
    none = f"There are no PDBs of pdbctl's{' in scope' * bool(outside)}."
    page.paragraph(summary if rows else none, style="bold")
