"""Whom a change affects. Waking too many costs a pass each; waking too few is a bug.

So a change to any field wakes every workload whose decision could read that object, and only a
change of status is looked at more closely.
"""

from collections.abc import Iterable

from msgspec.structs import replace

from pdbctl.budgets import manifest, readiness
from pdbctl.inventory import changes
from pdbctl.inventory.view import NamespaceView
from pdbctl.model import pods
from pdbctl.model.objects import Budget, ObjectKey, Workload, WorkloadKey
from pdbctl.model.selectors import Selector


def workloads(view: NamespaceView, change: changes.Change) -> set[WorkloadKey]:
    """The workloads to decide on again."""
    match change:
        case changes.WorkloadChanged(key, old, new):
            return _by_workload(view, key, old, new)
        case changes.OwnBudgetChanged(key, old, new):
            return _by_own_budget(view, key, old, new)
        case changes.UserBudgetChanged(old, new):
            if old and new and _only_status_differs(old, new):
                return set()
            return {key for each in (old, new) if each for key in _covered_by(view, each)}
        case changes.UserBudgetRematched(budget):
            return _covered_by(view, budget)
        case changes.LivePodsChanged(keys):
            return _neighbours(view, map(view.workloads.get, keys))
        case changes.WriteEnded(desired):
            landed = view.own.held_by(desired.workload)
            if landed and landed.spec.selector == desired.selector:
                return set()  # the PDB now takes the room that the write did
            return _blocked_by(view, desired.selector) - {desired.workload}
    return set(view.workload_keys())  # the namespace itself has changed


def budgets_to_look_up(view: NamespaceView, change: changes.Change) -> list[ObjectKey]:
    """The users' PDBs whose live pods to look up."""
    match change:
        case changes.UserBudgetChanged(old, new) if new and not (old and old.counts_like(new)):
            budget = new
        case changes.UserBudgetRematched(rematched):
            budget = rematched
        case _:
            return []
    return [budget.key] if view.users.is_in_doubt(budget.name) else []


def strays_to_recheck(view: NamespaceView, change: changes.Change) -> list[ObjectKey]:
    """The users' PDBs for which `may_come_to_overlap` may have become true."""
    if not view.users.any_in_doubt():
        return []
    match change:
        case changes.WorkloadChanged(_, old, new) if new and not pods.match_alike(old, new):
            near = [new]
        case changes.OwnBudgetChanged(key, None, _) if owner := view.workloads.get(key):
            near = view.workloads.selected_by(pods.base_selector(owner))
        case _:
            return []
    names = {name for each in near for name in view.users.possibly_covering(each)}
    return [view.budgets[name].key for name in names if may_come_to_overlap(view, name)]


def may_come_to_overlap(view: NamespaceView, name: str) -> bool:
    """Whether one label set at run time could put a pod under this stray PDB and one of ours."""
    selector = view.budgets[name].spec.selector if view.users.is_stray(name) else None
    at_risk = view.workloads.selectable_later(selector) if selector else ()
    return any(map(view.own.held_by, _neighbours(view, at_risk)))


def _by_workload(
    view: NamespaceView, key: WorkloadKey, old: Workload | None, new: Workload | None
) -> set[WorkloadKey]:
    if old and new and readiness.without_status(old) == readiness.without_status(new):
        return {key} | _neighbours(view, [new]) if readiness.matters(view, new) else set()
    keys = {key} | _neighbours(view, (old, new))
    for each in (old, new):
        if each and each.selector:
            near = (*view.own.selecting(each), *view.own.that_may_exclude(each.selector))
            keys.update(coverage.workload for coverage in near)
    # While a workload is absent, others know of its pods only by its PDBs.
    return keys.union(*(_blocked_by(view, each.spec.selector) for each in view.own.of(key)))


def _by_own_budget(
    view: NamespaceView, key: WorkloadKey, old: Budget | None, new: Budget | None
) -> set[WorkloadKey]:
    if old and new and _only_status_differs(old, new):
        read = [(each.status_is_current, each.counts_no_pods) for each in (old, new)]
        return set() if read[0] == read[1] else {key}
    keys = _neighbours(view, [view.workloads.get(key)])
    if new and not old and _is_just_as_asked(view, key, new):
        return keys - {key}  # its pass is still running, and others have made room for the write
    selectors = {each.spec.selector for each in (old, new) if each}
    return keys.union({key}, *(_blocked_by(view, selector) for selector in selectors))


def _only_status_differs(old: Budget, new: Budget) -> bool:
    return replace(new, version=old.version, status=old.status) == old


def _is_just_as_asked(view: NamespaceView, key: WorkloadKey, budget: Budget) -> bool:
    write = view.own.pending(key)
    if write is None or view.own.of(key) != (budget,) or budget.deleting or budget.counts_no_pods:
        return False
    return not manifest.differences(budget, write.desired)


def _neighbours(view: NamespaceView, workloads: Iterable[Workload | None]) -> set[WorkloadKey]:
    """Those that may share a PDB with one of these, or must keep their own PDB off its pods."""
    return {other.key for each in workloads if each for other in view.workloads.selecting(each)}


def _covered_by(view: NamespaceView, theirs: Budget) -> set[WorkloadKey]:
    """Those that a user's PDB covers or may come to cover, and their neighbours."""
    if (selector := theirs.spec.selector) is None:
        return set()
    reached = (*view.workloads.selected_by(selector), *view.workloads.selectable_later(selector))
    return _neighbours(view, reached)


def _blocked_by(view: NamespaceView, selector: Selector | None) -> set[WorkloadKey]:
    """Those whose PDB must wait for, or steer round, a PDB of ours with this selector."""
    if selector is None:
        return set()
    keys = _neighbours(view, view.workloads.selected_by(selector))
    keys.update(each.key for each in view.workloads.selecting_pod(selector.sample()))
    return keys | {coverage.workload for coverage in view.own.that_may_exclude(selector)}
