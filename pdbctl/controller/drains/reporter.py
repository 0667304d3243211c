"""The tracker's news as log lines, Events and metrics. To *tell* news is to emit those.

Only the leader tells. A standby keeps the last few minutes' news, so that if it takes over it can
tell whatever the earlier leader did not.
"""

import math
import shlex
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple
from weakref import WeakKeyDictionary

import structlog

from pdbctl.controller.context import Context
from pdbctl.controller.drains.following import Following
from pdbctl.kube import events
from pdbctl.kube.events import Event
from pdbctl.kube.transport.resources import BUDGETS, NODES, Resource
from pdbctl.model.objects import KIND_WORDS, Node, WorkloadKey
from pdbctl.model.phrases import first_few
from pdbctl.model.values import counted, format_duration
from pdbctl.runtime.feed import Feed
from pdbctl.tracking import news
from pdbctl.tracking.blocks import BlockKey, TimedBlock
from pdbctl.tracking.cordons import Cordon
from pdbctl.tracking.idle import IdleReport
from pdbctl.tracking.record import Drain, Outage

_MOST_NAMED = 8
_KEPT_ON_A_STANDBY = 300.0  # far longer than a failover takes
_SOONEST_REPEAT = 5.0
_LATEST_REPEAT = 300.0  # an Event expires, so one is repeated for as long as its block lasts

log = structlog.get_logger()


class _ToldBlock(NamedTuple):
    code: str
    message: str  # kept as first sent, so that a repeat adds to the Event's count
    repeat_at: float


