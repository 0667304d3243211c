"""The pins that stand with no drain under way, as `nodes` and the controller report them.

A PDB that is shut only for a moment, as during a rollout, must raise nothing. So one that lacks
healthy pods, or whose status is behind, counts only after `drain_patience` has passed with no
*stir*: no pod under it has been made, started, turned ready or begun to terminate.
"""

import math
from collections.abc import Collection, Hashable, Iterable
from typing import NamedTuple

from pdbctl.check.codes import Code
from pdbctl.check.facts import Facts
from pdbctl.check.findings import Finding
from pdbctl.check.pin_rules import Pin
from pdbctl.check.pins import NodePins, Pins
from pdbctl.check.run import is_waived
from pdbctl.check.selected_pods import SelectedPods
from pdbctl.drain.snapshot import Snapshot
from pdbctl.model.objects import Node, Pod


class Standing(NamedTuple):
    pins: NodePins  # only of the nodes that have some
    waived: int  # causes, however many nodes each pins
    not_checked: list[str]
    may_change_at: float  # when another would count, if nothing happens until then


def standing_pins(
    snapshot: Snapshot, nodes: Iterable[Node], ignored: Collection[Code] = ()
) -> Standing:
    judge = _Judge(snapshot, ignored)
    pins = {node.name: its_pins for node in nodes if (its_pins := judge.pins_of(node))}
    return Standing(pins, len(judge.waived), judge.pins.not_checked(), judge.may_change_at)


def cause_of(finding: Finding) -> Hashable:
    """A key for the finding's cause. A PDB is one cause, however each autoscaler words it."""
    if finding.pdbs:
        return finding.code, finding.namespace, finding.pdbs
    return finding.code, finding.namespace, finding.workloads, finding.message


class _Judge:
    def __init__(self, snapshot: Snapshot, ignored: Collection[Code]) -> None:
        self._snapshot = snapshot
        self._ignored = ignored
        self.pins = Pins(snapshot)
        self._facts = {namespace: Facts(snapshot, namespace, None) for namespace in snapshot.stores}
        self._stirred_at: dict[tuple[str, str], float] = {}  # by the namespace and name of a PDB
        self.waived: set[Hashable] = set()  # the causes, as `cause_of` gives them
        self.may_change_at = math.inf

    def pins_of(self, node: Node) -> list[Pin]:
        autoscalers = self._snapshot.autoscalers
        has_an_autoscaler = autoscalers is not None and autoscalers.of(node) is not None
        by_budgets = (
            pin
            for pin in self.pins.by_budgets(node)
            if self._stands(pin, has_an_autoscaler=has_an_autoscaler)
        )
        pins = (
            *self.pins.by_its_autoscalers_rules(node),
            *self.pins.in_karpenters_drain(node),
            *by_budgets,
            *self.pins.overlooked_by_cluster_autoscaler(node),
        )
        return [pin for pin in pins if not self._is_waived(pin.finding)]

    def _stands(self, pin: Pin, *, has_an_autoscaler: bool) -> bool:
        block = pin.finding
        if pin.is_lasting:
            return True
        if block.is_left_to_surge:
            return False
        facts = self._facts[block.namespace]
        selected = facts.selected[block.pdbs[0]]
        if selected.are_only_jobs:
            return has_an_autoscaler  # A drain would only wait for them.
        if block.code is Code.NO_HEADROOM:
            stirred_at = self._last_stir(selected)
        elif block.code is Code.STALE_STATUS and has_an_autoscaler:
            # An autoscaler goes by the status alone. A new PDB has yet to be counted.
            stirred_at = max(self._last_stir(selected), selected.budget.created)
        else:
            return False
        counts_from = stirred_at + facts.view.config.drain_patience
        if counts_from > self._snapshot.now:
            self.may_change_at = min(self.may_change_at, counts_from)
        return counts_from <= self._snapshot.now

    def _last_stir(self, selected: SelectedPods) -> float:
        key = selected.budget.namespace, selected.budget.name
        if key not in self._stirred_at:
            pods = (pod for group in selected.groups for pod in group.pods)
            self._stirred_at[key] = max(map(_last_stir_of, pods), default=0)
        return self._stirred_at[key]

    def _is_waived(self, finding: Finding) -> bool:
        if finding.namespace:
            waived = is_waived(self._facts[finding.namespace], finding, self._ignored)
        else:
            waived = finding.code in self._ignored
        if waived:
            self.waived.add(cause_of(finding))
        return waived


def _last_stir_of(pod: Pod) -> float:
    """When the pod last began to terminate, turned ready, started or began to wait for a node."""
    if pod.deleting:
        return pod.terminating_since or 0
    if pod.ready:
        return pod.ready_since or 0
    if pod.failing_container:
        return 0  # A crash loop is no stir.
    if pod.unschedulable:
        return pod.unschedulable_since or 0
    return pod.started_at or 0
