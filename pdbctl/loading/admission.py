"""Reading what may keep a controller from making a pod. What cannot be read becomes a note."""

import dataclasses
from collections.abc import Sequence
from contextlib import suppress

from pdbctl.creation.objects import Admission
from pdbctl.creation.quotas import Quota
from pdbctl.creation.webhooks import PodWebhook
from pdbctl.drain.snapshot import Snapshot
from pdbctl.kube.decoding import creation
from pdbctl.kube.transport.errors import ForbiddenError, KubeError, UnreadableError
from pdbctl.loading import dry_runs, stalls
from pdbctl.loading.reads import Reads
from pdbctl.model.objects import Pod

Quotas = dict[str, list[Quota]]  # by namespace


async def read(reads: Reads, snapshot: Snapshot, moving: Sequence[Pod], *, asks: bool) -> Admission:
    quotas = None
    note = "resourcequotas were not read, so none is taken to refuse a pod"
    with reads.if_permitted(note, KubeError):
        quotas = await _quotas(reads)
    webhooks = await _webhooks(reads, snapshot.all_pods())
    return Admission(quotas, webhooks, await dry_runs.answers(reads, snapshot, moving, asks=asks))


async def quotas_quietly(reads: Reads) -> Quotas | None:
    """The quotas, or None and no note if they cannot be read."""
    with suppress(ForbiddenError, UnreadableError):
        return await _quotas(reads)
    return None


async def _quotas(reads: Reads) -> Quotas:
    by_namespace: Quotas = {}
    async for quota in reads.each(creation.QUOTAS):
        by_namespace.setdefault(quota.namespace, []).append(quota)
    return by_namespace


async def _webhooks(reads: Reads, pods: list[Pod]) -> list[PodWebhook]:
    """The webhooks that these pods serve, and those that are down. No drain can harm another."""
    without = "no webhook is taken to refuse new pods"
    webhooks = []
    for codec in creation.POD_WEBHOOKS:
        for configured in await reads.all_if_permitted(codec, without, KubeError) or ():
            if isinstance(configured, str):
                name = f"{codec.resource.kind.lower()}/{configured}"
                reads.note(f"{name} cannot be decoded, so it is taken to refuse no pod")
                continue
            for listed in configured:
                webhook = await _with_backends(reads, listed)
                is_served = any(
                    pod.ready and pod.is_active and webhook.is_served_by(pod) for pod in pods
                )
                if is_served or await stalls.has_no_endpoint(reads, webhook.service):
                    webhooks.append(webhook)
    return webhooks


async def _with_backends(reads: Reads, webhook: PodWebhook) -> PodWebhook:
    service = "/".join(webhook.service)
    note = (
        f"the Service {service} may not be read, so the webhook {webhook.name} is taken to stay up"
    )
    with reads.if_permitted(note, KubeError):
        backends = await reads.get(creation.SERVICE_SELECTOR, *webhook.service)
        if backends is None and not await stalls.has_no_endpoint(reads, webhook.service):
            reads.note(
                f"the Service {service} does not show its pods, so the webhook {webhook.name} is "
                "taken to stay up"
            )
        return dataclasses.replace(webhook, backends=backends)
    return webhook
