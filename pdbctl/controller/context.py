"""What the loops share, and the class that each of them extends."""

import random
from abc import abstractmethod
from collections.abc import AsyncIterator, Iterable
from typing import NamedTuple

import structlog

from pdbctl.controller import failures
from pdbctl.controller.detached import DetachedPods
from pdbctl.controller.freshness import Freshness
from pdbctl.controller.metrics import Metrics, QueueMetrics
from pdbctl.controller.pod_cache import PodCache
from pdbctl.controller.sources import Sources
from pdbctl.controller.stores import Stores
from pdbctl.inventory.view import NamespaceView
from pdbctl.kube.client import Client
from pdbctl.kube.decoding.codecs import POD_METADATA
from pdbctl.kube.events import EventSender
from pdbctl.kube.transport.errors import KubeError
from pdbctl.loading.reads import Reads
from pdbctl.loading.source import ClusterSource
from pdbctl.model.objects import Node, ObjectKey, PodMetadata, WorkloadKey
from pdbctl.model.selectors import Selector
from pdbctl.model.values import Clock
from pdbctl.runtime.informer import Informer
from pdbctl.runtime.loop import Loop, Result, Retry
from pdbctl.runtime.queue import K
from pdbctl.settings.model import Settings

log = structlog.get_logger()


class Context(NamedTuple):
    settings: Settings
    client: Client
    metrics: Metrics
    sources: Sources
    stores: Stores
    events: EventSender
    freshness: Freshness
    detached: DetachedPods
    pod_cache: PodCache
    nodes: Informer[ObjectKey, Node] | None  # None if drains are not followed
    clock: Clock

    def reads_in(self, namespace: str) -> Reads:
        return Reads(ClusterSource(self.client), self.stores.config, namespace)

    def pods(self, namespace: str, selector: Selector | None = None) -> AsyncIterator[PodMetadata]:
        return self.reads_in(namespace).each(POD_METADATA, selector, within=namespace)


class ControlLoop(Loop[K]):
    """A loop with its own `workqueue_*` series, whose failed requests are logged and retried."""

    def __init__(self, name: str, context: Context, most_workers: int | None = None) -> None:
        settings = context.settings
        workers = min(settings.workers, most_workers or settings.workers)
        super().__init__(QueueMetrics(context.metrics, name), workers, settings.interval)
        self.context = context
        self.follow(context.stores.opened, lambda view: list(self.keys_in(view)), backlog=True)

    def all_keys(self) -> Iterable[K]:
        for store in self.context.stores:
            yield from list(self.keys_in(store))

    def keys_in(self, view: NamespaceView) -> Iterable[K]:
        """The loop's keys in one namespace. A loop with other keys overrides `all_keys` instead."""
        return ()

    @abstractmethod
    def log_fields(self, key: K) -> dict[str, str]:
        """What each log line of a pass says about its key."""

    async def attempt(self, key: K) -> Result:
        fields = self.log_fields(key)
        structlog.contextvars.bind_contextvars(**fields, reconcile_id=random.randbytes(6).hex())
        try:
            return await self.reconcile(key)
        except KubeError as error:
            if error.is_expected_race:
                log.info("pass_lost_a_race", error=str(error))
            else:
                failures.report("pass_failed", error)
            return Retry(hold_for=error.retry_after)


class WorkloadLoop(ControlLoop[WorkloadKey]):
    def log_fields(self, key: WorkloadKey) -> dict[str, str]:
        return {"namespace": key.namespace, "kind": key.kind, "workload": key.name}
