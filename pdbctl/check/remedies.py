"""The fix for a PDB that blocks for good, in words and in commands.

edits.py plans what commands can do. This adds what is left to do by hand, and chooses between that
change, surge and a restart. A fix that would let a workload's last pod go always says so.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple, TypeGuard

from msgspec.structs import replace

from pdbctl.check.codes import Code
from pdbctl.check.edits import Plan, budgets_sharing_pods
from pdbctl.check.facts import Blocked, Facts
from pdbctl.check.findings import Command, Finding
from pdbctl.drain.groups import PodGroup
from pdbctl.drain.second_replica import plan_for_an_outage, why_no_second_replica
from pdbctl.model import phrases
from pdbctl.model.limits import TooComplexError
from pdbctl.model.objects import Workload
from pdbctl.surge import quota

_TOO_MUCH_WORK = (
    "By hand, leave each pod under one PDB, which lets one pod go. "
    "Working out the edits is too much work: these PDBs cover too many workloads between them."
)


class Remedy(NamedTuple):
    fix: str
    commands: tuple[Command, ...] = ()


class _Change(NamedTuple):
    """All that some PDBs need: the planned edits, and what is left to do by hand."""

    remedy: Remedy
    lets_a_last_pod_go: bool = False
    is_partly_by_hand: bool = False


class _Planned(NamedTuple):
    plan: Plan
    remedy: Remedy  # its edits, which every finding about its PDBs shares


class Remedies:
    """PDBs that share pods get one plan of edits between them, made when it is first needed."""

    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self._plans: dict[str, _Planned | None] = {}  # None if it is too much work

    def finding(
        self, code: Code, message: str, blocked: Blocked, offer_of_surge: str | None
    ) -> Finding:
        """A finding with the best two ways to free the pods. A safe change to the PDBs leads."""
        facts = self._facts
        change = self._change_for(blocked)
        surge = None
        restart = None
        if not any(map(facts.is_an_operators, blocked.budgets)):  # it may be shut on purpose
            if offer_of_surge and not facts.autoscaler:
                surge = Remedy(offer_of_surge)
            if change.is_partly_by_hand or change.lets_a_last_pod_go:
                restart = _by_a_restart(facts, blocked.groups, change)
        alternative: Remedy | None
        if surge and change.lets_a_last_pod_go:
            best = surge
            alternative = restart if restart and not change.remedy.commands else change.remedy
        else:
            best = change.remedy
            alternative = restart or surge
        if alternative is None:
            return Finding(code, message, best.fix, best.commands)
        return Finding(
            code,
            message,
            phrases.either(best.fix, alternative.fix),
            commands=(*best.commands, *alternative.commands),
            alternative_commands=alternative.commands,
        )

    def harmless_change(self, blocked: Blocked) -> Remedy | None:
        change = self._change_for(blocked)
        return None if change.lets_a_last_pod_go else change.remedy

    def change_to_budgets(self, blocked: Blocked) -> Remedy:
        return self._change_for(blocked).remedy

    def each_plan_once(self, findings: list[Finding]) -> Iterator[Finding]:
        """The first finding with a plan keeps it, and the others point to that one."""
        first_with: dict[Remedy, Finding] = {}
        for finding in findings:
            planned = self._plans.get(finding.pdbs[0]) if finding.pdbs else None
            if planned is None or not _has_the_edits(finding, planned.remedy):
                yield finding
                continue
            first = first_with.setdefault(planned.remedy, finding)
            yield finding if first is finding else _pointing_to(first, finding, planned.remedy)

    def _change_for(self, blocked: Blocked) -> _Change:
        facts = self._facts
        if planned := self._plan_for(blocked.budgets[0]):
            size = facts.groups_under(blocked.budgets)
            with suppress(TooComplexError), facts.view.limit.afresh_for(size):
                return _with_what_is_left(facts, planned, blocked)
        return _Change(Remedy(_TOO_MUCH_WORK))

    def _plan_for(self, budget: str) -> _Planned | None:
        if budget not in self._plans:
            facts = self._facts
            planned = None
            names = budgets_sharing_pods(facts, budget)
            with suppress(TooComplexError), facts.view.limit.afresh_for(facts.groups_under(names)):
                plan = Plan(facts, names)
                planned = _Planned(plan, _in_words(facts, plan))
            self._plans |= dict.fromkeys(names, planned)
        return self._plans[budget]


def _has_the_edits(finding: Finding, edits: Remedy) -> bool:
    return bool(edits.fix) and any(edits.fix in part for part in phrases.parts_of(finding.fix))


def _pointing_to(first: Finding, finding: Finding, edits: Remedy) -> Finding:
    pointer = f"Make the edits that {first.code} gives for {phrases.named('pdb', first.pdbs)}."
    parts = (part.replace(edits.fix, pointer) for part in phrases.parts_of(finding.fix))
    others = tuple(command for command in finding.commands if command not in edits.commands)
    return replace(finding, fix=phrases.either(*parts), commands=others)


def _in_words(facts: Facts, plan: Plan) -> Remedy:
    sentences = [step for edit in plan.edits for step in edit.steps]
    sentences += _before_the_last_pod_goes(facts, plan, plan.last_pods)
    for edit in plan.edits:
        manager = facts.manager_of(edit.name)
        if manager and manager.tolerates_a_patch:
            step = f"Change the source of pdb/{edit.name} too, or `{manager.name}` puts it back."
            sentences.append(step)
    return Remedy(" ".join(sentences), tuple(edit.command for edit in plan.edits))


def _before_the_last_pod_goes(facts: Facts, plan: Plan, groups: list[PodGroup]) -> list[str]:
    """Sentences to follow an edit that lets the only pod of each of these groups go."""
    names_by_step: dict[str, set[str]] = {}
    bare: list[str] = []
    for group in groups:
        if not group.controller:
            bare += (pod.name for pod in group.pods if pod.is_active)
            continue
        step = _step_before_its_last_pod_goes(facts, plan, group)
        names_by_step.setdefault(step, set()).add(group.controller)
    sentences = [
        f"That lets the last pod of {', '.join(sorted(names))} go, so {step}"
        for step, names in names_by_step.items()
    ]
    if bare:
        sentences.append(f"That lets {phrases.named('pod', bare)} go, and nothing makes it again.")
    return sentences


def _step_before_its_last_pod_goes(facts: Facts, plan: Plan, group: PodGroup) -> str:
    if why := why_no_second_replica(group.workload, facts.snapshot.shared_claims):
        return phrases.as_a_clause(plan_for_an_outage(why))
    steps = "run a second replica"
    if words := facts.full_quota(group.workload):
        steps = f"{phrases.as_a_clause(quota.step_to_make_room(words))}, then {steps}"
    if plan.keeps_no_pod_of(group):
        return f"it is better to {steps}, and use minAvailable: 1."
    return f"first {steps}."


def _with_what_is_left(facts: Facts, planned: _Planned, blocked: Blocked) -> _Change:
    plan = planned.plan
    groups = blocked.groups
    left = [name for name in blocked.budgets if _is_unfixed(facts, plan, name, groups)]
    # Where a managed PDB is the cause, one of the user's beside it need not change.
    left = [name for name in left if facts.manager_of(name)] or left
    by_hand = [_at_its_source(facts, name, overlaps=len(blocked.budgets) > 1) for name in left]
    last_pods = []
    # The user is told to change any PDB but an operator's or pdbctl's, which may let a last pod go.
    if any(not (facts.is_an_operators(name) or facts.is_ours(name)) for name in left):
        lone = (
            group for group in groups if group.is_replica and facts.goes_dark_with_one_pod(group)
        )
        last_pods = [group for group in lone if not facts.surge_moves([group])]
    sentences = [planned.remedy.fix, *by_hand, *_before_the_last_pod_goes(facts, plan, last_pods)]
    fix = " ".join(sentence for sentence in sentences if sentence)
    return _Change(
        Remedy(fix, planned.remedy.commands),
        lets_a_last_pod_go=bool(last_pods or plan.last_pods),
        is_partly_by_hand=bool(left),
    )


def _by_a_restart(facts: Facts, groups: list[PodGroup], change: _Change) -> Remedy | None:
    """The remedy of restarting the Deployments that can do so with no outage, if there are any.

    A restart moves pods only off a cordoned node, so there are commands only for a named one.
    """
    with_room = (group for group in groups if not facts.has_no_room_to_surge(group))
    workloads = (group.workload for group in with_room if not facts.full_quota(group.workload))
    movable = sorted({owner.key.name for owner in workloads if _restarts_with_no_outage(owner)})
    if not movable:
        return None
    fix = (
        f"For one drain, cordon the node and restart {phrases.named('Deployment', movable)}. "
        "That moves the pods with no outage, if they fit another node."
    )
    # Where the edits' commands free the pods, someone who pastes them all needs no restart.
    if not (facts.node and change.is_partly_by_hand):
        return Remedy(fix)
    restarts = (("rollout", "restart", f"deployment/{name}") for name in movable)
    return Remedy(fix, (("cordon", facts.node), *restarts))


def _is_unfixed(facts: Facts, plan: Plan, name: str, groups: list[PodGroup]) -> bool:
    """Whether the PDB would still block one of these groups after the plan's edits."""
    after = [over for over in map(plan.budgets_over, groups) if name in over]
    selected = facts.selected[name]
    fails = selected.budget.status.sync_failure is not None and not selected.are_only_jobs
    still_fails = fails and not plan.is_edited(name) and bool(after)
    return still_fails or plan.still_blocks(name) or any(len(over) > 1 for over in after)


def _at_its_source(facts: Facts, name: str, *, overlaps: bool) -> str:
    manager = facts.manager_of(name)
    selected = facts.selected[name]
    if manager and manager.is_operator:
        return f"Find out why {manager.name} holds pdb/{name} shut, since it may do so on purpose."
    if facts.is_ours(name):
        return f"Check that pdbctl is running, since it changes or removes its own pdb/{name}."
    if overlaps:
        change = "selects only pods that no other PDB does"
    elif selected.are_whole_workloads and selected.budget.status.sync_failure is None:
        change = "has maxUnavailable: 1"
    else:
        change = "selects only the pods of one Deployment or StatefulSet, and lets one go"
    where = f"at its source ({manager.name})" if manager else "by hand"
    return f"Change pdb/{name} {where}, so that it {change}."


def _restarts_with_no_outage(workload: Workload | None) -> TypeGuard[Workload]:
    """Only a Deployment can start the new pod before it stops the old one."""
    if workload is None:
        return False
    return workload.restarts_safely and not (workload.claims or workload.stays_on_node)
