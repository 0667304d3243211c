"""Limits far above real use, so that no object and no shape of namespace can stall the rest.

Matching selectors exactly can take time that grows with the square of a namespace, or worse. So
work on one object is counted in steps, and given up past a fixed number. docs/behaviour.md lists
the limits.
"""

import math
from collections.abc import Collection, Mapping

MOST_RELATED = 300  # objects that one index query may return
MOST_KEY_SETS = 1000  # different sets of label keys that one query may look through
LONGEST_VALUE = 256  # of a policy annotation
_MOST_STEPS = 300_000  # about a tenth of a second
_MOST_REQUIREMENTS, _MOST_LABELS, _MOST_VALUES, _MOST_CHARACTERS = 40, 100, 400, 12_000

# Nothing pure ever yields to another task, so one counter serves the whole process.
_steps_left, _depth = math.inf, 0


class TooComplexError(Exception):
    """The message names the limit that was passed."""


class _Bounded:
    """Not a generator, since this is entered several times for each event."""

    def __enter__(self) -> None:
        global _steps_left, _depth
        _steps_left = _steps_left if _depth else _MOST_STEPS
        _depth += 1

    def __exit__(self, *_: object) -> None:
        global _steps_left, _depth
        _depth -= 1
        _steps_left = _steps_left if _depth else math.inf


_BOUNDED = _Bounded()


def bounded() -> _Bounded:
    """Inside it, queries and matches may raise `TooComplexError`. Nested ones share their steps."""
    return _BOUNDED


def spend(steps: int) -> None:
    global _steps_left
    _steps_left -= steps
    if _steps_left < 0:
        raise TooComplexError("the selectors around it take too much work to match")


def check_count(count: int, most: int, what: str) -> None:
    if count > most and _steps_left != math.inf:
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
