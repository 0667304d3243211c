"""Splitting one page of a list into its items as it arrives, since a page can be 300 MB."""

import re
from collections.abc import AsyncIterator, Callable

import aiohttp
import anyio.lowlevel

from pdbctl.kube.decoding import wire
from pdbctl.kube.decoding.codecs import Json, parse

BLOCK = 3 * 2**20
_BRACES_BETWEEN_YIELDS = 10_000
# Everything up to and including the next brace that is not inside a string.
_TO_NEXT_BRACE = re.compile(rb'(?:[^"{}]++|"(?:[^"\\]++|\\.)*+")*+([{}])')


async def read(content: aiohttp.StreamReader, take: Callable[[Json], None]) -> wire.Identity:
    """Gives each item to `take`, and returns the page's own metadata."""
    buffer = bytearray()
    await _fill(buffer, content)
    if content.at_eof():  # the usual page, which the decoder splits far faster
        page = parse(buffer, wire.Page)
        for item in page.items or ():
            take(item)
        return page.metadata
    rest = bytearray()
    async for raw in _items(buffer, content, rest):
        take(raw)
    return parse(rest, wire.Page).metadata


async def _items(
    buffer: bytearray, content: aiohttp.StreamReader, rest: bytearray
) -> AsyncIterator[bytes]:
    """An item is an object in an array, one level inside the page. All else goes to `rest`."""
    depth = position = braces = 0
    in_item = False
    while True:
        while match := _TO_NEXT_BRACE.match(buffer, position):
            position, opens = match.end(), match[1] == b"{"
            depth += 1 if opens else -1
            if opens and depth == 2 and not buffer[: position - 1].rstrip().endswith(b":"):
                rest += buffer[: position - 1] + b"0"  # so that `rest` stays valid JSON
                del buffer[: position - 1]
                position, in_item = 1, True
            elif in_item and depth == 1:
                yield bytes(buffer[:position])
                del buffer[:position]
                position, in_item = 0, False
            if (braces := braces + 1) % _BRACES_BETWEEN_YIELDS == 0:
                await anyio.lowlevel.checkpoint()
        if content.at_eof():
            rest += buffer
            return
        await _fill(buffer, content)


async def _fill(buffer: bytearray, content: aiohttp.StreamReader) -> None:
    await anyio.lowlevel.checkpoint()
    full = len(buffer) + BLOCK
    while len(buffer) < full and (chunk := await content.read(2**18)):
        buffer += chunk
