"""Keeping one workload's PDB off another's pods."""

from collections.abc import Iterator
from operator import attrgetter

from pdbctl.inventory.own_budgets import Coverage
from pdbctl.inventory.view import NamespaceView
from pdbctl.model import pods
from pdbctl.model.objects import Budget, Workload, WorkloadKey
from pdbctl.model.selectors import Operator, Requirement, Selector


def narrow(
    view: NamespaceView,
    base: Selector,
    covered: list[Workload],
    others: list[Workload],
    current: Budget | None,
) -> tuple[Selector, list[str]]:
    """`base`, made to leave out the others' pods, and the workloads that it can't leave out."""
    fixed = covered[0].selector_is_fixed
    excluded: dict[str, set[str]] = {}
    if current and current.spec.selector and not fixed:
        for label in _labels_still_excluded(view, base, covered, current.spec.selector):
            excluded.setdefault(label.key, set()).update(label.values)
    inseparable = []
    for other in others:
        usable = [] if fixed else _labels_lacked_by(view, covered, other.selector)
        if any(excluded.get(label.key, set()).issuperset(label.values) for label in usable):
            continue
        if usable:
            excluded.setdefault(usable[0].key, set()).update(usable[0].values)
        elif other.replicas > 0:
            inseparable.append(str(other.key))
    if not excluded:
        return base, inseparable
    in_order = sorted((key, tuple(sorted(values))) for key, values in excluded.items())
    exclusions = (Requirement(key, Operator.NOT_IN, values) for key, values in in_order)
    return base.plus(*exclusions), inseparable


def in_the_way(
    view: NamespaceView, key: WorkloadKey, selector: Selector, current: Selector | None
) -> list[str]:
    """Our other PDBs that hold a pod which going from `current` to `selector` would take in."""
    if selector == current:
        return []

    def takes_in(coverage: Coverage, workload: Workload | None) -> bool:
        selectors = [selector, coverage.selector, *([current] if current else [])]
        sample = [coverage.selector.sample()]
        known = pods.all_pods(view.limit, workload, *selectors) if workload else sample
        return coverage.workload != key and any(
            selector.matches(pod)
            and coverage.selector.matches(pod)
            and not (current and current.matches(pod))
            for pod in known
        )

    names = {
        coverage.name
        for workload in view.workloads.selected_by(selector)
        for coverage in view.own.selecting(workload)
        if (workload.replicas > 0 or coverage.workload == workload.key)
        and takes_in(coverage, workload)
    }
    # The pods of a workload that is gone, or that we can't read, are known by its PDB alone.
    names.update(
        coverage.name
        for coverage in view.own.at_least_as_narrow_as(selector)
        if _is_orphan(view, coverage) and takes_in(coverage, None)
    )
    return sorted(names)


def holds_unwanted_pods(view: NamespaceView, current: Selector | None, wanted: Selector) -> bool:
    """Whether `current` holds a pod that `wanted` would let go."""
    return current is not None and any(
        current.matches(pod) and not wanted.matches(pod)
        for workload in view.workloads.selected_by(current)
        for pod in pods.all_pods(view.limit, workload, current, wanted)
    )


def _is_orphan(view: NamespaceView, coverage: Coverage) -> bool:
    workload = view.workloads.get(coverage.workload)
    return workload is None or workload.selector is None


def _labels_lacked_by(
    view: NamespaceView, covered: list[Workload], selector: Selector | None
) -> list[Requirement]:
    """Labels that the selector requires, and so all of its pods have, but no covered pod has."""
    required = sorted(selector.requirements if selector else (), key=attrgetter("key"))
    return [
        label
        for label in required
        if label.requires_a_value
        and not any(pods.selects(view.limit, Selector((label,)), it) for it in covered)
    ]


def _labels_still_excluded(
    view: NamespaceView, base: Selector, covered: list[Workload], current: Selector
) -> Iterator[Requirement]:
    """An exclusion outlasts the template that called for it, because old pods do too."""
    base_terms = pods.selector_terms(base)
    for exclusion in current.exclusions():
        if exclusion in base.requirements:
            continue
        terms = {**base_terms, exclusion.key: exclusion.values}
        workloads = view.workloads.with_selector_agreeing(terms)
        selectors = [each.selector for each in workloads if each.key.kind is covered[0].key.kind]
        selectors += (it.selector for it in view.own.agreeing_with(terms) if _is_orphan(view, it))
        excluded = set(exclusion.values)
        for selector in selectors:
            if selector and selector.agrees_with(base):
                for label in _labels_lacked_by(view, covered, selector):
                    if label.key == exclusion.key and excluded.issuperset(label.values):
                        yield label
