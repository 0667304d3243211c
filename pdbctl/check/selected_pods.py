"""The pods that one PDB selects, and whether it would ever let one of them go.

That is decided for the *steady state*: terminating pods have gone, Jobs have ended, rollouts are
over, and every replica is ready.
"""

from collections.abc import KeysView
from dataclasses import dataclass

from pdbctl.drain.groups import PodGroup, PodGroups
from pdbctl.drain.snapshot import MinReplicas
from pdbctl.model import pods
from pdbctl.model.objects import Budget, Count, Kind, Workload
from pdbctl.model.selectors import Selector
from pdbctl.model.surge import DETACHED_HASH

_FIRST_STATUS = 1  # a PDB gets its status within this many seconds of a change to its spec


@dataclass(slots=True)
class SelectedPods:
    budget: Budget
    groups: KeysView[PodGroup]  # in order, and quick to search
    everything: PodGroups  # all of the namespace's pods
    status_is_real: bool  # False in files, and for a PDB that a planned fix has edited

    @property
    def replicas(self) -> list[PodGroup]:
        return [group for group in self.groups if group.is_replica]

    @property
    def of_unknown_scale(self) -> list[PodGroup]:
        """The groups whose controller pdbctl doesn't read, such as an operator's resource."""
        return [group for group in self.replicas if group.controller and not group.workload]

    @property
    def workloads(self) -> list[Workload]:
        """The workloads whose template it selects, or that still have an active pod under it."""
        by_key = {group.workload.key: group.workload for group in self.groups if group.workload}
        running = {group.workload.key for group in self.groups if group.workload and group.active}
        return [
            workload
            for key, workload in by_key.items()
            if key in running or self.has_all_of(workload)
        ]

    @property
    def are_only_jobs(self) -> bool:
        active = [group for group in self.groups if group.active and not group.is_a_daemon_set]
        return bool(active) and all(group.runs_to_completion for group in active)

    @property
    def are_whole_workloads(self) -> bool:
        all_were_read = all(group.workload for group in self.replicas if group.active)
        return all_were_read and all(map(self.has_all_of, self.workloads))

    @property
    def are_one_deployment(self) -> bool:
        kinds = [workload.key.kind for workload in self.workloads]
        return kinds == [Kind.DEPLOYMENT] and self.are_whole_workloads

    @property
    def sync_failure_will_clear(self) -> bool:
        """Whether the pods that fail a sync, whose controller has no scale, are all going."""
        unscalable = (group for group in self.groups if group.controller and not group.workload)
        lasting = [group for group in unscalable if group.active or not group.terminating]
        return not lasting and any(group.terminating for group in self.groups)

    @property
    def status_is_stale(self) -> bool:
        status = self.budget.status
        ready = sum(group.ready for group in self.groups)
        is_behind = status.current_healthy + status.being_evicted < ready
        return is_behind or not (self.budget.status_is_current and status.expected_pods)

    def never_allows(self, minimums: MinReplicas | None = None) -> bool:
        """Whether it blocks even in the steady state. Where that can't be known, it is False."""
        spec = self.budget.spec
        if spec.forbids_any_move or (spec.min_available, spec.max_unavailable) == (None, None):
            return True
        return not self._is_in_flux() and not self.steady_count(minimums).allowed

    def steady_count(self, minimums: MinReplicas | None = None) -> Count:
        """What Kubernetes would count. With `minimums`, once the autoscalers have scaled down."""
        healthy = sum(group.active for group in self.replicas if not group.controller)  # bare pods
        scale = 0
        workloads = self.workloads
        for workload in workloads:
            replicas = min(workload.replicas, (minimums or {}).get(workload.key, workload.replicas))
            if self.has_all_of(workload):
                healthy += replicas
            else:
                healthy += min(replicas, self._pods_of(workload))
            scale += replicas
        others = sum(group.active for group in self.of_unknown_scale)
        can_trust_status = self.status_is_real and self.budget.status_is_current
        if isinstance(self.budget.spec.min_available, int):
            # Kubernetes then counts pods and reads no scale, so a DaemonSet's pods count too.
            others += sum(group.active for group in self.groups if group.is_a_daemon_set)
        elif others and can_trust_status:
            # Kubernetes has read the scale that pdbctl can't, so the status gives it away.
            of_workloads = sum(workload.pod_count for workload in workloads)
            others = max(others, self.budget.status.expected_pods - of_workloads)
        return self.budget.spec.count(healthy + others, scale + others)

    def has_all_of(self, workload: Workload) -> bool:
        """Whether the PDB selects all of the workload's pods, once any rollout has ended."""
        selector = self.budget.spec.selector or Selector()
        name = str(workload.key)
        own = self.everything.by_controller[name]
        limit = self.everything.view.limit
        has_others = any(group.active and group not in self.groups for group in own)
        by_template = all(map(selector.matches, pods.all_pods(limit, workload, selector)))
        return by_template and (not has_others or self._is_rolling(name))

    def _pods_of(self, workload: Workload) -> int:
        """The workload's selected pods, with a StatefulSet's terminating ones, which come back."""
        own = self.everything.by_controller[str(workload.key)]
        selected = [group for group in own if group in self.groups]
        count = sum(group.active for group in selected)
        if workload.key.kind is Kind.STATEFUL_SET:
            count += sum(group.terminating for group in selected)
        return count

    def _is_rolling(self, name: str | None) -> bool:
        groups = self.everything.by_controller[name]
        revisions = {pods.revision_of(pod) for group in groups for pod in group.pods}
        return len(revisions - {"", DETACHED_HASH}) > 1

    def _is_in_flux(self) -> bool:
        """Whether the pods of the moment say too little about the steady state."""
        in_part = [
            str(workload.key) for workload in self.workloads if not self.has_all_of(workload)
        ]
        unread = [group.controller for group in self.of_unknown_scale]
        if any(map(self._is_rolling, {*in_part, *unread})):
            return True
        return self.status_is_real and bool(self.of_unknown_scale) and self._seems_to_lack_a_pod()

    def _seems_to_lack_a_pod(self) -> bool:
        """Whether there are signs that a pod has gone, where no replica count shows it."""
        spec = self.budget.spec
        status = self.budget.status
        if status.being_evicted or any(group.terminating for group in self.of_unknown_scale):
            return True
        if not isinstance(spec.min_available, int):
            return False  # `steady_count` has taken the scale from the status
        changed = self.budget.spec_changed_at or 0
        since = status.blocking_since or 0
        once_allowed_an_eviction = since > changed + _FIRST_STATUS
        active = sum(group.active for group in self.groups)
        return once_allowed_an_eviction or active < spec.min_available
