"""The validating webhook on pods/eviction. Any error or doubt allows the eviction."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated

import anyio
import msgspec
import structlog
from aiohttp import web

from pdbctl.controller import failures, http
from pdbctl.controller.admission.certificate import Certificate
from pdbctl.controller.admission.evictions import Evictions
from pdbctl.controller.context import Context
from pdbctl.controller.metrics import QueueMetrics
from pdbctl.errors import UserError
from pdbctl.kube.decoding.wire import Wire
from pdbctl.kube.events import EventSender
from pdbctl.model.objects import ObjectKey

_LARGEST_BODY = 2**20
_DEADLINE = 4.0  # the API server waits for 5 s

log = structlog.get_logger()

_Name = Annotated[str, msgspec.Meta(max_length=253)]


class _Preconditions(Wire, frozen=True):
    uid: str | None = None


class _DeleteOptions(Wire, frozen=True):
    dry_run: tuple[str, ...] | None = None
    preconditions: _Preconditions | None = None


class _Eviction(Wire, frozen=True):
    delete_options: _DeleteOptions | None = None


class _Request(Wire, frozen=True):
    uid: _Name
    namespace: _Name = ""
    name: _Name = ""
    sub_resource: str = ""
    dry_run: bool | None = None
    object: _Eviction | None = None


class _Review(Wire, frozen=True):
    request: _Request


@asynccontextmanager
async def serve(context: Context) -> AsyncIterator[EventSender]:
    """Gives the sender of its Events, which must run on a standby too."""
    settings, metrics = context.settings, context.metrics
    assert settings.webhook_address
    if not settings.webhook_cert_dir:
        raise UserError("webhook_address needs webhook_cert_dir, a folder with tls.crt and tls.key")
    queue_metrics = QueueMetrics(metrics, "webhook-events")
    sender = EventSender(context.client, context.clock, queue_metrics, leader_only=False)
    evictions = Evictions(context, sender)

    async def review(request: web.Request) -> web.Response:
        with metrics.webhook.time():
            try:
                with anyio.fail_after(_DEADLINE) as deadline:
                    asked = msgspec.json.decode(await request.read(), type=_Review).request
            except (msgspec.DecodeError, UnicodeDecodeError, RecursionError, TimeoutError):
                return web.Response(status=400, text="expected an AdmissionReview\n")
            return _reply(asked, await _why_hold(evictions, asked, deadline.deadline))

    app = web.Application(client_max_size=_LARGEST_BODY)
    app.add_routes([web.post("/evictions", review)])
    tls = Certificate(settings.webhook_cert_dir).context
    async with http.serve(app, settings.webhook_address, "webhook_address", tls) as port:
        log.info("webhook_listening", port=port)
        yield sender


async def _why_hold(evictions: Evictions, asked: _Request, deadline: float) -> str | None:
    options = (asked.object.delete_options if asked.object else None) or _DeleteOptions()
    # `kubectl drain --dry-run=server` sets only the second.
    if asked.sub_resource != "eviction" or asked.dry_run or options.dry_run:
        return None
    uid = options.preconditions.uid if options.preconditions else None
    with structlog.contextvars.bound_contextvars(namespace=asked.namespace, pod=asked.name):
        try:
            with anyio.fail_after(deadline - anyio.current_time()):
                return await evictions.why_hold(ObjectKey(asked.namespace, asked.name), uid)
        except Exception as error:
            failures.report("webhook_failed", error)
            return None


def _reply(asked: _Request, why_hold: str | None) -> web.Response:
    # Drainers retry a 429, as they do a PDB's.
    refusal = {"status": {"code": 429, "reason": "TooManyRequests", "message": why_hold}}
    response = {"uid": asked.uid, "allowed": why_hold is None} | (refusal if why_hold else {})
    review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}
    return web.json_response(review)
