"""The task tree, and the order in which it stops."""

import signal
from collections.abc import AsyncIterator, Collection
from contextlib import AsyncExitStack
from urllib.parse import urlsplit

import anyio
import anyio.lowlevel
import structlog

from pdbctl import __version__
from pdbctl.controller import leadership, probes
from pdbctl.controller.caches import Caches
from pdbctl.controller.metrics import Metrics, QueueMetrics
from pdbctl.controller.reconciler import Reconciler
from pdbctl.controller.reporter import Reporter
from pdbctl.core.user_budgets import Work
from pdbctl.kube.client import Client
from pdbctl.kube.credentials import Credentials
from pdbctl.kube.events import EventSender
from pdbctl.runtime.queue import WorkQueue
from pdbctl.runtime.workers import Workers
from pdbctl.settings.model import Settings

_FINISH_PASSES = 8.0
_FLUSH_EVENTS = 1.0
_BULK = 100  # a change that wakes more keys than this joins the backlog

log = structlog.get_logger()


async def run(settings: Settings) -> None:
    async with Client(
        Credentials(settings.apiserver, settings.kubeconfig, settings.context)
    ) as client:
        await Controller(settings, client).run()


class Controller:
    def __init__(self, settings: Settings, client: Client) -> None:
        self._settings = settings
        self._client = client
        self._metrics = metrics = Metrics()
        queue_metrics = QueueMetrics(metrics.registry)
        self._queue: WorkQueue[Work] = WorkQueue(queue_metrics)
        queue_metrics.follow(self._queue)
        self._caches = Caches(client, settings.config(), metrics, self._wake)
        self._events = EventSender(client, is_busy=lambda: len(self._queue) > 0)
        self._reporter = Reporter(metrics, None if settings.dry_run else self._events)
        self._reconciler = Reconciler(
            client, self._caches, self._queue, self._reporter, metrics, dry_run=settings.dry_run
        )
        self._workers: Workers[Work] | None = None  # only while leading
        self._stopping = False
        host = urlsplit(client.server).netloc
        client.on_response = lambda method, code: metrics.requests.labels(code, method, host).inc()
        metrics.leader.set_function(lambda: self._workers is not None and client.may_write())

    async def run(self) -> None:
        settings = self._settings
        async with AsyncExitStack() as stack:
            signals = stack.enter_context(anyio.open_signal_receiver(signal.SIGTERM, signal.SIGINT))
            if settings.http_address:
                await stack.enter_async_context(
                    probes.serve(
                        settings.http_address, self._metrics.registry, self._caches.unsynced
                    )
                )
            log.info(
                "started", version=__version__, server=self._client.server, dry_run=settings.dry_run
            )
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._stop_on, signals, tasks.cancel_scope)
                tasks.start_soon(self._caches.run)
                tasks.start_soon(self._queue.run_timers)
                tasks.start_soon(self._tidy)
                await self._caches.synced.wait()
                if settings.leader_election and not settings.dry_run:
                    elector = leadership.elector(self._client, settings)
                    self._client.may_write = elector.is_leading
                    await elector.run(self._take_over)
                else:
                    await self._lead()
                tasks.cancel_scope.cancel()
            log.info("stopped")

    async def _take_over(self) -> None:
        await self._caches.catch_up_on_own_budgets()
        await self._lead()

    async def _lead(self) -> None:
        """Returns only on shutdown. Losing the lease cancels it."""
        if self._stopping:
            return
        self._workers = Workers(self._queue, self._reconciler.handle)
        try:
            async with anyio.create_task_group() as sending:
                sending.start_soon(self._events.run)
                async with anyio.create_task_group() as working:
                    working.start_soon(self._resync)
                    await self._workers.run(self._settings.workers)
                    working.cancel_scope.cancel()
                self._events.close()
                sending.cancel_scope.deadline = anyio.current_time() + _FLUSH_EVENTS
        finally:
            self._workers = None
            self._reporter.stood_down()

    async def _resync(self) -> None:
        while True:
            for view in list(self._caches.views.values()):
                for key in (*view.users.recount_all(), *view.workload_keys()):
                    self._queue.add(key, backlog=True)
                await anyio.lowlevel.checkpoint()
            await anyio.sleep(self._settings.interval)

    async def _tidy(self) -> None:
        while True:
            await anyio.sleep(self._settings.interval)
            self._reconciler.pacer.forget_old(anyio.current_time())
            self._caches.drop_empty_views()

    def _wake(self, keys: Collection[Work]) -> None:
        if self._workers:  # a new leader starts with every key anyway
            for key in keys:
                self._queue.add(key, backlog=len(keys) > _BULK)

    async def _stop_on(
        self, signals: AsyncIterator[signal.Signals], scope: anyio.CancelScope
    ) -> None:
        async for number in signals:
            log.info("stopping", signal=number.name)
            if self._workers and not self._stopping:
                self._stopping = True
                self._workers.stop()
                scope.deadline = anyio.current_time() + _FINISH_PASSES
            else:
                scope.cancel()
