"""What a PDB allows during a trial, at any number of healthy pods."""

import math
from dataclasses import dataclass, field

from msgspec.structs import replace

from pdbctl.check.codes import Code
from pdbctl.check.facts import Facts
from pdbctl.check.findings import Finding
from pdbctl.drain import eviction_api
from pdbctl.model.objects import Budget, BudgetStatus
from pdbctl.model.ownership import stored_clock
from pdbctl.model.values import parse_time


@dataclass(eq=False, slots=True)
class BudgetTerms:
    """A PDB with its counts of expected and required pods, which no trial changes."""

    budget: Budget
    expected: int
    required: int
    ttl: float = math.inf  # pdbctl removes its own PDB after this long with no pod to spare
    without_headroom_for: float = 0  # the seconds of the TTL that have passed already
    _by_healthy: dict[int, Budget] = field(default_factory=dict)

    def disruptions_allowed(self, healthy: int) -> int:
        return max(healthy - self.required, 0) if self.expected else 0

    def allows(self, healthy: int, *, ready: bool) -> bool:
        return eviction_api.allows(self.with_healthy(healthy), ready=ready)

    def with_healthy(self, healthy: int) -> Budget:
        """The PDB with the status that it would then have."""
        if healthy not in self._by_healthy:
            status = BudgetStatus(
                observed_generation=self.budget.generation,
                expected_pods=self.expected,
                current_healthy=healthy,
                desired_healthy=self.required,
                disruptions_allowed=self.disruptions_allowed(healthy),
            )
            self._by_healthy[healthy] = replace(self.budget, status=status)
        return self._by_healthy[healthy]


def ends_by_itself(facts: Facts, block: Finding) -> bool:
    """Whether a block that exists today is taken to end before the drain reaches its pods."""
    if len(block.pdbs) != 1:
        return False
    return (
        block.code in (Code.STALE_STATUS, Code.HELD_BY_OPERATOR)
        or facts.selected[block.pdbs[0]].are_only_jobs
    )


def terms_of(facts: Facts, name: str, block: Finding | None) -> BudgetTerms:
    """The terms of the named PDB. `block` is why it alone refuses pods today, if it does."""
    selected = facts.selected[name]
    budget = selected.budget
    status = budget.status
    if block and selected.are_only_jobs:  # The Jobs are taken to end before the drain.
        return BudgetTerms(budget, expected=1, required=0)
    if block and block.code is Code.HELD_BY_OPERATOR:  # It is taken to free one pod at a time.
        ready = sum(group.ready for group in selected.groups)
        return BudgetTerms(budget, expected=1, required=max(ready - 1, 0))
    if status.sync_failure is not None:
        return BudgetTerms(budget, expected=0, required=0)  # These allow no disruption.
    if selected.status_is_stale:
        count = selected.steady_count()
        terms = BudgetTerms(budget, count.expected, count.required)
    else:
        terms = BudgetTerms(budget, status.expected_pods, status.desired_healthy)
    terms.ttl = _non_ready_ttl(facts, name)
    if since := parse_time(stored_clock(budget) or ""):
        terms.without_headroom_for = max(facts.snapshot.now - since, 0)
    return terms


def _non_ready_ttl(facts: Facts, name: str) -> float:
    view = facts.view
    key = view.own.workload_of(name)
    workload = view.workloads.get(key) if key else None
    if workload is None or not view.config.managed.covers(facts.namespace):
        return math.inf
    return view.policy_of(workload).non_ready_ttl.value or math.inf
