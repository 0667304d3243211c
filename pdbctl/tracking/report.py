"""What `pdbctl drains` shows: the drains of the moment, and the finished ones of the record.

The cluster says which nodes are draining and what holds their pods, so that part needs no
controller. The record adds the times and the outages. Each struct's fields are keys of the JSON.
"""

from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from pdbctl.check import advice
from pdbctl.check.applying import NotCheckedError
from pdbctl.check.codes import Code, Severity
from pdbctl.check.facts import Facts
from pdbctl.check.holds import Holds, holds
from pdbctl.check.rules import stalls
from pdbctl.drain.groups import controller_of
from pdbctl.drain.snapshot import Snapshot
from pdbctl.model import phrases
from pdbctl.model.objects import Pod
from pdbctl.model.values import format_time
from pdbctl.tracking import record

_BRIEF = 1  # second; a shorter block was only the gap between two looks
_ByNamespace = dict[str, list[Pod]]


class PodLeft(Struct, frozen=True):
    namespace: str
    name: str
    code: Code | None
    message: str
    fix: str | None = None
    severity: Severity | None = None


class ShownBlock(Struct, frozen=True):
    namespace: str
    pdb: str | None
    code: str
    seconds: int


class ShownOutage(Struct, frozen=True):
    namespace: str
    workload: str
    started: str
    seconds: int | None
    cause: str
    approximate: bool


class Draining(Struct, frozen=True):
    node: str
    seconds: int | None  # None, as are the other numbers, if the record does not have it
    pods_moved: int | None
    pods: list[PodLeft]
    dark: list[ShownOutage]
    waiting: bool = False  # for its turn
    waited: int | None = None
    surged: int | None = None


class Finished(Struct, frozen=True):
    node: str
    started: str
    seconds: int
    outcome: str
    pods_moved: int
    pods_left: int
    blocks: list[ShownBlock]
    dark: list[ShownOutage]
    approximate: bool
    waited: int
    surged: int


class DrainsReport(Struct, frozen=True):
    draining: list[Draining]
    finished: list[Finished]
    notes: Sequence[str]
    not_checked: list[str]


def report(snapshot: Snapshot, drains: list[record.Drain], since: float) -> DrainsReport:
    """Joins the snapshot, whose nodes are those that are draining, to the recorded drains.

    A drain that ended before `since` is left out, unless one of its outages still lasts.
    """
    not_checked = [why for namespace in snapshot.stores for why in snapshot.unreadable(namespace)]
    under_way = _under_way_by_node_uid(drains)
    pods = _drainable_pods_by_node(snapshot)
    nodes = [node for node in snapshot.nodes or () if node.name in pods]
    draining = []
    for node in sorted(nodes, key=lambda node: node.name):
        drain = under_way.get(node.uid)
        left, failures = _explain(snapshot, node.name, pods[node.name], drain)
        not_checked += failures
        entry = _draining(node.name, left, drain, snapshot.now)
        if drain and _is_still_waiting(drain, pods[node.name]):
            entry = replace(entry, waiting=True)
        draining.append(entry)
    if snapshot.nodes is not None:  # while no controller runs, a drain's end is not recorded
        listed = {entry.node for entry in draining}
        for unended in under_way.values():
            if unended.node not in listed and unended.started >= since:
                draining.append(_draining(unended.node, [], unended, snapshot.now))
    return DrainsReport(
        draining=draining,
        finished=_finished_since(drains, since),
        notes=snapshot.notes,
        not_checked=list(dict.fromkeys(not_checked)),
    )


def notes_on_what_was_dropped(stored: record.Record, since: float) -> list[str]:
    notes = []
    if stored.drains_dropped_until > max(since, 0):
        until = format_time(stored.drains_dropped_until)
        notes.append(f"the record was full, so drains that ended by {until} are missing")
    if stored.blocks_dropped_until > max(since, stored.drains_dropped_until):
        until = format_time(stored.blocks_dropped_until)
        notes.append(
            f"the record was full, so drains that had moved nothing by {until} lack their blocks"
        )
    return notes


def _under_way_by_node_uid(drains: list[record.Drain]) -> dict[str, record.Drain]:
    """Each node's latest drain, unless that has ended."""
    latest = {drain.node_uid: drain for drain in sorted(drains, key=lambda drain: drain.started)}
    return {uid: drain for uid, drain in latest.items() if not drain.outcome}


def _drainable_pods_by_node(snapshot: Snapshot) -> dict[str, _ByNamespace]:
    pods: dict[str, _ByNamespace] = {}
    for pod in snapshot.all_pods():
        if pod.is_drainable:
            pods.setdefault(pod.node, {}).setdefault(pod.namespace, []).append(pod)
    return pods


