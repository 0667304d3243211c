"""What one PDB's pods add up to once all is well: terminating pods gone, Jobs ended, all ready."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from pdbctl.drain.groups import Group
from pdbctl.model import pods
from pdbctl.model.objects import Budget, Kind, Workload, WorkloadKey
from pdbctl.model.selectors import Selector
from pdbctl.model.values import parse_time

Minimums = Mapping[WorkloadKey, int]  # the fewest replicas that an autoscaler leaves

_FIRST_COUNT = 1  # a PDB's status comes within this many seconds of its spec


class Count(NamedTuple):
    expected: int  # the total that the budget is taken from
    capacity: int  # how many of the PDB's pods can be healthy
    required: int

    @property
    def blocks(self) -> bool:
        return self.expected == 0 or self.required >= self.capacity


@dataclass(slots=True)
class Tally:
    budget: Budget
    groups: list[Group]
    groups_of: Mapping[str | None, list[Group]]  # the whole namespace's, by maker
    now: float | None  # None where the status tells nothing: in files, or after a fix

    @property
    def replicas(self) -> list[Group]:
        return [each for each in self.groups if each.is_replica]

    @property
    def unknown(self) -> list[Group]:
        """Those of a controller that pdbctl doesn't read, such as an operator."""
        return [each for each in self.replicas if each.maker and not each.workload]

    @property
    def workloads(self) -> list[Workload]:
        found = {each.workload.key: each.workload for each in self.groups if each.workload}
        running = {each.workload.key for each in self.groups if each.workload and each.alive}
        return [each for key, each in found.items() if key in running or self.is_whole(each)]

    @property
    def holds_only_jobs(self) -> bool:
        alive = [each for each in self.groups if each.alive and each.kind != "DaemonSet"]
        return bool(alive) and all(each.is_short_lived for each in alive)

    @property
    def holds_only_whole_workloads(self) -> bool:
        known = all(each.workload for each in self.replicas if each.alive)
        return known and all(map(self.is_whole, self.workloads))

    @property
    def fails_only_over_terminating_pods(self) -> bool:
        unscalable = (each for each in self.groups if each.maker and not each.workload)
        culprits = [each for each in unscalable if each.alive or not each.terminating]
        return not culprits and any(each.terminating for each in self.groups)

    @property
    def is_stale(self) -> bool:
        status, ready = self.budget.status, sum(each.ready for each in self.groups)
        is_behind = status.current_healthy + status.being_evicted < ready
        return is_behind or not (self.budget.status_is_current and status.expected_pods)

    def never_allows(self, minimums: Minimums | None = None) -> bool:
        spec = self.budget.spec
        if spec.forbids_any_move or (spec.min_available, spec.max_unavailable) == (None, None):
            return True
        return not self._is_unsettled() and self.count(minimums).blocks

    def count(self, minimums: Minimums | None = None) -> Count:
        spec, status = self.budget.spec, self.budget.status
        sizes = {
            it.key: min(it.replicas, (minimums or {}).get(it.key, it.replicas))
            for it in self.workloads
        }
        capacity = sum(each.alive for each in self.replicas if not each.maker)
        for workload in self.workloads:
            size = sizes[workload.key]
            capacity += size if self.is_whole(workload) else min(size, self._selected_of(workload))
        unknown = sum(each.alive for each in self.unknown)
        # An integer minAvailable counts pods; other budgets count their controllers' replicas.
        if isinstance(spec.min_available, int):
            capacity += unknown + sum(
                each.alive for each in self.groups if each.kind == "DaemonSet"
            )
            return Count(capacity, capacity, spec.required(capacity))
        if unknown and self.now and self.budget.status_is_current:
            unknown = max(
                unknown, status.expected_pods - sum(it.pod_count for it in self.workloads)
            )
        is_set = (spec.min_available, spec.max_unavailable) != (None, None)
        expected = (sum(sizes.values()) + unknown) * is_set
        return Count(expected, capacity + unknown, spec.required(expected))

    def is_whole(self, workload: Workload) -> bool:
        """Whether the PDB selects all of the workload's pods, once any rollout has ended."""
        selector, maker = self.budget.spec.selector or Selector(), str(workload.key)
        outside = any(each.alive and each not in self.groups for each in self.groups_of[maker])
        by_template = all(map(selector.matches, pods.all_pods(workload, selector)))
        return by_template and (not outside or self._is_rolling(maker))

    def _selected_of(self, workload: Workload) -> int:
        comes_back = workload.key.kind is Kind.STATEFUL_SET  # under the same name
        own = (each for each in self.groups if each.workload is workload)
        return sum(each.alive + each.terminating * comes_back for each in own)

    def _is_rolling(self, maker: str | None) -> bool:
        return len({it for each in self.groups_of[maker] for it in each.revisions}) > 1

    def _is_unsettled(self) -> bool:
        """Whether the pods of the moment say too little about those to come."""
        partial = (str(each.key) for each in self.workloads if not self.is_whole(each))
        if any(map(self._is_rolling, (*partial, *(each.maker for each in self.unknown)))):
            return True
        return bool(self.now and self.unknown) and self._lacks_a_pod()

    def _lacks_a_pod(self) -> bool:
        """An unknown controller's replicas can't be read, so this goes by signs."""
        budget, status = self.budget, self.budget.status
        if status.being_evicted or any(each.terminating for each in self.unknown):
            return True
        if not isinstance(budget.spec.min_available, int):
            return False  # Kubernetes knows the scale, and `count` has used it
        is_short = sum(each.alive for each in self.groups) < budget.spec.min_available
        # Under this very spec it once allowed an eviction, so a pod has gone since.
        since, written = (parse_time(it) or 0 for it in (status.blocking_since, budget.written))
        lost_one = since > written + _FIRST_COUNT
        return is_short or lost_one
