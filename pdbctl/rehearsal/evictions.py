"""The eviction API in a trial, with surge's webhook before it.

The PDBs answer first, and surge may overrule them. It *detaches* a pod from its ReplicaSet, which
then makes a replacement, and *holds* the pod until the replacement is available or the time is up.
"""

import math
from collections.abc import Iterable

from msgspec.structs import replace

from pdbctl.platforms.autoscalers import is_put_off_by
from pdbctl.platforms.rows import Platform
from pdbctl.rehearsal.budgets import BudgetTerms
from pdbctl.rehearsal.outcomes import Loss, OutageCause
from pdbctl.rehearsal.replicas import Replica
from pdbctl.rehearsal.simulation import Simulation
from pdbctl.rehearsal.surges import Situation, SurgeTerms
from pdbctl.surge.marks import timeout_on
from pdbctl.surge.states import QUOTA_PATIENCE


class EvictionApi:
    def __init__(self, simulation: Simulation, *, is_planned: bool) -> None:
        """`is_planned` if surge can tell that the drain is no spot node's interruption."""
        self._is_planned = is_planned
        self._simulation = simulation
        self._detached = simulation.controllers.detached
        simulation.on_available = self._remove_what_it_replaces

    def evict(self, pod: Replica) -> bool:
        """Asks for the pod's eviction once, and gives whether the pod is now deleted."""
        if pod.deleted:
            return True
        goes = self._budgets_allow(pod)
        if pod.surge and pod.is_detached:
            if self._is_held(pod):
                return False
            goes = goes or (pod.surge.may_be_deleted and self._is_replaced(pod))
        elif pod.surge and self._surge_would_start(pod, pod.surge, is_blocked=not goes):
            if not any(map(self._is_held, self._detached[pod.template.controller])):
                self._detach(pod, pod.surge)
            return False
        if goes:
            has_lost_its_pdb = any(map(self._is_removed, pod.budgets))
            cause = OutageCause.TTL_EXPIRED if has_lost_its_pdb else OutageCause.EVICTED
            self._simulation.delete(pod, Loss(cause))
        return goes

    def puts_off(self, autoscaler: Platform, pod: Replica) -> bool:
        """Whether that pod's PDBs keep an autoscaler from choosing its node just now."""
        ready = self._simulation.ready
        budgets = [
            terms.with_healthy(ready[terms]) for terms in pod.budgets if not self._is_removed(terms)
        ]
        if pod.deleted or not budgets:
            return False
        as_it_is_now = replace(pod.template.pod, ready=pod.ready, deleting=False)
        return is_put_off_by(autoscaler, as_it_is_now, budgets)

    def next_deadline(self, refused: Iterable[Replica]) -> float:
        """When a hold or a TTL next ends, which may change the answer for a refused pod."""
        now = self._simulation.now
        deadlines = []
        for pod in refused:
            if pod.detached_at is not None:
                deadlines.append(self._hold_ends_at(pod))
            for budget in pod.template.budgets:
                if budget in self._simulation.without_headroom_since:
                    deadlines.append(self._removed_at(budget))
        return min((deadline for deadline in deadlines if deadline > now), default=math.inf)

    def _budgets_allow(self, pod: Replica) -> bool:
        """Whether the PDBs let the pod go.

        The eviction API asks no PDB about a pending pod, and refuses a pod that is under several.
        """
        budgets = pod.budgets
        if not budgets:
            return True
        today = pod.template.pod
        if today.node and today.phase == "Pending" and not pod.ready:
            return True
        if len(budgets) > 1:
            return False
        (budget,) = budgets
        healthy = self._simulation.ready[budget]
        return budget.allows(healthy, ready=pod.ready) or self._is_removed(budget)

    def _removed_at(self, budget: BudgetTerms) -> float:
        """When pdbctl removes its own PDB, for having had no pod to spare throughout the TTL."""
        return self._simulation.without_headroom_since.get(budget, math.inf) + budget.ttl

    def _is_removed(self, budget: BudgetTerms) -> bool:
        return self._simulation.now >= self._removed_at(budget)

    def _surge_would_start(self, pod: Replica, surge: SurgeTerms, *, is_blocked: bool) -> bool:
        controller = pod.template.controller
        if not (pod.ready and controller):
            return False
        situation = Situation(
            is_blocked=is_blocked,
            ready=self._simulation.ready[controller],
            another_is_detached=bool(self._detached[controller]),
        )
        return surge.starts(situation)

    def _detach(self, pod: Replica, surge: SurgeTerms) -> None:
        """Starts a surge: the pod stays under new labels, and its ReplicaSet makes another."""
        assert pod.host
        simulation = self._simulation
        simulation.cluster.evict(pod.profile, pod.host)
        pod.detached_at = simulation.now
        timeout = timeout_on(pod.host.node, surge.policy, is_planned=self._is_planned)
        pod.held_until = simulation.now + timeout
        simulation.cluster.bind(pod.profile, pod.host)
        simulation.set_available(pod, available=False)
        self._detached[pod.template.controller][pod] = None
        simulation.create(pod.template)

    def _is_held(self, pod: Replica) -> bool:
        return self._simulation.now < self._hold_ends_at(pod) and not self._is_replaced(pod)

    def _hold_ends_at(self, pod: Replica) -> float:
        if pod.detached_at is None:
            return 0
        if self._simulation.controllers.a_quota_refuses(pod.template.controller):
            return min(pod.held_until, pod.detached_at + QUOTA_PATIENCE)
        return pod.held_until

    def _is_replaced(self, pod: Replica) -> bool:
        available = self._simulation.available[pod.template.controller]
        return pod.surge is not None and available >= pod.surge.deployment.replicas

    def _remove_what_it_replaces(self, replacement: Replica) -> None:
        """Evicts the detached pods that are now replaced, as pdbctl does without any drainer."""
        for pod in list(self._detached[replacement.template.controller]):
            if pod.host and self._is_replaced(pod):
                self.evict(pod)
