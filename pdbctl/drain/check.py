"""One namespace's findings."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import ParamSpec

from msgspec.structs import replace

from pdbctl.drain import blocks, eviction, notices, warnings
from pdbctl.drain.findings import Code, Finding, Paced
from pdbctl.drain.fixes import Fixes
from pdbctl.drain.groups import Group, maker_of
from pdbctl.drain.room import Room
from pdbctl.drain.survey import Circumstances, Survey
from pdbctl.inventory.view import NamespaceView
from pdbctl.model import limits
from pdbctl.model.objects import Kind, Pod, WorkloadKey

P = ParamSpec("P")


class DrainCheck:
    """Give `add` every pod, then ask. `gaps` names what could not be checked, and why."""

    def __init__(self, view: NamespaceView, namespace: str, circumstances: Circumstances) -> None:
        self._survey = Survey(view, namespace, circumstances)
        self._fixes = Fixes(self._survey)
        self._on_node: list[Pod] = []
        self._is_abandoned = False
        self.gaps: list[str] = []
        for budget in view.budgets.values():
            if budget.unreadable:
                self._abandon(f"PDB {budget.name} may select any pod, but {budget.unreadable}")
        for each in (view.workloads[key] for key in view.workloads):
            if each.unreadable:
                self.gaps.append(f"{each.key} in {namespace}: {each.unreadable}")

    def add(self, pod: Pod) -> None:
        if pod.unreadable:
            self.gaps.append(f"pod {pod.namespace}/{pod.name}: {pod.unreadable}")
        elif not self._is_abandoned:
            try:
                with limits.bounded():
                    self._survey.add(pod)
            except limits.TooComplexError as error:
                self._abandon(f"for some pod, {error}")
            if pod.node == self._survey.circumstances.node:
                self._on_node.append(pod)

    def blocks(self) -> list[Finding]:
        blocked: defaultdict[tuple[str, ...], list[Group]] = defaultdict(list)
        for group in self._survey.groups.values():
            if group.blocked:
                blocked[group.budgets].append(group)
        return [
            each
            for names, groups in blocked.items()
            for each in self._try(self._block, names, groups)
        ]

    def findings(self, room: Room | None = None) -> list[Finding]:
        """The blocks, the warnings and the notices."""
        survey, found = self._survey, self._try(self._nowhere_to_go, room) if room else []
        survey.makers_with_no_room = {maker for each in found for maker in each.workloads}
        found += self.blocks()
        found += self._try(warnings.of_namespace, survey)
        for key in survey.view.workloads:
            found += self._try(warnings.of_workload, survey, survey.view.workloads[key])
        for tally in survey.tallies.values():
            found += self._try(warnings.of_budget, survey, self._fixes, tally)
            found += self._try(notices.protects_nothing, survey, tally)
        for groups in list(survey.groups_of.values()):
            found += self._try(notices.goes_dark, survey, groups)
        for pod in self._on_node:
            found += self._try(notices.of_pod, pod)
        return [] if self._is_abandoned else found

    def paced(self) -> Iterator[Paced]:
        survey = self._survey
        for name, tally in survey.tallies.items() if survey.circumstances.node else ():
            leaving = sorted(pod for group in tally.groups for pod in group.leaving)
            if len(leaving) > (allowed := tally.budget.status.disruptions_allowed):
                yield Paced(survey.namespace, name, leaving, allowed)

    def is_waived(self, finding: Finding) -> bool:
        """By `pdbctl/ignore` on one of its PDBs, or on all of its workloads."""
        view, code = self._survey.view, finding.code.lower()

        def waives(maker: str) -> bool:
            kind, _, name = maker.partition("/")
            key = WorkloadKey(finding.namespace, Kind(kind), name) if kind in list(Kind) else None
            return bool(key and (workload := view.workloads.get(key)) and code in workload.waives)

        by_workloads = bool(finding.workloads) and all(map(waives, finding.workloads))
        return by_workloads or any(code in view.budgets[name].waives for name in finding.pdbs)

    def _block(self, names: tuple[str, ...], groups: list[Group]) -> Iterator[Finding]:
        yield blocks.finding(self._survey, self._fixes, names, groups)

    def _nowhere_to_go(self, room: Room) -> Iterator[Finding]:
        told = set()
        for pod in self._on_node:
            (kind, name), budgets = maker_of(pod), self._survey.view.budgets_selecting(pod.labels)
            is_replaced = name and eviction.is_alive(pod) and eviction.drain_would_evict(pod)
            if (
                budgets
                and is_replaced
                and (kind, name) not in told
                and (why := room.why_none_for(pod))
            ):
                told.add((kind, name))
                message = f"The replacement of {pod.name} would fit no other node: {why}."
                fix = "First add or uncordon a node that it fits, or its PDB will hold the drain."
                names = tuple(each.name for each in budgets)
                yield Finding(Code.NOWHERE_TO_GO, message, fix, (), names, (f"{kind}/{name}",))

    def _try(
        self, find: Callable[P, Iterable[Finding]], *args: P.args, **kwargs: P.kwargs
    ) -> list[Finding]:
        try:
            with limits.bounded():
                found = [] if self._is_abandoned else list(find(*args, **kwargs))
        except limits.TooComplexError as error:
            self._abandon(f"for some PDB, {error}")
            return []
        return list(map(self._completed, found))

    def _completed(self, finding: Finding) -> Finding:
        managers = list(filter(None, map(self._survey.manager_of, finding.pdbs)))
        # An operator may hold its PDB shut on purpose, so nothing is offered to paste.
        is_operators = len(finding.pdbs) == 1 and any(each.is_operator for each in managers)
        return replace(
            finding,
            namespace=self._survey.namespace,
            managed_by=", ".join(dict.fromkeys(each.name for each in managers)) or None,
            commands=() if is_operators else finding.commands,
        )

    def _abandon(self, why: str) -> None:
        if not self._is_abandoned:
            self.gaps.append(f"namespace {self._survey.namespace}: {why}")
        self._is_abandoned = True
