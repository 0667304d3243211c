"""Serving an aiohttp application for the length of a `with` block."""

import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio
from aiohttp import web

from pdbctl.errors import UserError
from pdbctl.settings.parsers import Address

_BACKLOG = 1024  # a drain may evict hundreds of pods at once


@asynccontextmanager
async def serve(
    app: web.Application, address: Address, setting: str, tls: ssl.SSLContext | None = None
) -> AsyncIterator[int]:
    """Gives the port. `setting` is named if it can't be had."""
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.5)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, *address, ssl_context=tls, backlog=_BACKLOG).start()
        except OSError as error:
            wanted = f"{address.host or ''}:{address.port}"
            raise UserError(f"cannot listen on {wanted} ({setting}): {error.strerror}") from None
        yield runner.addresses[0][1]
    finally:
        with anyio.move_on_after(1, shield=True):
            await runner.cleanup()
