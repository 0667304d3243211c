"""From the trials to one answer for each pool, and from those to one for the whole cluster."""

import math
import statistics
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from msgspec import Struct

from pdbctl.model import phrases
from pdbctl.platforms.rows import Ending
from pdbctl.rehearsal import advice, from_today, gaps, wording
from pdbctl.rehearsal.entries import Dark, Entry, EntryMaker
from pdbctl.rehearsal.from_trials import FromTrials
from pdbctl.rehearsal.pools import Planned
from pdbctl.rehearsal.run import Results
from pdbctl.rehearsal.templates import Templates
from pdbctl.rehearsal.upgrade import Upgrade

Verdict = Literal["finishes", "may_stick", "sticks"]
_WORST_FIRST = ("sticks", "may_stick", "finishes")


class NodeDrain(Struct, frozen=True):
    name: str
    pool: str
    pods: int
    seconds: int


class PoolVerdict(Struct, frozen=True):
    name: str
    platform: str
    assumed: str
    nodes: list[str]
    verdict: Verdict
    extra_nodes_needed: int | None


class Rehearsal(Struct, frozen=True):
    """The report, for one pool or for all. Its fields are the keys of the JSON."""

    verdict: Verdict
    advice: str | None  # the one change that helps most
    extra_nodes_needed: int | None
    trials: int
    trials_stuck: int  # it tells a long shot from a near certainty
    seconds: int  # of the whole upgrade, without the wait at a drain that sticks and is not forced
    pools: list[PoolVerdict]
    stuck: list[Entry]
    dark: list[Dark]
    pending: list[Entry]  # the workloads that are short of a pod after the last node
    notices: list[Entry]
    nodes: list[NodeDrain]
    waived: int
    notes: list[str] = []
    not_checked: list[str] = []


def of_one_pool(
    templates: Templates, planned: Planned, results: Results, kubectl: Sequence[str]
) -> Rehearsal:
    upgrade = planned.upgrade
    trials = results.trials
    maker = EntryMaker(upgrade, kubectl)
    from_trials = FromTrials(templates, results, maker)
    all_of_today = from_today.entries(templates, planned.pins, maker)
    of_today = [entry for entry in all_of_today if not upgrade.ignores(entry.code)]
    waived_in_trials = {what for trial in (*trials, *results.with_doubts) for what in trial.waived}
    blocks_today = [entry for entry in of_today if entry.then]
    blocks_in_trials = [*from_trials.blocks(), *from_trials.too_slow()]
    stuck = _sorted(_each_block_once(blocks_in_trials, blocks_today))
    pending = _sorted(from_trials.pending())
    dark = sorted(from_trials.dark(), key=_longest_first)

    is_blocked_today = any(entry.certainty == "will" for entry in blocks_today)
    is_always_blocked = is_blocked_today or all(trial.blocks for trial in trials)
    is_always_late = all(trial.late for trial in results.timed)
    verdict: Verdict
    if is_always_blocked or is_always_late:
        verdict = "sticks"
        trials_stuck = len(trials)
    else:
        verdict = "may_stick" if stuck else "finishes"
        trials_stuck = sum(1 for trial in trials if trial.blocks or trial.late)
    needed = results.enough_nodes if results.room_is_enough else None
    pool = PoolVerdict(
        name=upgrade.pool.name,
        platform=upgrade.platform.name,
        assumed=wording.assumed(upgrade),
        nodes=upgrade.nodes,
        verdict=verdict,
        extra_nodes_needed=needed,
    )
    return Rehearsal(
        verdict=verdict,
        advice=advice.first_step(upgrade, results, stuck, dark, pending),
        extra_nodes_needed=needed,
        trials=len(trials),
        trials_stuck=trials_stuck,
        seconds=round(statistics.median(trial.seconds for trial in results.timed)),
        pools=[pool],
        stuck=stuck,
        dark=dark,
        pending=pending,
        notices=_sorted([*(entry for entry in of_today if not entry.then), *pending]),
        nodes=list(_node_drains(templates, upgrade, results)),
        waived=len(waived_in_trials) + len(all_of_today) - len(of_today),
    )


