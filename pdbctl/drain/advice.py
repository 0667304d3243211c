"""What each finding means, and how to fix it."""

import json
from enum import StrEnum
from typing import Any, NamedTuple

from pdbctl.drain.tally import Tally
from pdbctl.inventory.view import MOST_BUDGETS_NAMED
from pdbctl.model import ownership, pods
from pdbctl.model.objects import Budget, Workload
from pdbctl.model.selectors import Operator, Requirement
from pdbctl.model.values import EvictionPolicy


class Severity(StrEnum):
    """Worst first."""

    PERMANENT = "permanent"
    TEMPORARY = "temporary"
    WARNING = "warning"

    @property
    def rank(self) -> int:
        return list(Severity).index(self)


class Code(StrEnum):
    MULTIPLE_BUDGETS = "MultipleBudgets"
    SYNC_FAILED = "SyncFailed"
    NEVER_ALLOWS_EVICTION = "NeverAllowsEviction"
    STALE_STATUS = "StaleStatus"
    NO_HEADROOM = "NoHeadroom"
    UNPROTECTED = "Unprotected"
    SELECTS_NOTHING = "SelectsNothing"

    @property
    def severity(self) -> Severity:
        if self in (Code.UNPROTECTED, Code.SELECTS_NOTHING):
            return Severity.WARNING
        if self in (Code.STALE_STATUS, Code.NO_HEADROOM):
            return Severity.TEMPORARY
        return Severity.PERMANENT


class Advice(NamedTuple):
    code: Code
    message: str
    fix: str
    kubectl: tuple[str, ...] = ()  # the arguments of a command that helps


def for_blocked_pods(tallies: list[Tally], unready_blocked: bool) -> Advice:
    """The first code that applies."""
    if len(tallies) > 1:
        return _multiple_budgets(tallies)
    tally = tallies[0]
    if tally.budget.status.sync_failure is not None:
        return _sync_failed(tally)
    if tally.never_allows:
        return _never_allows(tally)
    return _stale(tally) if tally.is_stale else _no_headroom(tally, unready_blocked)


def unprotected(workload: Workload, uncovered: int, seen: int) -> Advice:
    share = "its pods" if uncovered == seen else f"{uncovered} of its {seen} pods"
    message = f"{workload.key} has {workload.replicas} replicas, and no PDB covers {share}."
    fix = "Run pdbctl, or write a PDB. `pdbctl plan` says what pdbctl would do, and why."
    return Advice(Code.UNPROTECTED, message, fix)


def selects_nothing(budget: Budget) -> Advice:
    selector = budget.spec.selector
    why = f"no pod matches {str(selector) or '{}'}" if selector else "it has no selector"
    fix = "Correct its selector or delete it, unless its pods are yet to come."
    return Advice(Code.SELECTS_NOTHING, f"PDB {budget.name} protects nothing: {why}.", fix)


def _multiple_budgets(tallies: list[Tally]) -> Advice:
    keep = max(tallies, key=lambda each: (not ownership.is_managed(each.budget), each.pods))
    others = [each.budget.name for each in tallies if each is not keep]
    count = f"{len(tallies)}{' or more' * (len(tallies) == MOST_BUDGETS_NAMED)}"
    return Advice(
        Code.MULTIPLE_BUDGETS,
        f"{count} PDBs select these pods, and the eviction API refuses such a pod outright.",
        f"Leave them under {keep.budget.name} alone: narrow or delete {', '.join(others)}.",
        ("delete", *(f"pdb/{name}" for name in others)),
    )


def _sync_failed(tally: Tally) -> Advice:
    budget, kinds = tally.budget, {each.key.kind for each in tally.workloads.values()}
    message = f"Kubernetes cannot work out this budget: {budget.status.sync_failure}."
    if len(kinds) == 1 and budget.spec.selector:
        (kind,) = kinds
        label = Requirement(pods.KIND_LABELS[kind], Operator.EXISTS)
        if label not in budget.spec.selector.requirements:
            expressions = budget.spec.selector.plus(label).to_json()["matchExpressions"]
            fix = f"Select only the {kind}'s pods, by requiring the label {label.key}."
            patch = _patch(budget, selector={"matchExpressions": expressions})
            return Advice(Code.SYNC_FAILED, message, fix, patch)
    return Advice(Code.SYNC_FAILED, message, *_count_pods_instead(tally))


def _never_allows(tally: Tally) -> Advice:
    rule = tally.budget.spec.describe()
    if tally.expected:
        message = f"{rule} needs {tally.required} healthy, out of {tally.capacity} at best."
    else:
        message = f"With {rule}, Kubernetes finds no replicas to count, and allows nothing."
    if not tally.holds_only_whole_workloads:
        return Advice(Code.NEVER_ALLOWS_EVICTION, message, *_count_pods_instead(tally))
    fix = "Use maxUnavailable: 1, which allows an eviction at any number of replicas."
    patch = _patch(tally.budget, minAvailable=None, maxUnavailable=1)
    return Advice(Code.NEVER_ALLOWS_EVICTION, message, fix, patch)


def _count_pods_instead(tally: Tally) -> tuple[str, tuple[str, ...]]:
    count = max(tally.capacity - 1, 0)
    fix = f"Use minAvailable: {count}, which counts the selected pods whatever made them."
    return fix, _patch(tally.budget, maxUnavailable=None, minAvailable=count)


def _stale(tally: Tally) -> Advice:
    budget = tally.budget
    lag = f"counts {budget.status.current_healthy} healthy pods where {tally.ready} are ready"
    message = f"The PDB's status {lag if budget.status_is_current else 'is behind its spec'}."
    fix = "If it stays so, touch the PDB: kube-controller-manager then recounts it."
    touch = ("annotate", "--overwrite", f"pdb/{budget.name}", f"recount={budget.version}")
    return Advice(Code.STALE_STATUS, message, fix, touch)


def _no_headroom(tally: Tally, unready_blocked: bool) -> Advice:
    budget, unready = tally.budget, tally.unready_examples
    message = (
        f"{budget.status.current_healthy} of {tally.capacity} pods are healthy, and "
        f"{budget.spec.describe()} needs {tally.required + 1} before one may go."
    )
    if unready_blocked and not ownership.is_managed(budget):
        fix = "Let unready pods go, with unhealthyPodEvictionPolicy: AlwaysAllow."
        patch = _patch(budget, unhealthyPodEvictionPolicy=EvictionPolicy.ALWAYS_ALLOW)
        return Advice(Code.NO_HEADROOM, message, fix, patch)
    if unready:
        fix = f"Wait for {', '.join(unready)} to be ready, or find out why not."
        return Advice(Code.NO_HEADROOM, message, fix, ("describe", f"pod/{unready[0]}"))
    fix = "Wait for the missing pods, or find out why they don't come."
    events = ("get", "events", "--field-selector=type=Warning")
    return Advice(Code.NO_HEADROOM, message, fix, events)


def _patch(budget: Budget, **spec: Any) -> tuple[str, ...]:
    body = json.dumps({"spec": spec}, separators=(",", ":"))
    return "patch", f"pdb/{budget.name}", "--type=merge", f"--patch={body}"
