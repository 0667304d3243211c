"""Finding by label at a cost that does not grow with the namespace."""

from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from pdbctl.core.selectors import Pins

T = TypeVar("T", bound=Hashable)
_Keys = frozenset[str]


class LabelIndex(Generic[T]):
    """Items filed under their pins, in one group for each set of keys.

    A query reads only the rarest common label of each group, so a label that every item shares
    costs nothing. Answers are supersets: the caller does the exact match.
    """

    def __init__(self) -> None:
        self._groups: dict[_Keys, dict[tuple[str, str], set[T]]] = {}
        self._groups_with: dict[str, set[_Keys]] = {}
        self._unpinned: set[T] = set()

    def add(self, item: T, pins: Pins) -> None:
        if not pins:
            self._unpinned.add(item)
            return
        keys = frozenset(pins)
        group = self._groups.setdefault(keys, {})
        for key, values in pins.items():
            self._groups_with.setdefault(key, set()).add(keys)
            for value in values:
                group.setdefault((key, value), set()).add(item)

    def discard(self, item: T, pins: Pins) -> None:
        self._unpinned.discard(item)
        keys = frozenset(pins)
        if (group := self._groups.get(keys)) is None:
            return
        for key, values in pins.items():
            for value in values:
                discard_from(group, (key, value), item)
        if not group:
            del self._groups[keys]
            for key in keys:
                discard_from(self._groups_with, key, keys)

    def containing(self, pins: Pins) -> set[T]:
        """Items that pin every one of these keys: the pods that a selector may match."""
        if not pins:
            buckets = (bucket for group in self._groups.values() for bucket in group.values())
            return self._unpinned.union(*buckets)
        return self._find(pins, lambda keys: pins.keys() <= keys)

    def within(self, pins: Pins) -> set[T]:
        """Items that pin no other keys: the selectors that may match a pod."""
        return self._find(pins, lambda keys: keys <= pins.keys()) | self._unpinned

    def agreeing(self, pins: Pins) -> set[T]:
        """Items that share a label with these pins and contradict none."""
        return self._find(pins, lambda keys: True)

    def _find(self, pins: Pins, wanted: Callable[[_Keys], bool]) -> set[T]:
        found: set[T] = set()
        for keys in {keys for key in pins for keys in self._groups_with.get(key, ())}:
            if wanted(keys):
                group = self._groups[keys]
                buckets_by_key = (
                    [group[key, value] for value in pins[key] if (key, value) in group]
                    for key in keys
                    if key in pins
                )
                found.update(*min(buckets_by_key, key=lambda buckets: sum(map(len, buckets))))
        return found


K = TypeVar("K")


def discard_from(sets: dict[K, set[T]], key: K, item: T) -> None:
    """Leaves no empty set behind."""
    if key in sets:
        sets[key].discard(item)
        if not sets[key]:
            del sets[key]
