"""Telling people what happened, once: logs, Events and the count of reasons."""

import operator
import sys
from functools import partial

import structlog

from pdbctl.budgets.decision import Decision, Delete, WorkloadWarning, Write, warnings_for
from pdbctl.budgets.verdict import Cause, Reason, Verdict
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

log = structlog.get_logger()


class Reporter:
    """What it has told is kept only while the object that it is about exists."""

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
        if (workload := view.workloads.get(key)) is None:
            return
        if (before := self._reasons.get(key)) is not verdict.reason:
            self._reasons[key] = verdict.reason
            log.info("reason_changed", reason=verdict.reason, was=before, message=verdict.message)
        if verdict.reason is not Reason.TERMINATING:
            found = warnings_for(view, key, verdict)
            if self._is_refused(key):
                found.append(WorkloadWarning("BudgetRefused", self._refusals[key][-1]))
            if found or self._warned:
                self._warn(workload, key, {it for it in found if not it.about_namespace})
                self._warn(workload, key.namespace, {it for it in found if it.about_namespace})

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
        workload, action = view.workloads.get(key), ACTIONS[write.action].capitalize()
        reason = _log_write(write, verdict, changes)
        if fight == 1:
            message = "Something keeps undoing this write, so pdbctl is slowing down."
            log.warning("write_keeps_being_undone", pdb=write.name, message=message)
        if fight or workload is None:
            return
        detail = f"Changed {', '.join(changes)}." if changes else verdict.message
        message = f"{action} PodDisruptionBudget {write.name}. {detail}"
        self._emit(workload, sys.intern(f"Budget{action}"), message)
        if reason is Cause.TTL_EXPIRED:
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
        refused = (error.is_refusal or "webhook" in str(error)) and not error.is_expected_race
        if refused and not self._is_refused(key):
            message = f"The API server keeps refusing PDB {write.name}: {str(error)[:900]}"
            self._refusals.setdefault(key, []).append(message)

    def would_write(self, key: WorkloadKey, write: Write | None, verdict: Verdict) -> None:
        if write is None:
            self._dry_writes.pop(key, None)
        elif self._dry_writes.get(key) != signature(write):
            self._dry_writes[key] = signature(write)
            _log_write(write, verdict, getattr(write, "changes", []), dry_run=True)

    def forget_all(self) -> None:
        """A standby counts no workloads, so that a sum over the replicas is right."""
        self._reasons.clear()
        self._warned.clear()
        self._refusals.clear()

    def _is_refused(self, key: WorkloadKey) -> bool:
        return len(self._refusals.get(key, ())) >= _REFUSALS_BEFORE_TELLING

    def _forget_what_is_gone(self, _: NamespaceView, change: Change) -> None:
        match change:
            case WorkloadChanged(key, old, new) if old and old.uid != (new and new.uid):
                self._reasons.pop(key, None)
                self._warned.pop(key, None)
            case NamespaceChanged(was, now) if was and was.uid != (now and now.uid):
                self._warned.pop(was.name, None)

    def _warn(
        self, workload: Workload, subject: WorkloadKey | str, found: set[WorkloadWarning]
    ) -> None:
        before, told = self._warned.pop(subject, {}), {}
        for each in sorted(found):
            if each not in before:
                log.warning("workload_warning", reason=each.reason, message=each.message)
            told[each] = before.get(each) or self._emit(workload, each.reason, each.message, True)
        if told:
            self._warned[subject] = told

    def _emit(self, workload: Workload, reason: str, message: str, warning: bool = False) -> bool:
        """False if there is no room for the Event just now."""
        event = events.about(workload, reason, message, warning=warning)
        return self._events is None or self._events.emit(event)


def _log_write(
    write: Write, verdict: Verdict, changes: list[str], **fields: object
) -> Cause | Reason:
    action = ACTIONS[write.action]
    reason = write.cause if isinstance(write, Delete) else verdict.reason
    if changes:
        fields["changed"] = changes
    log.info(f"pdb_{action}", action=action, pdb=write.name, reason=reason, **fields)
    return reason
