"""Edits to a namespace's PDBs, worked out together and tried on the model before any is printed.

The aim is that each pod that had a PDB has exactly one, and that it lets a pod go: now, once the
Jobs have ended, and at the autoscalers' minimum. A PDB is left alone if its manager would fight the
edit, and an overlap stays if no label separates the pods.

A plan has three steps: delete each PDB whose pods all have another, narrow the selectors of those
that still overlap, and give a new number to each that would still let no pod go.
"""

import json
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from msgspec.structs import replace

from pdbctl.check.facts import Facts
from pdbctl.check.findings import Command
from pdbctl.check.selected_pods import SelectedPods
from pdbctl.drain.groups import PodGroup
from pdbctl.model import pods
from pdbctl.model.objects import BudgetSpec
from pdbctl.model.selectors import Operator, Requirement, Selector

_MOST_CONTROLLERS_NAMED = 3
# These kinds have no replica count. Their pods always have the label, so a PDB can leave them out.
_LABEL_OF_KIND = {"Job": "job-name", "CronJob": "job-name", "DaemonSet": "pod-template-generation"}


class _Precedence(NamedTuple):
    """Of a pod's PDBs, the one that sorts first keeps it. False sorts before True."""

    is_ours: bool  # a user's PDB comes before pdbctl's
    has_replicas: bool  # then one over only Jobs
    allowed: int  # then the strictest
    may_be_patched: bool  # the rest only break ties
    needs_a_new_number: bool
    active_pods: int
    name: str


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


def budgets_sharing_pods(facts: Facts, name: str) -> list[str]:
    """That PDB, and all that are linked to it by a chain of shared pods."""
    linked = {name}
    waiting = [name]
    while waiting:
        for group in facts.selected[waiting.pop()].groups:
            new = set(group.budgets) - linked if _is_drainable(group) else set()
            linked |= new
            waiting += new
    return sorted(linked)


