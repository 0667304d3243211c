"""All that one run of `nodes` found, and its JSON.

A *pin* is something that keeps a node from being drained, such as a PDB that allows no eviction.
"""

import shlex
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from pdbctl.check.codes import Code
from pdbctl.check.pin_rules import Pin
from pdbctl.check.standing import standing_pins
from pdbctl.cli import terminal
from pdbctl.drain.snapshot import Snapshot
from pdbctl.model.values import format_time
from pdbctl.placement.objects import PlacedPod, SizedNode
from pdbctl.placement.quantities import ONE
from pdbctl.platforms.autoscalers import Autoscalers
from pdbctl.platforms.pools import pool_of
from pdbctl.platforms.rows import CLUSTER_AUTOSCALER, KUBECTL


class NodeReport(NamedTuple):
    name: str
    pool: str
    platform: str
    cpu_percent: int  # requests over allocatable
    memory_percent: int
    idle_cpu: int  # in thousandths
    has_an_autoscaler: bool
    is_pinned: bool
    pins: list[Pin]  # those that are listed


class NodesReport(NamedTuple):
    nodes: list[NodeReport]
    namespace: str | None  # only its pins are listed
    waived: int
    notes: Sequence[str]
    not_checked: list[str]
    kubectl: Sequence[str]

    @property
    def pinned(self) -> list[NodeReport]:
        return [node for node in self.nodes if node.is_pinned]


def idle_cpu(nodes: Iterable[NodeReport]) -> float:
    return sum(node.idle_cpu for node in nodes) / ONE


def of(
    snapshot: Snapshot,
    nodes: list[SizedNode],
    ignored: Collection[Code],
    namespace: str | None,
    kubectl: Sequence[str],
) -> NodesReport:
    standing = standing_pins(snapshot, nodes, ignored)
    autoscalers = snapshot.autoscalers or Autoscalers()
    requests = _requests_by_node(snapshot)
    reports = []
    for node in sorted(nodes, key=lambda node: node.name):
        pool = pool_of(node, autoscalers.given)
        platform = pool.platform
        if platform is KUBECTL and autoscalers.cluster_autoscaler_runs:
            platform = CLUSTER_AUTOSCALER
        pins = standing.pins.get(node.name, [])
        requested = requests[node.name]
        reports.append(
            NodeReport(
                name=node.name,
                pool=pool.name,
                platform=platform.name,
                cpu_percent=_percent(requested, node, "cpu"),
                memory_percent=_percent(requested, node, "memory"),
                idle_cpu=max(node.allocatable.get("cpu", 0) - requested["cpu"], 0),
                has_an_autoscaler=autoscalers.of(node) is not None,
                is_pinned=bool(pins),
                pins=[pin for pin in pins if namespace in (None, pin.finding.namespace)],
            )
        )
    not_checked = [*_unreadable(snapshot, nodes), *standing.not_checked]
    return NodesReport(reports, namespace, standing.waived, snapshot.notes, not_checked, kubectl)


def _requests_by_node(snapshot: Snapshot) -> defaultdict[str, Counter[str]]:
    by_node = defaultdict[str, Counter[str]](Counter)
    for pod in snapshot.all_pods():
        if isinstance(pod, PlacedPod) and not pod.is_finished:
            for resource, amount in pod.placement.requests:
                by_node[pod.node][resource] += amount
    return by_node


def _percent(requested: Counter[str], node: SizedNode, resource: str) -> int:
    allocatable = node.allocatable.get(resource)
    return round(100 * requested[resource] / allocatable) if allocatable else 0


def _unreadable(snapshot: Snapshot, nodes: list[SizedNode]) -> Iterator[str]:
    for node in nodes:
        if not node.allocatable:
            yield f"node {node.name}: it shows no allocatable resources"
    for namespace in sorted(snapshot.stores):
        yield from snapshot.unreadable(namespace)


def print_json(report: NodesReport) -> None:
    nodes = [
        {
            "name": node.name,
            "pool": node.pool,
            "platform": node.platform,
            "cpu_percent": node.cpu_percent,
            "memory_percent": node.memory_percent,
            "pinned": node.is_pinned,
            "pins": [_record(pin, report.kubectl) for pin in node.pins],
        }
        for node in report.nodes
    ]
    terminal.print_json(
        {
            "nodes": nodes,
            "idle_cpu": idle_cpu(report.pinned),
            "waived": report.waived,
            "notes": list(report.notes),
            "not_checked": report.not_checked,
        }
    )


def _record(pin: Pin, kubectl: Sequence[str]) -> dict[str, object]:
    finding = pin.finding
    return {
        "code": finding.code,
        "severity": finding.severity,
        "namespace": finding.namespace or None,
        "workload": next(iter(finding.workloads), None),
        "pdb": next(iter(finding.pdbs), None),
        "workloads": finding.workloads,
        "pdbs": finding.pdbs,
        "pods": finding.pods,
        "since": format_time(pin.since) if pin.since else None,
        "message": finding.message,
        "fix": finding.fix,
        "commands": [shlex.join(finding.in_full(kubectl, command)) for command in finding.commands],
    }
