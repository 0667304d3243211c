"""One leader's term of recording: a follower for each drain and each outage, and the record."""

import math
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial

import anyio
import structlog
from anyio.abc import TaskGroup

from pdbctl.controller.context import Context
from pdbctl.controller.history.cordons import Blocks, Cordon, Cordons
from pdbctl.controller.history.nodes import Hooks, NodeFollower
from pdbctl.controller.history.pod_watches import Turns
from pdbctl.controller.history.storage import Storage
from pdbctl.controller.history.workloads import WorkloadFollower
from pdbctl.history import outages, record
from pdbctl.history.record import Drain, Outage
from pdbctl.model.objects import Node, ObjectKey, Pod
from pdbctl.runtime.informer import Informer

_CLOCK_SKEW = 2.0  # between two replicas

log = structlog.get_logger()


class Recorder:
    def __init__(self, context: Context, draining: Informer[ObjectKey, Node]) -> None:
        self._context, self._has_listed = context, anyio.Event()
        self._cordons, self._turns = Cordons(draining, context.clock), Turns()
        self._drains: dict[tuple[str, float], Drain] = {}  # by the node's UID, and the start
        self._followers: dict[Cordon, NodeFollower] = {}
        self._lasting, self._is_loading = list[Outage](), False
        self._tasks: TaskGroup | None = None  # only while it leads, and has read the record
        self._storage: Storage
        draining.listed.subscribe(self._has_listed.set)
        self._cordons.began.subscribe(self._follow)
        context.metrics.dark_workloads.set_function(lambda: len(self._lasting))

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """If the body returns, as at a shutdown, the record is written once more."""
        settings, client = self._context.settings, self._context.client
        where = (
            settings.lease_namespace or client.namespace,
            "" if settings.dry_run else settings.drain_history,
        )
        self._storage = Storage(client, *where, self._adopt, self._encode)
        try:
            async with anyio.create_task_group() as writing:
                async with anyio.create_task_group() as following:
                    following.start_soon(_guarded, partial(self._start, writing, following))
                    yield
                    if any(not each.outcome for each in self._drains.values()):
                        self._storage.changed()  # so that the next leader has little to replay
                    following.cancel_scope.cancel()
                    self._tasks = None
                self._storage.close()
        finally:
            self._tasks = None
            self._drains.clear()
            self._followers.clear()
            self._lasting.clear()
            for each in self._cordons.recent():
                each.is_followed = False

    def saw_blocks(self, node: str, blocks: Blocks) -> None:
        if cordon := self._cordons.present.get(node):
            cordon.blocks, cordon.looked_at = blocks, self._context.clock()
            if follower := self._followers.get(cordon):
                self._note_blocks(follower.drain, cordon)

    async def _start(self, writing: TaskGroup, following: TaskGroup) -> None:
        await self._has_listed.wait()  # or a drain that is under way would seem to have ended
        self._tasks, self._is_loading = following, True
        has_a_record = await self._storage.load()
        self._is_loading = False
        writing.start_soon(_guarded, self._storage.run)
        for each in self._cordons.recent():
            if not has_a_record:  # then a replay might tell again what the last leader has told
                each.started_at_version = 0
            self._follow(each)

    def _adopt(self, stored: list[Drain]) -> None:
        """Takes over the drains that an earlier leader has recorded."""
        for drain in (it for it in stored if (it.node_uid, it.started) not in self._drains):
            likely = (each for each in self._cordons.recent() if _is_of(drain, each))
            cordon = min(likely, key=lambda it: abs(it.started - drain.started), default=None)
            if cordon and cordon.is_followed and not drain.outcome:
                continue  # the record could not be read at first, so this drain was begun anew
            self._drains[drain.node_uid, drain.started] = drain
            if not drain.outcome:
                self._follow(
                    cordon or Cordon(drain.node, drain.node_uid, drain.started, 0, has_ended=True),
                    drain,
                )
            elif cordon:
                cordon.is_followed = True
            for outage in (each for each in drain.dark if each.seconds is None):
                outage.approximate = True
                follower = WorkloadFollower(
                    self._context, self._turns, outage.namespace, outage.workload
                )
                self._follow_outage(follower, outage, drain)

    def _follow(self, cordon: Cordon, resumed: Drain | None = None) -> None:
        if self._tasks is None or cordon.is_followed or (self._is_loading and not resumed):
            return
        cordon.is_followed = True
        hooks = Hooks(partial(self._began, cordon), self._storage.changed, self._stopped_serving)
        follower = self._followers[cordon] = NodeFollower(
            self._context, self._turns, hooks, cordon, resumed
        )

        async def run() -> None:
            await follower.run()
            del self._followers[cordon]

        self._spawn(run)

    def _began(self, cordon: Cordon, drain: Drain) -> None:
        self._drains[drain.node_uid, drain.started] = drain
        self._note_blocks(drain, cordon)
        self._storage.changed()

    def _note_blocks(self, drain: Drain, cordon: Cordon) -> None:
        is_under_way = drain.pods_left and not drain.outcome
        if is_under_way and drain.note_blocks(cordon.blocks, self._context.clock()):
            self._storage.changed()

    async def _stopped_serving(self, pod: Pod, version: int, drain: Drain) -> None:
        name = outages.workload_name(pod) or ""
        follower = WorkloadFollower(self._context, self._turns, pod.namespace, name)
        if outage := await follower.outage_from(pod, version, drain, self._lasting):
            self._storage.changed()
            self._follow_outage(follower, outage, drain)

    def _follow_outage(self, follower: WorkloadFollower, outage: Outage, drain: Drain) -> None:
        async def run() -> None:
            try:
                await follower.until_back(outage, drain.node)
            finally:
                self._lasting.remove(outage)
            self._storage.changed()

        self._lasting.append(outage)
        self._spawn(run)

    def _spawn(self, job: Callable[[], Awaitable[None]]) -> None:
        if self._tasks:
            self._tasks.start_soon(_guarded, job)

    def _encode(self) -> str:
        for follower in self._followers.values():
            follower.save_position()
        text, kept = record.encode(self._drains.values())
        # One that is left out for now may fit once others are over.
        kept += (each for each in self._drains.values() if not each.is_over)
        self._drains = {(each.node_uid, each.started): each for each in kept}
        return text


async def _guarded(job: Callable[[], Awaitable[None]]) -> None:
    """The PDBs must be kept up whatever happens here."""
    structlog.contextvars.clear_contextvars()
    try:
        await job()
    except Exception:
        log.exception("pass_crashed", key="history")


def _is_of(drain: Drain, cordon: Cordon) -> bool:
    """For a cordon whose start was not seen, any drain of the node that is still under way is."""
    if drain.node_uid != cordon.node_uid:
        return False
    if not cordon.started_at_version:
        return not drain.outcome
    return cordon.started - _CLOCK_SKEW <= drain.started <= (cordon.ended or math.inf) + _CLOCK_SKEW
