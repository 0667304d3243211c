"""/healthz, /readyz and /metrics. They share the control loop, so an answer proves that it runs."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import anyio
import prometheus_client as prometheus
import structlog
from aiohttp import web

from pdbctl.core.errors import UserError
from pdbctl.settings.model import Address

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

    async def metrics(_: web.Request) -> web.Response:
        content_type = {"Content-Type": "text/plain; version=0.0.4; charset=utf-8"}
        return web.Response(body=prometheus.generate_latest(registry), headers=content_type)

    app = web.Application()
    app.add_routes(
        [web.get("/healthz", healthz), web.get("/readyz", readyz), web.get("/metrics", metrics)]
    )
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.5)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, address.host, address.port).start()
        except OSError as error:
            wanted = f"{address.host or ''}:{address.port}"
            raise UserError(f"cannot listen on {wanted} (http_address): {error.strerror}") from None
        log.info("http_listening", port=runner.addresses[0][1])
        yield
    finally:
        with anyio.move_on_after(1, shield=True):
            await runner.cleanup()
