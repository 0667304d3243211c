"""The reads behind one snapshot. What may not be read is left out, with a note."""

from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TypeVar

from pdbctl.drain.snapshot import MinReplicas, Snapshot
from pdbctl.errors import UserError
from pdbctl.kube.decoding import codecs
from pdbctl.kube.decoding.codecs import Codec
from pdbctl.kube.transport.errors import ForbiddenError, KubeError
from pdbctl.loading import autoscalers
from pdbctl.loading.source import ObjectSource, keep_all
from pdbctl.model.objects import Namespace, ObjectKey, Workload, WorkloadKey
from pdbctl.model.selectors import Selector
from pdbctl.policy.config import Config
from pdbctl.policy.scope import WHOLE_CLUSTER

T = TypeVar("T")


class Reads:
    """Reads within a scope. A command's subclass shows the notes and progress on the terminal."""

    def __init__(self, source: ObjectSource, config: Config, namespace: str | None) -> None:
        """It reads in that one namespace, or with None, in all that the config's scope covers."""
        self.source = source
        self.config = config
        self.namespace = namespace or ""
        self.read_in = [namespace] if namespace else config.scope.read_in
        self.notes: list[str] = []
        self.was_refused = False  # it went on without something, for want of a right

    def note(self, message: str, level: str = "note") -> None:
        """Keeps a note for the user. `level` is for the subclass that shows it."""
        self.notes.append(message)

    def progress(self, doing: str) -> AbstractContextManager[Callable[[], None]]:
        """Gives a function to call after each object, which here does nothing."""
        return nullcontext(lambda: None)

    def finished(self, snapshot: Snapshot) -> Snapshot:
        """The last step, once all is read. A cluster's snapshot needs none."""
        return snapshot

    @contextmanager
    def if_permitted(
        self, otherwise: str, tolerating: type[KubeError] = ForbiddenError
    ) -> Iterator[None]:
        """On an error of the kind `tolerating`, leaves the block and notes `otherwise`."""
        try:
            yield
        except tolerating as error:
            if isinstance(error, ForbiddenError):
                self.was_refused = True
            self.note(otherwise)

    async def get(self, codec: Codec[T], namespace: str, name: str) -> T | None:
        return await self.source.get(codec, ObjectKey(namespace, name))

    async def workload(self, key: WorkloadKey) -> Workload | None:
        codec = codecs.workloads(key.kind, self.config)
        return await self.get(codec, key.namespace, key.name)

    async def each(
        self, codec: Codec[T], selector: Selector | None = None, *, within: str | None = None
    ) -> AsyncIterator[T]:
        """Lists the objects in scope, or else all `within` one namespace or the `WHOLE_CLUSTER`."""
        if within is not None:
            async for item in self.source.each(codec, within, selector, keep_all):
                yield item
            return
        with self.progress(f"Reading {codec.resource.plural}") as advance:
            for namespace in self.read_in:
                async for item in self.source.each(codec, namespace, selector, self._is_in_scope):
                    advance()
                    yield item

    async def all_if_permitted(
        self, codec: Codec[T], without: str, tolerating: type[KubeError] = ForbiddenError
    ) -> list[T] | None:
        """Lists all in the cluster. If it may not, it gives None, and notes the consequence.

        `without` words that consequence, to finish the sentence "... may not be listed, so".
        """
        note = f"{codec.resource.plural} may not be listed, so {without}"
        with self.if_permitted(note, tolerating):
            return [item async for item in self.each(codec, within=WHOLE_CLUSTER)]
        return None

    async def namespaces(self) -> list[Namespace]:
        codec = codecs.namespaces(self.config)
        without = "labels and annotations are left out"
        if self.read_in == [WHOLE_CLUSTER]:
            return await self.all_if_permitted(codec, f"their {without}") or []
        namespaces = []
        for name in self.read_in:
            namespace: Namespace | None = Namespace(name, is_forbidden=True)
            with self.if_permitted(f"namespace {name} may not be read, so its {without}"):
                namespace = await self.get(codec, "", name)
            if namespace:
                namespaces.append(namespace)
            elif self.namespace:
                raise UserError(f"there is no namespace {name}")
        return namespaces

    async def shared_claims(
        self, claims: Iterable[ObjectKey], *, quietly: bool = False
    ) -> set[ObjectKey]:
        """Those of the claims that two nodes can mount at once.

        If claims may not be read, the rest count as not shared. A note says so, unless `quietly`.
        """
        shared = set()
        try:
            for key in dict.fromkeys(claims):
                if await self.source.get(codecs.CLAIM_IS_SHARED, key):
                    shared.add(key)
        except ForbiddenError:
            if not quietly:
                self.was_refused = True
                self.note("claims may not be read, so they are taken to rule surge out")
        return shared

    async def min_replicas(
        self, without: str, tolerating: type[KubeError] = ForbiddenError
    ) -> MinReplicas:
        note = f"horizontalpodautoscalers may not be listed, so {without}"
        with self.if_permitted(note, tolerating):
            minimums = [minimum async for minimum in self.each(codecs.MIN_REPLICAS)]
            return autoscalers.lowest(minimums)
        return {}

    def _is_in_scope(self, key: ObjectKey, item: object) -> bool:
        """A namespace that was asked for by name is read even if the config leaves it out."""
        return bool(self.namespace) or self.config.scope.covers(key.namespace)
