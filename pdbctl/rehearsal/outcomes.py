"""What can go wrong in one trial: a stuck drain, an outage, or a pod that is left with no place."""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from pdbctl.check.codes import Code
from pdbctl.model.no_replacement import NoRoom, Refusal
from pdbctl.platforms.rows import Ending
from pdbctl.rehearsal.templates import ControllerKey, Template


class Missing(NamedTuple):
    """A pod that is waited for. It fits no node, or has not been made."""

    template: Template
    code: Code
    no_room: NoRoom | None = None  # None also in a trial that explains nothing
    refusal: Refusal | None = None
    is_for_want_of_room: bool = False  # so more nodes might help

    @property
    def is_a_doubt(self) -> bool:
        return self.refusal is not None and not self.refusal.is_certain


class TrialBlockKey(NamedTuple):
    """A block's identity, which is the same in every trial that has it."""

    namespace: str
    pdbs: tuple[str, ...]
    code: Code
    ending: Ending


@dataclass
class TrialBlock:
    missing: Missing | None
    nodes: set[str] = field(default_factory=set)
    workloads: set[str] = field(default_factory=set)


class OutageCause(Enum):
    """Why a workload lost its last ready pod."""

    EVICTED = auto()  # nothing stood in the way
    FORCED = auto()  # its drain was stuck
    UNTOLD = auto()  # the trial deleted the pod only to go on, so no outage is reported
    NO_ROOM = auto()  # a replacement would have been serving, had it found a node in time
    NOT_MADE = auto()  # a replacement would have been serving, had it not been refused
    SLOW_START = auto()  # its surge ran out of time
    WENT_WITH_ITS_NODE = auto()  # it came back after its eviction, or never had one
    PREEMPTED = auto()
    TTL_EXPIRED = auto()  # pdbctl had removed its PDB


class Loss(NamedTuple):
    """Why a pod is deleted."""

    cause: OutageCause
    by: Template | None = None  # the pod that preempts it


@dataclass
class TrialOutage:
    template: Template
    loss: Loss
    timeout: float  # of its surge, if it had one
    missing: Missing | None  # when it went dark
    stranded_by: Missing | None = None  # it stays down until a node is added or a refusal ends
    seconds: float | None = None  # in all; None if it is still down at the end

    @property
    def is_for_want_of_room(self) -> bool:
        if self.loss.cause in (OutageCause.NO_ROOM, OutageCause.PREEMPTED):
            return True
        is_a_last_resort = self.loss.cause in (OutageCause.TTL_EXPIRED, OutageCause.NOT_MADE)
        return is_a_last_resort and self.missing is not None and self.missing.is_for_want_of_room


@dataclass
class Played:
    """What one trial found."""

    is_timed: bool  # its pods use their grace periods, so the drains' lengths mean something
    is_a_scale_down: bool  # only then would extra nodes remain at the end, for the pods left out
    blocks: dict[TrialBlockKey, TrialBlock] = field(default_factory=dict)
    outages: dict[ControllerKey, TrialOutage] = field(default_factory=dict)
    # For each controller that was too slow, this has the seconds that it took to leave each node.
    late: dict[ControllerKey, dict[str, float]] = field(default_factory=dict)
    left_out: dict[ControllerKey, Missing] = field(default_factory=dict)  # after the last node
    waived: set[tuple[ControllerKey | None, Code]] = field(default_factory=set)
    seconds_by_node: dict[str, float] = field(default_factory=dict)
    seconds: float = 0