class Plan:
    """The edits for some PDBs that share pods. `_after` is how each PDB stands once edited."""

    def __init__(self, facts: Facts, names: list[str]) -> None:
        self.names = names
        self._facts = facts
        self._edits: dict[str, Edit] = {}
        self._still_blocks: dict[str, bool] = {}
        self._after = {name: copy(facts.selected[name]) for name in names}
        self._precedence = {name: self._precedence_of(pdb) for name, pdb in self._after.items()}
        self._delete_what_is_covered_twice()
        self._separate_the_rest()
        for name in filter(self._may_patch, list(self._after)):
            self._let_one_go(self._after[name])

    @cached_property
    def edits(self) -> list[Edit]:
        """Patches first, so that no pod is without a PDB even between two commands."""
        return sorted(self._edits.values(), key=lambda edit: (edit.deletes, edit.name))

    @cached_property
    def last_pods(self) -> list[PodGroup]:
        """The groups whose only pod the edits let go, with no surge to replace it first."""
        if not self._edits:
            return []
        facts = self._facts
        before = {name: facts.selected[name] for name in self.names}
        were_blocking = {
            name
            for name, pdb in before.items()
            if pdb.never_allows(facts.snapshot.min_replicas) or pdb.budget.status.sync_failure
        }
        are_blocking = {name for name in before if self.still_blocks(name)}

        def is_freed(group: PodGroup) -> bool:
            was_held = _is_held(group.budgets, were_blocking)
            is_held = _is_held(self.budgets_over(group), are_blocking)
            has_an_edited_budget = any(map(self.is_edited, group.budgets))
            return was_held and not is_held and has_an_edited_budget

        groups = dict.fromkeys(
            group for pdb in before.values() for group in pdb.replicas if group.active
        )
        freed = (
            group for group in groups if facts.goes_dark_with_one_pod(group) and is_freed(group)
        )
        return [group for group in freed if not facts.surge_moves([group])]

    def is_edited(self, name: str) -> bool:
        return name in self._edits

    def budgets_over(self, group: PodGroup) -> list[str]:
        return [
            name
            for name in group.budgets
            if name in self._after and group in self._after[name].groups
        ]

    def keeps_no_pod_of(self, group: PodGroup) -> bool:
        """Whether its PDBs, once edited, would let any number of its replicas go at once."""
        specs = [self._after[name].budget.spec for name in self.budgets_over(group)]
        return bool(specs) and all(spec.min_available == 0 for spec in specs)

    def still_blocks(self, name: str) -> bool:
        if name in self._after and name not in self._still_blocks:
            self._still_blocks[name] = self._blocks_for_good(self._after[name])
        return self._still_blocks.get(name, False)

    def _may_patch(self, name: str) -> bool:
        manager = self._facts.manager_of(name)
        return manager is None or manager.tolerates_a_patch

    def _precedence_of(self, pdb: SelectedPods) -> _Precedence:
        """The PDB's precedence. If shut, it ranks as allowing one, as it will once edited."""
        name = pdb.budget.name
        allowed = pdb.steady_count().allowed
        return _Precedence(
            is_ours=self._facts.is_ours(name),
            has_replicas=not pdb.are_only_jobs,
            allowed=allowed or 1,
            may_be_patched=self._may_patch(name),
            needs_a_new_number=not allowed,
            active_pods=sum(group.active for group in pdb.groups),
            name=name,
        )

    def _weakest_first(self) -> list[str]:
        return sorted(self._after, key=self._precedence.__getitem__, reverse=True)

    def _must_release(self, pdb: SelectedPods, group: PodGroup) -> bool:
        """Whether this PDB must stop selecting the group, so that another keeps it alone."""
        over = self.budgets_over(group)
        if not (group.is_replica or pdb.are_only_jobs):
            return len(over) > 1  # a PDB for replicas never keeps a Job's pods
        return min(over, key=self._precedence.__getitem__) != pdb.budget.name

    def _delete_what_is_covered_twice(self) -> None:
        for name in self._weakest_first():
            pdb = self._after[name]
            groups = list(filter(_is_drainable, pdb.groups))
            is_ours = self._facts.is_ours(name)
            may_delete = is_ours or (self._may_patch(name) and not self._has_idle_workloads(name))
            if not (may_delete and groups):
                continue
            if all(self._must_release(pdb, group) for group in groups):
                del self._after[name]
                step = f"Delete pdb/{name}, all of whose pods have another PDB."
                self._edits[name] = Edit(name, deletes=True, steps=[step])

    def _has_idle_workloads(self, name: str) -> bool:
        """Whether it is the only PDB of a workload that has no pod now, but may have one later."""
        others = set(self._after) - {name}
        idle = self._facts.budgets_over_idle_workloads
        return any(name in over and not over & others for over in idle)

    def _separate_the_rest(self) -> None:
        for name in filter(self._may_patch, self._weakest_first()):
            pdb = self._after[name]
            for shared in list(pdb.groups):
                # The term that left out an earlier group may have left out this one too.
                is_still_selected = _is_drainable(shared) and shared in pdb.groups
                if not (is_still_selected and self._must_release(pdb, shared)):
                    continue
                if term := self._term_excluding(shared, pdb):
                    dropped = [group for group in pdb.groups if _excludes_all(group, term)]
                    self._narrow(pdb, term, dropped)

    def _term_excluding(self, shared: PodGroup, pdb: SelectedPods) -> Requirement | None:
        """A requirement to add, which leaves out the shared pods and none that it keeps."""
        for term in _terms_that_exclude(shared):
            self._facts.view.limit.spend(len(pdb.groups))
            drainable = filter(_is_drainable, pdb.groups)
            touched = (group for group in drainable if _excludes_any(group, term))
            if all(self._is_rightly_dropped(pdb, group, term) for group in touched):
                return term
        return None

    def _is_rightly_dropped(self, pdb: SelectedPods, group: PodGroup, term: Requirement) -> bool:
        return _excludes_all(group, term) and self._must_release(pdb, group)

    def _narrow(self, pdb: SelectedPods, term: Requirement, dropped: list[PodGroup]) -> None:
        spec = pdb.budget.spec
        edit = self._edit_of(pdb)
        selector = (spec.selector or Selector()).narrowed_by(term)
        selector.check_size()  # pdbctl must be able to read the PDB once it is fixed
        pdb.budget = replace(pdb.budget, spec=replace(spec, selector=selector))
        gone = set(dropped)
        pdb.groups = dict.fromkeys(group for group in pdb.groups if group not in gone).keys()
        pdb.status_is_real = False
        edit.spec["selector"] = {"matchExpressions": selector.to_json()["matchExpressions"]}
        whose = sorted({group.controller or "bare pods" for group in dropped})
        kept_out = ", ".join(whose[:_MOST_CONTROLLERS_NAMED])
        edit.steps.append(f"Keep {kept_out} out of pdb/{edit.name}, by adding `{term}`.")

    def _blocks_for_good(self, pdb: SelectedPods) -> bool:
        if pdb.are_only_jobs or not any(group.active for group in pdb.replicas):
            return False
        if self._facts.is_left_to_surge(pdb.replicas):
            return False
        return pdb.never_allows() or pdb.never_allows(self._facts.snapshot.min_replicas)

    def _let_one_go(self, pdb: SelectedPods) -> None:
        status = pdb.budget.status
        fails = status.sync_failure is not None and not pdb.sync_failure_will_clear
        if pdb.are_only_jobs or not (fails or self._blocks_for_good(pdb)):
            return
        # Jobs' and DaemonSets' pods make the sync fail, or are counted as if they were replicas.
        for kind, key in _LABEL_OF_KIND.items():
            if dropped := [group for group in pdb.groups if group.kind == kind]:
                self._narrow(pdb, Requirement(key, Operator.DOES_NOT_EXIST), dropped)
        if self._blocks_for_good(pdb) or (fails and pdb.of_unknown_scale):
            self._set_number(pdb)

    def _set_number(self, pdb: SelectedPods) -> None:
        spec = pdb.budget.spec
        # If we swapped minAvailable for maxUnavailable, the next `kubectl apply` would set both.
        must_keep_field = self._facts.manager_of(pdb.budget.name) is not None
        counted = copy(pdb)  # any integer minAvailable makes `steady_count` count plain pods
        counted.budget = replace(pdb.budget, spec=BudgetSpec(spec.selector, min_available=0))
        fewest = counted.steady_count(self._facts.snapshot.min_replicas).healthy
        usual = counted.steady_count().healthy
        must_keep_min_available = must_keep_field and spec.min_available is not None
        min_available_would_do = fewest == usual and spec.max_unavailable is None
        if pdb.are_whole_workloads and not must_keep_min_available:
            new = replace(spec, min_available=None, max_unavailable=1)
            why = "which allows an eviction at any number of replicas"
        elif not must_keep_field or min_available_would_do:
            new = replace(spec, min_available=max(fewest - 1, 0), max_unavailable=None)
            why = f"which lets one of its {fewest} go" if fewest > 1 else "which lets its pod go"
            if fewest != usual:
                why = f"which lets one go at the autoscaler's minimum, but {usual - fewest + 1} now"
        else:
            return  # no value of the field that it must keep would do
        pdb.budget = replace(pdb.budget, spec=new)
        pdb.status_is_real = False
        edit = self._edit_of(pdb)
        edit.spec |= {"minAvailable": new.min_available, "maxUnavailable": new.max_unavailable}
        edit.steps.append(f"Give pdb/{edit.name} {new.describe()}, {why}.")

    def _edit_of(self, pdb: SelectedPods) -> Edit:
        return self._edits.setdefault(pdb.budget.name, Edit(pdb.budget.name))


