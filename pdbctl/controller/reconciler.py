"""One pass: decide, check what the decision rests on, and make at most one write."""

import math
import secrets
import time

import anyio
import structlog

from pdbctl.controller import failures, lookups
from pdbctl.controller.applier import Applier
from pdbctl.controller.caches import Caches
from pdbctl.controller.metrics import Metrics
from pdbctl.controller.pacing import Pacer
from pdbctl.controller.reporter import Reporter
from pdbctl.core.decision import Create, Decision, Delete, decide
from pdbctl.core.model import ObjectKey, WorkloadKey
from pdbctl.core.user_budgets import Work
from pdbctl.core.verdict import Verdict
from pdbctl.core.view import NamespaceView
from pdbctl.kube.client import Client
from pdbctl.kube.errors import KubeError
from pdbctl.runtime.queue import WorkQueue
from pdbctl.runtime.workers import RetryError

_WHILE_CACHE_LAGS = 1.0
_AT_ONCE = 0.0
_UNTIL_WOKEN = math.inf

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
        self._applier = Applier(client, caches, self.pacer, metrics)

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
        await self._applier.settle(view, key)
        decision = decide(view, key, time.time())
        self._set_timers(key, decision.verdict)
        write, wait = decision.write, self._wait_before(view, key, decision)
        try:
            if write and wait is None and _needs_a_read(view, decision):
                up_to_date = await self._read_what_it_rests_on(view, key, decision)
                before, decision = decision, decide(view, key, time.time())
                if not up_to_date:
                    wait = _WHILE_CACHE_LAGS
                elif (decision.write, decision.in_the_way) != (write, before.in_the_way):
                    wait = _AT_ONCE
        finally:
            # Only now, so that a reason which the read overturns is never logged.
            self._reporter.verdict(view, key, decision.verdict)
        if wait is not None:
            return None if wait == _UNTIL_WOKEN else wait
        if self._dry_run:
            self._reporter.would_write(key, write, decision.verdict)
        elif write:
            changes = await self._applier.apply(view, key, write)
            fight = self.pacer.wrote(key, write, anyio.current_time())
            self._reporter.wrote(view, key, write, decision.verdict, changes, fight)
        return None

    def _wait_before(
        self, view: NamespaceView, key: WorkloadKey, decision: Decision
    ) -> float | None:
        now = anyio.current_time()
        if decision.leaving:
            return self.pacer.wait_for_delete(key, now)
        if decision.write is None:
            return None
        # In a dry run, what is in the way never moves.
        if (decision.in_the_way and not self._dry_run) or not self._caches.can_act_on(key):
            return _UNTIL_WOKEN
        return self.pacer.wait_before(key, view.workloads.get(key), decision.write, now) or None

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
            work = await lookups.look_up_before_create(self._client, view, key, selector)
            self._caches.wake(work)
            return True
        for each in decision.verdict.rests_on:
            if not await self._caches.agrees_with_server(each):
                return False
        return True


def _needs_a_read(view: NamespaceView, decision: Decision) -> bool:
    if isinstance(decision.write, Create):
        return bool(view.users.in_doubt)
    return isinstance(decision.write, Delete) and bool(decision.verdict.rests_on)
