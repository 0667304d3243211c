"""Which changes call for a look at live pods, and when to look again."""

from contextlib import suppress

from pdbctl.budgets import affected, live_overlap
from pdbctl.inventory import changes
from pdbctl.inventory.view import NamespaceView
from pdbctl.model import limits, ownership, pods
from pdbctl.model.objects import ObjectKey, Workload, WorkloadKey

REPEAT = 30.0  # seconds between looks, where no status would tell of a change


def users_budgets(view: NamespaceView, change: changes.Change) -> list[ObjectKey]:
    """The users' PDBs whose live pods to look up."""
    match change:
        case changes.UserBudgetChanged(old, new) if new:
            if old and old.counts_like(new):
                return []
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
    with suppress(limits.TooComplexError), view.limit:
        near = _newly_at_risk(view, change)
        names = {name for workload in near for name in view.users.possibly_covering(workload)}
        return [view.budgets[name].key for name in names if may_come_to_overlap(view, name)]
    return []


def _newly_at_risk(view: NamespaceView, change: changes.Change) -> list[Workload]:
    """The workloads whose pods have new labels, or have just come under a PDB of ours."""
    match change:
        case changes.WorkloadChanged(old=old, new=new):
            if new and not pods.match_alike(old, new):
                return [new]
        case changes.OwnBudgetChanged(workload=key, old=None):
            if owner := view.workloads.get(key):
                return view.workloads.selected_by(pods.base_selector(owner))
    return []


def may_come_to_overlap(view: NamespaceView, name: str) -> bool:
    """Whether one label set at run time could put a pod under this stray PDB and one of ours."""
    selector = view.budgets[name].spec.selector if view.users.is_stray(name) else None
    if selector is None:
        return False
    with suppress(limits.TooComplexError), view.limit:
        at_risk = view.workloads.selectable_later(selector)
        return any(map(view.own.held_by, affected.neighbours(view, at_risk)))
    return False


def own_budgets(view: NamespaceView, change: changes.Change) -> list[WorkloadKey]:
    """The workloads whose own PDB has just shown a sign of foreign pods."""
    if not isinstance(change, changes.OwnBudgetChanged) or change.new is None:
        return []
    old = change.old
    if old and old.status_is_current:
        if old.counts_like(change.new):
            return []  # The same counts were judged when they first came.
    return [change.workload] if may_hold_foreign_pods(view, change.workload) else []


def with_own_pods_kept_out(view: NamespaceView, change: changes.Change) -> list[WorkloadKey]:
    """The workloads with a newly ready pod that an exclusion may leave out of their PDB.

    That PDB's status would not change for such a pod.
    """
    if not (isinstance(change, changes.WorkloadChanged) and change.old and change.new):
        return []
    held = view.own.held_by(change.key)
    if held is None or not ownership.kept_out(held) or change.new.ready <= change.old.ready:
        return []
    return [change.key] if may_hold_foreign_pods(view, change.key) else []


def with_known_foreign_pods(view: NamespaceView, change: changes.Change) -> list[WorkloadKey]:
    """The affected workloads that have foreign pods, which may have cost them their PDB.

    With no PDB there is no status to tell when those pods go, so only another look-up can.
    """
    if view.own.foreign_pods:
        with suppress(limits.TooComplexError):
            return [key for key in affected.workloads(view, change) if key in view.own.foreign_pods]
    return []


def may_hold_foreign_pods(view: NamespaceView, key: WorkloadKey) -> bool:
    workload = view.workloads.get(key)
    held = view.own.held_by(key)
    if workload is None or held is None:
        return False
    return live_overlap.counts_foreign_pods(view, workload, held)
