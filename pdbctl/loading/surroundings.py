"""What a look at a draining node needs and no cache has: webhooks, autoscalers, claims and Jobs.

A *look* is one pass of the controller over a node, and makes no request. `with_answers` names each
read as a `Need`, and the caller's `ask` gives the answer that it has kept, or None. The caller then
makes the missing reads and looks again. One answer may lead to further needs.
"""

from collections.abc import Awaitable, Callable, Hashable
from typing import Any, NamedTuple

from msgspec.structs import replace

from pdbctl.drain.snapshot import MinReplicas, Snapshot
from pdbctl.kube.transport.errors import KubeError
from pdbctl.loading import stalls
from pdbctl.loading.claims import claims_of_use_to_surge
from pdbctl.loading.reads import Reads
from pdbctl.model.objects import EvictionWebhook, ObjectKey, WorkloadKey


class Need(NamedTuple):
    """One read. Nodes that have the same need share its answer."""

    read: Callable[[Reads, Any], Awaitable[Any]]
    namespace: str = ""
    about: Hashable = None  # the second argument of `read`


def with_answers(snapshot: Snapshot, node: str, ask: Callable[[Need], Any]) -> Snapshot:
    webhooks: dict[str, list[EvictionWebhook]] = {}
    minimums: dict[WorkloadKey, int] = {}
    shared_claims = set[ObjectKey]()
    for namespace, store in snapshot.stores.items():
        if everywhere := ask(Need(all_webhooks)):
            webhooks[namespace] = ask(Need(_webhooks_asked, namespace, everywhere)) or []
        # Autoscalers and claims bear only on the fix for a PDB's block, so are read only for one.
        is_shut = any(budget.status.disruptions_allowed <= 0 for budget in store.budgets.values())
        if is_shut or any(len(group.budgets) > 1 for group in snapshot.pods[namespace]):
            minimums |= ask(Need(_minimums, namespace)) or {}
            claims = _claims_in(snapshot, namespace)
            shared_claims.update(key for key in claims if ask(Need(_is_shared, namespace, key)))
    here = (pod for pod in snapshot.all_pods() if pod.node == node)
    jobs = {key for key in stalls.jobs_of(here) if ask(Need(_is_on_last_try, key.namespace, key))}
    return replace(
        snapshot,
        webhooks=webhooks,
        min_replicas=minimums,
        shared_claims=shared_claims,
        jobs_on_last_try=jobs,
    )


def _claims_in(snapshot: Snapshot, namespace: str) -> list[ObjectKey]:
    here = (
        workload for key, workload in snapshot.deployments.items() if key.namespace == namespace
    )
    claims = claims_of_use_to_surge(snapshot, here)
    return claims.surge_on + claims.surge_off


async def all_webhooks(reads: Reads, _: None) -> tuple[EvictionWebhook, ...]:
    return tuple(await stalls.eviction_webhooks(reads))


async def _webhooks_asked(
    reads: Reads, among: tuple[EvictionWebhook, ...]
) -> list[EvictionWebhook]:
    return await stalls.asked_about(reads, list(among), reads.namespace)


async def _minimums(reads: Reads, _: None) -> MinReplicas:
    without = "the fix may not hold at an autoscaler's minimum"
    return await reads.min_replicas(without, tolerating=KubeError)


async def _is_shared(reads: Reads, claim: ObjectKey) -> bool:
    """Whether two nodes can mount the claim.

    Without surge the chart grants no right on claims, which then bear only on advice.
    """
    return bool(await reads.shared_claims([claim], quietly=not reads.config.has_webhook))


async def _is_on_last_try(reads: Reads, job: ObjectKey) -> bool:
    return bool(await stalls.on_last_try(reads, [job]))
