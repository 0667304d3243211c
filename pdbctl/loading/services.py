"""Reading the Services that a surge would leave without a pod."""

from collections import defaultdict

from msgspec.structs import replace

from pdbctl.drain.snapshot import Snapshot
from pdbctl.kube.decoding import codecs
from pdbctl.loading.reads import Reads
from pdbctl.model.objects import Service
from pdbctl.surge.eligibility import asks_for_surge


async def added_to(snapshot: Snapshot, reads: Reads) -> Snapshot:
    """The snapshot with its Services, which are listed only if some Deployment would be surged."""
    if not (reads.config.has_webhook and _any_asks_for_surge(snapshot)):
        return snapshot
    by_namespace = defaultdict[str, list[Service]](list)
    with reads.if_permitted("services may not be listed, so SelectedByHash is not checked"):
        async for service in reads.each(codecs.SERVICES_BY_HASH):
            if service:
                by_namespace[service.namespace].append(service)
    return replace(snapshot, services_by_hash=dict(by_namespace))


def _any_asks_for_surge(snapshot: Snapshot) -> bool:
    return any(
        asks_for_surge(snapshot.stores[key.namespace], deployment)
        for key, deployment in snapshot.deployments.items()
    )
