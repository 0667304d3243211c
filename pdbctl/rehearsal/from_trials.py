"""The entries for what went wrong in the trials: in all of them ("will"), or in some ("may")."""

import statistics
from collections.abc import Callable, Iterator, Mapping
from typing import TypeVar

from msgspec.structs import replace

from pdbctl.check.codes import Code
from pdbctl.check.findings import Finding
from pdbctl.check.holds import holds
from pdbctl.model.values import format_duration
from pdbctl.platforms.rows import Ending
from pdbctl.rehearsal import wording
from pdbctl.rehearsal.entries import Certainty, Dark, Entry, EntryMaker
from pdbctl.rehearsal.outcomes import Missing, Played, TrialBlockKey, TrialOutage
from pdbctl.rehearsal.run import Results
from pdbctl.rehearsal.templates import Templates

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")


class FromTrials:
    def __init__(self, templates: Templates, results: Results, maker: EntryMaker) -> None:
        self._templates = templates
        self._results = results
        self._maker = maker
        self._upgrade = maker.upgrade

    def blocks(self) -> Iterator[Entry]:
        problems = self._problems(
            lambda trial: trial.blocks, lambda block: _is_a_doubt(block.missing)
        )
        for key, (certainty, blocks) in problems.items():
            workloads = sorted({workload for block in blocks for workload in block.workloads})
            finding = wording.block(self._block_today(key), key, blocks[0])
            awaited = (block.missing for block in blocks)
            finding = replace(
                finding,
                fix=wording.with_room_for_other_trials(finding.fix, awaited),
                pdbs=key.pdbs,
                workloads=tuple(workloads),
                namespace=key.namespace,
            )
            nodes = {node for block in blocks for node in block.nodes}
            yield self._maker.entry(finding, nodes, certainty, key.ending)

    def _block_today(self, key: TrialBlockKey) -> Finding | None:
        """Why these PDBs refuse pods today, if they do.

        Where an autoscaler tries no eviction, the fix must not count on surge.
        """
        today = self._templates.blocks.get((key.namespace, key.pdbs))
        if today is None or key.ending is not Ending.SKIPPED:
            return today
        held = holds(self._templates.snapshot, key.namespace, None, self._upgrade.platform)
        return next((block for block in held.by_budgets if block.pdbs == key.pdbs), today)

    def too_slow(self) -> Iterator[Entry]:
        timed = self._results.timed
        for owner, timings in _gathered(timed, lambda trial: trial.late).items():
            nodes = {node for seconds_by_node in timings for node in seconds_by_node}
            # Only under Karpenter may the nodes' limits differ. The first by name speaks for all.
            first_node = min(nodes)
            time_needed = None
            if not self._upgrade.forces_at_the_limit(first_node):
                longest = max(max(seconds_by_node.values()) for seconds_by_node in timings)
                time_needed = format_duration(round(longest))
            limit = self._upgrade.limit_on(first_node)
            texts = wording.too_slow(owner.name, time_needed, limit, self._upgrade.platform)
            finding = Finding(
                Code.TOO_SLOW,
                texts.message,
                texts.fix,
                workloads=(owner.name,),
                namespace=owner.namespace,
            )
            yield self._maker.block(finding, nodes, "will" if len(timings) == len(timed) else "may")

    def pending(self) -> Iterator[Entry]:
        problems = self._problems(lambda trial: trial.left_out, _may_be_refused)
        for owner, (certainty, pods) in problems.items():
            first = pods[0]
            texts = wording.left_out(owner.name, first)
            finding = Finding(
                first.code,
                texts.message,
                wording.with_room_for_other_trials(texts.fix, pods),
                pdbs=first.template.group.budgets,
                workloads=(owner.name,),
                namespace=owner.namespace,
            )
            nodes = (missing.template.pod.node for missing in pods)
            yield self._maker.entry(finding, nodes, certainty)

    def dark(self) -> Iterator[Dark]:
        problems = self._problems(
            lambda trial: trial.outages, lambda outage: _may_be_refused(outage.stranded_by)
        )
        timed = _gathered(self._results.timed, lambda trial: trial.outages)
        for owner, (certainty, outages) in problems.items():
            stranded = [outage for outage in outages if outage.stranded_by]
            worst = stranded[0] if stranded else outages[0]
            texts = wording.outage(
                self._templates.facts[owner.namespace],
                owner.name,
                worst,
                self._upgrade.platform,
                is_always_stranded=all(outage.stranded_by for outage in outages),
            )
            seconds = None
            if worst.seconds is not None:
                seconds = _usual_seconds(timed.get(owner, outages))
            yield Dark(
                certainty=certainty,
                pool=self._upgrade.pool.name,
                namespace=owner.namespace,
                workload=owner.name,
                stranded=worst.stranded_by is not None,
                seconds=seconds,
                message=texts.message,
                fix=wording.with_room_for_other_trials(
                    texts.fix, (outage.stranded_by for outage in stranded)
                ),
            )

    def _problems(
        self,
        problems_of: Callable[[Played], Mapping[_Key, _Value]],
        is_a_doubt: Callable[[_Value], bool],
    ) -> dict[_Key, tuple[Certainty, list[_Value]]]:
        """Each problem with its certainty and its occurrences.

        Of the trials in which doubts turn out badly, only what a doubt has caused is taken.
        """
        trials = self._results.trials
        problems: dict[_Key, tuple[Certainty, list[_Value]]] = {
            key: ("will" if len(occurrences) == len(trials) else "may", occurrences)
            for key, occurrences in _gathered(trials, problems_of).items()
        }
        for key, occurrences in _gathered(self._results.with_doubts, problems_of).items():
            if doubts := list(filter(is_a_doubt, occurrences)):
                certainty, others = problems.get(key, ("may", []))
                problems[key] = (certainty, others + doubts)
        return problems


def _gathered(
    trials: list[Played], problems_of: Callable[[Played], Mapping[_Key, _Value]]
) -> dict[_Key, list[_Value]]:
    """For each problem, its occurrence in each trial that had it."""
    gathered: dict[_Key, list[_Value]] = {}
    for trial in trials:
        for key, occurrence in problems_of(trial).items():
            gathered.setdefault(key, []).append(occurrence)
    return gathered


def _is_a_doubt(missing: Missing | None) -> bool:
    return missing is not None and missing.is_a_doubt


def _may_be_refused(missing: Missing | None) -> bool:
    """Whether the pod is missing for a refusal that is in doubt.

    A pod that the model cannot place lowers the verdict, but is never said to have no place.
    """
    return missing is not None and missing.is_a_doubt and missing.code is Code.NOT_REPLACED


def _usual_seconds(outages: list[TrialOutage]) -> int | None:
    ended = [outage.seconds for outage in outages if outage.seconds is not None]
    return round(statistics.median(ended)) if ended else None
