"""The fix for a PDB that blocks for good, in words and in commands."""

from typing import NamedTuple

from pdbctl.check.edits import Plan, budgets_sharing_pods
from pdbctl.check.facts import Blocked, Facts
from pdbctl.check.findings import Command
from pdbctl.drain.groups import PodGroup
from pdbctl.model.objects import Deployment


class Remedy(NamedTuple):
    fix: str
    commands: tuple[Command, ...] = ()


class Remedies:
    """PDBs that share pods get one plan of edits between them, made when it is first needed."""

    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._plans: dict[str, Plan] = {}

    def to_free(self, blocked: Blocked) -> Remedy:
        """The planned edits, and then advice for each of these PDBs that they leave blocking."""
        facts, (budgets, groups, _) = self._facts, blocked
        plan = self._plan_for(budgets[0])
        sentences = [step for edit in plan.edits for step in edit.steps]
        commands = [edit.command for edit in plan.edits]
        if lone := ", ".join(plan.last_pods):
            sentences.append(
                f"That lets the last pod of {lone} go. To avoid that, run two replicas, "
                "turn surge on, or restart it once the node is cordoned."
            )
        for name in (edit.name for edit in plan.edits):
            if (manager := facts.manager_of(name)) and manager.tolerates_a_patch:
                sentences.append(f"Change {name}'s source too, or `{manager.name}` puts it back.")
        left = [name for name in budgets if _is_unfixed(facts, plan, name, groups)]
        # Where a managed PDB is the cause, one of the user's beside it need not change.
        left = [name for name in left if facts.manager_of(name)] or left
        sentences += (_at_its_source(facts, name, overlaps=len(budgets) > 1) for name in left)
        if left and not any(each and each.is_operator for each in map(facts.manager_of, left)):
            words, restarts = _by_a_restart(facts, groups)
            sentences, commands = sentences + words, commands + restarts
        return Remedy(" ".join(sentences), tuple(commands))

    def _plan_for(self, budget: str) -> Plan:
        if budget not in self._plans:
            plan = Plan(self._facts, budgets_sharing_pods(self._facts, budget))
            self._plans |= dict.fromkeys(plan.names, plan)
        return self._plans[budget]


def _by_a_restart(facts: Facts, groups: list[PodGroup]) -> tuple[list[str], list[Command]]:
    """A restart moves pods only off a cordoned node, so there are commands only for a named one."""
    workloads = (it.workload for it in groups if it.controller not in facts.with_nowhere_to_go)
    deployments = (each for each in workloads if isinstance(each, Deployment))
    if not (movable := {it.key.name: it for it in deployments if _restarts_with_no_outage(it)}):
        return [], []
    sentences = [
        "Or leave it: cordon the node, and a restart moves the pods with no outage, "
        "if they fit another node."
    ]
    restarts = (("rollout", "restart", f"deployment/{name}") for name in sorted(movable))
    return sentences, [("cordon", facts.node), *restarts] if facts.node else []


def _is_unfixed(facts: Facts, plan: Plan, name: str, groups: list[PodGroup]) -> bool:
    """Whether the PDB would still block one of these groups after the plan's edits."""
    after = [over for over in map(plan.budgets_over, groups) if name in over]
    selected, is_edited = facts.selected[name], any(edit.name == name for edit in plan.edits)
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


def _restarts_with_no_outage(deployment: Deployment) -> bool:
    return deployment.restarts_safely and not (deployment.claims or deployment.stays_on_node)
