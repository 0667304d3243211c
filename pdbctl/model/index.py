"""Finding by label at a cost that does not grow with the namespace."""

from collections.abc import Callable, Collection, Hashable, Sequence
from typing import Generic, TypeVar

from pdbctl.model import pods
from pdbctl.model.objects import Workload
from pdbctl.model.selectors import Labels, Selector, Terms

T = TypeVar("T", bound=Hashable)
K = TypeVar("K")
_Keys = frozenset[str]
# Most labels belong to one item, and a tuple of one is a quarter of the size of a set.
_Buckets = dict[K, tuple[T] | set[T]]


class LabelIndex(Generic[T]):
    """Items filed under their terms, in one group for each set of keys.

    A query reads only the rarest common label of each group, so a label that every item shares
    costs nothing. Answers are supersets: the caller does the exact match.
    """

    def __init__(self) -> None:
        self._groups: dict[_Keys, dict[str, _Buckets[str, T]]] = {}  # by label key, then value
        self._groups_with: _Buckets[str, _Keys] = {}
        self._termless: set[T] = set()

    def add(self, item: T, terms: Terms) -> None:
        if not terms:
            self._termless.add(item)
            return
        keys = frozenset(terms)
        if keys not in self._groups:
            self._groups[keys] = {key: {} for key in keys}
            for key in keys:
                _add(self._groups_with, key, keys)
        for key, buckets in self._groups[keys].items():
            for value in terms[key]:
                _add(buckets, value, item)

    def discard(self, item: T, terms: Terms) -> None:
        self._termless.discard(item)
        keys = frozenset(terms)
        if (group := self._groups.get(keys)) is None:
            return
        for key, buckets in group.items():
            for value in terms[key]:
                _discard(buckets, value, item)
        if not any(group.values()):
            del self._groups[keys]
            for key in keys:
                _discard(self._groups_with, key, keys)

    def containing(self, terms: Terms) -> set[T]:
        """Items that have every one of these keys: the pods that a selector may match."""
        if terms:
            return self._find(terms, frozenset(terms).issubset)
        any_key_of_each = (next(iter(group.values())) for group in self._groups.values())
        return self._termless.union(*(each for key in any_key_of_each for each in key.values()))

    def within(self, terms: Terms) -> set[T]:
        """Items that have no other keys: the selectors that may match a pod."""
        return self._find(terms, frozenset(terms).issuperset) | self._termless

    def agreeing(self, terms: Terms) -> set[T]:
        """Items that share a label with these terms and contradict none."""
        return self._find(terms, bool)

    def _find(self, terms: Terms, is_wanted: Callable[[_Keys], bool]) -> set[T]:
        found: set[T] = set()
        for keys in {keys for key in terms for keys in self._groups_with.get(key, ())}:
            if is_wanted(keys):
                found.update(*self._rarest(self._groups[keys], terms))
        return found

    def _rarest(self, group: dict[str, _Buckets[str, T]], terms: Terms) -> Sequence[Collection[T]]:
        hits = (
            [buckets[value] for value in terms[key] if value in buckets]
            for key, buckets in group.items()
            if key in terms
        )
        return min(hits, key=lambda buckets: sum(map(len, buckets)))


class SelectorIndex(Generic[T]):
    """Items that each have a selector, found by the pods that it selects."""

    def __init__(self) -> None:
        self.selectors: dict[T, Selector] = {}
        self.by_terms: LabelIndex[T] = LabelIndex()

    def put(self, item: T, selector: Selector | None) -> None:
        """An item with no selector selects nothing, so it is left out."""
        if old := self.selectors.pop(item, None):
            self.by_terms.discard(item, pods.selector_terms(old))
        if selector:
            self.selectors[item] = selector
            self.by_terms.add(item, pods.selector_terms(selector))

    def selecting_pod(self, labels: Labels) -> list[T]:
        found = self.by_terms.within(pods.label_terms(labels))
        return [item for item in found if self.selectors[item].matches(labels)]

    def selecting(self, workload: Workload) -> list[T]:
        """Those that select a pod of the workload, old or new."""
        if not self.selectors:
            return []
        found = {item for terms in pods.pod_terms(workload) for item in self.by_terms.within(terms)}
        return [item for item in found if pods.selects_old_or_new(self.selectors[item], workload)]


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
