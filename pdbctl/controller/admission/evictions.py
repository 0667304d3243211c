"""Whether to hold one eviction, and starting the surge that it is held for."""

import anyio
import structlog

from pdbctl.controller.admission.restart_limit import RestartLimit
from pdbctl.controller.context import Context
from pdbctl.drain.outcome import Surges, outcome_of
from pdbctl.inventory.changes import Change, WorkloadChanged
from pdbctl.inventory.store import NamespaceStore
from pdbctl.inventory.view import NamespaceView
from pdbctl.kube import deployments, events
from pdbctl.kube.decoding import codecs
from pdbctl.kube.deployments import Fresh
from pdbctl.kube.events import EventSender
from pdbctl.kube.reader import Reader
from pdbctl.kube.transport import errors
from pdbctl.loading import cluster
from pdbctl.loading.reads import Reads
from pdbctl.model.objects import Deployment, ObjectKey, Pod, Workload, WorkloadKey
from pdbctl.model.surge import Record
from pdbctl.surge import eligibility, restart

# So that a flood of requests leaves connections for the PDBs and the Lease.
_MOST_AT_ONCE = 32
_WHILE_STATUS_LAGS = (0.1, 0.4, 0)

log = structlog.get_logger()


class Evictions:
    """The cache only says whether to look. What is decided rests on fresh reads alone."""

    def __init__(self, context: Context, sender: EventSender) -> None:
        self._context = context
        self._client = context.client
        self._events = sender
        self._restarts = RestartLimit()
        self._turns = anyio.Semaphore(_MOST_AT_ONCE, fast_acquire=True)
        context.stores.changes.subscribe(self._count_restart)

    async def why_hold(self, pod: ObjectKey, uid: str | None) -> str | None:
        """What to tell the drainer, or None to let the pod go. `uid` is its precondition."""
        cache = self._context.stores[pod.namespace]
        owners = [it for it in restart.possible_owners(cache, *pod) if _may_surge(cache, it)]
        if not owners:
            return None
        async with self._turns:
            live = await Reader(self._client, codecs.PODS).get(pod)
            if live is None or uid not in (None, live.uid):
                return None
            owner = next((each for each in owners if restart.is_owned_by(live, each)), None)
            fresh = await self._read(cache, owner.key) if owner else None
            return await self._decide(cache, fresh, live) if fresh else None

    async def _read(self, view: NamespaceView, key: WorkloadKey) -> Fresh | None:
        """Any edit leaves the status behind for a moment, which would look like a rollout."""
        for pause in _WHILE_STATUS_LAGS:
            fresh = await deployments.read(self._client, view.config, key)
            if not (pause and fresh) or fresh.deployment.status_is_current:
                break
            await anyio.sleep(pause)
        return fresh

    async def _decide(self, cache: NamespaceStore, fresh: Fresh, pod: Pod) -> str | None:
        deployment, clock = fresh.deployment, self._context.clock
        reads = Reads(self._client, cache.config, pod.namespace)
        snapshot = await cluster.for_eviction(reads, cache, pod, deployment, clock())
        for note in snapshot.notes:
            log.error("webhook_failed", error=note)
        if not isinstance(outcome := outcome_of(pod, snapshot), Surges):
            return None
        if record := outcome.under_way:
            return None if self._context.settings.dry_run else _waiting(deployment, record)
        if (node := await reads.get(codecs.NODES, "", pod.node)) is None:
            return None
        timeout = cache.policy_of(deployment).surge_timeout.value
        return await self._start(fresh, restart.begin(deployment, pod, node, timeout, clock()))

    async def _start(self, fresh: Fresh, wanted: Record) -> str | None:
        deployment, key = fresh.deployment, fresh.deployment.key
        fields = {"kind": key.kind, "workload": key.name}
        if (record := self._restarts.permit(key, wanted, self._context.clock())) is None:
            message = "It has been restarted too often, or this pod has been held for long enough."
            log.warning("surge_skipped", **fields, message=message)
            return None
        fields["deadline"] = record.deadline
        if self._context.settings.dry_run:
            log.info("surge_started", **fields, restarted=bool(record.restarted_at), dry_run=True)
            return None
        stamp = deployments.Restart(record.restarted_at) if record.restarted_at else None
        try:
            await deployments.write(self._client, fresh, record, stamp, leader_only=False)
        except errors.ConflictError:
            until = record.deadline
            return f"{key} has just changed; try again. pdbctl would hold it until {until}."
        self._restarts.count(key, record, self._context.clock())
        log.info("surge_started", **fields, restarted=bool(stamp))
        message = _waiting(deployment, record)
        self._events.emit(events.about(deployment, "SurgeStarted", message))
        return message

    def _count_restart(self, _: NamespaceView, change: Change) -> None:
        match change:
            case WorkloadChanged(key, _, Deployment(rolling=rolling)) if rolling.record:
                self._restarts.count(key, rolling.record, self._context.clock())


def _may_surge(view: NamespaceView, cached: Deployment) -> bool:
    """Whether the eviction is worth any reads. Until they are read, claims count as shared."""
    asks = eligibility.asks_for_surge(view, cached)
    is_eligible = asks and not eligibility.obstacle_to(view, cached, eligibility.claims_of(cached))
    return is_eligible or cached.rolling.record is not None


def _waiting(deployment: Workload, record: Record) -> str:
    doing = "has started a replacement" if record.restarted_at else "is waiting for the rollout"
    return (
        f"{record.pod} is the only pod of {deployment.key}, so pdbctl {doing}. "
        f"It can go once a new pod is available, or at {record.deadline} at the latest."
    )
