"""The informers, one for each kind of object that some loop has asked for."""

from collections.abc import Callable
from typing import Any

import anyio
import structlog

from pdbctl.controller import failures
from pdbctl.controller.metrics import Metrics
from pdbctl.kube import errors
from pdbctl.kube.client import Client
from pdbctl.kube.codecs import Codec, T
from pdbctl.kube.reader import Reader
from pdbctl.model.objects import ObjectKey
from pdbctl.runtime.feed import Feed
from pdbctl.runtime.informer import Informer

log = structlog.get_logger()


class Sources:
    """Informers are added before `run`. The loops start once each required one has listed."""

    def __init__(self, client: Client, metrics: Metrics) -> None:
        self._client = client
        self._metrics = metrics
        self._informers: dict[str, Informer[ObjectKey, Any]] = {}
        self._required: list[str] = []
        self.synced = anyio.Event()
        self.caught_up: Feed[[]] = Feed()  # any of them has

    def __getitem__(self, kind: str) -> Informer[ObjectKey, Any]:
        return self._informers[kind]

    def add(
        self, codec: Codec[T], keep: Callable[[ObjectKey, T], bool], *, optional: bool = False
    ) -> Informer[ObjectKey, T]:
        """An optional kind may lack its CRD or its permission: that gets one warning."""
        kind, plural = codec.resource.kind, codec.resource.plural
        assert kind not in self._informers, f"share the informer: sources[{kind!r}]"
        warned_of: set[int] = set()  # HTTP codes, since it last worked

        def on_failure(error: Exception) -> float:
            if not (optional and isinstance(error, errors.NotFoundError | errors.ForbiddenError)):
                return self.report(kind, error)
            if error.code not in warned_of:
                warned_of.add(error.code)
                missing = error.code == 404
                hint = f"Is the {kind} CRD installed?" if missing else "Grant the permission."
                message = f"{hint} Retrying quietly."
                log.warning(f"{plural}_unavailable", error=str(error), message=message)
            return 0

        def on_listed() -> None:
            log.info("cache_synced", kind=kind, objects=len(informer.store))
            if not self.unsynced():
                self.synced.set()

        reader = Reader(self._client, codec, keep=keep, retry_on_429=True)
        informer = self._informers[kind] = Informer(reader, on_failure)
        informer.listed.subscribe(on_listed)
        informer.caught_up.subscribe(warned_of.clear)
        informer.caught_up.subscribe(self.caught_up.publish)
        self._required += [] if optional else [kind]
        self._metrics.cache_synced.labels(kind).set_function(lambda: informer.is_current)
        return informer

    def report(self, kind: str, error: Exception) -> float:
        return failures.report("cache_failed", error, kind=kind, server=self._client.server)

    def has_missed_a_change_in(self, namespace: str) -> bool:
        missed = (key for informer in self._informers.values() for key in informer.undelivered)
        return any(namespace == (key.namespace or key.name) for key in missed)

    def unsynced(self) -> list[str]:
        return [kind for kind in self._required if not self[kind].has_listed]

    async def run(self) -> None:
        async with anyio.create_task_group() as tasks:
            for informer in self._informers.values():
                tasks.start_soon(informer.run)