def _is_still_waiting(drain: record.Drain, pods: _ByNamespace) -> bool:
    """Whether the record has the drain as waiting its turn, and no pod has begun to leave since."""
    on_the_node = (pod for in_namespace in pods.values() for pod in in_namespace)
    return drain.waiting and not any(pod.deleting or pod.is_detached for pod in on_the_node)


def _explain(
    snapshot: Snapshot, node: str, pods: _ByNamespace, drain: record.Drain | None
) -> tuple[list[PodLeft], list[str]]:
    """Why each pod is still on the node, and why any namespace could not be checked."""
    left: list[PodLeft] = []
    not_checked = []
    for namespace, own in sorted(pods.items()):
        try:
            left += _pods_left(holds(snapshot, namespace, node), own, drain)
        except NotCheckedError as error:
            not_checked.append(f"namespace {namespace}: {error}")
            left += (PodLeft(namespace, pod.name, None, "It was not checked.") for pod in own)
    return left, not_checked


def _pods_left(held: Holds, pods: list[Pod], drain: record.Drain | None) -> Iterator[PodLeft]:
    recorded = drain.blocks if drain else []
    lasting = {(block.namespace, block.code) for block in recorded if block.since}
    for pod in sorted(pods, key=lambda pod: pod.name):
        finding = held.of(pod)
        is_explained = finding or pod.deleting or held.waits_its_turn(pod)
        if not is_explained and (pod.namespace, Code.NOT_EVICTED) in lasting:
            finding = stalls.not_evicted([pod], held.by_pods)
        if finding:
            pdbs = f"{phrases.named('pdb', finding.pdbs)}: " if finding.pdbs else ""
            message = pdbs + finding.message
            yield PodLeft(
                pod.namespace, pod.name, finding.code, message, finding.fix, finding.severity
            )
        elif held.waits_its_turn(pod):
            yield PodLeft(pod.namespace, pod.name, None, "Karpenter evicts critical pods last.")
        else:
            yield _held_by_nothing(held.facts, pod)


def _held_by_nothing(facts: Facts, pod: Pod) -> PodLeft:
    if pod.deleting:
        return PodLeft(pod.namespace, pod.name, None, "It is stopping.")
    message = "It has yet to be evicted."
    controller = "/".join(controller_of(pod))
    if words := facts.quota_refusal(facts.workloads.get(controller)):
        message += f" {advice.defeated_by_a_quota(controller, words)}"
        return PodLeft(pod.namespace, pod.name, None, message, advice.RAISE_THE_QUOTA)
    return PodLeft(pod.namespace, pod.name, None, message)


def _draining(node: str, pods: list[PodLeft], drain: record.Drain | None, now: float) -> Draining:
    if drain is None:
        return Draining(node, seconds=None, pods_moved=None, pods=pods, dark=[])
    seconds = max(round(now - drain.started), 0)
    waited = seconds if drain.waiting else min(round(drain.waited), seconds)
    return Draining(
        node=node,
        seconds=seconds,
        pods_moved=drain.pods_moved,
        pods=pods,
        dark=_outages(drain),
        waited=waited,
        surged=drain.surged,
    )


def _finished_since(drains: list[record.Drain], since: float) -> list[Finished]:
    ended = [drain for drain in drains if drain.outcome]
    shown = [drain for drain in ended if drain.ended >= since or not drain.is_over]
    shown.sort(key=lambda drain: (drain.started, drain.node))
    return [_finished(drain) for drain in shown]


def _finished(drain: record.Drain) -> Finished:
    blocks = [
        ShownBlock(block.namespace, block.pdb, block.code, round(block.seconds))
        for block in drain.blocks
        if block.seconds >= _BRIEF
    ]
    return Finished(
        node=drain.node,
        started=format_time(drain.started),
        seconds=round(drain.seconds),
        outcome=drain.outcome or "",
        pods_moved=drain.pods_moved,
        pods_left=drain.pods_left,
        blocks=blocks,
        dark=_outages(drain),
        approximate=drain.approximate,
        waited=round(min(drain.waited, drain.seconds)),
        surged=drain.surged,
    )


def _outages(drain: record.Drain) -> list[ShownOutage]:
    return [
        ShownOutage(
            namespace=outage.namespace,
            workload=outage.workload,
            started=format_time(outage.started),
            seconds=None if outage.seconds is None else round(outage.seconds),
            cause=outage.cause,
            approximate=outage.approximate,
        )
        for outage in sorted(drain.dark, key=lambda outage: outage.started)
    ]
