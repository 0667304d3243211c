"""Keeping one workload's PDB off another's pods."""

from collections.abc import Iterator
from typing import NamedTuple

from pdbctl.core import pods
from pdbctl.core.model import Budget, Workload, WorkloadKey
from pdbctl.core.own_budgets import Footprint
from pdbctl.core.selectors import Operator, Requirement, Selector
from pdbctl.core.view import NamespaceView


class Narrowed(NamedTuple):
    selector: Selector
    inseparable: list[WorkloadKey]  # those whose pods it still selects


def is_twin(one: Workload, other: Workload) -> bool:
    if one.key.kind is not other.key.kind or not (one.selector and other.selector):
        return False
    return one.selector.same_as(other.selector)


def narrow(
    view: NamespaceView,
    base: Selector,
    covered: list[Workload],
    strangers: list[Workload],
    current: Budget | None,
) -> Narrowed:
    """`base`, made to leave out the strangers' pods and none of the covered workloads'."""
    fixed = covered[0].selector_is_fixed
    excluded: dict[str, set[str]] = {}
    if current and current.spec.selector and not fixed:
        for pin in _pins_still_excluded(view, base, covered, current.spec.selector):
            excluded.setdefault(pin.key, set()).update(pin.values)
    inseparable = []
    for stranger in strangers:
        usable = [] if fixed else _pins_lacked_by(covered, stranger.selector)
        if any(excluded.get(pin.key, set()).issuperset(pin.values) for pin in usable):
            continue
        if usable:
            excluded.setdefault(usable[0].key, set()).update(usable[0].values)
        elif stranger.replicas > 0:
            inseparable.append(stranger.key)
    exclusions = (
        Requirement(key, Operator.NOT_IN, tuple(sorted(excluded[key]))) for key in sorted(excluded)
    )
    return Narrowed(base.plus(*exclusions) if excluded else base, inseparable)


def in_the_way(
    view: NamespaceView, key: WorkloadKey, selector: Selector, current: Selector | None
) -> list[str]:
    """Our other PDBs that hold a pod which going from `current` to `selector` would take in."""
    if selector == current:
        return []

    def takes_in(footprint: Footprint, workload: Workload | None) -> bool:
        selectors = [selector, footprint.selector, *([current] if current else [])]
        candidates = (
            pods.all_pods(workload, *selectors) if workload else [footprint.selector.sample()]
        )
        return footprint.workload != key and any(
            selector.matches(pod)
            and footprint.selector.matches(pod)
            and not (current and current.matches(pod))
            for pod in candidates
        )

    names = {
        footprint.name
        for workload in view.workloads.selected_by(selector)
        for pins in pods.workload_pins(workload)
        for footprint in view.own.that_may_select(pins)
        if (workload.replicas > 0 or footprint.workload == workload.key)
        and takes_in(footprint, workload)
    }
    # The pods of a workload that is gone, or that we can't read, are known by its PDB alone.
    names.update(
        footprint.name
        for footprint in view.own.at_least_as_narrow_as(pods.selector_pins(selector))
        if _is_orphan(view, footprint) and takes_in(footprint, None)
    )
    return sorted(names)


def trespasses(view: NamespaceView, current: Selector | None, wanted: Selector) -> bool:
    """Whether `current` holds a pod that `wanted` would let go."""
    return current is not None and any(
        current.matches(pod) and not wanted.matches(pod)
        for workload in view.workloads.selected_by(current)
        for pod in pods.all_pods(workload, current, wanted)
    )


def _is_orphan(view: NamespaceView, footprint: Footprint) -> bool:
    workload = view.workloads.get(footprint.workload)
    return workload is None or workload.selector is None


def _pins_lacked_by(covered: list[Workload], selector: Selector | None) -> list[Requirement]:
    """Labels that all of the selector's pods have, since a selector never changes."""
    requirements = selector.requirements if selector else ()
    return sorted(
        (
            pin
            for pin in requirements
            if pin.is_pin and not any(pods.selects(Selector((pin,)), each) for each in covered)
        ),
        key=lambda pin: pin.key,
    )


def _pins_still_excluded(
    view: NamespaceView, base: Selector, covered: list[Workload], current: Selector
) -> Iterator[Requirement]:
    """An exclusion outlasts the template that called for it, because old pods do too."""
    base_pins = pods.selector_pins(base)
    for exclusion in current.exclusions():
        if exclusion in base.requirements:
            continue
        pins = {**base_pins, exclusion.key: exclusion.values}
        selectors = [
            each.selector
            for each in view.workloads.with_selector_agreeing(pins)
            if each.key.kind is covered[0].key.kind
        ]
        selectors += [
            each.selector for each in view.own.agreeing_with(pins) if _is_orphan(view, each)
        ]
        excluded = set(exclusion.values)
        for selector in selectors:
            if selector and selector.agrees_with(base):
                for pin in _pins_lacked_by(covered, selector):
                    if pin.key == exclusion.key and excluded.issuperset(pin.values):
                        yield pin
