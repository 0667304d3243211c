"""Finding by label at a cost that does not grow with the namespace."""

from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Generic, TypeVar

from pdbctl.model import limits, pods
from pdbctl.model.objects import Workload
from pdbctl.model.selectors import Labels, Selector, Terms

T = TypeVar("T", bound=Hashable)
K = TypeVar("K")
_Keys = frozenset[str]
# Most labels belong to one item, and a tuple of one is a quarter of the size of a set.
_Buckets = dict[K, tuple[T] | set[T]]
_Group = dict[str, _Buckets[str, T]]  # by label key, then value
_STEPS_FOR_AN_ITEM = 20


class LabelIndex(Generic[T]):
    """Items filed under their terms, in one group for each set of keys.

    A query reads only the rarest common label of each group, so a label that every item shares
    costs nothing. Answers are supersets: the caller does the exact match. The `each_` queries are
    lazy, and may repeat an item; the others are held to `limits.MOST_RELATED`.
    """

    def __init__(self) -> None:
        self._groups: dict[_Keys, _Group[T]] = {}
        self._groups_with: _Buckets[str, _Keys] = {}
        self._groups_led_by: _Buckets[str, _Keys] = {}  # each under just its first key
        self._termless: set[T] = set()

    def add(self, item: T, terms: Terms) -> None:
        if not terms:
            self._termless.add(item)
            return
        keys = frozenset(terms)
        if keys not in self._groups:
            rarest_first = sorted(keys, key=lambda key: len(self._groups_with.get(key, ())))
            self._groups[keys] = {key: {} for key in rarest_first}
            _add(self._groups_led_by, rarest_first[0], keys)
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
                _discard(self._groups_led_by, key, keys)

    def containing(self, terms: Terms) -> set[T]:
        """Items that have every one of these keys: the pods that a selector may match."""
        return _gathered(self._containing(terms))

    def each_containing(self, terms: Terms) -> Iterator[T]:
        return chain.from_iterable(self._containing(terms))

    def within(self, terms: Terms) -> set[T]:
        """Items that have no other keys: the selectors that may match a pod."""
        return _gathered(self._within(terms))

    def each_within(self, terms: Terms) -> Iterator[T]:
        return chain.from_iterable(self._within(terms))

    def agreeing(self, terms: Terms) -> set[T]:
        """Items that share a label with these terms and contradict none."""
        sharing = [self._groups_with.get(key, ()) for key in terms if terms[key] is not pods.ANY]
        groups = (self._groups[keys] for keys in set(_key_sets(sharing)))
        return _gathered(bucket for group in groups for bucket in _rarest(group, terms))

    def _containing(self, terms: Terms) -> Iterator[Collection[T]]:
        if terms:
            groups = _key_sets([min((self._groups_with.get(key, ()) for key in terms), key=len)])
        else:
            groups = iter(self._groups)
            yield self._termless
        for keys in groups:
            if terms.keys() <= keys:
                yield from _rarest(self._groups[keys], terms)

    def _within(self, terms: Terms) -> Iterator[Collection[T]]:
        yield self._termless
        for keys in _key_sets([self._groups_led_by.get(key, ()) for key in terms]):
            if keys <= terms.keys():
                yield from _rarest(self._groups[keys], terms)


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

    def selecting_pod(self, labels: Labels) -> Iterator[T]:
        for item in self.by_terms.each_within(pods.label_terms(labels)) if self.selectors else ():
            if pods.matches(self.selectors[item], labels):
                yield item

    def selecting(self, workload: Workload) -> list[T]:
        """Those that select a pod of the workload, old or new."""
        if not self.selectors:
            return []
        found = {item for terms in pods.pod_terms(workload) for item in self.by_terms.within(terms)}
        return [item for item in found if pods.selects_old_or_new(self.selectors[item], workload)]


def _key_sets(buckets: Sequence[Collection[_Keys]]) -> Iterator[_Keys]:
    count = sum(map(len, buckets))
    limits.check_count(count, limits.MOST_KEY_SETS, "different sets of label keys")
    limits.spend(count)
    return chain.from_iterable(buckets)


def _rarest(group: _Group[T], terms: Terms) -> Iterable[Collection[T]]:
    rarest: list[Collection[T]] | None = None
    fewest = 0
    for key, buckets in group.items():
        if (values := terms.get(key, pods.ANY)) is not pods.ANY:
            hits: list[Collection[T]] = [
                buckets[it] for it in (*values, *pods.ANY) if it in buckets
            ]
            count = sum(map(len, hits))
            if rarest is None or count < fewest:
                rarest, fewest = hits, count
            if count <= 1:
                break
    # With no label to go by, any one key has them all.
    return next(iter(group.values())).values() if rarest is None else rarest


def _gathered(buckets: Iterable[Collection[T]]) -> set[T]:
    found: set[T] = set()
    for bucket in buckets:
        limits.check_count(len(found) + len(bucket), limits.MOST_RELATED, "workloads or PDBs")
        found.update(bucket)
    limits.spend(len(found) * _STEPS_FOR_AN_ITEM)
    return found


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
