"""Reading what else may hold up a pod's eviction, or suffer from it.

All of it is optional. Any failure becomes a note, so that what PDBs block is still reported.
"""

from collections.abc import Collection, Iterable, Sequence

from msgspec.structs import replace

from pdbctl.drain.groups import controller_of
from pdbctl.drain.snapshot import Snapshot
from pdbctl.kube.decoding import codecs
from pdbctl.kube.transport.errors import KubeError
from pdbctl.loading.reads import Reads
from pdbctl.model.objects import EvictionWebhook, Node, ObjectKey, Pod
from pdbctl.model.selectors import Labels, Selector


async def added_to(
    snapshot: Snapshot, reads: Reads, nodes: Sequence[Node], drained: Collection[str]
) -> Snapshot:
    leaving = [pod for pod in snapshot.all_pods() if pod.node in drained]
    everywhere = await eviction_webhooks(reads)
    webhooks = {}
    for namespace in sorted({pod.namespace for pod in leaving}):
        webhooks[namespace] = await asked_about(reads, everywhere, namespace)
    jobs = await on_last_try(reads, jobs_of(leaving))
    return replace(snapshot, nodes=nodes, webhooks=webhooks, jobs_on_last_try=jobs)


async def eviction_webhooks(reads: Reads) -> list[EvictionWebhook]:
    without = "WebhookDown and EvictionWebhook are not checked"
    webhooks: list[EvictionWebhook] = []
    for codec in codecs.EVICTION_WEBHOOKS:
        for configured in await reads.all_if_permitted(codec, without, KubeError) or ():
            for webhook in configured or ():
                is_down = webhook.fails_closed and await has_no_endpoint(reads, webhook.service)
                webhooks.append(replace(webhook, is_down=is_down))
    return webhooks


async def asked_about(
    reads: Reads, webhooks: list[EvictionWebhook], namespace: str
) -> list[EvictionWebhook]:
    """The webhooks that are asked about evictions in that namespace."""
    labels: Labels = {"kubernetes.io/metadata.name": namespace}
    keys_selected_on = {
        term.key for webhook in webhooks for term in webhook.namespaces.requirements
    }
    if keys_selected_on - labels.keys():  # the name alone won't do, so the labels must be read
        note = f"namespace {namespace} may not be read, so webhooks are matched by its name alone"
        with reads.if_permitted(note, KubeError):
            labels = await reads.get(codecs.NAMESPACE_LABELS, "", namespace) or labels
    return [webhook for webhook in webhooks if webhook.namespaces.matches(labels)]


def jobs_of(pods: Iterable[Pod]) -> set[ObjectKey]:
    jobs = set[ObjectKey]()
    for pod in pods:
        kind, name = controller_of(pod)
        if pod.is_active and kind == "Job":
            jobs.add(ObjectKey(pod.namespace, name))
    return jobs


async def on_last_try(reads: Reads, jobs: Iterable[ObjectKey]) -> set[ObjectKey]:
    """Those of the Jobs that would fail if they lost one more pod."""
    with reads.if_permitted("jobs may not be read, so JobFails is not checked", KubeError):
        return {key for key in jobs if await reads.get(codecs.JOB_IS_ON_LAST_TRY, *key)}
    return set()


async def has_no_endpoint(reads: Reads, service: ObjectKey | None) -> bool:
    """Whether the Service has no ready endpoint. False for a URL, an ExternalName or any doubt."""
    if service is None:
        return False
    its_own = Selector.of({"kubernetes.io/service-name": service.name})
    about = f"the Service {'/'.join(service)} or its endpoints"
    note = f"{about} may not be read, so its webhook is taken to be up"
    with reads.if_permitted(note, KubeError):
        slices = reads.each(codecs.HAS_READY_ENDPOINT, its_own, within=service.namespace)
        if not any([has_one async for has_one in slices]):
            return not await reads.get(codecs.IS_EXTERNAL_NAME, *service)
    return False
