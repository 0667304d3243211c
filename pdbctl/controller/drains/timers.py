"""When a block on a draining node has lasted long enough to report, and when it has ended."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pdbctl.check.codes import Severity
from pdbctl.check.findings import Finding


class BlockKey(NamedTuple):
    """A block is known by its PDB, or by its code if no PDB causes it."""

    namespace: str
    pdb: str = ""
    code: str = ""


class Observation(NamedTuple):
    """What one look at the node found of one block."""

    finding: Finding
    pods: frozenset[str]  # when one of these leaves the node, the drain is moving
    budget_uid: str = ""
    time_for_surge: float = 0  # added to the patience if surge is to move the pods; may be inf
    notes: Sequence[str] = ()  # what could not be read
    age: float = 0  # for how long it is known to have lasted already


@dataclass
class Block:
    latest: Observation
    since: float  # when it began, or last let a pod go
    is_reported: bool = False


Blocks = dict[BlockKey, Block]


class BlockTimers:
    """One node's blocks. Surge aside, only a temporary one waits for `patience` seconds."""

    def __init__(self, patience: float) -> None:
        self._patience = patience
        self.blocks: Blocks = {}

    def update(self, seen: Mapping[BlockKey, Observation], now: float) -> tuple[Blocks, Blocks]:
        """Returns the blocks to report now, and the reported ones that have ended."""
        ended = {key: it for key, it in self.blocks.items() if _has_ended(it, seen.get(key))}
        kept = {key: it for key, it in self.blocks.items() if key not in ended}
        self.blocks = {key: kept.get(key) or Block(it, now - it.age) for key, it in seen.items()}
        due = {}
        for key, block in self.blocks.items():
            if seen[key].time_for_surge < block.latest.time_for_surge:
                block.is_reported = False  # surge has failed or been turned off, so report anew
            block.latest = seen[key]
            if self._due_at(block) <= now:
                block.is_reported, due[key] = True, block
        return due, {key: each for key, each in ended.items() if each.is_reported}

    def next_due(self) -> float:
        return min(map(self._due_at, self.blocks.values()), default=math.inf)

    def _due_at(self, block: Block) -> float:
        if block.is_reported:
            return math.inf
        may_end = block.latest.finding.severity is not Severity.PERMANENT
        return block.since + self._patience * may_end + block.latest.time_for_surge


def _has_ended(block: Block, seen: Observation | None) -> bool:
    if seen is None or (block.is_reported and seen.time_for_surge > block.latest.time_for_surge):
        return True  # it has gone, or surge has since been turned on or has started
    # A pod that leaves past a permanent block was deleted, which is no sign that the drain moves.
    return bool(block.latest.pods - seen.pods) and seen.finding.severity is not Severity.PERMANENT
