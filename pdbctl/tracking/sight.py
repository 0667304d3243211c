"""One look at a draining node: its blocks, and the pods that none of them explains."""

import math
from dataclasses import dataclass, field

from msgspec.structs import replace

from pdbctl.check import run
from pdbctl.check.applying import NotCheckedError
from pdbctl.check.codes import Code
from pdbctl.check.facts import Facts
from pdbctl.check.findings import Finding
from pdbctl.check.holds import Holds, holds
from pdbctl.check.rules import stalls
from pdbctl.drain.outcome import Surges
from pdbctl.drain.snapshot import Snapshot
from pdbctl.model.objects import ObjectKey, Pod
from pdbctl.tracking.blocks import BlockKey, Observation

_TIME_FOR_SURGE_TO_GIVE_UP = 2.0  # it marks the pod when it does, which brings a look by itself


@dataclass
class Sight:
    blocks: dict[BlockKey, Observation] = field(default_factory=dict)
    unexplained: list[Pod] = field(default_factory=list)  # no block names these
    surging: set[ObjectKey] = field(default_factory=set)  # those of them that surge is holding
    notices: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # what could not be read
    not_checked: dict[str, str] = field(default_factory=dict)  # why, by namespace
    changes_at: float = math.inf  # when time alone may next change what it shows


def look(snapshot: Snapshot, node: str) -> Sight:
    sight = Sight(notes=list(snapshot.notes))
    by_namespace: dict[str, list[Pod]] = {}
    for pod in snapshot.all_pods():
        if pod.node == node and pod.is_drainable:
            by_namespace.setdefault(pod.namespace, []).append(pod)
    for namespace, groups in snapshot.pods.items():
        if groups.too_complex:
            sight.not_checked[namespace] = groups.too_complex
    for namespace, pods in sorted(by_namespace.items()):
        try:
            _add(sight, holds(snapshot, namespace, node), pods)
        except NotCheckedError as error:
            sight.not_checked[namespace] = str(error)
    return sight


def _add(sight: Sight, held: Holds, pods: list[Pod]) -> None:
    blocks = _by_budget(held) | _with_no_pdb(held, pods)
    sight.blocks |= blocks
    sight.notices += (finding for finding in held.by_pods if not finding.severity.is_a_block)
    for pod in pods:
        first = held.of(pod)
        # A PDB's block is not reported while surge holds its pod, so `drain_idle` names that.
        if first and first.code is Code.SURGING:
            sight.surging.add(pod.key)
            sight.unexplained.append(pod)
        elif first is None and not held.waits_its_turn(pod):
            sight.unexplained.append(pod)
        sight.changes_at = min(sight.changes_at, _next_change(held.facts, pod))


def _by_budget(held: Holds) -> dict[BlockKey, Observation]:
    """The block of each PDB. One with several findings is reported by its worst."""
    facts = held.facts
    findings = held.remedies.each_plan_once(sorted(held.by_budgets, key=run.ORDER))
    blocks: dict[BlockKey, Observation] = {}
    for finding in sorted(findings, key=_worst_first):
        for name in finding.pdbs:
            key = BlockKey(facts.namespace, name)
            if key not in blocks:
                evictions = facts.evictions_in(facts.groups.by_budget[name])
                blocks[key] = Observation(
                    finding,
                    pods=frozenset(eviction.pod.uid for eviction in evictions),
                    budget_uid=facts.view.budgets[name].uid,
                    time_for_surge=_time_for_surge(facts, finding),
                    notes=facts.snapshot.notes,
                )
    return blocks


def _worst_first(finding: Finding) -> tuple[bool, int, int]:
    """A sort key: what surge won't move comes first, then the most severe, then the most edits."""
    return finding.is_left_to_surge, finding.severity.rank, -len(finding.commands)


def _time_for_surge(facts: Facts, finding: Finding) -> float:
    """How much longer the block may go unreported, so that surge can move its pods.

    A surge that is under way has its own deadline, so the wait is endless. One that has yet to
    start may never do so, and gets its timeout.
    """
    if not finding.is_left_to_surge:
        return 0
    (blocked,) = (candidate for candidate in facts.blocked if candidate.budgets == finding.pdbs)
    for outcome in facts.evictions_in(blocked.groups):
        if isinstance(outcome, Surges) and outcome.under_way:
            return math.inf
    workloads = (group.workload for group in blocked.groups if group.workload)
    return max((facts.view.policy_of(owner).surge_timeout.value for owner in workloads), default=0)


def _with_no_pdb(held: Holds, pods: list[Pod]) -> dict[BlockKey, Observation]:
    """The blocks that the rules about single pods find. Those with one code count as one."""
    by_code: dict[Code, list[Finding]] = {}
    for finding in held.by_pods:
        if finding.severity.is_a_block:
            by_code.setdefault(finding.code, []).append(finding)
    by_name = {pod.name: pod for pod in pods}
    snapshot = held.facts.snapshot
    blocks = {}
    for code, findings in by_code.items():
        names = tuple(finding.pods[0] for finding in findings)
        blocks[BlockKey(held.facts.namespace, code=code)] = Observation(
            replace(findings[0], pods=names),
            pods=frozenset(by_name[name].uid for name in names),
            notes=snapshot.notes,
            age=min(_seconds_terminating(by_name[name], snapshot.now) for name in names),
        )
    return blocks


def _seconds_terminating(pod: Pod, now: float) -> float:
    since = pod.terminating_since
    return 0 if since is None else max(now - since, 0)


def _next_change(facts: Facts, pod: Pod) -> float:
    """When time alone next changes what the rules say of the pod, which no event would tell."""
    now = facts.snapshot.now
    moments = [pod.holds_karpenter_until(now)]
    if pod.detachment:
        moments.append(pod.detachment.ends_at + _TIME_FOR_SURGE_TO_GIVE_UP)
    if grace_ends := pod.grace_ends_at:
        patience_ends = grace_ends - pod.grace_seconds + facts.view.config.drain_patience
        moments += (patience_ends, grace_ends, grace_ends + stalls.TIME_TO_CLEAN_UP)
    return min((moment for moment in moments if moment > now), default=math.inf)
