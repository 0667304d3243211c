"""The one cache of all pods, for following drains and for waking surge.

The main job must never need it, nor be killed for it. So it is not among the `Sources`, which
decide readiness and whether a write may go ahead, and it is dropped when memory runs short.
"""

import math
import mmap
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import anyio
import structlog
from msgspec.structs import replace

from pdbctl.controller import failures
from pdbctl.controller.metrics import Metrics
from pdbctl.controller.sources import Sources
from pdbctl.kube.client import Client
from pdbctl.kube.decoding import codecs
from pdbctl.kube.reader import Reader
from pdbctl.kube.transport.errors import ForbiddenError, KubeError
from pdbctl.model.objects import ObjectKey, Pod
from pdbctl.runtime.feed import Feed
from pdbctl.runtime.informer import Informer
from pdbctl.settings.model import Settings
from pdbctl.tracking.pods import PodIndex

_KIND = codecs.PODS.resource.kind
_SHARE_OF_THE_LIMIT = 0.8
_BYTES_FOR_A_POD = 2200  # with room for a relist; see docs/operating.md
_MIB = 2**20
_CHECK_EVERY_PODS = 200
_CHECK_EVERY_SECONDS = 5.0
_BETWEEN_TRIES = 3600.0

log = structlog.get_logger()


class PodChange(NamedTuple):
    old: Pod | None
    new: Pod | None
    is_late: bool  # only a list showed it

    @property
    def pod(self) -> Pod:
        pod = self.new or self.old
        assert pod
        return pod

    @property
    def matters(self) -> bool:
        """Whether a field that pdbctl keeps has changed. Most changes are to other fields."""
        if self.old is None or self.new is None:
            return True
        return replace(self.new, version=self.old.version) != self.old


class PodCache:
    """Each change is in `pods` before `changes` publishes it. The first list publishes none."""

    def __init__(
        self, client: Client, settings: Settings, sources: Sources, metrics: Metrics
    ) -> None:
        self.pods = PodIndex()
        self.changes: Feed[[PodChange]] = Feed()
        self.caught_up: Feed[[]] = Feed()
        self.dropped: Feed[[]] = Feed()
        self._client = client
        self._limit = settings.memory_limit
        self._informer: Informer[ObjectKey, Pod] | None = None
        self._following = anyio.CancelScope()
        self._relisted: list[PodChange] = []
        self._pods_handled = 0
        self._resident = 0  # bytes, at the last check
        self._has_warned = False
        wakes_surge = settings.webhook_address is not None and not settings.namespaced
        self._is_wanted = settings.follows_drains or wakes_surge
        if self._is_wanted:
            metrics.cache_synced.labels(_KIND).set_function(lambda: self.is_current)
            sources.rewound.subscribe(self._note_a_restore)

    @property
    def is_current(self) -> bool:
        return self._informer is not None and self._informer.is_current

    async def run(self) -> None:
        while self._is_wanted:
            try:
                await self._fill_while_there_is_room()
            except Exception:
                log.exception("pass_crashed", key="pods")
                self.dropped.publish()
            await anyio.sleep(_BETWEEN_TRIES)

    async def _fill_while_there_is_room(self) -> None:
        reader = Reader(self._client, codecs.PODS, on_seen=self._on_seen, retry_on_429=True)
        informer = Informer(reader, self._on_failure, lists_after_a_gap=False)
        informer.changes.subscribe(self._put)
        informer.listed.subscribe(self._on_listed)
        informer.caught_up.subscribe(self._on_caught_up)
        self._informer = informer
        self._pods_handled = 0

        try:
            async with anyio.create_task_group() as tasks:
                self._following = tasks.cancel_scope
                tasks.start_soon(informer.run)
                while self._limit:
                    await anyio.sleep(_CHECK_EVERY_SECONDS)
                    self._check_memory()
        finally:
            self._informer = None
            self.pods.clear()  # an old tracker refers to it until the next full collection
            self._relisted = []
            informer.store.clear()
        self.dropped.publish()
        await self._warn_of_the_limit(reader)

    def _on_seen(self, key: ObjectKey, pod: Pod) -> None:
        """Counts a pod as it is decoded, since a list takes its memory before any pod is put."""
        self._count_a_pod()

    def _put(self, key: ObjectKey, pod: Pod | None) -> None:
        assert self._informer
        self._count_a_pod()
        old = self.pods.put(key, pod)
        if not self._informer.has_listed or old is pod:
            return
        if self._informer.is_listing:
            self._relisted.append(PodChange(old, pod, is_late=True))
        else:
            self.changes.publish(PodChange(old, pod, is_late=False))

    def _on_listed(self) -> None:
        """Publishes a relist's changes, now that `pods` shows which lost pods were replaced."""
        assert self._informer
        log.info("cache_synced", kind=_KIND, objects=len(self._informer.store))
        changes = self._relisted
        self._relisted = []
        for change in changes:
            self.changes.publish(change)

    def _on_caught_up(self) -> None:
        self._has_warned = False
        self.caught_up.publish()

    def _on_failure(self, error: Exception) -> float:
        if not isinstance(error, ForbiddenError):
            return failures.report("cache_failed", error, kind=_KIND, server=self._client.server)
        if not self._has_warned:
            message = "Grant list and watch on pods. Retrying quietly."
            log.warning("drain_not_followed", error=str(error), message=message)
        self._has_warned = True
        return 0

    def _note_a_restore(self) -> None:
        if self._informer:
            self._informer.note_a_restore()

    def _count_a_pod(self) -> None:
        self._pods_handled += 1
        if self._pods_handled % _CHECK_EVERY_PODS == 0:
            self._check_memory()

    def _check_memory(self) -> None:
        if not self._limit:
            return
        self._resident = _resident_bytes()
        if self._resident >= self._limit * _SHARE_OF_THE_LIMIT:
            self._following.cancel()

    async def _warn_of_the_limit(self, reader: Reader[Pod]) -> None:
        """Logs the memory limit that would do: what is in use, and room for all pods besides."""
        count = 0
        with suppress(KubeError):
            count = await reader.count()
        resident = self._resident + count * _BYTES_FOR_A_POD
        needed = math.ceil(resident / _SHARE_OF_THE_LIMIT / _MIB)
        log.warning(
            "drain_not_followed",
            error=f"the cache of pods does not fit in 80% of {self._limit // _MIB} MiB",
            message=f"Raise the memory limit to {needed} MiB. Trying again in an hour.",
            memory_needed=needed * _MIB,
        )


def _resident_bytes() -> int:
    _total_pages, resident_pages = Path("/proc/self/statm").read_text().split()[:2]
    return int(resident_pages) * mmap.PAGESIZE
