"""The Prometheus metrics. No label holds an object's name."""

from collections.abc import Callable
from typing import Any

import prometheus_client as prometheus
from prometheus_client import Counter, Gauge, Histogram

from pdbctl.core.verdict import Reason
from pdbctl.runtime.queue import WorkQueue

ACTIONS = ("added", "updated", "removed")
_BUCKETS = (0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60)


class Metrics:
    def __init__(self) -> None:
        prometheus.disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = prometheus.CollectorRegistry()
        prometheus.ProcessCollector(registry=self.registry)
        into: dict[str, Any] = {"registry": self.registry}
        self.workloads = Gauge("pdbctl_workloads", "Workloads, by reason.", ["reason"], **into)
        self.blocking_budgets = Gauge(
            "pdbctl_blocking_budgets",
            "PDBs, anyone's, that have pods and allow no eviction.",
            **into,
        )
        self.writes = Counter(
            "pdbctl_writes_total", "Writes to PDBs.", ["action", "result"], **into
        )
        self.conflicts = Counter("pdbctl_conflicts_total", "Writes that met a conflict.", **into)
        self.reconcile_duration = Histogram(
            "pdbctl_reconcile_duration_seconds", "Time for one pass.", buckets=_BUCKETS, **into
        )
        self.cache_synced = Gauge(
            "pdbctl_cache_synced", "1 while a cache is current.", ["kind"], **into
        )
        self.leader = Gauge("pdbctl_leader", "1 while this replica is the one at work.", **into)
        self.requests = Counter(
            "rest_client_requests_total",
            "Requests to the API server.",
            ["code", "method", "host"],
            **into,
        )
        # Series that exist from the start let `rate` see the first failure.
        for reason in Reason:
            self.workloads.labels(reason)
        for action in ACTIONS:
            for result in ("success", "error"):
                self.writes.labels(action, result)


class QueueMetrics:
    """client-go's work queue metrics, so that its dashboards apply."""

    def __init__(self, registry: prometheus.CollectorRegistry) -> None:
        def metric(kind: Callable[..., Any], name: str, meaning: str, **options: Any) -> Any:
            family = kind(f"workqueue_{name}", meaning, ["name"], registry=registry, **options)
            return family.labels("pdbctl")

        self.added = metric(Counter, "adds_total", "Keys added.").inc
        self.retried = metric(Counter, "retries_total", "Keys put back after a failure.").inc
        self.started = metric(
            Histogram, "queue_duration_seconds", "Time that a key waited.", buckets=_BUCKETS
        ).observe
        self.finished = metric(
            Histogram, "work_duration_seconds", "Time that a key took.", buckets=_BUCKETS
        ).observe
        self._depth = metric(Gauge, "depth", "Keys waiting.")
        self._unfinished = metric(
            Gauge, "unfinished_work_seconds", "Total age of passes in flight."
        )
        self._longest = metric(
            Gauge, "longest_running_processor_seconds", "Age of the oldest pass in flight."
        )

    def follow(self, queue: WorkQueue[Any]) -> None:
        self._depth.set_function(lambda: len(queue))
        self._unfinished.set_function(lambda: sum(queue.running_for()))
        self._longest.set_function(lambda: max(queue.running_for(), default=0))