def _is_held(budgets: Sequence[str], blocking: set[str]) -> bool:
    """Whether a pod under these PDBs can never be evicted."""
    return len(budgets) > 1 or not blocking.isdisjoint(budgets)


def _terms_that_exclude(group: PodGroup) -> list[Requirement]:
    """The requirements that would keep its pods out of a selector, best first."""
    workload = group.workload
    # Labels of the workload's selector are best, since its future pods have them too.
    lasting = workload.selector.required_labels() if workload and workload.selector else {}
    generated = pods.SET_BY_CONTROLLERS - {pods.POD_NAME}
    labels = group.labels_on_all
    # The selector's labels come first, and a pod's own name comes after the other labels.
    keys = sorted(
        labels.keys() - generated, key=lambda key: (key not in lasting, key == pods.POD_NAME, key)
    )
    terms = [Requirement(key, Operator.NOT_IN, (labels[key],)) for key in keys]
    if workload:
        terms.append(Requirement(pods.KIND_LABELS[workload.key.kind], Operator.DOES_NOT_EXIST))
    return terms


def _is_drainable(group: PodGroup) -> bool:
    return bool(group.active) and not group.is_a_daemon_set


def _excludes_all(group: PodGroup, term: Requirement) -> bool:
    if term.operator is Operator.DOES_NOT_EXIST:
        return group.workload is not None and term.key == pods.KIND_LABELS[group.workload.key.kind]
    return not term.matches(group.labels_on_all)


def _excludes_any(group: PodGroup, term: Requirement) -> bool:
    if term.operator is Operator.DOES_NOT_EXIST:
        return _excludes_all(group, term) or term.key in group.labels_on_all
    return not all(term.matches(pod.labels) for pod in group.pods)
