"""The informers: one for each kind that some loop has asked for, in each scope.

A *scope* is the whole cluster, whose name is empty, or with `namespaced`, one namespace.
"""

from collections import defaultdict
from collections.abc import Callable
from http import HTTPStatus
from typing import Any

import anyio
import structlog

from pdbctl.controller import failures
from pdbctl.controller.metrics import Metrics
from pdbctl.kube.client import Client
from pdbctl.kube.decoding.codecs import Codec, T
from pdbctl.kube.reader import Reader
from pdbctl.kube.transport import errors
from pdbctl.kube.transport.resources import Resource
from pdbctl.model.objects import ObjectKey
from pdbctl.model.selectors import Selector
from pdbctl.runtime.feed import Feed
from pdbctl.runtime.informer import Informer, ListerWatcher

log = structlog.get_logger()


class Sources:
    """Informers are added before `run`. A scope is synced once each required one has listed."""

    def __init__(self, client: Client, metrics: Metrics) -> None:
        self._client = client
        self._metrics = metrics
        self._scopes: defaultdict[str, dict[str, Informer[ObjectKey, Any]]] = defaultdict(dict)
        self._unlisted: defaultdict[str, list[str]] = defaultdict(list)  # the required kinds
        self.synced = anyio.Event()  # set by the first scope, so one that fails holds up no other
        self.first_listed: Feed[[str, list[str]]] = Feed()  # a scope, and the kinds it still lacks
        self.caught_up: Feed[[]] = Feed()  # some informer has become current
        self.rewound: Feed[[]] = Feed()  # etcd may have been restored

    def informer(self, kind: str, scope: str = "") -> Informer[ObjectKey, Any]:
        return self._scopes[scope][kind]

    def add(
        self,
        codec: Codec[T],
        keep: Callable[[ObjectKey, T], bool],
        scope: str = "",
        *,
        optional: bool = False,
        selector: Selector | None = None,
        name: str = "",
        on_seen: Callable[[ObjectKey, T], None] = lambda key, item: None,
    ) -> Informer[ObjectKey, T]:
        """An optional kind may lack its CRD or its permission: that gets one warning.

        An informer is known by its kind, or by `name` if it has only some objects of that kind.
        `on_seen` gets every object that is read, even one that is deleted or that is not kept.
        """
        reader = Reader(
            self._client,
            codec,
            scope,
            keep=keep,
            on_seen=on_seen,
            retry_on_429=True,
            selector=selector,
        )
        resource = codec.resource._replace(kind=name or codec.resource.kind)
        return self.add_source(resource, reader, scope, optional=optional)

    def add_source(
        self,
        resource: Resource,
        source: ListerWatcher[ObjectKey, T],
        scope: str,
        *,
        optional: bool = False,
    ) -> Informer[ObjectKey, T]:
        kind = resource.kind
        unlisted = self._unlisted[scope]
        assert kind not in self._scopes[scope], f"share the informer: sources.informer({kind!r})"
        warned_of: set[int] = set()  # HTTP codes, since it last worked

        def on_failure(error: Exception) -> float:
            if not (optional and isinstance(error, errors.NotFoundError | errors.ForbiddenError)):
                return self.report(kind, scope, error)
            if error.code not in warned_of:
                warned_of.add(error.code)
                missing = error.code == HTTPStatus.NOT_FOUND
                hint = f"Is the {kind} CRD installed?" if missing else "Grant the permission."
                message = f"{hint} Retrying quietly."
                log.warning(f"{resource.plural}_unavailable", error=str(error), message=message)
            return 0

        def on_listed() -> None:
            log.info("cache_synced", kind=kind, objects=len(informer.store), **_named(scope))
            if kind in unlisted:
                unlisted.remove(kind)
                if not unlisted:
                    self.synced.set()
                self.first_listed.publish(scope, unlisted)

        informer = Informer(source, on_failure)
        self._scopes[scope][kind] = informer
        informer.listed.subscribe(on_listed)
        informer.caught_up.subscribe(warned_of.clear)
        informer.caught_up.subscribe(self.caught_up.publish)
        if not optional:
            unlisted.append(kind)
        self._metrics.cache_synced.labels(kind).set_function(
            lambda: all(informers[kind].is_current for informers in self._scopes.values())
        )
        return informer

    def report(self, kind: str, scope: str, error: Exception) -> float:
        server = self._client.server
        return failures.report("cache_failed", error, kind=kind, server=server, **_named(scope))

    def list_after_a_rewind(self) -> None:
        message = "etcd was restored, or the Lease was deleted. Listing everything again."
        log.info("history_went_backwards", message=message)
        for informers in self._scopes.values():
            for informer in informers.values():
                informer.note_a_restore()
        self.rewound.publish()

    def is_synced(self, scope: str) -> bool:
        return not self._unlisted.get(scope)

    def has_missed_a_change_in(self, scope: str, namespace: str) -> bool:
        """Whether a subscriber has crashed on a change to the namespace, or to anything in it."""
        missed = (key for informer in self._scopes[scope].values() for key in informer.undelivered)
        return any(namespace == (key.namespace or key.name) for key in missed)

    def unsynced(self) -> list[str]:
        """The kinds that are still lacking in the scope that is closest to being synced."""
        return min(self._unlisted.values(), key=len, default=[])

    async def run(self) -> None:
        async with anyio.create_task_group() as tasks:
            for informers in self._scopes.values():
                for informer in informers.values():
                    tasks.start_soon(informer.run)


def _named(scope: str) -> dict[str, str]:
    return {"namespace": scope} if scope else {}
