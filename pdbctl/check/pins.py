"""What pins a node: all that keeps its drain from ever beginning, or from ever ending.

`check --node`, `rehearse`, `nodes` and the controller all ask here, so they name the same causes.
A PDB's finding is worked out once, however many nodes it pins.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from pdbctl.check import pin_rules
from pdbctl.check.applying import NotCheckedError
from pdbctl.check.codes import Code, Severity
from pdbctl.check.findings import Command, Finding
from pdbctl.check.holds import holds, why_not_judged
from pdbctl.check.pin_rules import Candidate, Pin, PodRule
from pdbctl.drain.groups import PodGroup
from pdbctl.drain.snapshot import Snapshot
from pdbctl.model.objects import Node, Pod
from pdbctl.platforms.autoscalers import Autoscalers
from pdbctl.platforms.pools import pool_of
from pdbctl.platforms.rows import CLUSTER_AUTOSCALER, KARPENTER, Platform

NodePins = dict[str, list[Pin]]  # by the name of the node


class _Cause(NamedTuple):
    """What makes the pins of several pods or nodes one."""

    code: Code
    namespace: str
    pdbs: tuple[str, ...]
    workloads: tuple[str, ...]
    message: str


class Pins:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._autoscalers = snapshot.autoscalers or Autoscalers()
        self._pods_on = defaultdict[str, list[tuple[PodGroup, Pod]]](list)
        for groups in snapshot.pods.values():
            for group in groups:
                for pod in group.pods:
                    self._pods_on[pod.node].append((group, pod))
        self._why_not_checked: dict[str, str] = {}  # by namespace
        self._blocks: dict[tuple[str, Platform | None], dict[str, Finding]] = {}

    def by_its_autoscalers_rules(self, node: Node) -> list[Pin]:
        """The node's pins, but for PDBs'. One controller's pods with one cause share a pin."""
        autoscaler = self._autoscalers.of(node)
        if autoscaler is None:
            return []
        candidate = Candidate(node, self._autoscalers, self._snapshot.now)
        about_the_node = (rule(candidate) for rule in pin_rules.NODE_RULES[autoscaler.name])
        about_pods = self._about_pods(candidate, autoscaler, pin_rules.POD_RULES[autoscaler.name])
        return [pin for pin in about_the_node if pin] + about_pods

    def in_karpenters_drain(self, node: Node) -> list[Pin]:
        """Once Karpenter has chosen the node, of all its rules only do-not-disrupt still holds."""
        is_karpenters = pool_of(node, self._autoscalers.given).platform is KARPENTER
        if not is_karpenters or self._autoscalers.of(node):
            return []
        candidate = Candidate(node, self._autoscalers, self._snapshot.now)
        return self._about_pods(candidate, KARPENTER, [pin_rules.pod_is_not_to_be_disrupted])

    def by_budgets(self, node: Node) -> list[Pin]:
        """The PDBs that put its autoscaler off, or with none, that would refuse an eviction."""
        return self._by_budgets(node, self._autoscalers.heeding_pods_of(node))

    def overlooked_by_cluster_autoscaler(self, node: Node) -> list[Pin]:
        """The PDBs that would refuse an eviction for good, though it would choose the node."""
        if self._autoscalers.of(node) is not CLUSTER_AUTOSCALER:
            return []
        heeded = {(pin.finding.namespace, pin.finding.pdbs) for pin in self.by_budgets(node)}
        return [
            pin
            for pin in self._by_budgets(node, autoscaler=None)
            if pin.is_lasting and (pin.finding.namespace, pin.finding.pdbs) not in heeded
        ]

    def not_checked(self) -> list[str]:
        """The namespaces where pdbctl can't tell whether a PDB pins a node."""
        why = dict(self._why_not_checked)
        for namespace in self._snapshot.stores:
            if cause := why_not_judged(self._snapshot, namespace):
                why[namespace] = cause
        return [f"namespace {namespace}: {cause}" for namespace, cause in sorted(why.items())]

    def _by_budgets(self, node: Node, autoscaler: Platform | None) -> list[Pin]:
        blocked: dict[Finding, list[str]] = {}
        for group, pod in self._pods_on[node.name]:
            if self._has_a_shut_budget(pod.namespace, group):
                if block := self._blocks_in(pod.namespace, autoscaler).get(pod.name):
                    blocked.setdefault(block, []).append(pod.name)
        return [self._pin_of(block, names, autoscaler) for block, names in blocked.items()]

    def _about_pods(
        self, candidate: Candidate, autoscaler: Platform, rules: Sequence[PodRule]
    ) -> list[Pin]:
        of_each_pod = []
        for group, pod in self._pods_on[candidate.node.name]:
            if not pin_rules.looks_at(autoscaler, pod):
                continue
            pins = (rule(candidate, group, pod) for rule in rules)
            if pin := next((pin for pin in pins if pin), None):
                owners = (group.controller,) if group.controller else ()
                finding = replace(
                    pin.finding,
                    namespace=pod.namespace,
                    workloads=owners,
                    pods=(pod.name,),
                    pod_count=1,
                )
                of_each_pod.append(pin._replace(finding=finding))
        return [pin for pin, _ in by_cause({candidate.node.name: of_each_pod})]

    def _has_a_shut_budget(self, namespace: str, group: PodGroup) -> bool:
        """Whether the group's PDBs may block. Most do not, which spares working out findings."""
        budgets = (self._snapshot.stores[namespace].budgets[name] for name in group.budgets)
        if len(group.budgets) > 1:
            return True
        return any(budget.status.disruptions_allowed <= 0 for budget in budgets)

    def _blocks_in(self, namespace: str, autoscaler: Platform | None) -> dict[str, Finding]:
        """The block on each pod of the namespace, by the pod's name."""
        key = namespace, autoscaler
        if key not in self._blocks:
            self._blocks[key] = {}
            try:
                for block in holds(self._snapshot, namespace, None, autoscaler).by_budgets:
                    self._blocks[key] |= dict.fromkeys(block.pods, replace(block, pods=()))
            except NotCheckedError as error:
                self._why_not_checked[namespace] = str(error)
        return self._blocks[key]

    def _pin_of(self, block: Finding, pods: list[str], autoscaler: Platform | None) -> Pin:
        awaits_a_cordon = block.code is Code.HELD_BY_OPERATOR and autoscaler is not None
        budgets = [self._snapshot.stores[block.namespace].budgets[name] for name in block.pdbs]
        since = max(budget.created for budget in budgets) or None  # when they came to overlap
        if len(budgets) == 1:
            since = budgets[0].status.blocking_since
        return Pin(
            replace(block, pods=tuple(sorted(pods)), pod_count=len(pods)),
            is_lasting=block.severity is Severity.PERMANENT or awaits_a_cordon,
            since=since,
        )


