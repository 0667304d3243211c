"""When a write must wait: for the status writer, for a delete to show, or out of a fight."""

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
_WINDOW, _ATTEMPTS_IN_WINDOW = 10.0, 10
_MEMORY = 300.0


def signature(write: Write) -> int:
    """Equal for writes that ask for the same thing, whatever they find."""
    if isinstance(write, Delete):
        return hash(write.name)
    desired = write.desired
    labels = frozenset(desired.copied_labels.items())
    has_clock = bool(desired.non_ready_since)
    return hash((write.name, desired.workload_uid, desired.spec, labels, has_clock))


@dataclass(slots=True)
class _History:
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
    """A *fight* is the same write made again and again, because something keeps undoing it."""

    def __init__(self) -> None:
        self._history: defaultdict[WorkloadKey, _History] = defaultdict(_History)

    def wait_before(
        self, key: WorkloadKey, workload: Workload | None, write: Write, now: float
    ) -> float:
        history = self._history[key]
        history.leaving_since = None
        revision = hash((workload.uid, workload.generation)) if workload else None
        if revision != history.revision:
            history.revision, history.attempts = revision, ()
        is_repeat = signature(write) == history.last_signature
        frees_pods = isinstance(write, Delete) or (isinstance(write, Update) and write.narrows)
        until = history.fight_ends_at() if is_repeat else now
        if len(history.attempts) == _ATTEMPTS_IN_WINDOW and (is_repeat or not frees_pods):
            until = max(until, history.attempts[0] + _WINDOW)
        if isinstance(write, Update) and not frees_pods and not write.seen.status_is_current:
            until = max(until, history.spec_written_at + _STATUS_WAIT)
        return max(until - now, 0)

    def attempted(self, key: WorkloadKey, now: float) -> None:
        history = self._history[key]
        history.attempts, history.last_used = (*history.attempts, now)[-_ATTEMPTS_IN_WINDOW:], now

    def wrote(self, key: WorkloadKey, write: Write, now: float) -> int:
        """Returns how far into a fight this write is: 0 for none, 1 for its first."""
        history = self._history[key]
        is_repeat = signature(write) == history.last_signature
        undone = is_repeat and now < history.fight_ends_at() + _PEACE
        history.repeats = history.repeats + 1 if undone else 0
        history.last_signature, history.last_at = signature(write), now
        changes_spec = isinstance(write, Update) and write.seen.spec != write.desired.spec
        if changes_spec or isinstance(write, Create):
            history.spec_written_at = now
        self.attempted(key, now)
        return max(history.repeats - _FREE_REPEATS, 0)

    def wait_for_delete(self, key: WorkloadKey, now: float) -> float:
        history = self._history[key]
        if history.leaving_since is None:
            history.leaving_since = now
        history.last_used = now
        return min(1 + (now - history.leaving_since) // 60, 60)

    def forget_old(self, now: float) -> None:
        for key, history in list(self._history.items()):
            if history.last_used < now - _MEMORY:
                del self._history[key]
