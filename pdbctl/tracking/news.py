"""What the tracker has to tell. The leader turns each into log lines, Events and metrics."""

from typing import NamedTuple

from pdbctl.model.objects import Node, Owner
from pdbctl.tracking.blocks import BlockKey, TimedBlock
from pdbctl.tracking.idle import IdleReport
from pdbctl.tracking.record import Drain, Outage


class DrainStarted(NamedTuple):
    drain: Drain
    pods: int


class DrainFinished(NamedTuple):
    drain: Drain


class WentDark(NamedTuple):
    drain: Drain
    outage: Outage
    pod: str  # its last ready one; empty if that was not seen to go
    owner: Owner | None  # of that pod


class Recovered(NamedTuple):
    drain: Drain
    outage: Outage
    removed: bool  # it wants no pod any more


class DrainBlocked(NamedTuple):
    node: Node
    key: BlockKey
    block: TimedBlock


class DrainUnblocked(NamedTuple):
    node: Node
    key: BlockKey
    block: TimedBlock
    outcome: str
    seconds: float


class Idle(NamedTuple):
    node: Node
    report: IdleReport


News = DrainStarted | DrainFinished | WentDark | Recovered | DrainBlocked | DrainUnblocked | Idle
