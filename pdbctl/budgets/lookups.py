"""Which changes call for a look at live pods, and when to look again."""

from contextlib import suppress

from pdbctl.budgets import affected, live_overlap
from pdbctl.inventory import changes
from pdbctl.inventory.view import NamespaceView
from pdbctl.model import limits, pods
from pdbctl.model.objects import ObjectKey, WorkloadKey

REPEAT = 30.0  # seconds between looks, where no status would tell of a change


def users_budgets(view: NamespaceView, change: changes.Change) -> list[ObjectKey]:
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
    with suppress(limits.TooComplexError), view.limit:
        match change:
            case changes.WorkloadChanged(_, old, new) if new and not pods.match_alike(old, new):
                near = [new]
            case changes.OwnBudgetChanged(key, None, _) if owner := view.workloads.get(key):
                near = view.workloads.selected_by(pods.base_selector(owner))
            case _:
                near = []
        names = {name for each in near for name in view.users.possibly_covering(each)}
        return [view.budgets[name].key for name in names if may_come_to_overlap(view, name)]
    return []


def may_come_to_overlap(view: NamespaceView, name: str) -> bool:
    """Whether one label set at run time could put a pod under this stray PDB and one of ours."""
    selector = view.budgets[name].spec.selector if view.users.is_stray(name) else None
    with suppress(limits.TooComplexError), view.limit:
        at_risk = view.workloads.selectable_later(selector) if selector else ()
        return any(map(view.own.held_by, affected.neighbours(view, at_risk)))
    return False


def own_budgets(view: NamespaceView, change: changes.Change) -> list[WorkloadKey]:
    """The workloads whose own PDB has just shown a sign of foreign pods."""
    match change:
        case changes.OwnBudgetChanged(key, old, new) if new and not (
            old and old.counts_like(new) and old.status_is_current
        ):
            return [key] if may_hold_foreign_pods(view, key) else []
    return []


def with_known_foreign_pods(view: NamespaceView, change: changes.Change) -> list[WorkloadKey]:
    """Those that may now be without a PDB because of foreign pods, which may go unnoticed."""
    if view.own.foreign_pods:
        with suppress(limits.TooComplexError):
            return [key for key in affected.workloads(view, change) if key in view.own.foreign_pods]
    return []


def may_hold_foreign_pods(view: NamespaceView, key: WorkloadKey) -> bool:
    workload, held = view.workloads.get(key), view.own.held_by(key)
    return bool(workload and held and live_overlap.counts_foreign_pods(view, workload, held))
