"""Limits far above real use, so that no object and no shape of namespace can stall the rest.

Matching selectors exactly can take time that grows with the square of a namespace, or worse. So
work on one object is counted in steps, and given up past a fixed number. docs/behaviour.md lists
the limits.
"""

import math
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager

MOST_RELATED = 300  # objects that one index query may return
MOST_KEY_SETS = 1000  # different sets of label keys that one query may look through
LONGEST_VALUE = 256  # of a policy annotation
_MOST_STEPS = 300_000  # about a tenth of a second
_STEPS_PER_OBJECT = 1000
_MOST_REQUIREMENTS = 40  # in one selector
_MOST_LABELS = 100  # on one pod
_MOST_VALUES = 400  # in either
_MOST_CHARACTERS = 12_000  # in all the keys and values of either


class TooComplexError(Exception):
    """The message names the limit that was passed."""


class WorkLimit:
    """Counts the steps of matching in one namespace. Each namespace's store has its own.

    Only inside `with limit:` can a query raise `TooComplexError`. Nested blocks share the steps of
    the outermost. No block awaits anything, so two tasks are never inside at once.
    """

    __slots__ = ("_depth", "_steps_left")

    def __init__(self) -> None:
        self._steps_left = math.inf
        self._depth = 0

    def __enter__(self) -> None:
        if self._depth == 0:
            self._steps_left = _MOST_STEPS
        self._depth += 1

    def __exit__(self, *_: object) -> None:
        self._depth -= 1
        if self._depth == 0:
            self._steps_left = math.inf

    @contextmanager
    def afresh_for(self, objects: int) -> Iterator[None]:
        """A block with steps of its own, and more of them the more objects it is about."""
        outer_steps = self._steps_left
        outer_depth = self._depth
        self._steps_left = _MOST_STEPS + _STEPS_PER_OBJECT * objects
        self._depth = 1
        try:
            yield
        finally:
            self._steps_left = outer_steps
            self._depth = outer_depth

    def spend(self, steps: int) -> None:
        self._steps_left -= steps
        if self._steps_left < 0:
            raise TooComplexError("the selectors around it take too much work to match")

    def check_count(self, count: int, most: int, what: str) -> None:
        if count > most and self._depth:
            raise TooComplexError(f"more than {most:,} {what} may bear on it")


def check_selector(keys: Collection[str], values: Collection[str]) -> None:
    _check_size("selector", keys, values, _MOST_REQUIREMENTS)


def check_labels(labels: Mapping[str, str]) -> None:
    _check_size("set of labels", labels, labels.values(), _MOST_LABELS)


def _check_size(what: str, keys: Collection[str], values: Collection[str], most_keys: int) -> None:
    if len(keys) > most_keys:
        limit = f"{most_keys} keys"
    elif len(values) > _MOST_VALUES:
        limit = f"{_MOST_VALUES} values"
    elif sum(map(len, (*keys, *values))) > _MOST_CHARACTERS:
        limit = f"{_MOST_CHARACTERS:,} characters"
    else:
        return
    raise TooComplexError(f"its {what} is past the limit of {limit}")
