"""Where objects come from. The other source is a dump, in dump_reads.py."""

from collections.abc import AsyncIterator, Callable
from typing import Protocol, TypeVar

from pdbctl.kube.client import Client
from pdbctl.kube.decoding.codecs import Codec
from pdbctl.kube.reader import Reader
from pdbctl.kube.transport.resources import PODS, Resource
from pdbctl.loading import rights
from pdbctl.model.objects import ObjectKey
from pdbctl.model.selectors import Selector

T = TypeVar("T")
Keep = Callable[[ObjectKey, T], bool]


def keep_all(key: ObjectKey, item: object) -> bool:
    return True


class ObjectSource(Protocol):
    async def get(self, codec: Codec[T], key: ObjectKey) -> T | None:
        """None if there is no such object."""

    def each(
        self, codec: Codec[T], namespace: str, selector: Selector | None, keep: Keep[T]
    ) -> AsyncIterator[T]:
        """Lists the objects of one namespace, or with an empty one, of the whole cluster."""

    async def is_served(self, resource: Resource) -> bool:
        """Whether the cluster has that custom resource at all."""


class ClusterSource:
    def __init__(self, client: Client) -> None:
        self._client = client

    async def get(self, codec: Codec[T], key: ObjectKey) -> T | None:
        return await Reader(self._client, codec).get(key)

    def each(
        self, codec: Codec[T], namespace: str, selector: Selector | None, keep: Keep[T]
    ) -> AsyncIterator[T]:
        return Reader(self._client, codec, namespace, keep).each(selector)

    async def is_served(self, resource: Resource) -> bool:
        return await rights.is_served(self._client, resource)

    async def try_creating(self, namespace: str, pod: object) -> None:
        """A dry run, which stores nothing. It raises what a real create would."""
        await self._client.request("create", PODS, namespace, body=pod, query={"dryRun": "All"})
