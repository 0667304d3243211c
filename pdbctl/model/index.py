"""Finding by label at a cost that does not grow with the namespace.

Pods and selectors are both reduced to *terms*: label keys, each with the values that it may have.
An index narrows a search down by terms alone, so it may return too much, but never too little.
Every query pays for its work from the namespace's `WorkLimit`.
"""

from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Generic, TypeVar

from pdbctl.model import limits, pods
from pdbctl.model.limits import WorkLimit
from pdbctl.model.objects import Workload
from pdbctl.model.selectors import Labels, Selector, Terms

T = TypeVar("T", bound=Hashable)
_Keys = frozenset[str]
# A bucket holds the items that are filed under one string. Most have one item, which is stored bare
# to save memory. Several are the keys of a dict, which when large takes a third of a set's memory.
_Buckets = dict[str, T | dict[T, None]]
_Group = dict[str, _Buckets[T]]  # by label key, then value
_STEPS_FOR_AN_ITEM = 20  # charged to the work limit for each item that a query returns


class LabelIndex(Generic[T]):
    """Items filed under their terms, in one group for each set of keys.

    A query reads only the rarest common label of each group, so a label that every item shares
    costs nothing. Answers are supersets: the caller does the exact match. The `each_` queries are
    lazy, and may repeat an item; the others are held to `limits.MOST_RELATED`.
    """

    def __init__(self, limit: WorkLimit) -> None:
        self._limit = limit
        self._groups: dict[_Keys, _Group[T]] = {}
        self._groups_with: _Buckets[_Keys] = {}  # each group, under every key that it has
        # Each group is here under one key, its rarest when it was made. That is enough for
        # `within`, where the query has all of a matching group's keys, and so this one too.
        self._groups_led_by: _Buckets[_Keys] = {}
        self._termless: set[T] = set()

    def add(self, item: T, terms: Terms) -> None:
        if not terms:
            self._termless.add(item)
            return
        keys = frozenset(terms)
        if keys not in self._groups:
            rarest_first = sorted(keys, key=lambda key: len(_bucket_of(self._groups_with, key)))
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
        return self._gathered(self._containing(terms))

    def each_containing(self, terms: Terms) -> Iterator[T]:
        return chain.from_iterable(self._containing(terms))

    def within(self, terms: Terms) -> set[T]:
        """Items that have no other keys: the selectors that may match a pod."""
        return self._gathered(self._within(terms))

    def each_within(self, terms: Terms) -> Iterator[T]:
        return chain.from_iterable(self._within(terms))

    def agreeing(self, terms: Terms) -> set[T]:
        """Items that share a label with these terms and contradict none."""
        return self._gathered(self._agreeing(terms))

    def each_agreeing(self, terms: Terms) -> Iterator[T]:
        return chain.from_iterable(self._agreeing(terms))

    def each_not_contradicting(self, terms: Terms) -> Iterator[T]:
        """As `agreeing`, and also the items that share no key with these terms."""
        every_group = self._key_sets([self._groups])
        return chain.from_iterable(self._in_groups_or_termless(every_group, terms))

    def _containing(self, terms: Terms) -> Iterable[Collection[T]]:
        if not terms:
            return self._in_groups_or_termless(self._groups, terms)
        rarest = min([_bucket_of(self._groups_with, key) for key in terms], key=len)
        with_every_key = filter(frozenset(terms).issubset, self._key_sets([rarest]))
        return self._in_groups(with_every_key, terms)

    def _within(self, terms: Terms) -> Iterable[Collection[T]]:
        led = self._key_sets([_bucket_of(self._groups_led_by, key) for key in terms])
        with_no_other_key = filter(frozenset(terms).issuperset, led)
        return self._in_groups_or_termless(with_no_other_key, terms)

    def _agreeing(self, terms: Terms) -> Iterable[Collection[T]]:
        sharing = [
            _bucket_of(self._groups_with, key) for key in terms if terms[key] is not pods.ANY
        ]
        return self._in_groups(set(self._key_sets(sharing)), terms)

    def _in_groups_or_termless(
        self, key_sets: Iterable[_Keys], terms: Terms
    ) -> Iterator[Collection[T]]:
        buckets = self._in_groups(key_sets, terms)
        return chain([self._termless], buckets) if self._termless else buckets

    def _in_groups(self, key_sets: Iterable[_Keys], terms: Terms) -> Iterator[Collection[T]]:
        for keys in key_sets:
            yield from _narrowest_buckets(self._groups[keys], terms)

    def _key_sets(self, buckets: Sequence[Collection[_Keys]]) -> Iterator[_Keys]:
        count = sum(map(len, buckets))
        self._limit.check_count(count, limits.MOST_KEY_SETS, "different sets of label keys")
        self._limit.spend(count)
        return chain.from_iterable(buckets)

    def _gathered(self, buckets: Iterable[Collection[T]]) -> set[T]:
        items: set[T] = set()
        for bucket in buckets:
            count = len(items) + len(bucket)
            self._limit.check_count(count, limits.MOST_RELATED, "workloads or PDBs")
            items.update(bucket)
        self._limit.spend(len(items) * _STEPS_FOR_AN_ITEM)
        return items


