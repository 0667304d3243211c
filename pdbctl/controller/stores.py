"""A store for each namespace, fed by the informers."""

from collections.abc import Iterator
from functools import lru_cache, partial

import anyio
import structlog
from msgspec.structs import replace

from pdbctl.budgets import affected
from pdbctl.controller.metrics import Metrics
from pdbctl.controller.mutation_cache import MutationCache
from pdbctl.controller.sources import Sources
from pdbctl.inventory.changes import Change, WorkloadChanged
from pdbctl.inventory.store import NamespaceStore
from pdbctl.inventory.view import NamespaceView
from pdbctl.kube.client import Client
from pdbctl.kube.decoding import codecs
from pdbctl.kube.decoding.statuses import RememberedDeployments
from pdbctl.kube.namespaces import NamespaceByName
from pdbctl.kube.reader import Reader
from pdbctl.kube.transport.resources import NAMESPACES
from pdbctl.model import ownership
from pdbctl.model.objects import Budget, Kind, ObjectKey, Workload, WorkloadKey
from pdbctl.policy.config import Config
from pdbctl.runtime.feed import Feed
from pdbctl.runtime.turns import in_turns

_MOST_WARNINGS_REMEMBERED = 100_000

log = structlog.get_logger()


class Stores:
    """A namespace has a store for as long as anything is known of it.

    With `namespaced`, no loop hears of a store, or meets it, until its own informers have listed.
    A drain also meets namespaces that are out of scope. With `keeps_all` they have stores too,
    which only `view` and `all_changes` show.
    """

    def __init__(
        self,
        client: Client,
        config: Config,
        sources: Sources,
        metrics: Metrics,
        interval: float,
        *,
        keeps_all: bool = False,
    ) -> None:
        self._client = client
        self.config = config
        self._sources = sources
        self._warn_once = lru_cache(maxsize=_MOST_WARNINGS_REMEMBERED)(_warn)
        self._stores: dict[str, NamespaceStore] = {}
        self._keeps_all = keeps_all
        self._out_of_scope: dict[str, NamespaceStore] = {}
        self._mutation_caches: dict[str, MutationCache] = {}  # by scope
        self._others_listed = {scope: anyio.Event() for scope in config.scope.read_in}
        self.changes: Feed[[NamespaceView, Change]] = Feed()
        self.all_changes: Feed[[Change]] = Feed()
        self.opened: Feed[[NamespaceView]] = Feed()  # it has listed, perhaps long after the others
        self.any_budget: Feed[[ObjectKey, Budget]] = Feed()  # in scope or not, and as it is deleted
        for scope in config.scope.read_in:
            self._follow(scope, interval)
        if config.scope.namespaced:
            sources.first_listed.subscribe(self._on_first_list)
        metrics.blocking_budgets.set_function(
            lambda: sum(budget.is_blocking for store in self for budget in store.budgets.values())
        )

    def __iter__(self) -> Iterator[NamespaceStore]:
        return iter([store for name, store in self._stores.items() if self._is_open(name)])

    def __getitem__(self, namespace: str) -> NamespaceStore:
        """The namespace's store. If it has none, an empty one, which is kept once it changes."""
        if (store := self._stores.get(namespace)) is None:
            store = NamespaceStore(self.config)
            store.on_change = partial(self._on_change, namespace)
        return store

    def view(self, namespace: str) -> NamespaceView:
        """What is known of a namespace, whether or not it is in scope."""
        return self._store_of(namespace)

    def mutation_cache(self, namespace: str) -> MutationCache:
        return self._mutation_caches[self.config.scope.read_in_for(namespace)]

    async def put_open_windows(self, rules: frozenset[str]) -> None:
        self.config = replace(self.config, open_windows=rules)
        async for store in in_turns(list(self._stores.values())):
            if not store.is_empty():  # otherwise it was dropped meanwhile
                store.put_open_windows(rules)

    def _follow(self, scope: str, interval: float) -> None:
        config = self.config
        sources = self._sources
        codec = codecs.namespaces(config)
        if scope:
            reader = Reader(self._client, codec)
            by_name = NamespaceByName(reader, scope, interval, self._others_listed[scope])
            namespaces = sources.add_source(NAMESPACES, by_name, scope)
        else:
            namespaces = sources.add(codec, lambda key, _: self._keeps(key.name))
        namespaces.changes.subscribe(lambda key, item: self._store_of(key.name).put_namespace(item))
        budgets = sources.add(
            codecs.BUDGETS,
            lambda key, _: self._keeps(key.namespace),
            scope,
            on_seen=self._on_any_budget,
        )
        self._mutation_caches[scope] = MutationCache(budgets, self._put_budget)
        for kind in config.kinds:
            self._follow_workloads(kind, scope)

    def _follow_workloads(self, kind: Kind, scope: str) -> None:
        codec = codecs.workloads(kind, self.config)
        remembered = RememberedDeployments(codec, self._keeps) if kind is Kind.DEPLOYMENT else None
        source = self._sources.add(
            remembered.codec if remembered else codec,
            lambda key, _: self._keeps(key.namespace),
            scope,
            optional=kind is Kind.ROLLOUT,
        )
        source.changes.subscribe(partial(self._put_workload, kind))
        if remembered:
            source.changes.subscribe(remembered.forget_if_deleted)
            source.listed.subscribe(partial(remembered.forget_all_but, source.store))

    def _keeps(self, namespace: str) -> bool:
        return self._keeps_all or self.config.scope.covers(namespace)

    def _store_of(self, namespace: str) -> NamespaceStore:
        if namespace in self._stores or self.config.scope.covers(namespace):
            return self[namespace]
        if (store := self._out_of_scope.get(namespace)) is None:
            store = NamespaceStore(self.config)
            store.on_change = partial(self._on_change_out_of_scope, namespace)
        return store

    def _on_change_out_of_scope(
        self, namespace: str, store: NamespaceStore, change: Change
    ) -> None:
        self._out_of_scope[namespace] = store
        if store.is_empty():
            del self._out_of_scope[namespace]
        self.all_changes.publish(change)

    def _on_first_list(self, scope: str, unlisted: list[str]) -> None:
        if unlisted == [NAMESPACES.kind]:
            self._others_listed[scope].set()
        elif not unlisted:
            self.opened.publish(self[scope])

    def _is_synced(self, namespace: str) -> bool:
        return self._sources.is_synced(self.config.scope.read_in_for(namespace))

    def _is_open(self, namespace: str) -> bool:
        return not self.config.scope.namespaced or self._sources.is_synced(namespace)

    def _on_change(self, namespace: str, store: NamespaceStore, change: Change) -> None:
        if isinstance(change, WorkloadChanged) and self._nobody_reads(store, change):
            return
        self._stores[namespace] = store
        if store.is_empty():
            del self._stores[namespace]
        if self._is_open(namespace):
            self.changes.publish(store, change)
            self.all_changes.publish(change)

    def _nobody_reads(self, store: NamespaceStore, change: WorkloadChanged) -> bool:
        """Whether only a status has changed, in a way that no decision on a PDB depends on."""
        if self.config.has_webhook:  # surge reads parts of a status that no decision does
            return False
        return affected.is_an_unread_status(store, change.old, change.new)

    def _put_workload(self, kind: Kind, key: ObjectKey, workload: Workload | None) -> None:
        full_key = workload.key if workload else WorkloadKey(key.namespace, kind, key.name)
        self._store_of(key.namespace).put_workload(full_key, workload)

    def _put_budget(self, key: ObjectKey, budget: Budget | None) -> None:
        store = self._store_of(key.namespace)
        if budget and store.budgets.get(key.name) is budget:
            return  # the watch's echo of our own write
        is_new = key.name not in store.budgets
        store.put_budget(key.name, budget)
        if budget and self.config.scope.covers(key.namespace):
            self._warn_if_unexpected(store, key, budget, is_new=is_new)

    def _warn_if_unexpected(
        self, store: NamespaceStore, key: ObjectKey, budget: Budget, *, is_new: bool
    ) -> None:
        if ownership.is_from_a_later_release(budget):
            message = "It stays as it is: a later release wrote it, for a kind that this one lacks."
            self._warn_once("pdb_out_of_scope", key, message)
            return
        workload = store.own.workload_of(key.name)
        if workload is None:
            return
        has_just_appeared = is_new and self._is_synced(key.namespace)
        if workload.kind not in self.config.kinds:
            self._warn_once("pdb_out_of_scope", key, "It stays as it is: enable_rollouts is off.")
        elif has_just_appeared and ownership.has_peer_label(budget):
            self._warn_once("peer_pdb_appeared", key, "Is pdb-controller still running?")

    def _on_any_budget(self, key: ObjectKey, budget: Budget) -> None:
        self.any_budget.publish(key, budget)
        in_scope = self.config.scope.covers(key.namespace)
        if not in_scope and ownership.is_managed(budget):
            message = "It stays as it is; `pdbctl cleanup -n` removes it."
            self._warn_once("pdb_out_of_scope", key, message)


def _warn(event: str, key: ObjectKey, message: str) -> None:
    log.warning(event, namespace=key.namespace, pdb=key.name, message=message)
