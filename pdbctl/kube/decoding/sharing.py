"""Decoding labels and selectors, so that those which repeat are kept once.

Replicas have the same labels, and a workload and its PDB the same selector. They are listed close
together, so small caches find the repeats. What comes back is shared, and must never be changed.
"""

from collections.abc import Iterable
from functools import lru_cache
from itertools import islice
from sys import intern

from pdbctl.kube.decoding import wire
from pdbctl.model import limits
from pdbctl.model.selectors import Labels, Operator, Requirement, Selector, shared_selector

NO_LABELS: Labels = {}  # shared by every object that has none
_FEW = 10  # how many parts are kept of a selector that is too large
_OPERATORS: dict[str, Operator] = {operator: operator for operator in Operator}


def selector(source: wire.Selector | None) -> Selector | None:
    if source is None:
        return None
    labels = source.match_labels or NO_LABELS
    expressions = source.match_expressions or ()
    keys = list(labels)
    values = list(labels.values())
    for expression in expressions:
        keys.append(expression.key)
        values += expression.values or ()
    limits.check_selector(keys, values)
    requirements = [_requirement(key, Operator.EQUALS, (labels[key],)) for key in sorted(labels)]
    for expression in expressions:
        requirement = _requirement(expression.key, expression.operator, expression.values or ())
        requirements.append(requirement)
    return shared_selector(tuple(requirements))


def wider_selector(source: wire.Selector | None) -> Selector:
    """A selector of only a few of the source's small parts, which selects at least its pods."""
    source = source or wire.Selector()
    labels = dict(islice((source.match_labels or NO_LABELS).items(), _FEW))
    expressions = source.match_expressions or ()
    small = (expression for expression in expressions if len(expression.values or ()) <= _FEW)
    requirements = (
        _requirement(expression.key, expression.operator, expression.values or ())
        for expression in islice(small, _FEW)
    )
    return Selector.of(labels, *requirements)


@lru_cache(maxsize=256)  # a workload and its PDB share their requirements
def _requirement(key: str, operator: str, values: tuple[str, ...]) -> Requirement:
    return Requirement(intern(key), _OPERATORS[operator], tuple(map(intern, values)))


def template_labels(template: wire.Template | None) -> Labels:
    return shared_labels(template.metadata.labels if template and template.metadata else None)


def shared_labels(labels: Labels | None) -> Labels:
    """As `interned`, but raises `TooComplexError` if the labels are past a limit."""
    limits.check_labels(labels or NO_LABELS)
    return interned(labels)


def only(keys: Iterable[str], labels: Labels | None) -> Labels:
    if not labels:
        return NO_LABELS
    return interned({key: labels[key] for key in keys if key in labels})


def interned(labels: Labels | None) -> Labels:
    """An equal dict of labels, which other objects may share."""
    return _from_pairs(tuple(labels.items())) if labels else NO_LABELS


@lru_cache(maxsize=64)  # replicas are listed together, and share one dict of labels
def _from_pairs(pairs: tuple[tuple[str, str], ...]) -> Labels:
    return {intern(key): intern(value) for key, value in pairs}
