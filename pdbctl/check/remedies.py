"""The fix for a PDB that blocks for good, in words and in commands."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple, TypeGuard

from msgspec.structs import replace

from pdbctl.check.edits import Plan, budgets_sharing_pods
from pdbctl.check.facts import Blocked, Facts
from pdbctl.check.findings import Command, Finding
from pdbctl.drain.groups import PodGroup
from pdbctl.model.limits import TooComplexError
from pdbctl.model.objects import Deployment, Workload

_TOO_MUCH_WORK = (
    "Working out the edits is too much work: these PDBs cover too many workloads between them. "
    "By hand, leave each pod under one PDB, which lets one pod go."
)


class Remedy(NamedTuple):
    fix: str
    commands: tuple[Command, ...] = ()


class _Planned(NamedTuple):
    plan: Plan
    remedy: Remedy  # its edits, which every finding about its PDBs shares


class Remedies:
    """PDBs that share pods get one plan of edits between them, made when it is first needed."""

    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._plans: dict[str, _Planned | None] = {}  # None if it is too much work

    def to_free(self, blocked: Blocked) -> Remedy:
        """The planned edits, and advice for each of these PDBs that they leave blocking."""
        facts, (budgets, groups, _) = self._facts, blocked
        if planned := self._plan_for(budgets[0]):
            with suppress(TooComplexError), facts.view.limit.apart(facts.groups_under(budgets)):
                return _with_what_is_left(facts, planned, budgets, groups)
        return Remedy(_TOO_MUCH_WORK)

    def each_plan_once(self, findings: list[Finding]) -> Iterator[Finding]:
        """The first finding with a plan keeps it, and the others point to that one."""
        first_with: dict[Remedy, Finding] = {}
        for each in findings:
            planned = self._plans.get(each.pdbs[0]) if each.pdbs else None
            if (
                not (planned and planned.remedy.fix and planned.remedy.fix in each.fix)
                or (first := first_with.setdefault(planned.remedy, each)) is each
            ):
                yield each
            else:
                pointer = f"Make the edits that {first.code} gives for {', '.join(first.pdbs)}."
                fix, edits = each.fix.replace(planned.remedy.fix, pointer), planned.remedy.commands
                yield replace(each, fix=fix, commands=each.commands[len(edits) :])

    def _plan_for(self, budget: str) -> _Planned | None:
        if budget not in self._plans:
            facts, planned = self._facts, None
            names = budgets_sharing_pods(facts, budget)
            with suppress(TooComplexError), facts.view.limit.apart(facts.groups_under(names)):
                planned = _Planned(plan := Plan(facts, names), _in_words(facts, plan))
            self._plans |= dict.fromkeys(names, planned)
        return self._plans[budget]


def _in_words(facts: Facts, plan: Plan) -> Remedy:
    sentences = [step for edit in plan.edits for step in edit.steps]
    if lone := ", ".join(plan.last_pods):
        restarts = all(_restarts_with_no_outage(facts.workloads.get(it)) for it in plan.last_pods)
        other_way = ", or restart it once the node is cordoned" if restarts else ""
        safe = f"To avoid an outage, first run two replicas{other_way}."
        sentences = [safe, *sentences, f"That lets the last pod of {lone} go."]
    for name in (edit.name for edit in plan.edits):
        if (manager := facts.manager_of(name)) and manager.tolerates_a_patch:
            sentences.append(f"Change {name}'s source too, or `{manager.name}` puts it back.")
    return Remedy(" ".join(sentences), tuple(edit.command for edit in plan.edits))


def _with_what_is_left(
    facts: Facts, planned: _Planned, budgets: tuple[str, ...], groups: list[PodGroup]
) -> Remedy:
    left = [name for name in budgets if _is_unfixed(facts, planned.plan, name, groups)]
    # Where a managed PDB is the cause, one of the user's beside it need not change.
    left = [name for name in left if facts.manager_of(name)] or left
    by_hand = [_at_its_source(facts, name, overlaps=len(budgets) > 1) for name in left]
    may_restart = left and not any(map(facts.is_an_operators, left))
    words, restarts = _by_a_restart(facts, groups) if may_restart else ([], [])
    sentences = filter(None, [*words, planned.remedy.fix, *by_hand])
    return Remedy(" ".join(sentences), (*planned.remedy.commands, *restarts))


def _by_a_restart(facts: Facts, groups: list[PodGroup]) -> tuple[list[str], list[Command]]:
    """A restart moves pods only off a cordoned node, so there are commands only for a named one."""
    workloads = (it.workload for it in groups if not facts.has_no_room_to_surge(it))
    if not (movable := {it.key.name for it in workloads if _restarts_with_no_outage(it)}):
        return [], []
    sentences = [
        "Cordon the node, and a restart moves the pods with no outage, if they fit another node. "
        "Or, for good:"
    ]
    restarts = (("rollout", "restart", f"deployment/{name}") for name in sorted(movable))
    return sentences, [("cordon", facts.node), *restarts] if facts.node else []


def _is_unfixed(facts: Facts, plan: Plan, name: str, groups: list[PodGroup]) -> bool:
    """Whether the PDB would still block one of these groups after the plan's edits."""
    after = [over for over in map(plan.budgets_over, groups) if name in over]
    selected, is_edited = facts.selected[name], plan.is_edited(name)
    fails = selected.budget.status.sync_failure is not None and not selected.are_only_jobs
    still_fails = fails and not is_edited and bool(after)
    return still_fails or plan.still_blocks(name) or any(len(over) > 1 for over in after)


def _at_its_source(facts: Facts, name: str, *, overlaps: bool) -> str:
    manager, selected = facts.manager_of(name), facts.selected[name]
    if manager and manager.is_operator:
        return f"{name} belongs to {manager.name}, which may hold it shut on purpose; ask there."
    if facts.is_ours(name):
        return f"{name} is pdbctl's, which changes or removes it itself: check that it is running."
    if overlaps:
        change = "select only pods that no other PDB does, or delete the other if this will do"
    elif selected.are_whole_workloads and selected.budget.status.sync_failure is None:
        change = "use maxUnavailable: 1, and with one replica, mind that this allows an outage"
    else:
        change = "select only the pods of one Deployment or StatefulSet, and allow one to go"
    where = f"at its source ({manager.name}), not by a patch" if manager else "by hand"
    return f"Change {name} {where}: {change}."


def _restarts_with_no_outage(workload: Workload | None) -> TypeGuard[Deployment]:
    """Only a Deployment can start the new pod before it stops the old one."""
    if not isinstance(workload, Deployment):
        return False
    return workload.restarts_safely and not (workload.claims or workload.stays_on_node)
