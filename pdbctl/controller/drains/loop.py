"""When to look at each draining node. A look makes no request, and awaits nothing."""

import time
from collections.abc import Collection

import anyio
import structlog

from pdbctl.controller.context import Context, ControlLoop
from pdbctl.controller.drains.following import Following
from pdbctl.controller.drains.recorder import Recorder
from pdbctl.controller.drains.reporter import DrainReporter
from pdbctl.controller.drains.surroundings import Surroundings
from pdbctl.controller.pod_cache import PodChange
from pdbctl.runtime.loop import Done, Result
from pdbctl.tracking import sight, snapshots
from pdbctl.tracking.cordons import Cordon
from pdbctl.tracking.readers import Readers
from pdbctl.tracking.tracker import Tracker

_TICK = ""  # the key of the tracker's own timers, which no node can have for a name
# One eviction changes its pod and its PDB several times, so a look waits for these to settle.
_AFTER_ITS_OWN_POD = 0.2
_AFTER_ANY_OTHER_CHANGE = 1.0
_REST_FOR_EACH_SECOND_OF_WORK = 2  # so that cordoning a whole pool leaves time for the PDBs

log = structlog.get_logger()


class DrainLoop(ControlLoop[str]):
    """Looks at each draining node, keyed by its name. A standby does so too, in silence."""

    def __init__(self, context: Context) -> None:
        super().__init__("drains", context, most_workers=1)
        self._following = Following(context)
        self._reporter = DrainReporter(context, self._following)
        self._surroundings = Surroundings(context, wake=self.queue.add)
        self.recorder = Recorder(context, self._following, self._reporter)
        self._readers = Readers()
        self._following.advanced.subscribe(self._set_the_next_tick)
        self.follow(self._following.replaced, self.all_keys)
        self.follow(self._reporter.began_telling, self.all_keys)
        self.follow(context.pod_cache.caught_up, self.all_keys)
        self.follow(context.pod_cache.changes, self._its_node, after=_AFTER_ITS_OWN_POD)
        self.follow(context.pod_cache.changes, self._near_the_pod, after=_AFTER_ANY_OTHER_CHANGE)
        self.follow(context.stores.all_changes, self._readers.of, after=_AFTER_ANY_OTHER_CHANGE)
        if context.nodes:
            self.follow(context.nodes.changes, lambda key, _: self._if_followed(key.name))

    async def run(self) -> None:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._surroundings.run)
            await super().run()
            tasks.cancel_scope.cancel()

    def stop(self) -> None:
        super().stop()
        self.recorder.stop()

    def all_keys(self) -> list[str]:
        tracker = self._following.tracker
        followed = tracker.cordons if tracker else ()
        return list({_TICK, *self._readers.subjects_of, *followed})

    def log_fields(self, name: str) -> dict[str, str]:
        return {"node": name}

    async def reconcile(self, name: str) -> Result:
        tracker = self._following.tracker
        cordon = tracker.cordons.get(name) if tracker else None
        if cordon is None or cordon.has_ended:
            self._readers.put(name, None)
            self._surroundings.forget(name)
        if tracker is None or not self.context.pod_cache.is_current:
            return Done()  # pods that are out of date would show blocks that have ended
        began = time.perf_counter()
        now = self.context.clock()
        # A tick that is due does not wait for its own key, which may be behind many looks.
        if name == _TICK or tracker.next_tick(now) <= now:
            tracker.tick(now)
        if cordon and not cordon.has_ended:
            self._look(tracker, cordon)
        self._following.advanced.publish(tracker)
        if cordon:
            self.queue.add_after(name, self._reporter.keep_told(cordon))
        await anyio.sleep((time.perf_counter() - began) * _REST_FOR_EACH_SECOND_OF_WORK)
        return Done()

    def _look(self, tracker: Tracker, cordon: Cordon) -> None:
        name = cordon.node.name
        stores = self.context.stores
        now = self.context.clock()
        cached = snapshots.of_node(cordon.node, tracker.pods, stores.view, stores.config, now)
        self._readers.put(name, cached)
        snapshot = self._surroundings.added_to(cached, name)
        if snapshot is None:
            return
        seen = sight.look(snapshot, name)
        for namespace, why in seen.not_checked.items():
            log.warning("pass_failed", namespace=namespace, error=f"not checked: {why}")
        next_look = tracker.looked(name, seen, now)
        self.queue.add_after(name, next_look - now)

    def _set_the_next_tick(self, tracker: Tracker) -> None:
        now = self.context.clock()
        self.queue.add_after(_TICK, max(tracker.next_tick(now) - now, _AFTER_ITS_OWN_POD))

    def _if_followed(self, node: str) -> list[str]:
        tracker = self._following.tracker
        return [node] if tracker and node in tracker.cordons else []

    def _its_node(self, change: PodChange) -> list[str]:
        nodes = self._if_followed(change.pod.node)
        return nodes if nodes and change.matters else []

    def _near_the_pod(self, change: PodChange) -> Collection[str]:
        nodes = self._readers.of_pod(change.pod)
        return nodes if nodes and change.matters else ()