def of_all_pools(templates: Templates, pools: list[Rehearsal], notes: list[str]) -> Rehearsal:
    """The worst pool gives the verdict and the advice. The pools are upgraded one after another."""
    worst = min(pools, key=_worst_first)
    first_step = worst.advice
    if first_step and len(pools) > 1:
        first_step = f"In {name_of(worst.pools[0])}, {phrases.as_a_clause(first_step)}"
        if wording.EXTRA_NODES_FLAG in first_step:
            first_step += " That flag counts for every pool, so rehearse this one alone, with -l."
    numbers = [pool.extra_nodes_needed for pool in pools if pool.extra_nodes_needed is not None]
    return Rehearsal(
        verdict=worst.verdict,
        advice=first_step,
        extra_nodes_needed=max(numbers) if len(numbers) == len(pools) else None,
        trials=worst.trials,
        trials_stuck=worst.trials_stuck,
        seconds=sum(pool.seconds for pool in pools),
        pools=[verdict for pool in pools for verdict in pool.pools],
        stuck=_sorted(entry for pool in pools for entry in pool.stuck),
        dark=sorted((outage for pool in pools for outage in pool.dark), key=_longest_first),
        pending=_sorted(entry for pool in pools for entry in pool.pending),
        notices=_sorted(entry for pool in pools for entry in pool.notices),
        nodes=[node for pool in pools for node in pool.nodes],
        waived=sum(pool.waived for pool in pools),
        notes=notes,
        not_checked=gaps.not_checked(templates),
    )


def name_of(pool: PoolVerdict) -> str:
    return f"the pool {pool.name}" if pool.name else "the unnamed pool"


def _each_block_once(from_trials: list[Entry], of_today: list[Entry]) -> list[Entry]:
    """All blocks, but for those from the trials that repeat a certain block of today's."""
    certain = {
        (entry.namespace, *entry.pdbs, entry.code)
        for entry in of_today
        if entry.pdbs and entry.certainty == "will"
    }
    new = [
        entry for entry in from_trials if (entry.namespace, *entry.pdbs, entry.code) not in certain
    ]
    return [*of_today, *new]


def _node_drains(templates: Templates, upgrade: Upgrade, results: Results) -> Iterator[NodeDrain]:
    pods = (template.pod for template in templates.all)
    pods_on = Counter(pod.node for pod in pods if pod.is_active and pod.is_drainable)
    for name in upgrade.nodes:
        seconds = statistics.median(trial.seconds_by_node.get(name, 0) for trial in results.timed)
        yield NodeDrain(
            name=name, pool=upgrade.pool.name, pods=pods_on[name], seconds=round(seconds)
        )


def _sorted(entries: Iterable[Entry]) -> list[Entry]:
    """The certain entries first, and then by the rank of the code and by name."""
    return sorted(
        entries,
        key=lambda entry: (
            entry.certainty != "will",
            entry.code.rank,
            entry.namespace,
            entry.pdbs,
            entry.workloads,
        ),
    )


def _longest_first(outage: Dark) -> tuple[bool, bool, float, str, str]:
    """A sort key: stranded outages first, then certain ones, then the longest."""
    seconds = math.inf if outage.seconds is None else outage.seconds
    return (
        not outage.stranded,
        outage.certainty != "will",
        -seconds,
        outage.namespace,
        outage.workload,
    )


def _worst_first(pool: Rehearsal) -> tuple[int, int, bool, bool, bool]:
    """A sort key: the worst verdict first, then the pool that sticks most often.

    Among equals, a pool whose drains are forced comes later, since its upgrade at least ends. So
    does one that leaves no pod pending, and one with no advice.
    """
    is_forced = all(entry.then is Ending.FORCED for entry in pool.stuck)
    rank = _WORST_FIRST.index(pool.verdict)
    return rank, -pool.trials_stuck, is_forced, not pool.pending, not pool.advice
