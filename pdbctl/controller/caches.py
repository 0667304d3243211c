"""The informers, and the view of each namespace that they feed."""

import itertools
from collections.abc import Callable, Collection
from functools import partial
from typing import Any

import anyio
import structlog

from pdbctl.controller import failures
from pdbctl.controller.ledger import Ledger
from pdbctl.controller.metrics import Metrics
from pdbctl.core import marks
from pdbctl.core.config import Config
from pdbctl.core.model import Budget, Kind, Namespace, ObjectKey, Workload, WorkloadKey
from pdbctl.core.selectors import Selector
from pdbctl.core.user_budgets import Work
from pdbctl.core.view import NamespaceView
from pdbctl.kube import codecs, errors
from pdbctl.kube.client import Client
from pdbctl.kube.codecs import Codec, T
from pdbctl.kube.reader import Reader
from pdbctl.runtime.informer import RECONNECT, Informer

log = structlog.get_logger()

_BUDGETS, _NAMESPACES = codecs.BUDGETS.resource.kind, codecs.NAMESPACES.resource.kind


class Caches:
    def __init__(
        self,
        client: Client,
        config: Config,
        metrics: Metrics,
        wake: Callable[[Collection[Work]], None],
    ) -> None:
        self._client = client
        self._config = config
        self._metrics = metrics
        self.wake = wake
        self.views: dict[str, NamespaceView] = {}
        self.synced = anyio.Event()
        self._informers: dict[str, Informer[ObjectKey, Any]] = {}
        self._lists_seen: dict[str, int] = {}
        self._parked: set[Work] = set()
        self._warned: set[str] = set()
        self._rollout_failure: int | None = None

        self._follow(codecs.NAMESPACES, self._on_namespace, lambda key, _: config.covers(key.name))
        budgets = self._follow(codecs.BUDGETS, self._on_cached_budget, self._keeps_budget)
        self.ledger = Ledger(budgets, self._on_budget)
        for kind in config.kinds:
            self._follow(
                codecs.workloads(kind, config),
                partial(self._on_workload, kind),
                lambda key, _: config.covers(key.namespace),
            )

    async def run(self) -> None:
        async with anyio.create_task_group() as tasks:
            for informer in self._informers.values():
                tasks.start_soon(informer.run)

    def view(self, namespace: str) -> NamespaceView:
        if namespace not in self.views:
            self.views[namespace] = NamespaceView(self._config)
        return self.views[namespace]

    def drop_empty_views(self) -> None:
        self.views = {name: view for name, view in self.views.items() if not view.is_empty()}

    def unsynced(self) -> list[str]:
        """The required kinds that have never been listed."""
        informers = self._informers.items()
        return [kind for kind, each in informers if not each.lists and kind != Kind.ROLLOUT]

    def can_act_on(self, key: WorkloadKey) -> bool:
        """Whether its caches are current. If not, the key is woken when one of them recovers."""
        own_kind = self._informers[key.kind]
        # A workload's absence is checked by reading it, which works even as its CRD goes.
        absent = own_kind.lists and ObjectKey(key.namespace, key.name) not in own_kind.store
        others = self._informers[_BUDGETS].current and self._informers[_NAMESPACES].current
        if others and (own_kind.current or absent):
            return True
        self._parked.add(key)
        return False

    async def catch_up_on_own_budgets(self) -> None:
        """Reads what the last leader wrote, which a lagging watch may not have shown yet."""
        ours = Selector.of({marks.MANAGED_BY: marks.MANAGER})
        reader = Reader(self._client, codecs.BUDGETS, keep=self._keeps_budget)
        for attempt in itertools.count():
            try:
                async for budget in reader.each(ours):
                    self.ledger.saw(budget)
                return
            except errors.KubeError as error:
                await anyio.sleep(max(self._on_failure(_BUDGETS, error), RECONNECT.delay(attempt)))

    async def agrees_with_server(self, key: WorkloadKey) -> bool:
        """Whether a fresh read of the workload gives what the cache holds."""
        cached = ObjectKey(key.namespace, key.name)
        fresh = await Reader(self._client, codecs.workloads(key.kind, self._config)).get(cached)
        return fresh == self._informers[key.kind].store.get(cached) and not (
            fresh and fresh.unreadable
        )

    def _follow(
        self,
        codec: Codec[T],
        on_change: Callable[[ObjectKey, T | None], None],
        keep: Callable[[ObjectKey, T], bool],
    ) -> Informer[ObjectKey, T]:
        kind = codec.resource.kind
        informer = self._informers[kind] = Informer(
            Reader(self._client, codec, keep=keep),
            on_change=on_change,
            on_state=partial(self._on_state, kind),
            on_failure=partial(self._on_failure, kind),
        )
        self._metrics.cache_synced.labels(kind).set_function(lambda: informer.current)
        return informer

    def _on_namespace(self, key: ObjectKey, namespace: Namespace | None) -> None:
        self.wake(self.view(key.name).put_namespace(namespace))

    def _on_workload(self, kind: Kind, key: ObjectKey, workload: Workload | None) -> None:
        full_key = workload.key if workload else WorkloadKey(key.namespace, kind, key.name)
        self.wake(self.view(key.namespace).put_workload(full_key, workload))

    def _keeps_budget(self, key: ObjectKey, budget: Budget) -> bool:
        in_scope = self._config.covers(key.namespace)
        if not in_scope and marks.has_our_marks(budget):
            self._warn_once(
                "pdb_out_of_scope", budget, "It stays as it is; `pdbctl cleanup -n` removes it."
            )
        return in_scope

    def _on_cached_budget(self, key: ObjectKey, _: Budget | None) -> None:
        self.ledger.refresh(key)

    def _on_budget(self, key: ObjectKey, budget: Budget | None) -> None:
        view = self.view(key.namespace)
        old = view.budgets.get(key.name)
        self._metrics.blocking_budgets.inc(
            bool(budget and budget.is_blocking) - bool(old and old.is_blocking)
        )
        self.wake(view.put_budget(key.name, budget))
        workload = view.own.workload_of(key.name)
        if budget is None or workload is None:
            return
        if workload.kind not in self._config.kinds:
            self._warn_once(
                "pdb_out_of_scope", budget, "It stays as it is: enable_rollouts is off."
            )
        elif marks.has_peer_label(budget) and old is None and self.synced.is_set():
            self._warn_once("peer_pdb_appeared", budget, "Is pdb-controller still running?")

    def _warn_once(self, event: str, budget: Budget, message: str) -> None:
        if (told := f"{event} {budget.namespace} {budget.name}") not in self._warned:
            self._warned.add(told)
            log.warning(event, namespace=budget.namespace, pdb=budget.name, message=message)

    def _on_state(self, kind: str) -> None:
        informer = self._informers[kind]
        if informer.lists != self._lists_seen.get(kind, 0):
            self._lists_seen[kind] = informer.lists
            log.info("cache_synced", kind=kind, objects=len(informer.store))
            if kind == _BUDGETS:
                self.ledger.relisted()
        if not self.unsynced():
            self.synced.set()
        if informer.current:
            if kind == Kind.ROLLOUT:
                self._rollout_failure = None
            parked, self._parked = self._parked, set()
            self.wake(parked)

    def _on_failure(self, kind: str, error: Exception) -> float:
        if kind != Kind.ROLLOUT or not isinstance(
            error, errors.NotFoundError | errors.ForbiddenError
        ):
            return failures.report("cache_failed", error, kind=kind, server=self._client.server)
        if error.code != self._rollout_failure:
            self._rollout_failure = error.code
            hint = "Is the Rollout CRD installed?" if error.code == 404 else "Grant the permission."
            log.warning(
                "rollouts_unavailable", error=str(error), message=f"{hint} Retrying quietly."
            )
        return 0
