"""Running the rules over a snapshot.

Each namespace is checked apart. One that can't be judged gives no finding at all, and is named
among those that were not checked, so that part of an answer is never taken for the whole.
"""

from collections.abc import Collection, Iterable, Iterator
from operator import attrgetter
from typing import NamedTuple

from msgspec.structs import replace

from pdbctl.check.applying import NotCheckedError, apply, with_context
from pdbctl.check.codes import WARNING, Code
from pdbctl.check.facts import Facts
from pdbctl.check.findings import Finding, Paced
from pdbctl.check.holds import Holds, holds
from pdbctl.check.pins import Pins
from pdbctl.check.rules import (
    annotations,
    budgets,
    detached,
    services,
    workloads,
)
from pdbctl.drain.snapshot import Snapshot
from pdbctl.model.objects import Budget, Workload
from pdbctl.platforms.rows import Platform

ORDER = attrgetter("severity.rank", "code.rank", "namespace", "pdbs", "workloads", "pods")
_OF_THE_NODE_ITSELF = ""  # the namespace of a finding about a node


class Result(NamedTuple):
    findings: list[Finding]  # worst first
    waived: int
    paced: list[Paced]  # the PDBs that let the node's pods go only a few at a time
    not_checked: list[str]


def check(snapshot: Snapshot, node: str | None, ignored: Collection[Code]) -> Result:
    """What would hold up a drain of that node, or with None, of any node."""
    findings: list[Finding] = []
    waived = 0
    paced: list[Paced] = []
    not_checked: list[str] = []
    autoscaler, pins = _as_its_autoscaler_sees(snapshot, node)
    for pin in pins.get(_OF_THE_NODE_ITSELF, ()):
        if pin.code in ignored:
            waived += 1
        else:
            findings.append(pin)
    for namespace in snapshot.stores:
        held = holds(snapshot, namespace, node, autoscaler)
        facts = held.facts
        try:
            in_namespace = _with_pins(list(_all_findings(held)), pins.get(namespace, []))
        except NotCheckedError as error:
            not_checked.append(f"namespace {namespace}: {error}")
        else:
            kept = [finding for finding in in_namespace if not is_waived(facts, finding, ignored)]
            findings += held.remedies.each_plan_once(sorted(kept, key=ORDER))
            waived += len(in_namespace) - len(kept)
            if node:
                paced += _paced(facts)
        not_checked += snapshot.unreadable(namespace)
    return Result(sorted(findings, key=ORDER), waived, paced, not_checked)


def _as_its_autoscaler_sees(
    snapshot: Snapshot, name: str | None
) -> tuple[Platform | None, dict[str, list[Finding]]]:
    """The autoscaler that heeds the node's PDBs, if any, and the node's other pins by namespace."""
    node = next((node for node in snapshot.nodes or () if node.name == name), None)
    if node is None or snapshot.autoscalers is None:
        return None, {}
    by_namespace: dict[str, list[Finding]] = {}
    pins = Pins(snapshot)
    for pin in pins.by_its_autoscalers_rules(node) + pins.overlooked_by_cluster_autoscaler(node):
        by_namespace.setdefault(pin.finding.namespace, []).append(pin.finding)
    return snapshot.autoscalers.heeding_pods_of(node), by_namespace


def _with_pins(findings: list[Finding], pins: list[Finding]) -> list[Finding]:
    """The findings and the pins. A pin replaces the notice about the same pod's annotation."""
    pinning = {pod for pin in pins for pod in pin.pods}

    def is_superseded(finding: Finding) -> bool:
        return finding.code is Code.DO_NOT_DISRUPT and pinning.issuperset(finding.pods)

    return [*(finding for finding in findings if not is_superseded(finding)), *pins]


def _all_findings(held: Holds) -> Iterator[Finding]:
    facts = held.facts
    yield from held.by_budgets
    for namespace_rule in (*annotations.RULES, *detached.RULES):
        for finding in namespace_rule(facts):
            yield with_context(facts, finding)
    for selected in facts.selected.values():
        for budget_rule in budgets.RULES:
            yield from apply(
                budget_rule, facts, held.remedies, selected, pod_groups=len(selected.groups)
            )
    # A workload may have no pods, and a pod's controller may be no workload that pdbctl reads.
    controllers = [name for name in facts.workloads | facts.groups.by_controller if name]
    for controller in controllers:
        for workload_rule in (*workloads.RULES, *services.RULES):
            yield from apply(workload_rule, facts, controller)
    yield from _one_for_each_workload(held.by_pods)


def _one_for_each_workload(findings: Iterable[Finding]) -> Iterable[Finding]:
    """The findings without repeats. A warning names no pod, so all replicas give the same one."""
    distinct = {}
    for finding in findings:
        shown = replace(finding, pods=(), pod_count=0) if finding.severity is WARNING else finding
        distinct[shown.code, shown.workloads, shown.pods] = shown
    return distinct.values()


def _paced(facts: Facts) -> Iterator[Paced]:
    for name, selected in facts.selected.items():
        leaving = sorted(
            outcome.pod.name
            for outcome in facts.evictions_in(selected.groups)
            if outcome.pod.ready and not outcome.blocked_by
        )
        allowed = selected.budget.status.disruptions_allowed
        if len(leaving) > allowed:
            yield Paced(facts.namespace, pdb=name, pods=leaving, at_a_time=allowed)


def is_waived(facts: Facts, finding: Finding, ignored: Collection[Code]) -> bool:
    """Whether `--ignore`, or `pdbctl/ignore` on one of its PDBs or all its workloads, waives it."""
    codes = finding.code.waived_by
    words = {code.lower() for code in codes}

    def waives(annotated: Workload | Budget | None) -> bool:
        return annotated is not None and not words.isdisjoint(annotated.waived_codes)

    owners = [facts.workloads.get(name) for name in finding.workloads]
    by_workloads = bool(owners) and all(map(waives, owners))
    by_a_budget = any(waives(facts.view.budgets[name]) for name in finding.pdbs)
    by_the_flag = not codes.isdisjoint(ignored)
    return by_workloads or by_a_budget or by_the_flag
