"""Finding out whether the API server reaches the webhook, which fails open and so in silence.

The leader tries a dry-run eviction of a pod that does not exist. The webhook answers that one name
with a warning, which the API server passes on even if someone else's webhook denies the request.
"""

import anyio
import structlog

from pdbctl.controller import failures
from pdbctl.controller.context import Context
from pdbctl.kube import pods
from pdbctl.kube.transport.errors import ApiError
from pdbctl.model.objects import ObjectKey

ANSWER = "pdbctl answered its probe"
_PERIOD, _AFTER_A_FAILURE = 300.0, 15.0
_FAILURES_BEFORE_REPORTING = 2

log = structlog.get_logger()


def pod_of(context: Context) -> ObjectKey:
    """It is named after the Lease, so that another release's webhook does not answer for this."""
    settings = context.settings
    return ObjectKey(
        settings.lease_namespace or context.client.namespace, f"{settings.lease_name}-webhook-probe"
    )


async def run(context: Context) -> None:
    if not context.settings.webhook_address or context.settings.dry_run:
        return
    gauge, failed = context.metrics.webhook_reachable, 0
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
                    failed, wait, gauge.series = 0, _PERIOD, lambda: [((), 1)]
                elif (failed := failed + 1) == _FAILURES_BEFORE_REPORTING:
                    message = (
                        "The API server does not call the webhook, so surge holds no eviction."
                    )
                    log.warning("webhook_unreachable", message=message, error=why_not)
                    gauge.series = lambda: [((), 0)]
            await anyio.sleep(wait)
    finally:
        gauge.series = tuple


async def _why_unreached(context: Context) -> str | None:
    try:
        await pods.try_evicting(context.client, *pod_of(context))
    except ApiError as error:
        if any(ANSWER in each for each in error.warnings):
            return None
        # RBAC and admission policies refuse a request before any validating webhook is asked.
        names_a_webhook = "webhook" in str(error).replace("webhook-probe", "")
        if not (error.code == 404 or names_a_webhook):
            raise
        return str(error)
    return "a pod has the probe's name"
