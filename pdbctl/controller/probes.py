"""/healthz, /readyz and /metrics. They share the event loop, so an answer proves that it runs."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import prometheus_client as prometheus
import structlog
from aiohttp import web
from prometheus_client.aiohttp import make_aiohttp_handler

from pdbctl.controller import http
from pdbctl.settings.parsers import Address

log = structlog.get_logger()


@asynccontextmanager
async def serve(
    address: Address, registry: prometheus.CollectorRegistry, unsynced: Callable[[], list[str]]
) -> AsyncIterator[None]:
    async def healthz(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def readyz(_: web.Request) -> web.Response:
        if kinds := unsynced():
            return web.Response(status=503, text=f"not synced: {', '.join(kinds)}\n")
        return web.Response(text="ok\n")

    app = web.Application()
    handlers = {"/healthz": healthz, "/readyz": readyz, "/metrics": make_aiohttp_handler(registry)}
    app.add_routes(web.get(path, handler) for path, handler in handlers.items())
    async with http.serve(app, address, "http_address") as port:
        log.info("http_listening", port=port)
        yield
