"""The informer's PDBs, overlaid with the replies to our own requests until the watch catches up."""

from collections.abc import Callable

from msgspec.structs import replace

from pdbctl.model.objects import Budget, ObjectKey
from pdbctl.runtime.informer import Informer


class MutationCache:
    """Publishes the newest copy of each PDB, whether that came from the watch or in a reply."""

    def __init__(
        self,
        cache: Informer[ObjectKey, Budget],
        publish: Callable[[ObjectKey, Budget | None], None],
    ) -> None:
        self._cache = cache
        self._publish = publish
        self._ahead: dict[ObjectKey, Budget] = {}  # until the cache reaches their version
        self._deleted: dict[ObjectKey, str] = {}  # UIDs, until the cache drops them
        self._noted_during: dict[ObjectKey, int] = {}  # the cache's `lists_begun` at the time
        cache.changes.subscribe(self._merge)
        cache.listed.subscribe(self._after_a_list)

    def saw(self, budget: Budget) -> None:
        """Takes a copy that a request returned."""
        earlier_reply = self._ahead.get(budget.key)
        if budget.version > max(self._cache.version, earlier_reply.version if earlier_reply else 0):
            self._ahead[budget.key] = budget
            self._noted_during[budget.key] = self._cache.lists_begun
            self._merge(budget.key, None)

    def saw_gone(self, budget: Budget) -> None:
        self._deleted[budget.key] = budget.uid
        self._noted_during[budget.key] = self._cache.lists_begun
        self._merge(budget.key, self._cache.store.get(budget.key))

    def _merge(self, key: ObjectKey, cached: Budget | None) -> None:
        if key in self._ahead and self._ahead[key].version <= self._cache.version:
            del self._ahead[key]
        budget = self._ahead.get(key) or cached
        if budget and budget.uid == self._deleted.get(key):
            budget = replace(budget, deleting=True)
        else:
            self._deleted.pop(key, None)
            if key not in self._ahead:
                self._noted_during.pop(key, None)
        self._publish(key, budget)

    def _after_a_list(self) -> None:
        """Forgets the replies from before this list began, even if etcd was restored meanwhile."""
        for key, lists_begun in list(self._noted_during.items()):
            if lists_begun < self._cache.lists_begun:
                self._ahead.pop(key, None)
                self._deleted.pop(key, None)
            self._merge(key, self._cache.store.get(key))
