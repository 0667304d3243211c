"""Reading one kind of object: one by name, all in pages, or their changes."""

import re
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager
from functools import partial
from typing import Generic

import aiohttp

from pdbctl.kube.client import Client
from pdbctl.kube.decoding import fields, pages, wire
from pdbctl.kube.decoding.codecs import POD_METADATA, Codec, Json, T, parse
from pdbctl.kube.transport import errors
from pdbctl.model.objects import ObjectKey
from pdbctl.model.selectors import Selector
from pdbctl.runtime.informer import Batch, ExpiredError
from pdbctl.runtime.turns import in_turns

_PAGE_DEADLINE = 60
_THROTTLED_ATTEMPTS = 5
_WATCH_GRACE = 5
_USUAL_START = re.compile(rb'\{"type":"([A-Z]+)","object":')
_METADATA_ONLY = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"


class Reader(Generic[T]):
    """Objects that `keep` turns down count as absent.

    `on_seen` gets each object of a list or a watch as it is decoded, even one that is deleted or
    that is not kept.

    `retry_on_429` sleeps, so no pass of a loop may ask for it.
    """

    def __init__(
        self,
        client: Client,
        codec: Codec[T],
        namespace: str = "",
        keep: Callable[[ObjectKey, T], bool] = lambda key, item: True,
        retry_on_429: bool = False,
        on_node: str = "",
        selector: Selector | None = None,
        on_seen: Callable[[ObjectKey, T], None] = lambda key, item: None,
    ) -> None:
        self._client = client
        self._codec = codec
        self._namespace = namespace
        self._keep = keep
        self._on_seen = on_seen
        self._on_node = on_node
        self._selector = selector
        self._retry_on_429 = retry_on_429

    def __str__(self) -> str:
        return str(self._codec.resource)

    async def get(self, key: ObjectKey) -> T | None:
        try:
            body = await self._client.request("get", self._codec.resource, key.namespace, key.name)
        except errors.NotFoundError:
            return None
        return self._codec.decode(body).item

    async def count(self) -> int:
        """How many objects there are, from a first page of one. It works only with no selector."""
        query = {"limit": 1}
        reply = await self._client.request(
            "list", self._codec.resource, self._namespace, query=query
        )
        return 1 + parse(reply, wire.CountedPage).metadata.remaining_item_count

    async def list(
        self, selector: Selector | None = None
    ) -> AsyncGenerator[Batch[ObjectKey, T], None]:
        # No resourceVersion: "0" may be stale, and it ignores the limit.
        query = {"limit": self._codec.page_size, **self._filters(selector)}
        position: dict[str, object] = {}
        accept = _METADATA_ONLY if self._codec is POD_METADATA else "application/json"
        attempts = _THROTTLED_ATTEMPTS if self._retry_on_429 else 1
        while True:
            attempt = partial(self._page, query | position, accept)
            batch, next_page = await errors.BACKOFF.retry(attempt, errors.if_throttled, attempts)
            yield batch
            if not next_page:
                return
            position = {"continue": next_page}

    async def each(self, selector: Selector | None = None) -> AsyncIterator[T]:
        async for page in self.list(selector):
            async for _, item in in_turns(page.items):
                if item is not None:
                    yield item

    @asynccontextmanager
    async def watch(
        self, version: int, seconds: int
    ) -> AsyncIterator[AsyncIterator[Batch[ObjectKey, T]]]:
        query = {
            "watch": "true",
            "resourceVersion": version,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": seconds,
            **self._filters(),
        }
        stream = partial(self._client.stream, query=query, timeout=seconds + _WATCH_GRACE)
        async with (
            stream("watch", self._codec.resource, self._namespace) as content,
            aclosing(_each_line(content, self._event)) as events,
        ):
            yield events

    def _filters(self, selector: Selector | None = None) -> dict[str, object]:
        filters: dict[str, object] = {}
        if labels := str(selector or self._selector or ""):
            filters["labelSelector"] = labels
        if self._on_node:
            filters["fieldSelector"] = f"spec.nodeName={self._on_node}"
        return filters

    async def _page(self, query: dict[str, object], accept: str) -> tuple[Batch[ObjectKey, T], str]:
        kept = []

        def take(raw: Json) -> None:
            key, _, item = self._codec.decode(raw)
            self._on_seen(key, item)
            if self._keep(key, item):
                kept.append((key, item))

        stream = partial(self._client.stream, query=query, accept=accept, timeout=_PAGE_DEADLINE)
        async with stream("list", self._codec.resource, self._namespace) as content:
            metadata = await pages.read(content, take)
        return Batch(fields.version(metadata), kept), metadata.next_page

    def _event(self, line: bytes) -> Batch[ObjectKey, T]:
        try:
            change, raw = _unwrap(line)
            if change == "ERROR":
                raise errors.from_status(f"watch {self}", raw)
            if change == "BOOKMARK":
                return Batch(fields.version(parse(raw, wire.Identified).metadata), [])
            key, version, item = self._codec.decode_echo(raw)
        except errors.UnreadableError as error:
            raise ExpiredError(f"an event was lost: {error}") from None
        self._on_seen(key, item)
        gone = not self._keep(key, item) or change == "DELETED"
        return Batch(version, [(key, None if gone else item)])


def _unwrap(line: bytes) -> tuple[str, Json]:
    """A watch event's type and object. The server's own layout saves a scan of the whole object."""
    start = _USUAL_START.match(line)
    if start and line.endswith(b"}}"):
        return start[1].decode(), line[start.end() : -1]
    event = parse(line, wire.WatchEvent)
    return event.type, event.object


async def _each_line(
    content: aiohttp.StreamReader, decode: Callable[[bytes], T]
) -> AsyncGenerator[T, None]:
    """aiohttp's own `readline` has a limit that a legal object can pass."""
    unfinished = bytearray()
    while chunk := await content.readany():
        *lines, rest = chunk.split(b"\n")
        if lines and unfinished:
            lines[0] = b"".join((unfinished, lines[0]))
            unfinished.clear()
        unfinished += rest
        if len(lines) > 1:
            async for line in in_turns(line for line in lines if line):
                yield decode(line)
        elif lines and lines[0]:  # the usual case, and too little work to take turns over
            yield decode(lines[0])
