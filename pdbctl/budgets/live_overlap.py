"""Keeping a workload's PDB off *strangers*: others' live pods that no template accounts for."""

from collections.abc import Iterator
from contextlib import suppress

from pdbctl.inventory.census import MOST_STRANGERS
from pdbctl.inventory.memory import Stranger
from pdbctl.inventory.view import NamespaceView
from pdbctl.model import limits, ownership, pods
from pdbctl.model.objects import Budget, Workload, WorkloadKey
from pdbctl.model.selectors import Requirement, Selector


def exclusions(
    view: NamespaceView, workload: Workload, covered: list[Workload], selector: Selector
) -> tuple[list[Requirement], list[str]]:
    """What to add to the selector, and the strangers that nothing keeps out.

    Those that the PDB records stay, because a restart or a look-up between two Jobs would
    otherwise let the strangers back in.
    """

    def is_usable(exclusion: Requirement) -> bool:
        ours = (
            labels for each in covered for labels in pods.all_pods(each, Selector((exclusion,)))
        )
        if workload.selector_is_fixed or exclusion in view.own.overreaching.get(workload.key, ()):
            return False
        return all(map(exclusion.matches, ours))

    held, seen = view.own.held_by(workload.key), view.own.strangers.get(workload.key, ())
    if not (seen or (held and ownership.KEPT_OUT in held.annotations)):
        return [], []
    chosen = list(filter(is_usable, ownership.kept_out(held)[:MOST_STRANGERS] if held else ()))
    inseparable = []
    strangers = [it for it in seen if it.workload is None or view.workloads.get(it.workload)]
    for stranger in strangers:
        if not _keeps_out(selector.plus(*chosen), stranger):
            usable = next(filter(is_usable, stranger.exclusions), None)
            if len(chosen) == MOST_STRANGERS:  # make room, from those that nobody needs just now
                chosen = [it for it in chosen if any(it in each.exclusions for each in strangers)]
            if usable and len(chosen) < MOST_STRANGERS:
                chosen.append(usable)
            else:
                inseparable.append(stranger.maker)
    return chosen, inseparable


def in_the_way(view: NamespaceView, key: WorkloadKey) -> Iterator[str]:
    """Our other PDBs that were seen to hold this workload's live pods, and still do."""
    limits.spend(len(view.own.strangers))
    for other, strangers in view.own.strangers.items():
        for stranger in (each for each in strangers if each.workload == key):
            selectors = {each.name: each.spec.selector for each in view.own.of(other)}
            if pending := view.own.pending(other):
                selectors.setdefault(pending.name, pending.desired.selector)
            yield from (
                name for name, it in selectors.items() if it and not _keeps_out(it, stranger)
            )


def must_look_first(view: NamespaceView, workload: Workload) -> bool:
    """Whether there is cause to list the pods that a new PDB would select, before making it."""
    if (selector := pods.base_selector(workload)) is None:
        return False
    is_near_a_doubt = view.users.any_in_doubt() and view.users.any_in_doubt_beside(selector)
    if is_near_a_doubt or view.former_templates_unknown:
        return True
    try:
        return view.workloads.any_selectable_only_later(selector)
    except limits.TooComplexError:
        return True


def counts_strangers(view: NamespaceView, workload: Workload, held: Budget) -> bool:
    """Whether our PDB counts more pods than its workloads explain, or keeps out too many."""
    is_short = held.status_is_current and held.status.current_healthy < workload.ready
    if held.status.sync_failure is not None or (is_short and ownership.kept_out(held)):
        return True
    if not held.status_is_current or held.status.expected_pods <= workload.pod_count:
        return False
    with suppress(limits.TooComplexError), limits.bounded():
        selected = view.workloads.selected_by(pods.base_selector(workload))
        twins = (each for each in selected if pods.are_twins(workload, each))
        return held.status.expected_pods > sum(each.pod_count for each in twins)
    return False


def _keeps_out(selector: Selector, stranger: Stranger) -> bool:
    return any(not Selector((each,)).narrows(selector) for each in stranger.exclusions)
