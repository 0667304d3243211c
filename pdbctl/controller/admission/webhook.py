"""The validating webhook on pods/eviction. It never fails a request: it allows, or says 429."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated

import anyio
import msgspec
import structlog
from aiohttp import web

from pdbctl.controller import failures, http
from pdbctl.controller.admission import probe
from pdbctl.controller.admission.bodies import LARGEST, Bodies
from pdbctl.controller.admission.certificate import Certificate
from pdbctl.controller.admission.decision import Request
from pdbctl.controller.admission.evictions import Evictions
from pdbctl.controller.context import Context
from pdbctl.controller.metrics import QueueMetrics
from pdbctl.errors import UserError
from pdbctl.kube.decoding.wire import Wire
from pdbctl.kube.events import EventSender
from pdbctl.model.objects import ObjectKey
from pdbctl.model.surge import READ_LIVE

# After 5 s the API server allows the eviction, and in a burst most of that goes on connecting.
_DEADLINE = 1.0
_FOR_A_BODY = 3.0
_FOR_A_LIVE_READ = 3.0
# A connection that is cut, or too slow, ends in an OSError.
_BAD_REQUEST = (
    msgspec.DecodeError,
    UnicodeDecodeError,
    RecursionError,
    OSError,
    web.RequestPayloadError,
)

log = structlog.get_logger()

_Name = Annotated[str, msgspec.Meta(max_length=253)]


class _Preconditions(Wire, frozen=True):
    uid: _Name | None = None


class _DeleteOptions(Wire, frozen=True):
    dry_run: tuple[str, ...] | None = None
    preconditions: _Preconditions | None = None


class _Metadata(Wire, frozen=True):
    annotations: dict[str, str] | None = None


class _Eviction(Wire, frozen=True):
    metadata: _Metadata = _Metadata()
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
async def serve(context: Context) -> AsyncIterator[Evictions]:
    """Serves the webhook. Yields the `Evictions` that decides for it, which the caller must run."""
    settings = context.settings
    metrics = context.metrics
    assert settings.webhook_address
    if not settings.webhook_cert_dir:
        raise UserError("webhook_address needs webhook_cert_dir, a folder with tls.crt and tls.key")
    queue_metrics = QueueMetrics(metrics, "webhook-events")
    sender = EventSender(context.client, context.clock, queue_metrics, leader_only=False)
    evictions = Evictions(context, sender)
    bodies = Bodies()
    probed = probe.pod_of(context)

    async def review(request: web.Request) -> web.Response:
        started = anyio.current_time()
        try:
            with anyio.fail_after(_FOR_A_BODY):
                asked = msgspec.json.decode(await bodies.read(request), type=_Review).request
        except _BAD_REQUEST:
            return web.Response(status=400, text="expected an AdmissionReview\n")
        if asked.dry_run and (asked.namespace, asked.name) == probed:
            return _reply(asked, {"allowed": True, "warnings": [probe.ANSWER]})
        why_hold = await _why_hold(evictions, asked, started)
        metrics.webhook.observe(anyio.current_time() - started)
        if not why_hold:
            return _reply(asked, {"allowed": True})
        # Drainers retry a 429, as they do a PDB's.
        refusal = {"code": 429, "reason": "TooManyRequests", "message": why_hold}
        return _reply(asked, {"allowed": False, "status": refusal})

    app = web.Application(client_max_size=LARGEST)
    app.add_routes([web.post("/evictions", review)])
    tls = Certificate(settings.webhook_cert_dir).context
    async with http.serve(app, settings.webhook_address, "webhook_address", tls) as port:
        log.info("webhook_listening", port=port)
        yield evictions


async def _why_hold(evictions: Evictions, asked: _Request, started: float) -> str | None:
    eviction = asked.object or _Eviction()
    options = eviction.delete_options or _DeleteOptions()
    # `kubectl drain --dry-run=server` says so only in the Eviction's deleteOptions.
    is_a_dry_run = bool(asked.dry_run or options.dry_run)
    if asked.sub_resource != "eviction" or is_a_dry_run:
        return None
    uid = options.preconditions.uid if options.preconditions else None
    reads_live = READ_LIVE in (eviction.metadata.annotations or ())
    request = Request(ObjectKey(asked.namespace, asked.name), uid, reads_live)
    deadline = started + (_FOR_A_LIVE_READ if reads_live else _DEADLINE)
    with structlog.contextvars.bound_contextvars(namespace=asked.namespace, pod=asked.name):
        try:
            return await evictions.why_hold(request, deadline)
        except Exception as error:
            failures.report("webhook_failed", error)
            message = "pdbctl could not decide, so the pod may go."
            log.warning("surge_skipped", node="", message=message)
            return None


def _reply(asked: _Request, response: dict[str, object]) -> web.Response:
    review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}
    return web.json_response(review | {"response": {"uid": asked.uid, **response}})
