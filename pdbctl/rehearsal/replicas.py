"""The pods of one trial, and the queue of those that wait for a node.

Waiting pods that are alike stand in one *line*, and only the first of a line is tried. A line is
tried again only when a node has gained room, or the pods that its rules count have changed.
"""

import heapq
import itertools
import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from pdbctl.check.codes import Code
from pdbctl.creation.quotas import Quota
from pdbctl.model.no_replacement import Refusal
from pdbctl.placement.cluster import Cluster, Host
from pdbctl.placement.profiles import Profile
from pdbctl.rehearsal.budgets import BudgetTerms
from pdbctl.rehearsal.surges import SurgeTerms
from pdbctl.rehearsal.templates import Counted, Template

# The quota, webhook or StatefulSet whose change might let a refused pod in. None if nothing would.
Awaited = Quota | Counted | None


class WhyUnmade(NamedTuple):
    """Why a pod has not been made."""

    refusal: Refusal
    awaits: Awaited = None
    code: Code = Code.NOT_REPLACED


@dataclass(eq=False, slots=True)
class Replica:
    """One pod in a trial, from its creation until it has gone."""

    template: Template
    surge: SurgeTerms | None
    host: Host | None = None
    started_at: float = math.inf
    ready: bool = False
    refused: WhyUnmade | None = None
    wanted_since: float = 0  # when its controller first tried to make it
    found_no_room: bool = False  # at some time, so it started late or not at all
    deleted: bool = False
    is_made_again: bool = False  # once it is deleted
    deleted_at: float = 0
    stops_at: float = 0
    gone_at: float | None = None
    # The rest is about surge.
    available: bool = False
    detached_at: float | None = None
    held_until: float = 0

    @property
    def profile(self) -> Profile:
        if self.detached_at is not None and self.surge:
            return self.surge.detached
        return self.template.profile

    @property
    def is_detached(self) -> bool:
        return self.detached_at is not None

    @property
    def budgets(self) -> tuple[BudgetTerms, ...]:
        return self.template.budgets


# A profile, with the node's name for a pod that sets nodeName.
_Likeness = Profile | tuple[Profile, str]


Action = Callable[[Replica], None]


class _Turn(NamedTuple):
    """Turns sort by priority, and then by arrival."""

    negated_priority: int
    arrival: int
    pod: Replica


@dataclass(eq=False, slots=True)
class _Line:
    """Waiting pods that are alike. If the first of them fits nowhere, nor do the others."""

    profile: Profile
    turns: deque[_Turn] = field(default_factory=deque)
    changes_around: int = 0  # at its last try


class SchedulingQueue:
    """The pods that wait for a node. `place` tries to bind one, and says whether it did."""

    def __init__(self, cluster: Cluster, place: Callable[[Replica], bool]) -> None:
        self._cluster = cluster
        self._place = place
        self._room_made = len(cluster.room_made)  # as it was when all were last tried
        self._arrivals = itertools.count()
        self._new: list[_Turn] = []
        self._lines: dict[_Likeness, _Line] = {}  # none is empty
        self._with_neighbours: dict[_Line, None] = {}

    def add(self, pod: Replica) -> None:
        self._new.append(_Turn(-pod.profile.placement.priority, next(self._arrivals), pod))

    def has_new_pods(self) -> bool:
        return bool(self._new)

    def try_the_new_pods(self) -> None:
        """Gives each its first try, ahead of those that are waiting."""
        turns = sorted(self._new)
        self._new = []
        for turn in turns:
            self._try_a_new_pod(turn)

    def waiting(self) -> list[Replica]:
        return [turn.pod for line in self._lines.values() for turn in line.turns]

    def schedule(self) -> None:
        """Places pods until nothing changes, since one pod's placement may let in another."""
        while due := self._take_those_due():
            heapq.heapify(due)
            while due:
                turn = heapq.heappop(due)
                line = self._lines.get(_likeness(turn.pod))
                if line is None or line.turns[0] is not turn:
                    self._try_a_new_pod(turn)
                elif next_turn := self._try_the_first_in(line):
                    heapq.heappush(due, next_turn)

    def _take_those_due(self) -> list[_Turn]:
        """New pods, and every line if room was made, or else those whose neighbours changed."""
        cluster = self._cluster
        if self._room_made != len(cluster.room_made):
            self._room_made = len(cluster.room_made)
            lines = list(self._lines.values())
        else:
            lines = [
                line
                for line in self._with_neighbours
                if line.changes_around != cluster.changes_around(line.profile)
            ]
        due = [line.turns[0] for line in lines] + self._new
        self._new = []
        return due

    def _try_a_new_pod(self, turn: _Turn) -> None:
        if self._place(turn.pod):
            return
        profile = turn.pod.profile
        line = self._lines.setdefault(_likeness(turn.pod), _Line(profile))
        line.turns.append(turn)
        line.changes_around = self._cluster.changes_around(profile)
        if profile.neighbours:
            self._with_neighbours[line] = None

    def _try_the_first_in(self, line: _Line) -> _Turn | None:
        """Tries the line's first pod. If that is placed, gives the turn of the next, if any."""
        pod = line.turns[0].pod
        if not self._place(pod):
            line.changes_around = self._cluster.changes_around(line.profile)
            return None
        line.turns.popleft()
        if line.turns:
            return line.turns[0]
        del self._lines[_likeness(pod)]
        self._with_neighbours.pop(line, None)
        return None


def _likeness(pod: Replica) -> _Likeness:
    """The key of the pod's line. A pod that sets nodeName goes to that node or nowhere."""
    template = pod.template
    if template.sets_node_name:
        return template.profile, template.pod.node
    return template.profile
