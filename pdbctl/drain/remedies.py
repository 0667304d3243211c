"""A plan of edits in words and commands, and the ways through for a PDB that must stay as it is."""

from typing import NamedTuple

from pdbctl.drain.findings import Command
from pdbctl.drain.fixes import Plan
from pdbctl.drain.groups import Group
from pdbctl.drain.survey import Survey
from pdbctl.model.objects import Workload
from pdbctl.policy.annotations import SURGE

_WITHOUT_AN_OUTAGE = (
    "To avoid that, run two replicas, turn surge on, or restart it once the node is cordoned."
)


class Remedy(NamedTuple):
    fix: str
    commands: tuple[Command, ...] = ()


def remedy(survey: Survey, plan: Plan, names: tuple[str, ...], groups: list[Group]) -> Remedy:
    sentences = [step for edit in plan.edits for step in edit.steps]
    commands = [edit.command for edit in plan.edits]
    if lone := plan.last_pods:
        sentences.append(f"That lets the last pod of {', '.join(lone)} go. {_WITHOUT_AN_OUTAGE}")
    for edit in plan.edits:
        manager = survey.manager_of(edit.name)
        if manager and manager.survives_a_patch:
            sentences.append(f"Change {edit.name}'s source too, or `{manager.name}` puts it back.")
    left = [name for name in names if _is_unfixed(survey, plan, name, groups)]
    # Where a managed PDB is the cause, one of the user's beside it need not change.
    left = [name for name in left if survey.manager_of(name)] or left
    for name in left:
        sentences.append(_at_its_source(survey, name, overlaps=len(names) > 1))
    managers = [survey.manager_of(name) for name in left]
    if left and not any(each and each.is_operator for each in managers):
        words, restarts = _by_a_restart(survey, groups)
        sentences, commands = sentences + words, commands + restarts
    return Remedy(" ".join(sentences), tuple(commands))


def _by_a_restart(survey: Survey, groups: list[Group]) -> tuple[list[str], list[Command]]:
    """With no node to cordon first, a restart would free nothing, so it is not offered to paste."""
    with_room = (each for each in groups if each.maker not in survey.makers_with_no_room)
    workloads = filter(None, (each.workload for each in with_room))
    if not (movable := {each.key.name: each for each in workloads if _survives_a_restart(each)}):
        return [], []
    sentences = [
        "Or leave it: cordon the node, and a restart moves the pods with no outage, "
        "if they fit another node."
    ]
    if any(each.replicas == 1 for each in movable.values()):
        sentences.append(f'Surge does that at each drain for a lone replica with {SURGE}: "true".')
    if (node := survey.circumstances.node) is None:
        return sentences, []
    restarts = (("rollout", "restart", f"deployment/{name}") for name in sorted(movable))
    return sentences, [("cordon", node), *restarts]


def _is_unfixed(survey: Survey, plan: Plan, name: str, groups: list[Group]) -> bool:
    over = [plan.budgets_over(each) for each in groups]
    is_edited = any(edit.name == name for edit in plan.edits)
    fails = survey.view.budgets[name].status.sync_failure is not None and not is_edited
    fails = fails and not survey.tallies[name].holds_only_jobs
    is_doubled = any(name in each and len(each) > 1 for each in over)
    return is_doubled or plan.still_blocks(name) or (fails and any(name in each for each in over))


def _at_its_source(survey: Survey, name: str, *, overlaps: bool) -> str:
    manager, tally = survey.manager_of(name), survey.tallies[name]
    if manager and manager.is_operator:
        return f"{name} belongs to {manager.name}, which may hold it shut on purpose; ask there."
    if survey.view.own.workload_of(name):
        return f"{name} is pdbctl's, which changes or removes it itself: check that it is running."
    if overlaps:
        change = "select only pods that no other PDB does, or delete the other if this will do"
    elif tally.holds_only_whole_workloads and tally.budget.status.sync_failure is None:
        change = "use maxUnavailable: 1, and with one replica, mind that this allows an outage"
    else:
        change = "select only the pods of one Deployment or StatefulSet, and allow one to go"
    where = f"at its source ({manager.name}), not by a patch" if manager else "by hand"
    return f"Change {name} {where}: {change}."


def _survives_a_restart(workload: Workload) -> bool:
    if (rolling := workload.rolling) is None:
        return False
    may_hang = rolling.paused or rolling.claims or rolling.has_controller or rolling.stays_on_node
    return rolling.starts_before_stopping and not may_hang
