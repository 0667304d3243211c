"""Keeping a tracker fed, for as long as there is a cache of pods."""

from collections.abc import Iterable
from functools import partial

import structlog

from pdbctl.controller.context import Context
from pdbctl.controller.pod_cache import PodChange
from pdbctl.model.objects import Node, ObjectKey
from pdbctl.runtime.feed import Feed
from pdbctl.runtime.informer import Informer
from pdbctl.tracking.tracker import Tracker

log = structlog.get_logger()


class Following:
    """Makes the tracker once every cache has listed, and drops it with the cache of pods."""

    def __init__(self, context: Context) -> None:
        self.tracker: Tracker | None = None
        self.replaced: Feed[[]] = Feed()  # `tracker` has come or gone
        self.advanced: Feed[[Tracker]] = Feed()  # it may have news
        self._context = context
        if nodes := context.nodes:
            start_if_ready = partial(self._start_if_ready, nodes)
            nodes.changes.subscribe(partial(self._on_node, nodes))
            context.sources.caught_up.subscribe(start_if_ready)
            context.pod_cache.changes.subscribe(self._on_pod)
            context.pod_cache.caught_up.subscribe(start_if_ready)
            context.pod_cache.dropped.subscribe(self._stop)

    def _start_if_ready(self, nodes: Informer[ObjectKey, Node]) -> None:
        if self.tracker:
            return
        are_current = nodes.is_current and self._context.pod_cache.is_current
        if not are_current or self._context.sources.unsynced():
            return
        try:
            self._start(nodes.store.values())
        except Exception:  # it would break the watch that has caught up, which the PDBs may need
            log.exception("change_crashed", source="drains")

    def _start(self, nodes: Iterable[Node]) -> None:
        context = self._context
        now = context.clock()
        tracker = Tracker(context.pod_cache.pods, context.stores.view, context.stores.config, now)
        for node in nodes:
            tracker.node_changed(node.name, node, now, is_late=True)
        self.tracker = tracker
        self.replaced.publish()
        self.advanced.publish(tracker)

    def _stop(self) -> None:
        self.tracker = None
        self.replaced.publish()

    def _on_node(self, nodes: Informer[ObjectKey, Node], key: ObjectKey, node: Node | None) -> None:
        if self.tracker:
            is_late = nodes.is_listing
            self.tracker.node_changed(key.name, node, self._context.clock(), is_late=is_late)
            self.advanced.publish(self.tracker)

    def _on_pod(self, change: PodChange) -> None:
        if self.tracker is None:
            return
        now = self._context.clock()
        try:
            self.tracker.pod_changed(change.old, change.new, now, is_late=change.is_late)
            if self.tracker.record_has_changed:
                self.advanced.publish(self.tracker)
        except Exception:  # surge must still hear of it, and the rest of a relist must be told
            log.exception("change_crashed", source="drains", key=repr(change.pod.key))
