"""When a block on a draining node is worth telling, and when it is over."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from pdbctl.drain.findings import Finding, Severity
from pdbctl.model.objects import ObjectKey


class Hold(NamedTuple):
    """What one look found of a PDB that blocks pods on the node."""

    finding: Finding
    pods: frozenset[str]  # the UIDs of all its pods there, blocked or not
    budget_uid: str = ""
    time_for_surge: float = 0  # seconds more to wait, if surge is to move the pods


@dataclass
class Block:
    hold: Hold
    since: float  # it began to block, or last let a pod go
    is_told: bool = False


class Patience:
    """One node's blocks, by PDB."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self.blocks: dict[ObjectKey, Block] = {}

    def update(
        self, holds: Mapping[ObjectKey, Hold], now: float
    ) -> tuple[dict[ObjectKey, Block], dict[ObjectKey, Block]]:
        """Returns the blocks to tell, and those that were told and have ended."""
        ended = {key: it for key, it in self.blocks.items() if _has_ended(it, holds.get(key))}
        kept = {key: it for key, it in self.blocks.items() if key not in ended}
        self.blocks = {key: kept.get(key) or Block(hold, now) for key, hold in holds.items()}
        due = {}
        for key, block in self.blocks.items():
            if holds[key].time_for_surge < block.hold.time_for_surge:
                block.is_told = False  # what was said of surge no longer holds
            block.hold = holds[key]
            if self._due_at(block) <= now:
                block.is_told, due[key] = True, block
        return due, {key: each for key, each in ended.items() if each.is_told}

    def next_due(self) -> float:
        return min(map(self._due_at, self.blocks.values()), default=math.inf)

    def _due_at(self, block: Block) -> float:
        if block.is_told:
            return math.inf
        may_end = block.hold.finding.severity is not Severity.PERMANENT
        return block.since + self._seconds * may_end + block.hold.time_for_surge


def _has_ended(block: Block, hold: Hold | None) -> bool:
    if hold is None or (block.is_told and hold.time_for_surge > block.hold.time_for_surge):
        return True  # it has gone, or surge has since been turned on or has started
    # A pod that leaves past a permanent block was deleted, which is no sign of the drain's pace.
    return bool(block.hold.pods - hold.pods) and hold.finding.severity is not Severity.PERMANENT
