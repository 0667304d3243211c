"""Edits to a namespace's PDBs, worked out together and tried on the model before any is printed.

After all of them each pod that had a PDB has exactly one, and that one lets a pod go: now, once
the Jobs have ended, and at the autoscalers' minimum. Where that would take an edit which the PDB's
manager would fail on or fight, the PDB is left alone.
"""

import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from msgspec.structs import replace

from pdbctl.drain.findings import Command
from pdbctl.drain.groups import Group
from pdbctl.drain.survey import Survey
from pdbctl.drain.tally import Tally
from pdbctl.model import limits, pods
from pdbctl.model.selectors import Operator, Requirement, Selector

# A label that the pods of each of these always have. None of them has a replica count.
_MARKED_BY = {"Job": "job-name", "CronJob": "job-name", "DaemonSet": "pod-template-generation"}


@dataclass(slots=True)
class Edit:
    name: str
    deletes: bool = False
    spec: dict[str, Any] = field(default_factory=dict)  # a merge patch
    steps: list[str] = field(default_factory=list)  # in words

    @property
    def command(self) -> Command:
        if self.deletes:
            return "delete", f"pdb/{self.name}", "--ignore-not-found"
        return patch(self.name, self.spec)


def patch(name: str, spec: dict[str, Any]) -> Command:
    body = json.dumps({"spec": spec}, separators=(",", ":"))
    return "patch", f"pdb/{name}", "--type=merge", f"--patch={body}"


class Fixes:
    """Plans for the PDBs that share pods with a given one, the first time that one is asked for."""

    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._planned: dict[str, Plan] = {}

    def for_budget(self, name: str) -> "Plan":
        if name not in self._planned:
            plan = Plan(self._survey, self._connected_to(name))
            self._planned |= dict.fromkeys(plan.names, plan)
        return self._planned[name]

    def _connected_to(self, name: str) -> list[str]:
        found, waiting = {name}, [name]
        while waiting:
            for group in self._survey.tallies[waiting.pop()].groups:
                limits.spend(len(group.budgets))
                new = set(group.budgets) - found if _is_evicted(group) else set()
                found |= new
                waiting += new
        return sorted(found)