def by_cause(pins: NodePins) -> list[tuple[Pin, list[str]]]:
    """Each cause once, with all of its pods and commands, and with the nodes that it pins."""
    alike: dict[_Cause, list[tuple[str, Pin]]] = {}
    for node, its_pins in pins.items():
        for pin in its_pins:
            finding = pin.finding
            cause = _Cause(
                finding.code, finding.namespace, finding.pdbs, finding.workloads, finding.message
            )
            alike.setdefault(cause, []).append((node, pin))
    causes = []
    for pairs in alike.values():
        nodes = list(dict.fromkeys(node for node, _ in pairs))
        causes.append((_joined([pin for _, pin in pairs]), nodes))
    return causes


def _joined(pins: list[Pin]) -> Pin:
    findings = [pin.finding for pin in pins]
    joined = replace(
        findings[0],
        pods=tuple(sorted(pod for finding in findings for pod in finding.pods)),
        pod_count=sum(finding.pod_count for finding in findings),
        commands=_each_once(finding.commands for finding in findings),
        alternative_commands=_each_once(finding.alternative_commands for finding in findings),
    )
    since = min((pin.since for pin in pins if pin.since), default=None)
    return pins[0]._replace(finding=joined, since=since)


def _each_once(lists: Iterable[tuple[Command, ...]]) -> tuple[Command, ...]:
    return tuple(dict.fromkeys(command for commands in lists for command in commands))
