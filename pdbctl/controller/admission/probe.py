"""Finding out whether the API server reaches the webhook, which fails open and so in silence.

The leader tries a dry-run eviction of a pod that does not exist. The webhook answers that one name
with a warning, which the API server passes on even if someone else's webhook denies the request.
"""

from http import HTTPStatus

import anyio
import structlog

from pdbctl.controller import failures
from pdbctl.controller.context import Context
from pdbctl.kube import pods
from pdbctl.kube.transport.errors import ApiError
from pdbctl.model.objects import ObjectKey

ANSWER = "pdbctl answered its probe"
_PERIOD = 300.0
_AFTER_A_FAILURE = 15.0
_FAILURES_BEFORE_REPORTING = 2

log = structlog.get_logger()


def pod_of(context: Context) -> ObjectKey:
    """The pod that the probe names. It is named after the Lease, so no other release answers."""
    settings = context.settings
    namespace = settings.lease_namespace or context.client.namespace
    return ObjectKey(namespace, f"{settings.lease_name}-webhook-probe")


async def run(context: Context) -> None:
    if not context.settings.webhook_address or context.settings.dry_run:
        return
    gauge = context.metrics.webhook_reachable
    failed = 0  # how many times in a row
    try:
        while True:
            wait = _AFTER_A_FAILURE
            try:
                why_not = await _why_unreached(context)
            except Exception as error:  # it never got as far as the webhooks
                failures.report("pass_failed", error)
            else:
                if why_not is None:
                    if failed >= _FAILURES_BEFORE_REPORTING:
                        log.info("webhook_reachable")
                    failed = 0
                    wait = _PERIOD
                    gauge.series = lambda: [((), 1)]
                else:
                    failed += 1
                    if failed == _FAILURES_BEFORE_REPORTING:
                        _warn_that_it_is_unreachable(why_not)
                        gauge.series = lambda: [((), 0)]
            await anyio.sleep(wait)
    finally:
        gauge.series = tuple  # only the leader has a series


def _warn_that_it_is_unreachable(why: str) -> None:
    message = "The API server does not call the webhook, so surge holds no eviction."
    log.warning("webhook_unreachable", message=message, error=why)


async def _why_unreached(context: Context) -> str | None:
    pod = pod_of(context)
    try:
        await pods.try_evicting(context.client, pod.namespace, pod.name)
    except ApiError as error:
        if any(ANSWER in warning for warning in error.warnings):
            return None
        # RBAC and admission policies refuse a request before any validating webhook is asked.
        names_a_webhook = "webhook" in str(error).replace("webhook-probe", "")
        if not (error.code == HTTPStatus.NOT_FOUND or names_a_webhook):
            raise
        return str(error)
    return "a pod has the probe's name"
