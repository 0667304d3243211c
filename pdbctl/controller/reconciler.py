"""One pass: decide, check what the decision rests on, and make at most one write."""

import secrets
import time

import anyio
import structlog

from pdbctl.controller import failures, lookups
from pdbctl.controller.caches import Caches
from pdbctl.controller.metrics import Metrics
from pdbctl.controller.pacing import Pacer
from pdbctl.controller.reporter import LOGGED_AS, Reporter
from pdbctl.core import marks
from pdbctl.core.decision import Create, Decision, Delete, Write, decide
from pdbctl.core.model import Budget, ObjectKey, WorkloadKey
from pdbctl.core.user_budgets import Work
from pdbctl.core.verdict import Verdict
from pdbctl.core.view import NamespaceView
from pdbctl.kube.budgets import BudgetWriter, Outcome
from pdbctl.kube.client import Client
from pdbctl.kube.errors import KubeError
from pdbctl.runtime.queue import WorkQueue
from pdbctl.runtime.workers import RetryError

_WHILE_CACHE_LAGS = 1.0
_AT_ONCE = 0.0

log = structlog.get_logger()


class Reconciler:
    def __init__(
        self,
        client: Client,
        caches: Caches,
        queue: WorkQueue[Work],
        reporter: Reporter,
        metrics: Metrics,
        *,
        dry_run: bool,
    ) -> None:
        self._client = client
        self._caches = caches
        self._queue = queue
        self._reporter = reporter
        self._metrics = metrics
        self._dry_run = dry_run
        self.pacer = Pacer()

    async def handle(self, key: Work) -> float | None:
        """Returns the seconds after which to run again, if any."""
        view = self._caches.view(key.namespace)
        structlog.contextvars.clear_contextvars()  # a worker keeps its context between passes
        structlog.contextvars.bind_contextvars(
            namespace=key.namespace, reconcile_id=secrets.token_hex(6)
        )
        try:
            if isinstance(key, ObjectKey):
                structlog.contextvars.bind_contextvars(pdb=key.name)
                return await self._look_up(view, key)
            structlog.contextvars.bind_contextvars(kind=key.kind, workload=key.name)
            with self._metrics.reconcile_duration.time():
                return await self._reconcile(view, key)
        except KubeError as error:
            if failures.is_expected_race(error):
                log.info("pass_lost_a_race", error=str(error))
            else:
                failures.report("pass_failed", error)
            if error.retry_after and isinstance(key, WorkloadKey):
                self.pacer.hold(key, anyio.current_time() + error.retry_after)
            raise RetryError(error.retry_after) from None

    async def _look_up(self, view: NamespaceView, key: ObjectKey) -> float | None:
        self._caches.wake(await lookups.look_up_budget(self._client, view, key))
        return lookups.REPEAT_WHILE_EXPOSED if view.is_exposed_to(key.name) else None

    async def _reconcile(self, view: NamespaceView, key: WorkloadKey) -> float | None:
        await self._settle_unanswered_write(view, key)
        decision = decide(view, key, time.time())
        self._set_timers(key, decision.verdict)
        write = decision.write
        try:
            if decision.leaving:
                return self.pacer.wait_for_delete(key, anyio.current_time())
            if write is None:
                self._reporter.would_write(key, None, decision.verdict)
                return None
            if (decision.in_the_way and not self._dry_run) or not self._caches.can_act_on(key):
                return None  # the change that clears the way wakes the key
            if wait := self.pacer.wait_before(
                key, view.workloads.get(key), write, anyio.current_time()
            ):
                return wait
            if _needs_a_read(view, decision):
                if not await self._read_what_it_rests_on(view, key, decision):
                    return _WHILE_CACHE_LAGS
                before, decision = decision, decide(view, key, time.time())
                if (decision.write, decision.in_the_way) != (write, before.in_the_way):
                    return _AT_ONCE
        finally:
            self._reporter.verdict(view, key, decision.verdict)
        if self._dry_run:
            self._reporter.would_write(key, write, decision.verdict)
            return None
        return await self._write(view, key, write, decision.verdict)

    def _set_timers(self, key: WorkloadKey, verdict: Verdict) -> None:
        if verdict.expires_at is not None:
            self._queue.add_after(key, verdict.expires_at - time.time())
        if verdict.desired:
            for name in verdict.user_budgets:
                self._queue.add_after(ObjectKey(key.namespace, name), lookups.REPEAT_WHILE_EXPOSED)

    async def _read_what_it_rests_on(
        self, view: NamespaceView, key: WorkloadKey, decision: Decision
    ) -> bool:
        """False if a cache turns out to be behind."""
        if isinstance(decision.write, Create):
            selector = decision.write.desired.selector
            self._caches.wake(
                await lookups.look_up_before_create(self._client, view, key, selector)
            )
            return True
        return all(
            [await self._caches.agrees_with_server(each) for each in decision.verdict.rests_on]
        )

    async def _settle_unanswered_write(self, view: NamespaceView, key: WorkloadKey) -> None:
        """A write that failed or was cancelled counts as landed until this read says otherwise."""
        if pending := view.own.pending(key):
            if budget := await BudgetWriter(self._client).read(
                ObjectKey(key.namespace, pending.name)
            ):
                self._caches.ledger.saw(budget)
            self._caches.wake(view.end_write(key))

    async def _write(
        self, view: NamespaceView, key: WorkloadKey, write: Write, verdict: Verdict
    ) -> float | None:
        if not isinstance(write, Delete):
            view.begin_write(write.name, write.desired)
        try:
            outcome = await self._send(view, key, write)
        except KubeError as error:
            if not failures.is_expected_race(error):
                self._metrics.writes.labels(LOGGED_AS[write.action], "error").inc()
            if not error.may_have_landed:
                self._caches.wake(view.end_write(key))
            raise
        if not isinstance(write, Create) and (
            outcome.now is None or outcome.now.uid != write.seen.uid
        ):
            self._caches.ledger.saw_gone(write.seen)
        if outcome.now:
            self._caches.ledger.saw(outcome.now)
        self._caches.wake(view.end_write(key))
        if not outcome.written:
            raise RetryError  # decide again, on what has just been read
        changes = (
            marks.differences(outcome.before, write.desired)
            if outcome.before and not isinstance(write, Delete)
            else []
        )
        fight = self.pacer.wrote(key, write, anyio.current_time())
        self._reporter.wrote(view, key, write, verdict, changes, fight)
        return None

    async def _send(self, view: NamespaceView, key: WorkloadKey, write: Write) -> Outcome:
        def on_conflict() -> None:
            self._metrics.conflicts.inc()
            self.pacer.attempted(key, anyio.current_time())

        writer = BudgetWriter(self._client, on_conflict)
        if isinstance(write, Create):
            return await writer.create(write.name, write.desired)
        if isinstance(write, Delete):
            return await writer.delete(write.seen)

        def needs_edit(fresh: Budget) -> bool:
            return view.workload_for(fresh) == key and bool(marks.differences(fresh, write.desired))

        return await writer.update(
            write.seen, needs_edit, lambda raw: marks.overwrite(raw, write.desired)
        )


def _needs_a_read(view: NamespaceView, decision: Decision) -> bool:
    if isinstance(decision.write, Create):
        return bool(view.users.in_doubt)
    return isinstance(decision.write, Delete) and bool(decision.verdict.rests_on)
