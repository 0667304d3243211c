"""The one write, if any, that takes a workload's PDB towards its verdict."""

from enum import StrEnum
from typing import NamedTuple

from msgspec import Struct

from pdbctl.budgets import live_overlap, manifest, overlap
from pdbctl.budgets.verdict import Cause, Reason, Verdict, past_a_limit, verdict_for
from pdbctl.inventory.view import NamespaceView
from pdbctl.model import limits, naming
from pdbctl.model.objects import Budget, Desired, WorkloadKey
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
    cause: Cause | Reason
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
        return _towards(past_a_limit(view.workloads.get(key), str(error)), view, key, now)


def _towards(verdict: Verdict, view: NamespaceView, key: WorkloadKey, now: float) -> Decision:
    budgets = view.own.of(key)
    if verdict.unknown:
        return Decision(verdict)
    if leaving := next((budget for budget in budgets if budget.deleting), None):
        return Decision(verdict, leaving=leaving)
    desired = verdict.desired
    if budgets and (desired is None or len(budgets) > 1):
        cause = Cause.DUPLICATE if desired else verdict.cause or verdict.reason
        delete = Delete(budgets[-1].name, budgets[-1], cause)
        return Decision(verdict, delete, needs_a_read=bool(verdict.rests_on))
    if desired is None:
        return Decision(verdict)

    wanted = desired.selector
    if not budgets:
        names = {*overlap.in_the_way(view, key, wanted, None), *live_overlap.in_the_way(view, key)}
        create = Create(_free_name(view, key, now), desired)
        look_first = live_overlap.must_look_first(view, view.workloads[key])
        return Decision(verdict, create, tuple(sorted(names)), needs_a_read=look_first)
    held = budgets[0]
    if not (changes := manifest.differences(held, desired)):
        return Decision(verdict)
    current = held.spec.selector
    blockers = tuple(overlap.in_the_way(view, key, wanted, current))
    if blockers and overlap.holds_unwanted_pods(view, current, wanted):
        # Two PDBs that hold each other's pods would otherwise wait for each other for ever.
        return Decision(verdict, Delete(held.name, held, Reason.SELECTOR_OVERLAP))
    narrows = current is not None and wanted.narrows(current)
    return Decision(verdict, Update(held.name, desired, held, changes, narrows), blockers)


def warnings_for(view: NamespaceView, key: WorkloadKey, verdict: Verdict) -> list[WorkloadWarning]:
    workload = view.workloads.get(key)
    if workload is None or view.namespace is None or verdict.reason is Reason.TERMINATING:
        return []
    found = [
        WorkloadWarning("InvalidAnnotation", problem.value, problem.source is Source.NAMESPACE)
        for problem in view.policy_of(workload).problems
    ]
    if verdict.reason in (Reason.SELECTOR_OVERLAP, Reason.POSSIBLE_USER_BUDGET):
        found.append(WorkloadWarning(verdict.reason.value, verdict.message))
    if verdict.relaxed:
        found.append(WorkloadWarning("BudgetRelaxed", verdict.relaxed))
    held, desired = view.own.held_by(key), verdict.desired
    is_settled = workload.status_is_current and workload.all_ready
    if held and held.counts_no_pods and is_settled and desired and held.spec == desired.spec:
        message = f"PDB {held.name} selects no pods: none match {held.spec.selector}."
        found.append(WorkloadWarning("SelectsNothing", message))
    return found


def _free_name(view: NamespaceView, key: WorkloadKey, now: float) -> str:
    suffix, kinds = view.config.suffix, view.config.kinds
    reserved = set()
    for kind in kinds:
        other = WorkloadKey(key.namespace, kind, key.name)
        if pending := view.own.pending(other):
            reserved.add(pending.name)
        # Between namesakes the kind decides, not the order of passes, so that `plan` can tell.
        is_senior = kinds.index(kind) < kinds.index(key.kind) and view.workloads.get(other)
        if is_senior and not view.own.of(other) and verdict_for(view, other, now).desired:
            reserved.add(naming.plain_name(key.name, suffix))
    names = naming.candidate_names(key, suffix)
    return next(name for name in names if name not in view.budgets and name not in reserved)
