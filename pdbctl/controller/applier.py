"""Sending one write, and keeping the view true to whatever came of it."""

import anyio

from pdbctl.controller import failures
from pdbctl.controller.caches import Caches
from pdbctl.controller.metrics import Metrics
from pdbctl.controller.pacing import Pacer
from pdbctl.controller.reporter import LOGGED_AS
from pdbctl.core import marks
from pdbctl.core.decision import Create, Delete, Update, Write
from pdbctl.core.model import Budget, ObjectKey, WorkloadKey
from pdbctl.core.view import NamespaceView
from pdbctl.kube.budgets import BudgetWriter, Outcome
from pdbctl.kube.client import Client
from pdbctl.kube.errors import KubeError
from pdbctl.runtime.workers import RetryError


class Applier:
    def __init__(self, client: Client, caches: Caches, pacer: Pacer, metrics: Metrics) -> None:
        self._client = client
        self._caches = caches
        self._pacer = pacer
        self._metrics = metrics

    async def settle(self, view: NamespaceView, key: WorkloadKey) -> None:
        """A write that failed or was cancelled counts as landed until this read says otherwise."""
        if pending := view.own.pending(key):
            budget = await BudgetWriter(self._client).read(ObjectKey(key.namespace, pending.name))
            if budget:
                self._caches.ledger.saw(budget)
            self._caches.wake(view.end_write(key))

    async def apply(self, view: NamespaceView, key: WorkloadKey, write: Write) -> list[str]:
        """Returns the fields that an update changed."""
        if not isinstance(write, Delete):
            view.begin_write(write.name, write.desired)
        try:
            written, now, before = await self._send(view, key, write)
        except KubeError as error:
            if not failures.is_expected_race(error):
                self._metrics.writes.labels(LOGGED_AS[write.action], "error").inc()
            if not error.may_have_landed:
                self._caches.wake(view.end_write(key))
            raise
        if not isinstance(write, Create) and (now is None or now.uid != write.seen.uid):
            self._caches.ledger.saw_gone(write.seen)
        if now:
            self._caches.ledger.saw(now)
        self._caches.wake(view.end_write(key))
        if not written:
            raise RetryError  # decide again, on what has just been read
        self._metrics.writes.labels(LOGGED_AS[write.action], "success").inc()
        if isinstance(write, Update) and before:
            return marks.differences(before, write.desired)
        return []

    async def _send(self, view: NamespaceView, key: WorkloadKey, write: Write) -> Outcome:
        def on_conflict() -> None:
            self._metrics.conflicts.inc()
            self._pacer.attempted(key, anyio.current_time())

        writer = BudgetWriter(self._client, on_conflict)
        if isinstance(write, Create):
            return await writer.create(write.name, write.desired)
        if isinstance(write, Delete):
            return await writer.delete(write.seen)
        desired = write.desired

        def needs_edit(fresh: Budget) -> bool:
            return view.workload_for(fresh) == key and bool(marks.differences(fresh, desired))

        return await writer.update(
            write.seen, needs_edit, lambda raw: marks.overwrite(raw, desired)
        )
