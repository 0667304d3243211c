"""What the rules may ask about one namespace. Each answer is worked out once, when first needed."""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from pdbctl.check.selected_pods import SelectedPods
from pdbctl.drain.groups import PodGroup
from pdbctl.drain.outcome import Outcome, Surges, outcome_of
from pdbctl.drain.snapshot import Snapshot
from pdbctl.inventory.view import MOST_BUDGETS_PER_POD
from pdbctl.model import ownership, pods
from pdbctl.model.no_replacement import NoRoom
from pdbctl.model.objects import Manager, Node, Pod, Workload
from pdbctl.model.taints import KARPENTER_TAINT
from pdbctl.platforms.autoscalers import is_put_off_by
from pdbctl.platforms.pools import pool_of
from pdbctl.platforms.rows import KARPENTER, Platform
from pdbctl.surge import quota, replacements
from pdbctl.surge.eligibility import asks_for_surge, extra_pods_needed, obstacles_to
from pdbctl.surge.owners import is_detached_from

_SAMPLE = 2  # how many of a group's ready pods stand for the rest


class Blocked(NamedTuple):
    """The pods that the same PDBs would refuse, and the groups that they belong to."""

    budgets: tuple[str, ...]
    groups: list[PodGroup]
    pods: list[Pod]


class Facts:
    """One namespace, under a drain of `node`, or with None, of any node.

    An `autoscaler` first looks at the PDBs, and tries no eviction while one allows none.
    """

    def __init__(
        self,
        snapshot: Snapshot,
        namespace: str,
        node: str | None,
        autoscaler: Platform | None = None,
    ) -> None:
        self.autoscaler = autoscaler
        self.snapshot = snapshot
        self.namespace = namespace
        self.node = node
        self.view = snapshot.stores[namespace]
        self.groups = snapshot.pods[namespace]
        self._quota_refusals: dict[str, str | None] = {}  # by Kind/name

    @cached_property
    def drained_node(self) -> Node | None:
        return next((node for node in self.snapshot.nodes or () if node.name == self.node), None)

    @cached_property
    def is_drained_by_karpenter(self) -> bool:
        taints = self.drained_node.taints if self.drained_node else ()
        return any(taint.key == KARPENTER_TAINT for taint in taints)

    @cached_property
    def _node_is_karpenters(self) -> bool:
        autoscalers = self.snapshot.autoscalers
        if autoscalers is None or self.drained_node is None:
            return False
        return pool_of(self.drained_node, autoscalers.given).platform is KARPENTER

    @cached_property
    def node_has_ordinary_pods(self) -> bool:
        """Whether a pod of any namespace, and not a critical one, has yet to leave the node."""
        here = (pod for pod in self.snapshot.all_pods() if pod.node == self.node)
        return any(pod.is_drainable and not (pod.is_critical or pod.is_finished) for pod in here)

    @cached_property
    def evictions(self) -> dict[PodGroup, list[Outcome]]:
        """For each group, the outcome for each active pod that the drain would try to evict."""
        return {group: list(self._evictions_from(group)) for group in self.groups}

    def _evictions_from(self, group: PodGroup) -> Iterable[Outcome]:
        here = (pod for pod in group.pods if pod.is_active and self.node in (None, pod.node))
        return (outcome_of(pod, self.snapshot) for pod in here if pod.is_drainable)

    @cached_property
    def blocked(self) -> list[Blocked]:
        by_budgets: dict[tuple[str, ...], Blocked] = {}
        for group in self.groups:
            if refused := self._blocked_in(group):
                blocked = by_budgets.setdefault(group.budgets, Blocked(group.budgets, [], []))
                blocked.groups.append(group)
                blocked.pods.extend(refused)
        return list(by_budgets.values())

    def _blocked_in(self, group: PodGroup) -> list[Pod]:
        if self.autoscaler is None:
            refused = [outcome.pod for outcome in self.evictions[group] if outcome.blocked_by]
            if self._node_is_karpenters:  # It never evicts a pod that tolerates its taint.
                return [pod for pod in refused if not pod.tolerates_karpenter]
            return refused
        budgets = [self.view.budgets[name] for name in group.budgets]
        here = (pod for pod in group.pods if self.node in (None, pod.node))
        return [pod for pod in here if is_put_off_by(self.autoscaler, pod, budgets)]

    @cached_property
    def selected(self) -> dict[str, SelectedPods]:
        """Each PDB's pods, by its name."""
        return {
            name: SelectedPods(
                budget=budget,
                groups=dict.fromkeys(self.groups.by_budget[name]).keys(),
                everything=self.groups,
                status_is_real=not self.snapshot.is_simulated,
            )
            for name, budget in self.view.budgets.items()
        }

    @cached_property
    def with_nowhere_to_go(self) -> dict[str | None, tuple[Pod, NoRoom]]:
        """By controller: a pod whose replacement would fit no node, and why."""
        snapshot = self.snapshot
        if not (snapshot.no_room or snapshot.no_room_to_surge):
            return {}
        by_controller: dict[str | None, tuple[Pod, NoRoom]] = {}
        for group in self.groups:
            if group.workload and group.workload.sets_node_name:
                continue  # its pods never meet the scheduler
            for outcome in self.evictions[group]:
                stays_until_replaced = isinstance(outcome, Surges) and bool(outcome.blocked_by)
                no_room = snapshot.no_room_to_surge if stays_until_replaced else snapshot.no_room
                if why := no_room.get(outcome.pod.key):
                    by_controller.setdefault(group.controller, (outcome.pod, why))
        return by_controller

    def has_no_room_to_surge(self, group: PodGroup) -> bool:
        return any(pod.key in self.snapshot.no_room_to_surge for pod in group.pods)

    @cached_property
    def budgets_over_idle_workloads(self) -> set[frozenset[str]]:
        """For each workload that has no pod now, the PDBs that its next pod would have."""
        running = {group.controller for group in self.groups if group.active}
        budget_sets = set()
        for name, workload in self.workloads.items():
            if name not in running:
                labels = pods.pod_labels(workload, workload.pod_labels)
                budgets = self.view.budgets_selecting(labels)
                budget_sets.add(frozenset(budget.name for budget in budgets))
        return budget_sets

    @cached_property
    def may_have_missed_a_budget(self) -> bool:
        """Whether some pod is under so many PDBs that not all of them were looked for."""
        return any(len(group.budgets) == MOST_BUDGETS_PER_POD for group in self.groups)

    @cached_property
    def workloads(self) -> dict[str, Workload]:
        """By Kind/name."""
        return {str(workload.key): workload for workload in self.view.workloads.values()}

    def pods_of(self, controller: str) -> list[Pod]:
        groups = self.groups.by_controller.get(controller, ())
        return [pod for group in groups for pod in group.pods]

    def why_a_pod_is_missing(self, controller: str) -> replacements.Cause | None:
        return replacements.why_missing(self.workloads.get(controller), self.pods_of(controller))

    def would_surge(self, deployment: Workload) -> bool:
        """Whether it asks for surge, and nothing in its spec, PDBs or settings is an obstacle."""
        if not asks_for_surge(self.view, deployment):
            return False
        return not obstacles_to(self.view, deployment, self.snapshot.shared_claims)

    def quota_refusal(self, workload: Workload | None) -> str | None:
        """The words of a quota that has no room for its surge, if only that stands in the way.

        Where quotas were not read, one that has defeated a surge is taken to do so again.
        """
        if workload is None or not workload.supports_surge:
            return None
        name = str(workload.key)
        if name not in self._quota_refusals:
            if self.snapshot.full_quotas is None:
                words = quota.refusal(workload, self.pods_of(name), self.snapshot.now)
            else:
                words = self.snapshot.full_quotas.get(workload.key)
            self._quota_refusals[name] = words if words and self.would_surge(workload) else None
        return self._quota_refusals[name]

    def full_quota(self, workload: Workload | None) -> str | None:
        """The words of a quota with no room for one more of its pods, as a restart needs too."""
        if workload is None:
            return None
        full_quotas = self.snapshot.full_quotas or {}
        return full_quotas.get(workload.key) or self.quota_refusal(workload)

    def is_expendable(self, group: PodGroup) -> bool:
        return group.workload is not None and self.view.is_expendable(group.workload)

    def goes_dark_with_one_pod(self, group: PodGroup) -> bool:
        """Whether one eviction is an outage, now or at an autoscaler's minimum."""
        if self.is_expendable(group):
            return False
        if workload := group.workload:
            fewest = self.snapshot.min_replicas.get(workload.key, workload.replicas)
            return min(workload.replicas, fewest) == 1
        return sum(sibling.active for sibling in self.groups.by_controller[group.controller]) == 1

    def evictions_in(self, groups: Iterable[PodGroup]) -> list[Outcome]:
        return [outcome for group in groups for outcome in self.evictions[group]]

    def groups_under(self, budgets: Iterable[str]) -> int:
        """The number of groups that these PDBs select, as a measure of the work on them."""
        return sum(len(self.selected[name].groups) for name in budgets)

    def is_ours(self, budget: str) -> bool:
        return self.view.own.workload_of(budget) is not None

    def manager_of(self, budget: str) -> Manager | None:
        ours = Manager(ownership.MANAGER) if self.is_ours(budget) else None
        return self.view.budgets[budget].manager or ours

    def is_an_operators(self, budget: str) -> bool:
        manager = self.manager_of(budget)
        return manager is not None and manager.is_operator

    def is_left_to_surge(self, groups: Iterable[PodGroup]) -> bool:
        """Whether surge gets these pods past their PDBs. It needs an eviction to be tried."""
        return self.autoscaler is None and self.surge_moves(groups)

    def surge_moves(self, groups: Iterable[PodGroup]) -> bool:
        """Whether each group has a pod that surge would move, on any node. The rest follow it."""

        def surges(group: PodGroup) -> bool:
            if self.quota_refusal(group.workload):
                return False  # surge may try again, but nothing shows that the quota was raised
            # Surge treats ready replicas alike, so asking about two saves asking about them all.
            # Only a pod with the record of an earlier surge may get another answer.
            ready = [pod for pod in group.pods if pod.ready and pod.is_active]
            distinct = [*ready[:_SAMPLE], *(pod for pod in ready[_SAMPLE:] if pod.detachment)]
            return any(isinstance(outcome_of(pod, self.snapshot), Surges) for pod in distinct)

        running = [group for group in groups if group.active]
        return bool(running) and all(map(surges, running))

    def surge_awaits_ready_pods(self, blocked: Blocked) -> bool:
        """Whether surge would free these pods, once the pods that are missing now are ready."""

        def awaits(group: PodGroup) -> bool:
            deployment = group.workload
            if deployment is None or not deployment.supports_surge:
                return False
            if self.quota_refusal(deployment):
                return False
            if any(pod.is_active and is_detached_from(pod, deployment) for pod in group.pods):
                return self.view.config.has_webhook
            has_failed = any(outcome.obstacle for outcome in self.evictions[group])
            return self.would_surge(deployment) and not has_failed

        lacks_one_pod = extra_pods_needed(self.view, self.view.budgets[blocked.budgets[0]]) == 1
        return self.autoscaler is None and lacks_one_pod and all(map(awaits, blocked.groups))