class DrainReporter:
    def __init__(self, context: Context, following: Following) -> None:
        self.began_telling: Feed[[]] = Feed()
        self._context = context
        self._following = following
        self._is_telling = False
        self._untold: deque[tuple[float, news.News]] = deque()  # with when each was found
        self._told: WeakKeyDictionary[TimedBlock, _ToldBlock] = WeakKeyDictionary()
        following.replaced.subscribe(self._untold.clear)
        context.metrics.drain_blocked.series = self._blocked_seconds
        context.metrics.draining_nodes.set_function(lambda: len(self._cordons()))
        context.metrics.dark_workloads.set_function(self._count_dark)

    @contextmanager
    def telling(self, was_told: Callable[[news.News, float], bool]) -> Iterator[bool]:
        """Tells the news for the length of a `with` block, which is one term as leader.

        It begins with what no earlier leader told, and yields whether there was any such news.
        """
        missed = [item for moment, item in self._untold if not was_told(item, moment)]
        self._untold.clear()
        self._is_telling = True
        try:
            self.take(missed)
            self.began_telling.publish()
            yield bool(missed)
        finally:
            self._is_telling = False
            self._told.clear()

    def take(self, items: list[news.News]) -> None:
        """Tells the news now on the leader, or keeps it for a while on a standby."""
        now = self._context.clock()
        if self._is_telling:
            for item in items:
                self._tell(item)
            return
        self._untold.extend((now, item) for item in items)
        while self._untold:
            found_at, _ = self._untold[0]
            if found_at >= now - _KEPT_ON_A_STANDBY:
                break
            self._untold.popleft()

    def keep_told(self, cordon: Cordon) -> float:
        """Sends the Events that are due again. Returns the seconds until the next is."""
        now = self._context.clock()
        repeat_at = math.inf
        for key, block in cordon.timers.blocks.items():
            if not (self._is_telling and block.is_reported):
                continue
            last_event = self._told.get(block)
            if last_event is None:  # an earlier leader's log has gone with its pod
                self._blocked(cordon.node, key, block)
            elif last_event.code != block.latest.finding.code or last_event.repeat_at <= now:
                self._send_blocked(cordon.node, key, block)
            repeat_at = min(repeat_at, self._told[block].repeat_at)
        return repeat_at - now

    def _tell(self, item: news.News) -> None:
        match item:
            case news.DrainStarted(drain, pods):
                log.info("drain_started", node=drain.node, pods=pods)
            case news.DrainFinished(drain):
                self._finished(drain)
            case news.WentDark():
                self._went_dark(item)
            case news.Recovered(drain, outage, removed):
                self._recovered(drain, outage, removed=removed)
            case news.DrainBlocked(node, key, block):
                self._blocked(node, key, block)
            case news.DrainUnblocked(node, key, block, outcome, seconds):
                about = _about_block(node, key, block)
                log.info("drain_unblocked", **about, outcome=outcome, seconds=seconds)
            case news.Idle(node, report):
                self._idle(node, report)

    def _finished(self, drain: Drain) -> None:
        moving = max(drain.seconds - drain.waited, 0)
        self._context.metrics.drains.labels(drain.outcome).inc()
        self._context.metrics.drain_duration.observe(moving)
        log.info(
            "drain_finished",
            node=drain.node,
            outcome=drain.outcome,
            seconds=drain.seconds,
            waited=drain.waited,
            pods_moved=drain.pods_moved,
            pods_left=drain.pods_left,
            surged=drain.surged,
            approximate=drain.approximate,
        )
        message = (
            f"The drain of {drain.node} ended as {drain.outcome} after "
            f"{format_duration(round(moving))}, with {counted(drain.pods_moved, 'pod')} moved and "
            f"{drain.pods_left} left."
        )
        self._emit(_node_event(drain.node, drain.node_uid, reason="DrainFinished", message=message))

    def _went_dark(self, item: news.WentDark) -> None:
        outage = item.outage
        owner = item.owner
        about = _about_outage(item.drain, outage)
        log.warning("workload_dark", **about, pod=item.pod, cause=outage.cause)
        workload = None
        if kind := KIND_WORDS.get(about["kind"].lower()):
            key = WorkloadKey(outage.namespace, kind, about["workload"])
            workload = self._context.stores.view(outage.namespace).workloads.get(key)
        if workload:
            self._emit(events.about(workload, "WentDark", outage.cause, warning=True))
        elif owner:
            event = Event(
                resource=Resource(owner.api_version, owner.kind, plural=""),
                namespace=outage.namespace,
                name=owner.name,
                uid=owner.uid,
                reason="WentDark",
                message=outage.cause,
                warning=True,
            )
            self._emit(event)

    def _recovered(self, drain: Drain, outage: Outage, *, removed: bool) -> None:
        self._context.metrics.dark_seconds.inc(outage.seconds or 0)
        log.info(
            "workload_recovered",
            **_about_outage(drain, outage),
            seconds=outage.seconds,
            approximate=outage.approximate,
            removed=removed,
        )

    def _blocked(self, node: Node, key: BlockKey, block: TimedBlock) -> None:
        finding = block.latest.finding
        kubectl = ("kubectl", "-n", key.namespace)
        log.warning(
            "drain_blocked",
            **_about_block(node, key, block),
            severity=str(finding.severity),
            pods=list(finding.pods),
            message=finding.message,
            fix=finding.fix,
            commands=[shlex.join((*kubectl, *command)) for command in finding.commands],
            notes=list(block.latest.notes),
        )
        self._told.pop(block, None)
        self._send_blocked(node, key, block)

    def _send_blocked(self, node: Node, key: BlockKey, block: TimedBlock) -> None:
        finding = block.latest.finding
        cause = f"pdb/{key.pdb}" if key.pdb else "A pod"
        message = (
            f"{cause} in {key.namespace} holds up the drain of {node.name} ({finding.code}). "
            f"{finding.message} {finding.fix}"
        )
        before = self._told.get(block)
        if before and before.code == finding.code:
            message = before.message
        now = self._context.clock()
        repeat_at = now + min(max(now - block.since, _SOONEST_REPEAT), _LATEST_REPEAT)
        self._told[block] = _ToldBlock(finding.code, message, repeat_at)
        event = _node_event(node.name, node.uid, reason="DrainBlocked", message=message)
        event = event._replace(warning=True, repeats=True)
        self._emit(event)
        if key.pdb:
            on_pdb = event._replace(
                resource=BUDGETS,
                namespace=key.namespace,
                name=key.pdb,
                uid=block.latest.budget_uid,
            )
            self._emit(on_pdb)

    def _idle(self, node: Node, left: IdleReport) -> None:
        """Reports an idle drain. It gets no metric, since a mere cordon must page nobody."""
        fields = ("code", "namespace", "pods", "message")
        log.info(
            "drain_idle",
            node=node.name,
            pods=left.pods,
            notices=[{name: getattr(notice, name) for name in fields} for notice in left.notices],
            notes=left.notes,
            seconds=round(left.seconds, 1),
        )
        pods = first_few(left.pods, _MOST_NAMED)
        waited = format_duration(round(left.seconds))
        lead = f"{node.name} has lost no pod for {waited}, and no block explains why it still has"
        hints = (notice.message for notice in left.notices[:_MOST_NAMED])
        message = " ".join([f"{lead} {pods}.", *hints])
        self._emit(_node_event(node.name, node.uid, reason="DrainIdle", message=message))

    def _emit(self, event: Event) -> None:
        if not self._context.settings.dry_run:
            self._context.events.emit(event)

    def _cordons(self) -> list[Cordon]:
        """The open cordons. A standby has none, so that a sum over the replicas is right."""
        tracker = self._following.tracker
        if not (tracker and self._is_telling):
            return []
        return [cordon for cordon in tracker.cordons.values() if not cordon.has_ended]

    def _blocked_seconds(self) -> Iterator[tuple[tuple[str, ...], float]]:
        if not self._context.pod_cache.is_current:
            return  # the pods may have gone long ago, and an empty node must page nobody
        now = self._context.clock()
        for cordon in self._cordons():
            for key, block in cordon.timers.blocks.items():
                if block.is_reported:
                    labels = cordon.node.name, key.namespace, key.pdb, block.latest.finding.code
                    yield labels, now - block.since

    def _count_dark(self) -> int:
        tracker = self._following.tracker
        if not (tracker and self._is_telling):
            return 0
        return sum(darkness.drain is not None for darkness in tracker.outages.lasting.values())


def _node_event(name: str, uid: str, *, reason: str, message: str) -> Event:
    return Event(resource=NODES, namespace="", name=name, uid=uid, reason=reason, message=message)


def _about_block(node: Node, key: BlockKey, block: TimedBlock) -> dict[str, str | None]:
    code = str(block.latest.finding.code)
    return {"node": node.name, "namespace": key.namespace, "pdb": key.pdb or None, "code": code}


def _about_outage(drain: Drain, outage: Outage) -> dict[str, str]:
    kind, _, name = outage.workload.partition("/")
    return {"namespace": outage.namespace, "kind": kind, "workload": name, "node": drain.node}
