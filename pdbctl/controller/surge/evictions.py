"""Whether to hold one eviction, and starting the surge that it is held for."""

import time

import anyio
import structlog

from pdbctl.controller.context import Context
from pdbctl.controller.surge.restarts import Restarts
from pdbctl.drain import eligibility, surge
from pdbctl.drain.surge import Answer
from pdbctl.inventory.changes import Change, WorkloadChanged
from pdbctl.inventory.view import NamespaceView
from pdbctl.kube import codecs, errors, events, surges
from pdbctl.kube.events import EventSender
from pdbctl.kube.reader import Reader
from pdbctl.model.objects import ObjectKey, Pod, Workload, WorkloadKey
from pdbctl.model.surge import Record
from pdbctl.policy.annotations import longest_surge_timeout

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
        self._restarts = Restarts()
        self._turns = anyio.Semaphore(_MOST_AT_ONCE, fast_acquire=True)
        context.stores.changes.subscribe(self._count_restart)

    async def why_hold(self, pod: ObjectKey, uid: str | None) -> str | None:
        """What to tell the drainer, or None to let the pod go. `uid` is its precondition."""
        view = self._context.stores[pod.namespace]
        makers = [it for it in surge.possible_makers(view, *pod) if _may_be_held(view, it)]
        if not makers:
            return None
        async with self._turns:
            live = await Reader(self._client, codecs.PODS).get(pod)
            if live is None or uid not in (None, live.uid):
                return None
            maker = next((each for each in makers if surge.is_made_by(live, each)), None)
            fresh = await self._read(view, maker.key) if maker else None
            return await self._decide(view, fresh, live) if fresh else None

    async def _read(self, view: NamespaceView, key: WorkloadKey) -> surges.Fresh | None:
        """Any edit leaves the status behind for a moment, which would look like a rollout."""
        for pause in _WHILE_STATUS_LAGS:
            fresh = await surges.read(self._client, view.config, key)
            if not (pause and fresh) or fresh.deployment.status_is_current:
                break
            await anyio.sleep(pause)
        return fresh

    async def _decide(self, view: NamespaceView, fresh: surges.Fresh, pod: Pod) -> str | None:
        deployment, rolling = fresh.deployment, fresh.deployment.rolling
        policy = view.policy_of(deployment)
        timeout, longest = policy.surge_timeout.value, longest_surge_timeout(policy, view.config)
        answer = surge.answer(deployment, pod, longest, time.time())
        if answer is Answer.ALLOW or rolling is None:
            return None
        if answer is Answer.HOLD and rolling.record:
            return None if self._context.settings.dry_run else _waiting(deployment, rolling.record)
        claims = Reader(self._client, codecs.CLAIM_IS_SHARED)
        shared = {
            name for name in rolling.claims if await claims.get(ObjectKey(pod.namespace, name))
        }
        if not eligibility.assess(view, deployment, shared.__contains__).is_eligible:
            return None
        node = await Reader(self._client, codecs.NODES).get(ObjectKey("", pod.node))
        if node is None:
            return None
        return await self._start(fresh, surge.begin(deployment, pod, node, timeout, time.time()))

    async def _start(self, fresh: surges.Fresh, wanted: Record) -> str | None:
        deployment, key = fresh.deployment, fresh.deployment.key
        fields = {"kind": key.kind, "workload": key.name}
        if (record := self._restarts.permit(key, wanted, time.time())) is None:
            message = "It has been restarted too often, or this pod has been held for long enough."
            log.warning("surge_skipped", **fields, message=message)
            return None
        fields["deadline"] = record.deadline
        if self._context.settings.dry_run:
            log.info("surge_started", **fields, restarted=bool(record.restarted_at), dry_run=True)
            return None
        restart = surges.Restart(record.restarted_at) if record.restarted_at else None
        try:
            await surges.write(self._client, fresh, record, restart, leader_only=False)
        except errors.ConflictError:
            return (
                f"{key} has just changed; try again. pdbctl would hold it until {record.deadline}."
            )
        self._restarts.count(key, record, time.time())
        log.info("surge_started", **fields, restarted=bool(restart))
        message = _waiting(deployment, record)
        self._events.emit(events.about(deployment, "SurgeStarted", message))
        return message

    def _count_restart(self, _: NamespaceView, change: Change) -> None:
        rolling = change.new.rolling if isinstance(change, WorkloadChanged) and change.new else None
        if isinstance(change, WorkloadChanged) and rolling and rolling.record:
            self._restarts.count(change.key, rolling.record, time.time())


def _may_be_held(view: NamespaceView, cached: Workload) -> bool:
    is_recorded = bool(cached.rolling and cached.rolling.record)
    return is_recorded or eligibility.assess(view, cached, lambda claim: True).is_eligible


def _waiting(deployment: Workload, record: Record) -> str:
    doing = "has started a replacement" if record.restarted_at else "is waiting for the rollout"
    return (
        f"{record.pod} is the only pod of {deployment.key}, so pdbctl {doing}. "
        f"It can go once a new pod is available, or at {record.deadline} at the latest."
    )
