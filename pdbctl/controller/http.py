"""Serving an aiohttp application for the length of a `with` block."""

import asyncio
import socket
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio
from aiohttp import web

from pdbctl.errors import UserError
from pdbctl.settings.parsers import Address

_BACKLOG = 1024  # a drain may evict hundreds of pods at once
# All that a socket holds is read before a handler can refuse it, so a socket may hold little.
_RECEIVE_BUFFER = 8192


@asynccontextmanager
async def serve(
    app: web.Application, address: Address, setting: str, tls: ssl.SSLContext | None = None
) -> AsyncIterator[int]:
    """Serves `app`, and yields its port. If it can't listen there, the error names `setting`."""
    # A small compressed body could stand for a large one.
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.5, auto_decompress=False)
    await runner.setup()
    server = None
    try:
        try:
            assert runner.server
            listen = asyncio.get_running_loop().create_server
            server = await listen(
                runner.server, address.host, address.port, ssl=tls, backlog=_BACKLOG
            )
        except OSError as error:
            wanted = f"{address.host or ''}:{address.port}"
            raise UserError(f"cannot listen on {wanted} ({setting}): {error.strerror}") from None
        for listener in server.sockets:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _RECEIVE_BUFFER)
        port = server.sockets[0].getsockname()[1]
        yield port
    finally:
        if server:
            server.close()
        with anyio.move_on_after(1, shield=True):
            await runner.cleanup()
