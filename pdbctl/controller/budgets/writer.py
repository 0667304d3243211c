"""Sending one write, and keeping the store true to whatever came of it."""

from functools import partial

import anyio

from pdbctl.budgets import manifest
from pdbctl.budgets.decision import Create, Delete, Update, Write
from pdbctl.controller.budgets.pacing import Pacer
from pdbctl.controller.context import Context
from pdbctl.inventory.store import NamespaceStore
from pdbctl.kube.budgets import BudgetWriter, WriteResult
from pdbctl.kube.transport.errors import KubeError
from pdbctl.model.objects import Budget, ObjectKey, WorkloadKey


class Writer:
    def __init__(self, context: Context, pacer: Pacer) -> None:
        self._client = context.client
        self._stores = context.stores
        self._freshness = context.freshness
        self._metrics = context.metrics
        self._pacer = pacer

    async def settle(self, store: NamespaceStore, key: WorkloadKey) -> None:
        """Reads the PDB of a write that failed or was cancelled. Until then it counts as landed."""
        if pending := store.own.pending(key):
            budget = await BudgetWriter(self._client).read(ObjectKey(key.namespace, pending.name))
            if budget:
                self._stores.mutation_cache(key.namespace).saw(budget)
            store.end_write(key)

    async def apply(
        self, store: NamespaceStore, key: WorkloadKey, write: Write
    ) -> list[str] | None:
        """Returns the fields that an update changed, or None if nothing was written."""
        if not isinstance(write, Delete):
            store.begin_write(write.name, write.desired)
        try:
            outcome = await self._send(store, key, write)
        except KubeError as error:
            if not error.is_expected_race:
                self._metrics.writes[write.action, "error"].inc()
            if not error.may_have_landed:
                store.end_write(key)
            raise
        current = outcome.now
        if not isinstance(write, Create):
            has_gone = current is None or current.uid != write.seen.uid
            if has_gone:
                self._stores.mutation_cache(key.namespace).saw_gone(write.seen)
        if current:
            self._stores.mutation_cache(key.namespace).saw(current)
        store.end_write(key)
        if not outcome.written:
            return None
        self._metrics.writes[write.action, "success"].inc()
        if isinstance(write, Update) and outcome.before:
            return manifest.differences(outcome.before, write.desired)
        return []

    async def _send(self, store: NamespaceStore, key: WorkloadKey, write: Write) -> WriteResult:
        def on_conflict() -> None:
            self._metrics.conflicts.inc()
            self._pacer.attempted(key, anyio.current_time())

        writer = BudgetWriter(self._client, on_conflict)
        if isinstance(write, Delete):
            return await writer.delete(write.seen)
        overwrite = partial(manifest.overwrite, desired=write.desired)
        if isinstance(write, Create):
            blank = manifest.blank(key.namespace, write.name)
            return await writer.create(ObjectKey(key.namespace, write.name), overwrite(blank))

        def needs_edit(fresh: Budget) -> bool:
            may_write = store.workload_for(fresh) == key and self._freshness.is_current_for(key)
            return may_write and bool(manifest.differences(fresh, write.desired))

        return await writer.update(write.seen, needs_edit, overwrite)
