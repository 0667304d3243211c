"""When a write to a PDB must wait.

An update waits a moment for Kubernetes to write the PDB's status, with which it would conflict. A
workload gets only so many attempts in a window of time. And a *fight*, which is the same write made
again and again because something keeps undoing it, backs off.
"""

import math
from collections import defaultdict
from dataclasses import dataclass

from pdbctl.budgets.decision import Create, Delete, Update, Write
from pdbctl.model.objects import Workload, WorkloadKey
from pdbctl.runtime.backoff import Backoff

_STATUS_WAIT = 2.0
_FREE_REPEATS = 2
_FIGHT_BACKOFF = Backoff(first=0.5, longest=60, factor=1.5)
_PEACE = 30.0  # a write that stands for this long ends a fight
# A pass makes up to five attempts, so this keeps a workload under 15 in any window.
_WINDOW = 10.0
_ATTEMPTS_IN_WINDOW = 10
_MEMORY = 300.0
_MINUTE = 60
_SLOWEST_RECHECK = 60  # seconds


def signature(write: Write) -> int:
    """A hash of what the write asks for, which does not depend on the PDB that it replaces."""
    if isinstance(write, Delete):
        return hash(write.name)
    desired = write.desired
    labels = frozenset(desired.copied_labels.items())
    has_clock = bool(desired.non_ready_since)
    return hash((write.name, desired.workload_uid, desired.spec, labels, has_clock))


@dataclass(slots=True)
class _RecentWrites:
    """What was lately written, or tried, for one workload."""

    last_signature: int | None = None
    last_at: float = -math.inf
    repeats: int = 0
    spec_written_at: float = -math.inf
    revision: int | None = None  # of the workload, when the attempts were made
    attempts: tuple[float, ...] = ()
    leaving_since: float | None = None
    last_used: float = -math.inf

    def fight_ends_at(self) -> float:
        extra = self.repeats - _FREE_REPEATS
        return self.last_at + (_FIGHT_BACKOFF.delay(extra) if extra >= 0 else 0)


class Pacer:
    """Remembers each workload's recent writes, and says how long its next one must wait."""

    def __init__(self) -> None:
        self._recent: defaultdict[WorkloadKey, _RecentWrites] = defaultdict(_RecentWrites)

    def wait_before(
        self, key: WorkloadKey, workload: Workload | None, write: Write, now: float
    ) -> float:
        """The seconds for which the write must wait. One that frees pods waits only in a fight."""
        recent = self._recent[key]
        recent.leaving_since = None
        revision = hash((workload.uid, workload.generation)) if workload else None
        if revision != recent.revision:
            recent.revision = revision
            recent.attempts = ()
        is_repeat = signature(write) == recent.last_signature
        frees_pods = isinstance(write, Delete) or (isinstance(write, Update) and write.narrows)
        until = recent.fight_ends_at() if is_repeat else now
        is_rate_limited = is_repeat or not frees_pods
        if is_rate_limited and len(recent.attempts) == _ATTEMPTS_IN_WINDOW:
            until = max(until, recent.attempts[0] + _WINDOW)
        status_lags = isinstance(write, Update) and not write.seen.status_is_current
        if status_lags and not frees_pods:
            until = max(until, recent.spec_written_at + _STATUS_WAIT)
        return max(until - now, 0)

    def attempted(self, key: WorkloadKey, now: float) -> None:
        recent = self._recent[key]
        recent.attempts = (*recent.attempts, now)[-_ATTEMPTS_IN_WINDOW:]
        recent.last_used = now

    def wrote(self, key: WorkloadKey, write: Write, now: float) -> int:
        """Returns how far into a fight this write is: 0 for none, 1 for its first."""
        recent = self._recent[key]
        is_repeat = signature(write) == recent.last_signature
        undone = is_repeat and now < recent.fight_ends_at() + _PEACE
        recent.repeats = recent.repeats + 1 if undone else 0
        recent.last_signature = signature(write)
        recent.last_at = now
        changes_spec = isinstance(write, Update) and write.seen.spec != write.desired.spec
        if changes_spec or isinstance(write, Create):
            recent.spec_written_at = now
        self.attempted(key, now)
        return max(recent.repeats - _FREE_REPEATS, 0)

    def wait_for_delete(self, key: WorkloadKey, now: float) -> float:
        """The seconds until a PDB that is being deleted is checked: one more for each minute."""
        recent = self._recent[key]
        if recent.leaving_since is None:
            recent.leaving_since = now
        recent.last_used = now
        minutes = (now - recent.leaving_since) // _MINUTE
        return min(1 + minutes, _SLOWEST_RECHECK)

    def forget_old(self, now: float) -> None:
        for key, recent in list(self._recent.items()):
            if recent.last_used < now - _MEMORY:
                del self._recent[key]
