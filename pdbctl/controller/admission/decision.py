"""Deciding on one eviction from live reads, and detaching the pod if that is the answer."""

from http import HTTPStatus
from typing import NamedTuple

import anyio
import structlog
from msgspec.structs import replace

from pdbctl.controller.context import Context
from pdbctl.drain.outcome import Surges, outcome_of
from pdbctl.drain.snapshot import Snapshot
from pdbctl.kube import events, pods
from pdbctl.kube.decoding import codecs
from pdbctl.kube.events import EventSender
from pdbctl.kube.transport import errors
from pdbctl.loading import surges
from pdbctl.loading.reads import Reads
from pdbctl.model.objects import Node, ObjectKey, Pod, Workload, WorkloadKey
from pdbctl.runtime.bucket import TokenBucket
from pdbctl.surge import eligibility, marks, owners, states
from pdbctl.surge.answer import Hold

# Any pod could call the webhook, so surges off a draining node are limited.
_BURST = 10
_SECONDS_BETWEEN = 10.0

log = structlog.get_logger()


class Request(NamedTuple):
    pod: ObjectKey
    uid: str | None  # the eviction's precondition
    reads_live: bool  # it asks not to be answered from the cache, as pdbctl's own evictions do


class Decider:
    def __init__(self, context: Context, sender: EventSender) -> None:
        self._context = context
        self._sender = sender
        self._off_a_drain = TokenBucket(_BURST, _SECONDS_BETWEEN)
        self._deciding: set[WorkloadKey] = set()  # only Deployments of several replicas

    async def decide(self, request: Request, candidates: list[Workload]) -> str | None:
        """What to tell the drainer, or None to let the pod go. A request only names the pod."""
        reads = self._context.reads_in(request.pod.namespace)
        pod = await reads.get(codecs.PODS, request.pod.namespace, request.pod.name)
        if pod is None or request.uid not in (None, pod.uid):
            return None
        if not (pod.ready and pod.is_active):
            return None
        structlog.contextvars.bind_contextvars(node=pod.node)
        self._context.stores[pod.namespace].saw_priority(pod.priority_class, pod.priority)
        if pod.is_detached:
            return await self._for_a_detached_pod(reads, pod, request)
        its_owners = (workload for workload in candidates if owners.is_replica_of(pod, workload))
        cached = next(its_owners, None)
        if cached is None or cached.key in self._deciding:
            return None  # its PDB refuses it, while another of its pods is being detached
        if cached.replicas > 1:
            self._deciding.add(cached.key)
        try:
            return await self._for_a_replica(reads, pod, cached.key)
        finally:
            self._deciding.discard(cached.key)

    def skipped(self, deployment: Workload, why: str) -> None:
        message = f"The eviction is allowed with no replacement. {why}"
        log.warning("surge_skipped", **_about(deployment), message=message)
        if not self._context.settings.dry_run:
            self._sender.emit(events.about(deployment, "SurgeSkipped", message, warning=True))

    async def _for_a_detached_pod(self, reads: Reads, pod: Pod, request: Request) -> str | None:
        surge = await surges.read(reads, pod)
        if surge is None or surge.deployment is None:
            if surge and not surge.pod.is_detached:
                message = "the pod was put back meanwhile"
                raise errors.ConflictError(HTTPStatus.CONFLICT.value, message)
            return None
        if request.reads_live and states.is_replaced(surge, self._context.clock()):
            return None
        return await self._act(reads, surge.pod, surge.deployment, list(surge.selected))

    async def _for_a_replica(self, reads: Reads, pod: Pod, key: WorkloadKey) -> str | None:
        deployment = await reads.workload(key)
        if deployment is None or not deployment.supports_surge:
            return None
        if not owners.is_replica_of(pod, deployment):
            return None
        if deployment.replicas == 1:
            others = self._context.detached.of(key)
        else:
            others = await surges.pods_of(reads, deployment)
        return await self._act(reads, pod, deployment, others)

    async def _act(
        self, reads: Reads, pod: Pod, deployment: Workload, others: list[Pod]
    ) -> str | None:
        """Holds the eviction if surge is to move the pod. Returns the same as `decide`."""
        context = self._context
        claims = () if pod.is_detached else eligibility.claims_of(deployment)
        shared = await reads.shared_claims(claims)
        node = await reads.get(codecs.NODES, "", pod.node)
        if node is None:
            return None
        is_draining = node.is_draining(context.settings.drain_taints)
        # The cache moves on during a read, so it is consulted only after the last one.
        known_pods = [pod, *(other for other in others if other.uid != pod.uid)]
        snapshot = Snapshot.of_cache(
            context.stores[pod.namespace], known_pods, context.clock(), deployment
        )
        snapshot = replace(snapshot, shared_claims=shared, nodes=[node])
        outcome = outcome_of(pod, snapshot, by_a_drain=is_draining)
        if not isinstance(outcome, Surges):
            if reads.notes:
                self.skipped(deployment, f"Its {reads.notes[0]}.")
            return None
        if context.settings.dry_run:
            if not outcome.under_way:
                deadline = (await self._marks(reads, pod, deployment, node)).record.deadline
                log.info(
                    "surge_started",
                    **_about(deployment),
                    deadline=deadline,
                    dry_run=True,
                )
            return None
        if outcome.under_way:
            return held_message(deployment, pod.name, outcome.under_way)
        is_limited = not (is_draining or pod.is_detached)
        if is_limited and not self._off_a_drain.take(anyio.current_time()):
            return (
                "pdbctl is starting many replacements off nodes that are not draining; try again."
            )
        return await self._hold(reads, pod, deployment, node)

    async def _marks(self, reads: Reads, pod: Pod, deployment: Workload, node: Node) -> marks.Marks:
        claim = await surges.claim_of(reads, node)
        policy = self._context.stores[pod.namespace].policy_of(deployment)
        now = self._context.clock()
        if pod.is_detached and pod.detachment:
            return marks.held_again(pod, pod.detachment, policy, node, now, claim)
        release = self._context.detached.release
        return marks.detached(pod, deployment, policy, node, now, release, claim)

    async def _hold(self, reads: Reads, pod: Pod, deployment: Workload, node: Node) -> str | None:
        """Detaches the pod, or extends its surge. Returns the same as `decide`."""
        wanted = await self._marks(reads, pod, deployment, node)
        try:
            patched = await pods.mark(self._context.client, pod, wanted, leader_only=False)
        except errors.NotFoundError:
            return None
        except errors.ApiError as error:
            if not error.is_refusal:
                raise
            self.skipped(deployment, f"The API server refuses to detach {pod.name}: {error}")
            return None
        self._context.detached.saw(patched)
        deadline = wanted.record.deadline
        message = held_message(deployment, pod.name, Hold(pod.name, deadline))
        if pod.is_detached:
            log.info("surge_extended", **_about(deployment), deadline=deadline)
        else:
            log.info("surge_started", **_about(deployment), deadline=deadline)
            self._sender.emit(events.about(deployment, "SurgeStarted", message))
        return message


def held_message(deployment: Workload, pod: str, hold: Hold) -> str:
    key = deployment.key
    at_the_latest = f"or at {hold.deadline} at the latest."
    if hold.replaced != pod:
        return f"{pod} replaces {hold.replaced}. It can go once that has gone, {at_the_latest}"
    is_lone = deployment.replicas == 1
    why = f"{pod} is the only pod of {key}" if is_lone else f"{key} cannot spare {pod}"
    started = f"{why}, so pdbctl has started a replacement."
    return f"{started} It can go once a new pod is available, {at_the_latest}"


def _about(deployment: Workload) -> dict[str, str]:
    return {"kind": deployment.key.kind, "workload": deployment.key.name}
