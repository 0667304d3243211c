"""Running the trials, and searching for the fewest extra nodes that would help."""

from bisect import bisect_left
from collections.abc import Callable, Hashable
from functools import cache
from typing import NamedTuple

from pdbctl.check.codes import Code
from pdbctl.rehearsal.templates import Templates
from pdbctl.rehearsal.trial import Cause, Trial, Upgrade

_MOST_TRIALS, ENOUGH_TRIALS, _FEWEST_TRIALS = 100, 20, 6
_MOVES_IN_ALL = 30_000  # by default; about as many as take a few seconds


class ForWantOfRoom(NamedTuple):
    blocks: frozenset[Hashable] = frozenset()
    outages: frozenset[Hashable] = frozenset()
    stranded: frozenset[Hashable] = frozenset()  # outages that would be shorter with room

    @classmethod
    def among(cls, trials: list[Trial]) -> "ForWantOfRoom":
        outages = [each for trial in trials for each in trial.outages.items()]
        return cls(
            frozenset(it for each in trials for it in each.blocks if it.code is Code.NOWHERE_TO_GO),
            frozenset(key for key, each in outages if each.cause is Cause.NO_ROOM),
            frozenset(key for key, each in outages if each.stranded),
        )

    def is_within(self, other: "ForWantOfRoom") -> bool:
        return all(own <= theirs for own, theirs in zip(self, other, strict=True))


class Results(NamedTuple):
    trials: list[Trial]
    enough_nodes: int  # more extra nodes than these remove nothing more
    remaining: ForWantOfRoom  # even with those


def default_trials(pods: int) -> int:
    return max(_FEWEST_TRIALS, min(_MOST_TRIALS, _MOVES_IN_ALL // max(pods, 1)))


def rehearse(
    templates: Templates, upgrade: Upgrade, count: int, advance: Callable[[], None]
) -> Results:
    """It calls `advance` after each trial."""

    @cache
    def trial(extra_nodes: int, seed: int) -> Trial:
        explains = extra_nodes == upgrade.extra_nodes
        played = Trial(
            templates, upgrade._replace(extra_nodes=extra_nodes), seed, explains=explains
        )
        played.play()
        advance()
        return played

    def all_trials(extra_nodes: int) -> list[Trial]:
        return [trial(extra_nodes, seed) for seed in range(count)]

    def is_enough(extra_nodes: int) -> bool:
        found = (ForWantOfRoom.among([trial(extra_nodes, seed)]) for seed in range(count))
        return all(each.is_within(remaining) for each in found)

    asked, remaining, most = all_trials(upgrade.extra_nodes), ForWantOfRoom(), len(upgrade.nodes)
    if not (is_enough(0) or is_enough(1)):
        remaining = ForWantOfRoom.among(all_trials(most))
    # The answer is usually small, so the search doubles its way up before it halves.
    too_few, enough = -1, 0
    while not is_enough(enough):
        too_few, enough = enough, min(max(2 * enough, 1), most)
    between = range(too_few + 1, enough)
    return Results(asked, too_few + 1 + bisect_left(between, True, key=is_enough), remaining)
