"""What holds each pod of a node. The controller and every command ask here, so they agree."""

from functools import cached_property

from msgspec.structs import replace

from pdbctl.check.applying import NotCheckedError, apply
from pdbctl.check.codes import Code, Severity
from pdbctl.check.facts import Blocked, Facts
from pdbctl.check.findings import Finding
from pdbctl.check.remedies import Remedies
from pdbctl.check.rules import blocked, karpenter, pods, stalls
from pdbctl.drain.groups import PodGroup
from pdbctl.drain.snapshot import Snapshot
from pdbctl.model.objects import Pod
from pdbctl.platforms.rows import Platform


def holds(
    snapshot: Snapshot, namespace: str, node: str | None, autoscaler: Platform | None = None
) -> "Holds":
    """What holds one namespace's pods on that node. With no node, PDBs are asked about all pods."""
    return Holds(Facts(snapshot, namespace, node, autoscaler))


def why_not_judged(snapshot: Snapshot, namespace: str) -> str | None:
    """Why it is unknown which PDBs the namespace's pods are under, or None if it is known."""
    for budget in snapshot.stores[namespace].budgets.values():
        if budget.unreadable:
            return f"PDB {budget.name} may select any pod, but {budget.unreadable}"
    too_complex = snapshot.pods[namespace].too_complex
    return f"for some pod, {too_complex}" if too_complex else None


class Holds:
    """Each answer is worked out when it is first asked for, and may raise `NotCheckedError`."""

    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self.remedies = Remedies(facts)

    def of(self, pod: Pod) -> Finding | None:
        """The first thing that an eviction of this pod meets, if it meets any."""
        return self._first_by_pod.get(pod.name)

    def waits_its_turn(self, pod: Pod) -> bool:
        """Whether the drainer leaves it until last, so that its staying means nothing yet."""
        return karpenter.is_left_until_last(self.facts, pod)

    @cached_property
    def by_budgets(self) -> list[Finding]:
        """A block for each set of pods that the same PDBs refuse."""
        facts = self.facts
        if why := why_not_judged(facts.snapshot, facts.namespace):
            raise NotCheckedError(why)
        return [finding for refused in facts.blocked for finding in self._explain(refused)]

    @cached_property
    def by_pods(self) -> list[Finding]:
        """What the rules about single pods find: the blocks that no PDB causes, and notices."""
        findings = []
        for group in self.facts.groups:
            for pod in group.pods:
                if pod.node == self.facts.node and pod.is_drainable:
                    findings += self._about(pod, group)
        return findings

    def _explain(self, refused: Blocked) -> list[Finding]:
        count = self.facts.groups_under(refused.budgets)
        findings = apply(blocked.explain, self.facts, self.remedies, refused, pod_groups=count)
        if all(map(self.waits_its_turn, refused.pods)):
            # A temporary block may well have ended by the time that the drainer gets to them.
            return [finding for finding in findings if finding.severity is Severity.PERMANENT]
        return findings

    def _about(self, pod: Pod, group: PodGroup) -> list[Finding]:
        rules = list(stalls.RULES)
        if not pod.is_finished:
            rules += pods.RULES
        owners = (group.controller,) if group.controller else ()
        return [
            replace(finding, workloads=owners, pods=(pod.name,), pod_count=1)
            for rule in rules
            for finding in apply(rule, self.facts, pod)
        ]

    @cached_property
    def _first_by_pod(self) -> dict[str, Finding]:
        # While surge holds a pod, the drainer never gets as far as its PDB.
        surging = [finding for finding in self.by_pods if finding.code is Code.SURGING]
        stalled = [finding for finding in self.by_pods if finding.severity.is_a_block]
        first: dict[str, Finding] = {}
        for finding in (*surging, *stalled, *self.by_budgets):
            for name in finding.pods:
                first.setdefault(name, finding)
        return first
