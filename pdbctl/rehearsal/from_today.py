"""The entries that take no trial, since the cluster shows them as it is today."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from pdbctl.check import run
from pdbctl.check.codes import Code, Severity
from pdbctl.check.findings import Finding
from pdbctl.check.holds import holds
from pdbctl.check.pins import NodePins, by_cause
from pdbctl.check.rules import services
from pdbctl.platforms.rows import KARPENTER, Ending
from pdbctl.rehearsal import wording
from pdbctl.rehearsal.entries import Entry, EntryMaker
from pdbctl.rehearsal.templates import Templates


class _Subject(NamedTuple):
    """What makes the findings of several nodes one entry."""

    namespace: str
    code: Code
    severity: Severity
    names: tuple[str, ...]  # of the workloads, or else of the pods


def entries(templates: Templates, pins: NodePins, maker: EntryMaker) -> list[Entry]:
    """One pool's entries. Those that block a drain have `then`, and the rest are notices."""
    today = _Today(templates, maker)
    return [
        *_pinned(pins, maker),
        *today.of_single_pods(),
        *today.released(),
        *today.selected_by_hash(),
        *today.budgets_that_prevent_a_start(),
    ]


def _pinned(pins: NodePins, maker: EntryMaker) -> Iterator[Entry]:
    """An entry for each cause that keeps an autoscaler from nodes, with all of those nodes."""
    for pin, nodes in by_cause(pins):
        then = Ending.SKIPPED if pin.is_lasting else Ending.WAITS
        if pin.is_lifted:
            then = Ending.FORCED
        yield maker.entry(pin.finding, nodes, "will" if pin.is_lasting else "may", then)


class _Today:
    def __init__(self, templates: Templates, maker: EntryMaker) -> None:
        self._templates = templates
        self._maker = maker
        self._upgrade = maker.upgrade
        self._platform = maker.upgrade.platform
        self._drained = set(maker.upgrade.nodes) - maker.upgrade.skipped

    def of_single_pods(self) -> Iterator[Entry]:
        """What `check --node` says of single pods, once for each workload, with the nodes."""
        by_subject: dict[_Subject, tuple[Finding, set[str]]] = {}
        pods = (template.pod for template in self._templates.all)
        places = {(pod.namespace, pod.node) for pod in pods if pod.node in self._drained}
        for namespace, node in sorted(places):
            findings = holds(self._templates.snapshot, namespace, node).by_pods
            for finding in sorted(findings, key=run.ORDER):
                names = finding.workloads or finding.pods
                subject = _Subject(namespace, finding.code, finding.severity, names)
                _, nodes = by_subject.setdefault(subject, (finding, set()))
                nodes.add(node)
        for finding, nodes in by_subject.values():
            if entry := self._on_this_platform(finding, nodes):
                yield entry

    def _on_this_platform(self, finding: Finding, nodes: set[str]) -> Entry | None:
        """The finding as a block or a notice, or None if it does not matter to this platform."""
        platform = self._platform
        if finding.severity.is_a_block and finding.code is not Code.STILL_STOPPING:
            return self._maker.block(finding, nodes)
        if finding.code is Code.COMES_BACK and platform.waits_until_empty:
            workloads = self._templates.facts[finding.namespace].workloads
            sets_node_name = any(
                workloads[name].sets_node_name for name in finding.workloads if name in workloads
            )
            finding = wording.keeps_coming_back(finding, platform)
            return self._maker.block(finding, nodes, "will" if sets_node_name else "may")
        if finding.code is Code.DO_NOT_DISRUPT and platform.is_an_autoscaler:
            return None  # Its own annotation is a pin, and it does not heed the other's.
        if finding.code is Code.COMES_BACK and platform is KARPENTER:
            return None  # Karpenter sets no cordon.
        return self._maker.entry(wording.without_kubectls_flags(finding, platform), nodes)

    def released(self) -> Iterator[Entry]:
        """The entries for the PDBs whose blocks the trials take to end by themselves.

        Nothing shows when a Job will end, so one that a PDB holds may outlast any limit.
        """
        for block in self._templates.released:
            selected = self._templates.facts[block.namespace].selected[block.pdbs[0]]
            pods = [pod for group in selected.groups for pod in group.pods if pod.is_active]
            if self._platform is KARPENTER:
                pods = [pod for pod in pods if not pod.tolerates_karpenter]
            nodes = self._drained & {pod.node for pod in pods}
            if not nodes:
                continue
            if block.code is Code.HELD_BY_OPERATOR and self._platform is KARPENTER:
                yield self._maker.block(wording.never_cordoned(block), nodes)
                continue
            yield self._maker.entry(wording.released(block), nodes)
            limit = min(map(self._upgrade.limit_on, nodes))
            if selected.are_only_jobs and limit < math.inf:
                yield self._maker.block(wording.outlasted_by_jobs(block, limit), nodes, "may")

    def selected_by_hash(self) -> Iterator[Entry]:
        for namespace, facts in self._templates.facts.items():
            for controller in facts.workloads:
                if finding := services.selected_by_hash(facts, controller):
                    its_nodes = {pod.node for pod in facts.pods_of(controller) if pod.is_active}
                    nodes = self._drained & its_nodes
                    if nodes:
                        yield self._maker.entry(replace(finding, namespace=namespace), nodes)

    def budgets_that_prevent_a_start(self) -> Iterator[Entry]:
        """The PDBs for which the platform refuses to upgrade, wherever their pods are."""
        if not self._platform.refuses_max_unavailable_0 or self._upgrade.removes:
            return
        for facts in self._templates.facts.values():
            for budget in facts.view.budgets.values():
                if budget.spec.max_unavailable in (0, "0%"):
                    finding = wording.will_not_start(budget, self._platform)
                    yield self._maker.entry(finding, self._upgrade.nodes, then=Ending.FAILS)
