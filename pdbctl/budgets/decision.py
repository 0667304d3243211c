"""The one write, if any, that takes a workload's PDB towards its verdict.

A pass makes one write, and the change that it causes wakes the next pass. Nothing is written on an
unknown verdict, and a write that would put a pod under two of our PDBs waits for the other to move.
"""

from enum import StrEnum
from typing import NamedTuple

from msgspec import Struct

from pdbctl.budgets import live_overlap, manifest, overlap
from pdbctl.budgets.verdict import DeleteCause, Reason, Verdict, past_a_limit, verdict_for
from pdbctl.inventory.view import NamespaceView
from pdbctl.model import limits, naming
from pdbctl.model.objects import Budget, Desired, Workload, WorkloadKey
from pdbctl.policy.annotations import Source


class Action(StrEnum):
    CREATE = "create"
    UPDATE = "update"
    DELETE = "delete"


class Create(Struct, frozen=True):
    name: str
    desired: Desired
    action = Action.CREATE


class Update(Struct, frozen=True):
    name: str
    desired: Desired
    seen: Budget
    changes: list[str]
    narrows: bool
    action = Action.UPDATE


class Delete(Struct, frozen=True):
    name: str
    seen: Budget
    cause: DeleteCause | Reason
    action = Action.DELETE


Write = Create | Update | Delete


class Decision(Struct, frozen=True):
    verdict: Verdict
    write: Write | None = None
    in_the_way: tuple[str, ...] = ()  # our other PDBs that must make room before the write
    leaving: Budget | None = None  # its PDB whose delete has yet to show
    needs_a_read: bool = False  # the write rests on something that no cache can vouch for


class WorkloadWarning(NamedTuple):
    """Something that the workload's owner should hear about."""

    reason: str
    message: str
    about_namespace: bool = False


def decide(view: NamespaceView, key: WorkloadKey, now: float) -> Decision:
    try:
        with view.limit:
            return _towards(verdict_for(view, key, now), view, key, now)
    except limits.TooComplexError as error:
        verdict = past_a_limit(view.workloads.get(key), str(error))
        return _towards(verdict, view, key, now)


def _towards(verdict: Verdict, view: NamespaceView, key: WorkloadKey, now: float) -> Decision:
    if verdict.unknown:
        return Decision(verdict)
    budgets = view.own.of(key)
    for budget in budgets:
        if budget.deleting:
            return Decision(verdict, leaving=budget)
    desired = verdict.desired
    if desired is None:
        if not budgets:
            return Decision(verdict)
        return _delete_newest(verdict, budgets, verdict.cause or verdict.reason)
    if len(budgets) > 1:
        return _delete_newest(verdict, budgets, DeleteCause.DUPLICATE)
    if not budgets:
        return _create(view, verdict, desired, now)
    return _update(view, verdict, desired, held=budgets[0])


def _delete_newest(
    verdict: Verdict, budgets: tuple[Budget, ...], cause: DeleteCause | Reason
) -> Decision:
    newest = budgets[-1]
    delete = Delete(newest.name, seen=newest, cause=cause)
    return Decision(verdict, delete, needs_a_read=bool(verdict.rests_on))


def _create(view: NamespaceView, verdict: Verdict, desired: Desired, now: float) -> Decision:
    key = desired.workload
    blockers = set(overlap.in_the_way(view, key, desired.selector, current=None))
    blockers.update(live_overlap.in_the_way(view, key))
    create = Create(_free_name(view, key, now), desired)
    look_first = live_overlap.must_look_first(view, view.workloads[key])
    return Decision(verdict, create, in_the_way=tuple(sorted(blockers)), needs_a_read=look_first)


def _update(view: NamespaceView, verdict: Verdict, desired: Desired, held: Budget) -> Decision:
    changes = manifest.differences(held, desired)
    if not changes:
        return Decision(verdict)
    current = held.spec.selector
    wanted = desired.selector
    blockers = tuple(overlap.in_the_way(view, desired.workload, wanted, current))
    if blockers and overlap.holds_unwanted_pods(view, current, wanted):
        # Two PDBs that hold each other's pods would otherwise wait for each other for ever.
        return Decision(verdict, Delete(held.name, seen=held, cause=Reason.SELECTOR_OVERLAP))
    narrows = current is not None and wanted.narrows(current)
    update = Update(held.name, desired, seen=held, changes=changes, narrows=narrows)
    return Decision(verdict, update, in_the_way=blockers)


def warnings_for(view: NamespaceView, key: WorkloadKey, verdict: Verdict) -> list[WorkloadWarning]:
    workload = view.workloads.get(key)
    if workload is None or view.namespace is None:
        return []
    if verdict.reason is Reason.TERMINATING:
        return []
    warnings = [
        WorkloadWarning(
            "InvalidAnnotation", problem.value, about_namespace=problem.source is Source.NAMESPACE
        )
        for problem in view.policy_of(workload).problems
    ]
    if verdict.reason in (Reason.SELECTOR_OVERLAP, Reason.POSSIBLE_USER_BUDGET):
        warnings.append(WorkloadWarning(verdict.reason.value, verdict.message))
    if verdict.relaxed:
        warnings.append(WorkloadWarning("BudgetRelaxed", verdict.relaxed))
    held = view.own.held_by(key)
    if held and _selects_nothing(held, workload, verdict.desired):
        message = f"PDB {held.name} selects no pods: none match {held.spec.selector}."
        warnings.append(WorkloadWarning("SelectsNothing", message))
    return warnings


def _selects_nothing(held: Budget, workload: Workload, desired: Desired | None) -> bool:
    """Whether the PDB is as it should be and every pod is ready, yet Kubernetes counts none."""
    if not held.counts_no_pods:
        return False
    is_settled = workload.status_is_current and workload.all_ready
    is_as_desired = desired is not None and held.spec == desired.spec
    return is_settled and is_as_desired


def _free_name(view: NamespaceView, key: WorkloadKey, now: float) -> str:
    """The best name that no PDB has, and that no workload of the same name is about to take."""
    suffix = view.config.suffix
    kinds = view.config.kinds
    reserved = set()
    for kind in kinds:
        namesake = WorkloadKey(key.namespace, kind, key.name)
        if pending := view.own.pending(namesake):
            reserved.add(pending.name)
        # Between namesakes the kind decides, not the order of passes, so that `plan` can tell.
        comes_first = kinds.index(kind) < kinds.index(key.kind)
        if comes_first and _is_yet_to_get_its_pdb(view, namesake, now):
            reserved.add(naming.plain_name(key.name, suffix))
    names = naming.candidate_names(key, suffix)
    return next(name for name in names if name not in view.budgets and name not in reserved)


def _is_yet_to_get_its_pdb(view: NamespaceView, key: WorkloadKey, now: float) -> bool:
    if view.workloads.get(key) is None or view.own.of(key):
        return False
    return verdict_for(view, key, now).desired is not None