class SelectorIndex(Generic[T]):
    """Items that each have a selector, found by the pods that it selects."""

    def __init__(self, limit: WorkLimit) -> None:
        self._limit = limit
        self.selectors: dict[T, Selector] = {}
        self.by_terms: LabelIndex[T] = LabelIndex(limit)

    def put(self, item: T, selector: Selector | None) -> None:
        """An item with no selector selects nothing, so it is left out."""
        if old := self.selectors.pop(item, None):
            self.by_terms.discard(item, pods.selector_terms(old))
        if selector:
            self.selectors[item] = selector
            self.by_terms.add(item, pods.selector_terms(selector))

    def selecting_pod(self, labels: Labels) -> Iterator[T]:
        if not self.selectors:
            return
        for item in self.by_terms.each_within(pods.label_terms(labels)):
            if pods.matches(self._limit, self.selectors[item], labels):
                yield item

    def selecting(self, workload: Workload) -> list[T]:
        """Those that select a pod of the workload, old or new."""
        if not self.selectors:
            return []
        candidates: set[T] = set()
        for terms in pods.pod_terms(workload):
            candidates |= self.by_terms.within(terms)
        return [
            item
            for item in candidates
            if pods.selects_any(self._limit, self.selectors[item], workload)
        ]


def _narrowest_buckets(group: _Group[T], terms: Terms) -> Iterable[Collection[T]]:
    """The group's items that agree with the terms on one key: the key that leaves the fewest."""
    rarest: list[Collection[T]] | None = None
    fewest = 0
    for key, buckets in group.items():
        if key in terms and terms[key] is not pods.ANY:
            hits: list[Collection[T]] = []
            count = 0
            # An item that is filed under ANY takes every value of the key, so it agrees too.
            for value in (*terms[key], *pods.ANY):
                if value in buckets:
                    bucket = _bucket_of(buckets, value)
                    hits.append(bucket)
                    count += len(bucket)
            if count <= 1:
                return hits
            if rarest is None or count < fewest:
                rarest = hits
                fewest = count
    if rarest is None:  # with no label to go by, any one key has them all
        buckets = next(iter(group.values()))
        return (_bucket_of(buckets, value) for value in buckets)
    return rarest


def _bucket_of(buckets: _Buckets[T], key: str) -> Collection[T]:
    bucket = buckets.get(key)
    if bucket is None:
        return ()
    return bucket if isinstance(bucket, dict) else (bucket,)


def _add(buckets: _Buckets[T], key: str, item: T) -> None:
    bucket = buckets.setdefault(key, item)
    if isinstance(bucket, dict):
        bucket[item] = None
    elif bucket != item:
        buckets[key] = {bucket: None, item: None}


def _discard(buckets: _Buckets[T], key: str, item: T) -> None:
    bucket = _bucket_of(buckets, key)
    if item in bucket:
        if isinstance(bucket, dict) and len(bucket) > 1:
            del bucket[item]
        else:
            del buckets[key]
