"""Finding by label at a cost that does not grow with the namespace."""

from collections.abc import Callable, Collection, Hashable
from typing import Generic, TypeVar

from pdbctl.core.selectors import Pins

T = TypeVar("T", bound=Hashable)
K = TypeVar("K")
_Keys = frozenset[str]
# Most labels belong to one item, and a tuple of one is a quarter of the size of a set.
_Buckets = dict[K, tuple[T] | set[T]]


class LabelIndex(Generic[T]):
    """Items filed under their pins, in one group for each set of keys.

    A query reads only the rarest common label of each group, so a label that every item shares
    costs nothing. Answers are supersets: the caller does the exact match.
    """

    def __init__(self) -> None:
        self._groups: dict[_Keys, dict[str, _Buckets[str, T]]] = {}  # by label key, then value
        self._groups_with: _Buckets[str, _Keys] = {}
        self._unpinned: set[T] = set()

    def add(self, item: T, pins: Pins) -> None:
        if not pins:
            self._unpinned.add(item)
            return
        keys = frozenset(pins)
        if keys not in self._groups:
            self._groups[keys] = {key: {} for key in keys}
            for key in keys:
                _add(self._groups_with, key, keys)
        for key, buckets in self._groups[keys].items():
            for value in pins[key]:
                _add(buckets, value, item)

    def discard(self, item: T, pins: Pins) -> None:
        self._unpinned.discard(item)
        keys = frozenset(pins)
        if (group := self._groups.get(keys)) is None:
            return
        for key, buckets in group.items():
            for value in pins[key]:
                _discard(buckets, value, item)
        if not any(group.values()):
            del self._groups[keys]
            for key in keys:
                _discard(self._groups_with, key, keys)

    def containing(self, pins: Pins) -> set[T]:
        """Items that pin every one of these keys: the pods that a selector may match."""
        if pins:
            return self._find(pins, frozenset(pins).issubset)
        any_key_of_each = (next(iter(group.values())) for group in self._groups.values())
        return self._unpinned.union(*(each for key in any_key_of_each for each in key.values()))

    def within(self, pins: Pins) -> set[T]:
        """Items that pin no other keys: the selectors that may match a pod."""
        return self._find(pins, frozenset(pins).issuperset) | self._unpinned

    def agreeing(self, pins: Pins) -> set[T]:
        """Items that share a label with these pins and contradict none."""
        return self._find(pins, bool)

    def _find(self, pins: Pins, is_wanted: Callable[[_Keys], bool]) -> set[T]:
        found: set[T] = set()
        for keys in {keys for key in pins for keys in self._groups_with.get(key, ())}:
            if is_wanted(keys):
                found.update(*self._rarest(self._groups[keys], pins))
        return found

    def _rarest(self, group: dict[str, _Buckets[str, T]], pins: Pins) -> list[Collection[T]]:
        rarest: list[Collection[T]] = []
        fewest = None
        for key, buckets in group.items():
            if key in pins:
                hits: list[Collection[T]] = [buckets[each] for each in pins[key] if each in buckets]
                count = sum(map(len, hits))
                if fewest is None or count < fewest:
                    rarest, fewest = hits, count
        return rarest


def _add(buckets: _Buckets[K, T], key: K, item: T) -> None:
    bucket = buckets.get(key)
    if isinstance(bucket, set):
        bucket.add(item)
    else:
        buckets[key] = {*bucket, item} if bucket else (item,)


def _discard(buckets: _Buckets[K, T], key: K, item: T) -> None:
    bucket = buckets.get(key, ())
    if item in bucket:
        if isinstance(bucket, set) and len(bucket) > 1:
            bucket.remove(item)
        else:
            del buckets[key]
