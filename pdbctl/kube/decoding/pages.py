"""Splitting one page of a list into its items as it arrives, since a page can be 300 MB.

A page that fits in one block is split by one call of the decoder. A larger one is walked here, but
only its outer object and its array of items: the decoder finds where each value ends. So neither
the memory nor the work in Python grows with what is inside the items. A page that is cut short or
malformed is an error, never a shorter list.
"""

import re
from collections.abc import Awaitable, Callable

import aiohttp
import anyio.lowlevel
import msgspec

from pdbctl.kube.decoding import wire
from pdbctl.kube.decoding.codecs import Json, parse
from pdbctl.kube.transport.errors import UnreadableError

BLOCK = 3 * 2**20  # other tasks get a turn between two blocks
_CHUNK = 2**18
_NOT_SPACE = re.compile(rb"\S")
_ANY_VALUE = msgspec.json.Decoder(msgspec.Raw)
# The decoder tells where a value ends only by objecting to what follows. It counts from 1.
_WHAT_FOLLOWS = re.compile(r"trailing characters \(byte (\d+)\)")


async def read(content: aiohttp.StreamReader, take: Callable[[Json], None]) -> wire.Identity:
    """Gives each item to `take`, and returns the page's own metadata."""
    body = _Body(content)
    await body.fill()
    if content.at_eof():  # the usual page, which one call of the decoder splits
        page = parse(body.buffer, wire.Page)
        for item in page.items or ():
            take(item)
        return page.metadata
    return await _read_in_blocks(body, take)


async def _read_in_blocks(body: "_Body", take: Callable[[Json], None]) -> wire.Identity:
    fields: dict[str, msgspec.Raw] = {}  # the page, less its items

    async def read_item() -> None:
        take(await body.value())

    async def read_field() -> None:
        name = parse(await body.value(), str)
        await body.expect(b":")
        if name == "items" and await body.peek() == b"[":
            await body.each_member(b"[", b"]", read_item)
            fields[name] = msgspec.Raw(b"[]")
        else:
            fields[name] = msgspec.Raw(await body.value())

    await body.each_member(b"{", b"}", read_field)
    return parse(msgspec.json.encode(fields), wire.Page).metadata


class _Body:
    """JSON that is still arriving. It holds one block, and the value that the last one cut."""

    def __init__(self, content: aiohttp.StreamReader) -> None:
        self._content = content
        self._position = 0
        self.buffer = bytearray()

    async def fill(self) -> None:
        """Drops what has been consumed, and reads one more block."""
        await anyio.lowlevel.checkpoint()
        del self.buffer[: self._position]
        self._position = 0
        full = len(self.buffer) + BLOCK
        while len(self.buffer) < full:
            chunk = await self._content.read(_CHUNK)
            if not chunk:
                break
            self.buffer += chunk

    async def each_member(
        self, opening: bytes, closing: bytes, read_one: Callable[[], Awaitable[None]]
    ) -> None:
        """Reads an object or an array."""
        await self.expect(opening)
        if await self.peek() != closing:
            await read_one()
        while await self.peek() != closing:
            await self.expect(b",")
            await read_one()
        await self.expect(closing)

    async def value(self) -> bytes:
        """The next value, undecoded. In a page, something follows each one."""
        await self.peek()
        while True:
            try:
                _ANY_VALUE.decode(memoryview(self.buffer)[self._position :])
                fault = "it ends early"
            except (msgspec.DecodeError, RecursionError) as error:
                fault = str(error)
            if follows := _WHAT_FOLLOWS.search(fault):
                start = self._position
                self._position += int(follows[1]) - 1
                return bytes(memoryview(self.buffer)[start : self._position])
            await self._read_on(fault)

    async def peek(self) -> bytes:
        """The next byte that is not white space."""
        while not (mark := _NOT_SPACE.search(self.buffer, self._position)):
            await self._read_on("it ends early")
        self._position = mark.start()
        return mark[0]

    async def expect(self, mark: bytes) -> None:
        if await self.peek() != mark:
            raise _unreadable(f"expected '{mark.decode()}'")
        self._position += 1

    async def _read_on(self, fault: str) -> None:
        """Reads another block, which may mend `fault`. With none left, it raises the fault."""
        if self._content.at_eof():
            raise _unreadable(fault)
        await self.fill()


def _unreadable(fault: str) -> UnreadableError:
    return UnreadableError(f"cannot decode the API server's answer: {fault}")
