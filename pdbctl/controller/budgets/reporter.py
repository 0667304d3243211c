"""Telling people what happened, once: logs, Events and the count of reasons."""

import operator
import sys
from functools import partial

import structlog

from pdbctl.budgets.decision import Decision, Delete, WorkloadWarning, Write, warnings_for
from pdbctl.budgets.verdict import DeleteCause, Reason, Verdict
from pdbctl.controller.budgets.pacing import signature
from pdbctl.controller.context import Context
from pdbctl.controller.metrics import ACTIONS
from pdbctl.inventory.changes import Change, NamespaceChanged, WorkloadChanged
from pdbctl.inventory.view import NamespaceView
from pdbctl.kube import events
from pdbctl.kube.transport.errors import KubeError
from pdbctl.model.objects import Workload, WorkloadKey

# A new ResourceQuota refuses everything for a moment, until its usage has been counted.
_REFUSALS_BEFORE_TELLING = 8
_LONGEST_REFUSAL = 900  # characters, so that the message fits in an Event

log = structlog.get_logger()


class Reporter:
    """Remembers what it has reported of an object, for as long as that object exists."""

    def __init__(self, context: Context) -> None:
        self._events = None if context.settings.dry_run else context.events
        self._reasons: dict[WorkloadKey, Reason] = {}
        # By workload or namespace: the warnings logged, and whether the Event was taken.
        self._warned: dict[WorkloadKey | str, dict[WorkloadWarning, bool]] = {}
        self._dry_writes: dict[WorkloadKey, int] = {}
        self._refusals: dict[WorkloadKey, list[str]] = {}  # the first few in a row
        context.metrics.refused.set_function(lambda: sum(map(self._is_refused, self._refusals)))
        context.stores.changes.subscribe(self._forget_what_is_gone)
        for reason in Reason:
            count = partial(operator.countOf, self._reasons.values(), reason)
            context.metrics.workloads.labels(reason).set_function(count)

    def decided(self, view: NamespaceView, key: WorkloadKey, decision: Decision) -> None:
        verdict = decision.verdict
        if decision.write is None:
            self._refusals.pop(key, None)
        workload = view.workloads.get(key)
        if workload is None:
            return
        before = self._reasons.get(key)
        if before is not verdict.reason:
            self._reasons[key] = verdict.reason
            log.info("reason_changed", reason=verdict.reason, was=before, message=verdict.message)
        if verdict.reason is not Reason.TERMINATING:
            warnings = warnings_for(view, key, verdict)
            if self._is_refused(key):
                warnings.append(WorkloadWarning("BudgetRefused", self._refusals[key][-1]))
            if warnings or self._warned:
                of_namespace = {warning for warning in warnings if warning.about_namespace}
                self._warn(workload, key, set(warnings) - of_namespace)
                self._warn(workload, key.namespace, of_namespace)

    def wrote(
        self,
        view: NamespaceView,
        key: WorkloadKey,
        write: Write,
        verdict: Verdict,
        changes: list[str],
        fight: int,
    ) -> None:
        self._refusals.pop(key, None)
        workload = view.workloads.get(key)
        action = ACTIONS[write.action].capitalize()
        reason = _log_write(write, verdict, changes)
        if fight == 1:
            message = "Something keeps undoing this write, so pdbctl is slowing down."
            log.warning("write_keeps_being_undone", pdb=write.name, message=message)
        if fight or workload is None:
            return
        detail = f"Changed {', '.join(changes)}." if changes else verdict.message
        message = f"{action} PodDisruptionBudget {write.name}. {detail}"
        self._emit(workload, sys.intern(f"Budget{action}"), message)
        if reason is DeleteCause.TTL_EXPIRED:
            self._emit(workload, reason, message, warning=True)
        if not isinstance(write, Delete) and write.name in view.users:
            message = (
                f"Something, such as an admission policy, took pdbctl's label or annotations off "
                f"PDB {write.name} as it was written. It now counts as someone else's, so pdbctl "
                "will not update or remove it."
            )
            log.warning("workload_warning", reason="MarksStripped", message=message)
            self._emit(workload, "MarksStripped", message, warning=True)

    def failed(self, key: WorkloadKey, write: Write, error: KubeError) -> None:
        if error.is_expected_race or self._is_refused(key):
            return
        if error.is_refusal or "webhook" in str(error):
            words = str(error)[:_LONGEST_REFUSAL]
            message = f"The API server keeps refusing PDB {write.name}: {words}"
            self._refusals.setdefault(key, []).append(message)

    def would_write(self, key: WorkloadKey, write: Write | None, verdict: Verdict) -> None:
        if write is None:
            self._dry_writes.pop(key, None)
        elif self._dry_writes.get(key) != signature(write):
            self._dry_writes[key] = signature(write)
            _log_write(write, verdict, getattr(write, "changes", []), dry_run=True)

    def forget_all(self) -> None:
        """Forgets every workload as a term ends, so that metrics sum rightly over the replicas."""
        self._reasons.clear()
        self._warned.clear()
        self._refusals.clear()

    def _is_refused(self, key: WorkloadKey) -> bool:
        return len(self._refusals.get(key, ())) >= _REFUSALS_BEFORE_TELLING

    def _forget_what_is_gone(self, _: NamespaceView, change: Change) -> None:
        match change:
            case WorkloadChanged(key, old, new) if old:
                if new is None or new.uid != old.uid:
                    self._reasons.pop(key, None)
                    self._warned.pop(key, None)
            case NamespaceChanged(was, now) if was:
                if now is None or now.uid != was.uid:
                    self._warned.pop(was.name, None)

    def _warn(
        self, workload: Workload, subject: WorkloadKey | str, warnings: set[WorkloadWarning]
    ) -> None:
        """Logs each new warning about the subject, and emits its Event until one is accepted."""
        before = self._warned.pop(subject, {})
        sent = {}
        for warning in sorted(warnings):
            if warning not in before:
                log.warning("workload_warning", reason=warning.reason, message=warning.message)
            if before.get(warning):
                sent[warning] = True
            else:
                sent[warning] = self._emit(workload, warning.reason, warning.message, warning=True)
        if sent:
            self._warned[subject] = sent

    def _emit(
        self, workload: Workload, reason: str, message: str, *, warning: bool = False
    ) -> bool:
        """Queues an Event on the workload. Returns False if there is no room for it just now."""
        event = events.about(workload, reason, message, warning=warning)
        return self._events is None or self._events.emit(event)


def _log_write(
    write: Write, verdict: Verdict, changes: list[str], **fields: object
) -> DeleteCause | Reason:
    action = ACTIONS[write.action]
    reason = write.cause if isinstance(write, Delete) else verdict.reason
    if changes:
        fields["changed"] = changes
    log.info(f"pdb_{action}", action=action, pdb=write.name, reason=reason, **fields)
    return reason
