"""The task tree, and the order in which it stops.

To add a loop, subclass `ControlLoop` and add it to `LOOPS`; lookups.py has two whole examples. The
class names its sources (`context.stores.changes`, or `context.sources.add` for another kind), maps
their changes to keys with `follow`, lists its keys for a resync, and reconciles one key. It gets a
queue and workers of its own, and runs only on the leader. A pass never sleeps on a Retry-After: the
queue holds the key for that long.
"""

import math
import signal
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import AsyncExitStack
from functools import cache, partial
from urllib.parse import urlsplit

import anyio
import structlog

from pdbctl import __version__
from pdbctl.controller import leadership, nodes, probes, windows
from pdbctl.controller.admission import probe, webhook
from pdbctl.controller.budgets.loop import BudgetLoop
from pdbctl.controller.context import Context
from pdbctl.controller.detached import DetachedPods
from pdbctl.controller.drains.loop import DrainLoop
from pdbctl.controller.freshness import Freshness
from pdbctl.controller.lookups import ForeignPodLookupLoop, UserBudgetLookupLoop
from pdbctl.controller.metrics import Metrics, QueueMetrics
from pdbctl.controller.pins.loop import PinLoop
from pdbctl.controller.pod_cache import PodCache
from pdbctl.controller.sources import Sources
from pdbctl.controller.stores import Stores
from pdbctl.controller.surges.loop import SurgeLoop
from pdbctl.kube.client import Client
from pdbctl.kube.credentials.identity import Credentials
from pdbctl.kube.events import EventSender
from pdbctl.model.values import Clock
from pdbctl.settings.model import Settings

LOOPS = (BudgetLoop, UserBudgetLookupLoop, ForeignPodLookupLoop, SurgeLoop, PinLoop)
# How many seconds each stage of a shutdown may take.
_FINISH_PASSES = 8.0
_FLUSH_EVENTS = 1.0
# A drain evicts pdbctl with the rest, and the API server calls it until its endpoint has gone.
_KEEP_ANSWERING = 5.0

log = structlog.get_logger()


async def run(settings: Settings, clock: Clock) -> None:
    credentials = Credentials(settings.apiserver, settings.kubeconfig, settings.context)
    async with Client(credentials) as client:
        await Controller(settings, client, clock).run()


class Controller:
    """Every replica runs the informers, the webhook and drains. Only the leader runs `LOOPS`."""

    def __init__(self, settings: Settings, client: Client, clock: Clock) -> None:
        metrics = Metrics()
        sources = Sources(client, metrics)
        stores = Stores(
            client,
            settings.config(clock()),
            sources,
            metrics,
            settings.interval,
            keeps_all=settings.follows_drains,
        )
        events = EventSender(client, clock, QueueMetrics(metrics, "events"), self._is_busy)
        self._context = Context(
            settings=settings,
            client=client,
            metrics=metrics,
            sources=sources,
            stores=stores,
            events=events,
            freshness=Freshness(client, sources, stores),
            detached=DetachedPods(sources, stores.config, settings.release(client.namespace)),
            pod_cache=PodCache(client, settings, sources, metrics),
            nodes=nodes.informer(sources, settings),
            clock=clock,
        )
        self._drains = DrainLoop(self._context)
        self._loops = [loop(self._context) for loop in LOOPS]
        self._leading = False
        self._stopped_at = math.inf
        host = urlsplit(client.server).netloc
        series = cache(metrics.requests.labels)  # `labels` is slow, and every request comes here
        client.on_response = lambda method, code: series(code, method, host).inc()
        metrics.leader.set_function(lambda: self._leading and client.may_write())

    async def run(self) -> None:
        settings = self._context.settings
        sources = self._context.sources
        async with AsyncExitStack() as stack:
            signals = stack.enter_context(anyio.open_signal_receiver(signal.SIGTERM, signal.SIGINT))
            if settings.http_address:
                registry = self._context.metrics.registry
                server = probes.serve(settings.http_address, registry, sources.unsynced)
                await stack.enter_async_context(server)
            on_every_replica: list[Callable[[], Coroutine[None, None, None]]] = [
                sources.run,
                self._context.pod_cache.run,
                self._drains.run,
                partial(windows.follow, self._context.stores, self._context.clock),
            ]
            if settings.webhook_address:
                evictions = await stack.enter_async_context(webhook.serve(self._context))
                on_every_replica.append(evictions.run)
            log.info(
                "started",
                version=__version__,
                server=self._context.client.server,
                dry_run=settings.dry_run,
            )
            async with anyio.create_task_group() as tasks:
                working = anyio.CancelScope()
                tasks.start_soon(self._stop_on, signals, working, tasks.cancel_scope)
                for job in on_every_replica:
                    tasks.start_soon(job)
                with working:
                    await self._work()
                if settings.webhook_address:
                    await anyio.sleep_until(self._stopped_at + _KEEP_ANSWERING)
                tasks.cancel_scope.cancel()
            log.info("stopped")

    async def _work(self) -> None:
        settings = self._context.settings
        client = self._context.client
        sources = self._context.sources
        await sources.synced.wait()
        if settings.leader_election and not settings.dry_run:
            elector = leadership.elector(client, settings, sources.list_after_a_rewind)
            client.may_write = elector.is_leading
            await elector.run(self._take_over)
        else:
            await self._lead()

    def _is_busy(self) -> bool:
        return any(len(loop.queue) for loop in self._loops if isinstance(loop, BudgetLoop))

    async def _take_over(self) -> None:
        begun = anyio.Event()
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._context.freshness.catch_up_on_own_budgets, begun)
            await begun.wait()
            await self._lead()
            tasks.cancel_scope.cancel()

    async def _lead(self) -> None:
        """Runs the leader's tasks until a shutdown. Losing the lease cancels it.

        The groups end from the inside out: the passes, then the probe, and last their Events.
        """
        self._leading = True
        try:
            async with anyio.create_task_group() as sending:
                sending.start_soon(self._context.events.run)
                async with anyio.create_task_group() as probing:
                    probing.start_soon(probe.run, self._context)
                    async with anyio.create_task_group() as working:
                        working.start_soon(self._drains.recorder.run)
                        for loop in self._loops:
                            working.start_soon(loop.run)
                    probing.cancel_scope.cancel()
                self._context.events.close()
                sending.cancel_scope.deadline = anyio.current_time() + _FLUSH_EVENTS
        finally:
            self._leading = False

    async def _stop_on(
        self,
        signals: AsyncIterator[signal.Signals],
        working: anyio.CancelScope,
        everything: anyio.CancelScope,
    ) -> None:
        async for number in signals:
            log.info("stopping", signal=number.name)
            if self._stopped_at != math.inf:  # a second signal
                everything.cancel()
            self._stopped_at = anyio.current_time()
            working.deadline = self._stopped_at + (_FINISH_PASSES if self._leading else 0)
            for loop in (*self._loops, self._drains):
                loop.stop()
