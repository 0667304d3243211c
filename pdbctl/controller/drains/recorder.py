"""A leader's term: taking over the stored record, and then keeping it up to date."""

import anyio
import structlog

from pdbctl.controller.context import Context
from pdbctl.controller.drains.following import Following
from pdbctl.controller.drains.reporter import DrainReporter
from pdbctl.controller.drains.storage import Storage
from pdbctl.tracking import record
from pdbctl.tracking.handover import Handover
from pdbctl.tracking.news import DrainFinished
from pdbctl.tracking.tracker import Tracker

log = structlog.get_logger()


class Recorder:
    def __init__(self, context: Context, following: Following, reporter: DrainReporter) -> None:
        self._context = context
        self._following = following
        self._reporter = reporter
        self._storage: Storage | None = None  # only while it leads, and has a tracker
        self._waiting = anyio.CancelScope()
        self._is_stopping = False
        following.advanced.subscribe(self._pass_on)
        following.replaced.subscribe(self._interrupt)

    async def run(self) -> None:
        """Keeps the record up to date until `stop` is called, and then writes it once more."""
        term_began = self._context.clock()
        while not self._is_stopping:
            tracker = self._following.tracker
            try:
                if tracker:
                    await self._record(tracker, term_began)
            except Exception:  # the PDBs must be kept up whatever happens here
                log.exception("pass_crashed", key="history")
            if tracker is self._following.tracker and not self._is_stopping:
                with anyio.CancelScope() as self._waiting:
                    await anyio.sleep_forever()

    def stop(self) -> None:
        self._is_stopping = True
        self._interrupt()

    async def _record(self, tracker: Tracker, term_began: float) -> None:
        handover = Handover(tracker, term_began)
        storage = self._storage_for(tracker, handover)
        with anyio.CancelScope() as self._waiting:
            handover.has_read_a_record = await storage.load()
        if self._waiting.cancel_called:  # also if the read ended in that same moment
            return
        handover.add_outages_under_way(self._context.clock())
        self._storage = storage
        try:
            self._following.advanced.publish(tracker)
            with self._reporter.telling(handover.was_told) as had_news:
                if had_news:
                    storage.changed()
                await storage.run()
        finally:
            self._storage = None

    def _storage_for(self, tracker: Tracker, handover: Handover) -> Storage:
        context = self._context
        settings = context.settings

        def join(stored: record.Record) -> None:
            cached = context.nodes.store if context.nodes else {}
            nodes = {node.name: node for node in cached.values()}
            handover.join(stored, nodes, context.clock())
            self._following.advanced.publish(tracker)

        return Storage(
            context.client,
            namespace=settings.lease_namespace or context.client.namespace,
            name="" if settings.dry_run else settings.drain_history,
            adopt=join,
            encode=lambda: record.encode(tracker.record, context.clock()),
        )

    def _pass_on(self, tracker: Tracker) -> None:
        news = tracker.take_news()
        self._reporter.take(news)
        if self._storage and tracker.record_has_changed:
            self._storage.changed()
        elif any(isinstance(item, DrainFinished) for item in news):
            record.trim(tracker.record, self._context.clock())  # a standby's record grows too
        tracker.record_has_changed = False

    def _interrupt(self) -> None:
        self._waiting.cancel()
        if self._storage:
            tracker = self._following.tracker
            # The time of the last write shows the next leader that nothing was missed before it.
            if tracker and not all(drain.is_over for drain in tracker.record.drains):
                self._storage.changed()
            self._storage.close()
