"""Running the trials, and searching for the fewest extra nodes that would help.

Each trial plays the upgrade with a seed of its own. A number of extra nodes is *enough* if it
leaves no problem of room but those that would remain with a spare copy of every node. The search
assumes that more nodes never hurt. They can, since pods scatter onto a node that a larger one
needs, so an upgrade that lacks room is never given fewer, nor one that has room more. A trial of
the search ends as soon as it is known to lack room.
"""

from bisect import bisect_left
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

from pdbctl.rehearsal.outcomes import Played, TrialBlockKey
from pdbctl.rehearsal.templates import ControllerKey, Templates
from pdbctl.rehearsal.trial import play
from pdbctl.rehearsal.upgrade import Upgrade

_MOST_TRIALS = 100
ENOUGH_TRIALS = 20  # with fewer, the report has a note
_FEWEST_TRIALS = 6
_MOVES_IN_ALL = 30_000  # by default; about as many as take a few seconds


class ForWantOfRoom(NamedTuple):
    """The problems that more nodes might remove."""

    blocks: frozenset[TrialBlockKey] = frozenset()
    outages: frozenset[ControllerKey] = frozenset()
    stranded: frozenset[ControllerKey] = frozenset()  # outages that would be shorter with room
    pending: frozenset[ControllerKey] = frozenset()  # after a scale-down

    @classmethod
    def among(cls, trials: list[Played]) -> "ForWantOfRoom":
        blocks = set[TrialBlockKey]()
        outages = set[ControllerKey]()
        stranded = set[ControllerKey]()
        for trial in trials:
            for key, block in trial.blocks.items():
                if block.missing and block.missing.is_for_want_of_room:
                    blocks.add(key)
            for controller, outage in trial.outages.items():
                if outage.is_for_want_of_room:
                    outages.add(controller)
                if outage.stranded_by and outage.stranded_by.is_for_want_of_room:
                    stranded.add(controller)
        pending = (
            controller
            for trial in trials
            for controller, missing in trial.left_out.items()
            if trial.is_a_scale_down and missing.is_for_want_of_room
        )
        return cls(frozenset(blocks), frozenset(outages), frozenset(stranded), frozenset(pending))

    def is_within(self, other: "ForWantOfRoom") -> bool:
        return (
            self.blocks <= other.blocks
            and self.outages <= other.outages
            and self.stranded <= other.stranded
            and self.pending <= other.pending
        )

    def is_exceeded_for_good(self, unfinished: Played) -> bool:
        """Whether that trial has met another block or outage. Nothing takes those back."""
        so_far = ForWantOfRoom.among([unfinished])
        return not (so_far.blocks <= self.blocks and so_far.outages <= self.outages)


class Results(NamedTuple):
    trials: list[Played]
    with_doubts: list[Played]  # further trials, in which each doubt turned out badly
    enough_nodes: int  # extra nodes beyond this number remove no further problem
    remaining: ForWantOfRoom  # the problems that are left even with enough nodes

    @property
    def timed(self) -> list[Played]:
        return [trial for trial in self.trials if trial.is_timed]

    @property
    def room_is_enough(self) -> bool:
        return not (self.remaining.blocks or self.remaining.outages or self.remaining.pending)


def default_trials(pods: int) -> int:
    return max(_FEWEST_TRIALS, min(_MOST_TRIALS, _MOVES_IN_ALL // max(pods, 1)))


def rehearse(
    templates: Templates, upgrade: Upgrade, count: int, advance: Callable[[], None]
) -> Results:
    """Plays `count` trials, and searches for enough nodes. It calls `advance` after each trial."""
    most = len(upgrade.nodes)

    @cache
    def trial(extra_nodes: int, seed: int) -> Played:
        # Explaining is slow, and only the trials of the upgrade as asked are shown.
        explains = extra_nodes == upgrade.extra_nodes
        played = play(templates, upgrade._replace(extra_nodes=extra_nodes), seed, explains=explains)
        advance()
        return played

    def all_trials(extra_nodes: int) -> list[Played]:
        return [trial(extra_nodes, seed) for seed in range(count)]

    @cache
    def suffices(seed: int, extra_nodes: int, tolerated: ForWantOfRoom) -> bool:
        if extra_nodes in (upgrade.extra_nodes, most):  # These are needed whole in any case.
            played = trial(extra_nodes, seed)
        else:
            changed = upgrade._replace(extra_nodes=extra_nodes)
            lacks_room = tolerated.is_exceeded_for_good
            played = play(templates, changed, seed, explains=False, has_shown_enough=lacks_room)
            advance()
        return ForWantOfRoom.among([played]).is_within(tolerated)

    def fewest_nodes(tolerated: ForWantOfRoom) -> int | None:
        search = partial(_fewest_for_all, partial(suffices, tolerated=tolerated), count)
        asked_for = min(upgrade.extra_nodes, most)
        if ForWantOfRoom.among(as_asked).is_within(tolerated):
            return search(least=0, most=asked_for)
        return search(least=asked_for, most=most)

    as_asked = all_trials(upgrade.extra_nodes)
    # What is left with a copy of every node is beyond help. Usually nothing is, which spares
    # playing all of those trials.
    remaining = ForWantOfRoom()
    enough_nodes = fewest_nodes(tolerated=remaining)
    if enough_nodes is None:
        remaining = ForWantOfRoom.among(all_trials(most))
        enough_nodes = fewest_nodes(tolerated=remaining)
    assert enough_nodes is not None
    return Results(as_asked, with_doubts(templates, upgrade, count), enough_nodes, remaining)


def with_doubts(templates: Templates, upgrade: Upgrade, count: int) -> list[Played]:
    """A few trials in which every doubt turns out badly, or none if there is no doubt."""
    if not any(template.has_a_doubt for template in templates.all):
        return []
    seeds = range(min(count, _FEWEST_TRIALS))
    return [play(templates, upgrade, seed, with_doubts=True) for seed in seeds]


def _fewest_for_all(
    suffices: Callable[[int, int], bool], count: int, least: int, most: int
) -> int | None:
    """The fewest extra nodes that suffice for every seed, or None if `most` do not.

    The search uses only a seed that lacks room. The other seeds just confirm its answer.
    """
    enough = least
    while True:
        lacking = next((seed for seed in range(count) if not suffices(seed, enough)), None)
        if lacking is None:
            return enough
        if not (suffices(lacking, min(enough + 1, most)) or suffices(lacking, most)):
            return None
        enough = _fewest(partial(suffices, lacking), enough, most)


def _fewest(is_enough: Callable[[int], bool], too_few: int, most: int) -> int:
    """The least number above `too_few` that is enough.

    The answer is usually near, so the search doubles its way up before it halves.
    """
    least = too_few + 1
    enough = least
    while not is_enough(enough):
        least = enough + 1
        enough = min(2 * enough - too_few, most)
    # False sorts before True, so this finds the first number in the range that is enough.
    return least + bisect_left(range(least, enough), x=True, key=is_enough)
