"""Telling people what happened, once: logs, Events and the count of reasons."""

import structlog

from pdbctl.controller.metrics import ACTIONS, Metrics
from pdbctl.controller.pacing import signature
from pdbctl.core.decision import Action, Delete, Notice, Write, notices
from pdbctl.core.model import WorkloadKey
from pdbctl.core.verdict import Cause, Reason, Verdict
from pdbctl.core.view import NamespaceView
from pdbctl.kube.events import Event, EventSender

log = structlog.get_logger()

LOGGED_AS = dict(zip(Action, ACTIONS, strict=True))


class Reporter:
    def __init__(self, metrics: Metrics, events: EventSender | None) -> None:
        self._metrics = metrics
        self._events = events
        self._reasons: dict[WorkloadKey, Reason] = {}
        self._told: dict[WorkloadKey | str, set[Notice]] = {}  # by workload, or by namespace
        self._rehearsed: dict[WorkloadKey, int] = {}

    def verdict(self, view: NamespaceView, key: WorkloadKey, verdict: Verdict) -> None:
        if view.workloads.get(key) is None:
            self._forget(key)
            return
        if (before := self._reasons.get(key)) is not verdict.reason:
            self._forget_reason(key)
            self._reasons[key] = verdict.reason
            self._metrics.workloads.labels(verdict.reason).inc()
            log.info("reason_changed", reason=verdict.reason, was=before, message=verdict.message)
        if verdict.reason is not Reason.TERMINATING:
            found = notices(view, key, verdict)
            self._warn(view, key, key, {each for each in found if not each.about_namespace})
            self._warn(view, key, key.namespace, {each for each in found if each.about_namespace})

    def wrote(
        self,
        view: NamespaceView,
        key: WorkloadKey,
        write: Write,
        verdict: Verdict,
        changes: list[str],
        fight: int,
    ) -> None:
        action = LOGGED_AS[write.action]
        reason = _log_write(write, verdict, changes)
        if fight == 1:
            message = "Something keeps undoing this write, so pdbctl is slowing down."
            log.warning("write_keeps_being_undone", pdb=write.name, message=message)
        if fight:
            return
        detail = f"Changed {', '.join(changes)}." if changes else verdict.message
        message = f"{action.capitalize()} PodDisruptionBudget {write.name}. {detail}"
        self._emit(view, key, f"Budget{action.capitalize()}", message)
        if reason is Cause.TTL_EXPIRED:
            self._emit(view, key, reason, message, warning=True)

    def would_write(self, key: WorkloadKey, write: Write | None, verdict: Verdict) -> None:
        if write is None:
            self._rehearsed.pop(key, None)
        elif self._rehearsed.get(key) != signature(write):
            self._rehearsed[key] = signature(write)
            _log_write(write, verdict, getattr(write, "changes", []), dry_run=True)

    def stood_down(self) -> None:
        """A standby counts no workloads, so that a sum over the replicas is right."""
        for key in list(self._reasons):
            self._forget(key)

    def _warn(
        self, view: NamespaceView, key: WorkloadKey, subject: WorkloadKey | str, found: set[Notice]
    ) -> None:
        told = self._told.pop(subject, set())
        if found:
            self._told[subject] = found
        for notice in sorted(found - told):
            log.warning("workload_warning", reason=notice.reason, message=notice.message)
            self._emit(view, key, notice.reason, notice.message, warning=True)

    def _emit(
        self,
        view: NamespaceView,
        key: WorkloadKey,
        reason: str,
        message: str,
        warning: bool = False,
    ) -> None:
        if self._events and (workload := view.workloads.get(key)):
            self._events.emit(Event(key, workload.uid, reason, message, warning))

    def _forget(self, key: WorkloadKey) -> None:
        self._forget_reason(key)
        self._told.pop(key, None)

    def _forget_reason(self, key: WorkloadKey) -> None:
        if reason := self._reasons.pop(key, None):
            self._metrics.workloads.labels(reason).dec()


def _log_write(
    write: Write, verdict: Verdict, changes: list[str], **fields: object
) -> Cause | Reason:
    action = LOGGED_AS[write.action]
    reason = write.cause if isinstance(write, Delete) else verdict.reason
    if changes:
        fields["changed"] = changes
    log.info(f"pdb_{action}", action=action, pdb=write.name, reason=reason, **fields)
    return reason
