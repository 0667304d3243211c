"""The pods that stay on a draining node although no block names them."""

from collections.abc import Container, Mapping
from typing import NamedTuple

from pdbctl.check.codes import Code
from pdbctl.check.findings import Finding
from pdbctl.check.rules.stalls import not_evicted
from pdbctl.controller.drains.observer import Sight
from pdbctl.controller.drains.timers import BlockKey, Observation


class Idle(NamedTuple):
    pods: list[str]  # as namespace/name
    notices: list[Finding]  # about those pods
    notes: list[str]


def passed_over(
    sights: Mapping[str, Sight], still_for: float | None, known: Container[BlockKey]
) -> dict[BlockKey, Observation]:
    """NotEvicted, for a node that has seen an eviction.

    `still_for` is None while the drain moves, since a drainer may take pods in turns. Then only
    the blocks that are `known` already go on.
    """
    found = {}
    for namespace, sight in sights.items():
        surging = {it for each in sight.notices if each.code is Code.SURGING for it in each.pods}
        pods = [it for it in sight.unexplained if not it.deleting and it.name not in surging]
        key = BlockKey(namespace, code=Code.NOT_EVICTED)
        if pods and (still_for is not None or key in known):
            finding, uids = not_evicted(pods, sight.notices), frozenset(it.uid for it in pods)
            found[key] = Observation(finding, uids, notes=sight.notes, age=still_for or 0)
    return found


def what_is_left(sights: Mapping[str, Sight], blocks: Mapping[BlockKey, Observation]) -> Idle:
    left = Idle([], [], list({note: None for each in sights.values() for note in each.notes}))
    for namespace, sight in sorted(sights.items()):
        block = blocks.get(BlockKey(namespace, code=Code.NOT_EVICTED))
        names = {pod.name for pod in sight.unexplained} - set(block.finding.pods if block else ())
        left.pods.extend(f"{namespace}/{name}" for name in sorted(names))
        left.notices.extend(it for it in sight.notices if names and names.issuperset(it.pods))
    return left
