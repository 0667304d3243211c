"""Keeping one workload's PDB off another's pods, as far as their templates show.

Where a selector also matches a neighbour's pods, it gains a `NotIn` for a label that the
neighbour's selector requires and that none of our pods has. A workload's selector never changes, so
that keeps out the neighbour's future pods too. A PDB takes in a pod only once our others let it go.
"""

from collections.abc import Iterator
from operator import attrgetter

from pdbctl.inventory.own_budgets import Coverage
from pdbctl.inventory.view import NamespaceView
from pdbctl.model import pods
from pdbctl.model.objects import Budget, Kind, Workload, WorkloadKey
from pdbctl.model.selectors import Labels, Operator, Requirement, Selector, Terms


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
    current_selector = current.spec.selector if current else None
    if current_selector and not fixed:
        for label in _labels_still_excluded(view, base, covered, current_selector):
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
    names = set()
    for workload in view.workloads.selected_by(selector):
        for coverage in view.own.selecting(workload):
            # A workload that is scaled to zero has no pods, so only its own PDB counts.
            is_relevant = workload.replicas > 0 or coverage.workload == workload.key
            if coverage.workload == key or not is_relevant:
                continue
            selectors = [selector, coverage.selector]
            if current:
                selectors.append(current)
            its_pods = pods.all_pods(view.limit, workload, *selectors)
            if any(_is_taken_from(coverage, pod, selector, current) for pod in its_pods):
                names.add(coverage.name)
    # The pods of a workload that is gone, or that we can't read, are known by its PDB alone.
    for coverage in view.own.at_least_as_narrow_as(selector):
        if coverage.workload != key and _is_orphan(view, coverage):
            if _is_taken_from(coverage, coverage.selector.sample(), selector, current):
                names.add(coverage.name)
    return sorted(names)


def _is_taken_from(
    coverage: Coverage, pod: Labels, selector: Selector, current: Selector | None
) -> bool:
    """Whether that PDB holds the pod, and `selector` selects it where `current` did not."""
    if not selector.matches(pod) or not coverage.selector.matches(pod):
        return False
    return current is None or not current.matches(pod)


def holds_unwanted_pods(view: NamespaceView, current: Selector | None, wanted: Selector) -> bool:
    """Whether `current` holds a pod that `wanted` would let go."""
    if current is None:
        return False
    return any(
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
        and not any(pods.selects(view.limit, Selector((label,)), workload) for workload in covered)
    ]


def _labels_still_excluded(
    view: NamespaceView, base: Selector, covered: list[Workload], current: Selector
) -> Iterator[Requirement]:
    """The labels that `current` excludes, and that some neighbour's selector still requires.

    An exclusion outlasts the template that called for it, because old pods do too.
    """
    base_terms = pods.selector_terms(base)
    for exclusion in current.exclusions():
        if exclusion in base.requirements:
            continue
        terms = {**base_terms, exclusion.key: exclusion.values}
        excluded = set(exclusion.values)
        for selector in _selectors_agreeing(view, terms, covered[0].key.kind):
            if selector and selector.agrees_with(base):
                for label in _labels_lacked_by(view, covered, selector):
                    if label.key == exclusion.key and excluded.issuperset(label.values):
                        yield label


def _selectors_agreeing(view: NamespaceView, terms: Terms, kind: Kind) -> list[Selector | None]:
    """Those of the workloads of this kind, and of our PDBs whose workload is gone or unreadable."""
    workloads = view.workloads.with_selector_agreeing(terms)
    selectors = [workload.selector for workload in workloads if workload.key.kind is kind]
    for coverage in view.own.agreeing_with(terms):
        if _is_orphan(view, coverage):
            selectors.append(coverage.selector)
    return selectors
