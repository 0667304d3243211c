"""A store for each namespace in scope, fed by the informers."""

from collections.abc import Iterator
from functools import lru_cache, partial

import structlog

from pdbctl.controller.ledger import Ledger
from pdbctl.controller.metrics import Metrics
from pdbctl.controller.sources import Sources
from pdbctl.inventory.changes import Change
from pdbctl.inventory.store import NamespaceStore
from pdbctl.inventory.view import NamespaceView
from pdbctl.kube import codecs
from pdbctl.kube.client import Client
from pdbctl.kube.reader import Reader
from pdbctl.model import ownership
from pdbctl.model.objects import Budget, Kind, ObjectKey, Workload, WorkloadKey
from pdbctl.model.selectors import Selector
from pdbctl.policy.config import Config
from pdbctl.runtime.feed import Feed
from pdbctl.runtime.informer import RECONNECT

log = structlog.get_logger()


class Stores:
    """A namespace has a store for as long as anything is known of it."""

    def __init__(self, client: Client, config: Config, sources: Sources, metrics: Metrics) -> None:
        self._client = client
        self._config = config
        self._sources = sources
        self._stores: dict[str, NamespaceStore] = {}
        self.changes: Feed[[NamespaceView, Change]] = Feed()
        self.any_budget: Feed[[ObjectKey, Budget]] = Feed()  # in scope or not, and as it is deleted

        self._namespaces = sources.add(codecs.NAMESPACES, lambda key, _: config.covers(key.name))
        self._namespaces.changes.subscribe(lambda key, item: self[key.name].put_namespace(item))
        self._budgets = sources.add(codecs.BUDGETS, self._keeps_budget)
        self.ledger = Ledger(self._budgets, self._put_budget)
        for kind in config.kinds:
            codec, optional = codecs.workloads(kind, config), kind is Kind.ROLLOUT
            source = sources.add(codec, lambda key, _: config.covers(key[0]), optional=optional)
            source.changes.subscribe(partial(self._put_workload, kind))
        metrics.blocking_budgets.set_function(
            lambda: sum(each.is_blocking for store in self for each in store.budgets.values())
        )

    def __iter__(self) -> Iterator[NamespaceStore]:
        return iter(list(self._stores.values()))

    def __getitem__(self, namespace: str) -> NamespaceStore:
        """An empty one if nothing is known. It is kept from its first change on."""
        if (store := self._stores.get(namespace)) is None:
            store = NamespaceStore(self._config)
            store.on_change = partial(self._on_change, namespace)
        return store

    def are_current_for(self, key: WorkloadKey) -> bool:
        """Whether the informers that a write for this workload rests on are up to date."""
        own_kind = self._sources[key.kind]
        # A workload's absence is checked by reading it, which works even as its CRD goes.
        absent = own_kind.has_listed and ObjectKey(key.namespace, key.name) not in own_kind.store
        current = self._namespaces.is_current and self._budgets.is_current
        missed = self._sources.has_missed_a_change_in(key.namespace)
        return current and (own_kind.is_current or absent) and not missed

    async def agree_with_server_on(self, key: WorkloadKey) -> bool:
        """Whether a fresh read of the workload gives what the cache holds."""
        cached = ObjectKey(key.namespace, key.name)
        fresh = await Reader(self._client, codecs.workloads(key.kind, self._config)).get(cached)
        unreadable = fresh and fresh.unreadable
        return fresh == self._sources[key.kind].store.get(cached) and not unreadable

    async def catch_up_on_own_budgets(self) -> None:
        """Reads what the last leader wrote, which a lagging watch may not have shown yet."""
        reader = Reader(self._client, codecs.BUDGETS, keep=self._keeps_budget, retry_on_429=True)

        async def read() -> None:
            async for budget in reader.each(Selector.of({ownership.MANAGED_BY: ownership.MANAGER})):
                self.ledger.saw(budget)

        await RECONNECT.retry(read, partial(self._sources.report, codecs.BUDGETS.resource.kind))

    def _on_change(self, namespace: str, store: NamespaceStore, change: Change) -> None:
        self._stores[namespace] = store
        if store.is_empty():
            del self._stores[namespace]
        self.changes.publish(store, change)

    def _put_workload(self, kind: Kind, key: ObjectKey, workload: Workload | None) -> None:
        full_key = workload.key if workload else WorkloadKey(key.namespace, kind, key.name)
        self[key.namespace].put_workload(full_key, workload)

    def _put_budget(self, key: ObjectKey, budget: Budget | None) -> None:
        store = self[key.namespace]
        is_new = key.name not in store.budgets
        store.put_budget(key.name, budget)
        if budget and ownership.is_from_a_later_release(budget):
            message = "It stays as it is: a later release wrote it, for a kind that this one lacks."
            _warn_once("pdb_out_of_scope", key, message)
        elif budget and (workload := store.own.workload_of(key.name)):
            if workload.kind not in self._config.kinds:
                _warn_once("pdb_out_of_scope", key, "It stays as it is: enable_rollouts is off.")
            elif is_new and ownership.has_peer_label(budget) and self._sources.synced.is_set():
                _warn_once("peer_pdb_appeared", key, "Is pdb-controller still running?")

    def _keeps_budget(self, key: ObjectKey, budget: Budget) -> bool:
        self.any_budget.publish(key, budget)
        in_scope = self._config.covers(key.namespace)
        if not in_scope and ownership.is_managed(budget):
            message = "It stays as it is; `pdbctl cleanup -n` removes it."
            _warn_once("pdb_out_of_scope", key, message)
        return in_scope


@lru_cache(maxsize=100_000)
def _warn_once(event: str, key: ObjectKey, message: str) -> None:
    log.warning(event, namespace=key.namespace, pdb=key.name, message=message)