class Plan:
    def __init__(self, survey: Survey, names: list[str]) -> None:
        self.names = names
        self._survey = survey
        self._edits: dict[str, Edit] = {}
        before = (survey.tallies[name] for name in names)
        self._after = {
            it.budget.name: Tally(it.budget, list(it.groups), it.groups_of, it.now) for it in before
        }
        self._claims = {name: self._claim_of(it) for name, it in self._after.items()}
        self._delete_what_is_covered_twice()
        self._separate_the_rest()
        for name in filter(self._may_patch, list(self._after)):
            self._let_one_go(self._after[name])

    @property
    def edits(self) -> list[Edit]:
        """Patches first, so that no pod is without a PDB even between two commands."""
        return sorted(self._edits.values(), key=lambda each: (each.deletes, each.name))

    @cached_property
    def last_pods(self) -> list[str]:
        """The workloads whose only pod the edits let go, with no surge to replace it first."""
        survey, minimums = self._survey, self._survey.circumstances.minimums
        before = [survey.tallies[name] for name in self.names] if self._edits else []
        were_shut = {
            it.budget.name
            for it in before
            if it.budget.status.sync_failure is not None or it.never_allows(minimums)
        }
        are_shut = {it.budget.name for it in before if self.still_blocks(it.budget.name)}

        def is_freed(group: Group) -> bool:
            was_held = len(group.budgets) > 1 or not were_shut.isdisjoint(group.budgets)
            is_held = len(over := self.budgets_over(group)) > 1 or not are_shut.isdisjoint(over)
            return was_held and not is_held and not self._edits.keys().isdisjoint(group.budgets)

        lone = (it for tally in before for it in tally.replicas if it.alive and self._is_lone(it))
        freed = (it for it in lone if is_freed(it) and not survey.is_left_to_surge([it]))
        return sorted({each.maker or "a bare pod" for each in freed})

    def budgets_over(self, group: Group) -> list[str]:
        return [it for it in group.budgets if it in self._after and group in self._after[it].groups]

    def still_blocks(self, name: str) -> bool:
        return name in self._after and self._needs_a_number(self._after[name])

    def _may_patch(self, name: str) -> bool:
        manager = self._survey.manager_of(name)
        return manager is None or manager.survives_a_patch

    def _claim_of(self, tally: Tally) -> tuple[object, ...]:
        """Of a pod's PDBs, the lowest keeps it: the strictest, so that no fix loosens anything."""
        name, count = tally.budget.name, tally.count()
        lets_go = 1 if count.blocks else count.capacity - count.required
        is_ours = self._survey.view.own.workload_of(name) is not None
        width = sum(each.alive for each in tally.groups)
        least_work = self._may_patch(name), count.blocks, width
        return is_ours, not tally.holds_only_jobs, lets_go, *least_work, name

    def _gives_up(self, tally: Tally, group: Group) -> bool:
        over = self.budgets_over(group)
        if not (group.is_replica or tally.holds_only_jobs):
            return len(over) > 1  # it has no claim to a Job
        return min(over, key=self._claims.__getitem__) != tally.budget.name

    def _delete_what_is_covered_twice(self) -> None:
        for name in sorted(self._after, key=self._claims.__getitem__, reverse=True):
            tally = self._after[name]
            groups = list(filter(_is_evicted, tally.groups))
            is_ours = self._survey.view.own.workload_of(name) is not None
            may_delete = is_ours or (self._may_patch(name) and not self._has_idle_workloads(name))
            if may_delete and groups and all(self._gives_up(tally, each) for each in groups):
                del self._after[name]
                step = f"Delete {name}, all of whose pods have another PDB."
                self._edits[name] = Edit(name, deletes=True, steps=[step])

    def _has_idle_workloads(self, name: str) -> bool:
        """Ones with no pod now, which would have no PDB when they next have one."""
        others = set(self._after) - {name}
        return any(name in over and not over & others for over in self._survey.budgets_over_idle)

    def _separate_the_rest(self) -> None:
        for name in sorted(self._after, key=self._claims.__getitem__, reverse=True):
            tally = self._after[name]
            for group in list(tally.groups) if self._may_patch(name) else ():
                is_shared = _is_evicted(group) and group in tally.groups
                is_given_up = is_shared and self._gives_up(tally, group)
                if is_given_up and (label := self._label_of(group, tally)):
                    self._narrow(tally, label, [it for it in tally.groups if _has(it, label)])

    def _label_of(self, shared: Group, tally: Tally) -> Requirement | None:
        """One that the shared pods have, and that leaves out no pod which this PDB is to keep."""
        workload = shared.workload
        lasting = workload.selector.required_labels() if workload and workload.selector else {}
        own = pods.SET_BY_CONTROLLERS - {pods.POD_NAME}
        pairs = (each for each in shared.common_labels.items() if each[0] not in own)
        options = [
            Requirement(key, Operator.NOT_IN, (value,))
            for key, value in sorted(
                pairs, key=lambda it: (it[0] not in lasting, it[0] == pods.POD_NAME, it)
            )
        ]
        if workload:
            options.append(
                Requirement(pods.KIND_LABELS[workload.key.kind], Operator.DOES_NOT_EXIST)
            )
        for label in options:
            limits.spend(len(tally.groups))
            touched = (
                each for each in tally.groups if _is_evicted(each) and _may_have(each, label)
            )
            if all(_has(each, label) and self._gives_up(tally, each) for each in touched):
                return label
        return None

    def _narrow(self, tally: Tally, label: Requirement, dropped: list[Group]) -> None:
        spec, edit = tally.budget.spec, self._edit_of(tally)
        selector = (spec.selector or Selector()).plus(label)
        tally.budget = replace(tally.budget, spec=replace(spec, selector=selector))
        tally.groups, tally.now = [each for each in tally.groups if each not in dropped], None
        edit.spec["selector"] = {"matchExpressions": selector.to_json()["matchExpressions"]}
        whose = sorted({each.maker or "bare pods" for each in dropped})
        edit.steps.append(f"Keep {', '.join(whose[:3])} out of {edit.name}, by adding `{label}`.")

    def _needs_a_number(self, tally: Tally) -> bool:
        if tally.holds_only_jobs or not any(each.alive for each in tally.replicas):
            return False
        if self._survey.is_left_to_surge(tally.replicas):
            return False
        return tally.never_allows() or tally.never_allows(self._survey.circumstances.minimums)

    def _let_one_go(self, tally: Tally) -> None:
        status = tally.budget.status
        fails = status.sync_failure is not None and not tally.fails_only_over_terminating_pods
        if tally.holds_only_jobs or not (fails or self._needs_a_number(tally)):
            return
        # They would make the sync fail, or be counted as if they were replicas.
        for kind, key in _MARKED_BY.items():
            if dropped := [each for each in tally.groups if each.kind == kind]:
                self._narrow(tally, Requirement(key, Operator.DOES_NOT_EXIST), dropped)
        if self._needs_a_number(tally) or (fails and tally.unknown):
            self._set_number(tally)

    def _set_number(self, tally: Tally) -> None:
        spec, minimums = tally.budget.spec, self._survey.circumstances.minimums
        # Kubectl would send the old field again beside a new one, and the two can't both be set.
        keeps_its_field = self._survey.manager_of(tally.budget.name) is not None
        by_count = replace(tally.budget, spec=replace(spec, min_available=0, max_unavailable=None))
        counted = Tally(by_count, tally.groups, tally.groups_of, None)
        fewest, usual = counted.count(minimums).capacity, counted.count().capacity
        if tally.holds_only_whole_workloads and not (
            keeps_its_field and spec.min_available is not None
        ):
            new = replace(spec, min_available=None, max_unavailable=1)
            why = "which allows an eviction at any number of replicas"
        elif not keeps_its_field or (fewest == usual and spec.max_unavailable is None):
            new = replace(spec, min_available=max(fewest - 1, 0), max_unavailable=None)
            why = f"which lets one of its {fewest} go" if fewest > 1 else "which lets its pod go"
            if fewest != usual:
                why = f"which lets one go at the autoscaler's minimum, but {usual - fewest + 1} now"
        else:
            return
        tally.budget, tally.now = replace(tally.budget, spec=new), None
        edit = self._edit_of(tally)
        edit.spec |= {"minAvailable": new.min_available, "maxUnavailable": new.max_unavailable}
        edit.steps.append(f"Give {edit.name} {new.describe()}, {why}.")

    def _is_lone(self, group: Group) -> bool:
        if workload := group.workload:
            fewest = self._survey.circumstances.minimums.get(workload.key, workload.replicas)
            return min(workload.replicas, fewest) == 1
        return sum(each.alive for each in self._survey.groups_of[group.maker]) == 1

    def _edit_of(self, tally: Tally) -> Edit:
        return self._edits.setdefault(tally.budget.name, Edit(tally.budget.name))


def _is_evicted(group: Group) -> bool:
    return bool(group.alive) and group.kind != "DaemonSet"


def _has(group: Group, label: Requirement) -> bool:
    if label.operator is Operator.DOES_NOT_EXIST:
        return group.workload is not None and label.key == pods.KIND_LABELS[group.workload.key.kind]
    return not label.matches(group.common_labels)


def _may_have(group: Group, label: Requirement) -> bool:
    if label.operator is Operator.DOES_NOT_EXIST:
        return _has(group, label) or label.key in group.common_labels
    return group.may_have(label.key, label.values[0])
