"""All that findings are made from, for one namespace. Pods stream through, and none is kept."""

from collections import defaultdict
from collections.abc import Callable
from functools import cached_property
from types import MappingProxyType
from typing import NamedTuple

from pdbctl.drain import eligibility, eviction
from pdbctl.drain.eligibility import Eligibility
from pdbctl.drain.groups import Group, maker_of
from pdbctl.drain.tally import Minimums, Tally
from pdbctl.inventory.view import MOST_BUDGETS_NAMED, NamespaceView
from pdbctl.model import ownership, pods
from pdbctl.model.objects import Manager, Pod, Workload


class Circumstances(NamedTuple):
    now: float | None = None  # None for files, whose pods and statuses are simulated
    node: str | None = None  # the one to be drained; None is any
    minimums: Minimums = MappingProxyType({})
    is_claim_shared: Callable[[str, str], bool] = lambda namespace, name: False
    unseen_kinds: tuple[str, ...] = ()  # of skipped objects that may hold workloads


class Survey:
    def __init__(self, view: NamespaceView, namespace: str, circumstances: Circumstances) -> None:
        self.view = view
        self.namespace = namespace
        self.circumstances = circumstances
        self.groups: dict[tuple[str, str, tuple[str, ...]], Group] = {}
        self.groups_of: defaultdict[str | None, list[Group]] = defaultdict(list)
        now = circumstances.now
        self.tallies = {
            name: Tally(it, [], self.groups_of, now) for name, it in view.budgets.items()
        }
        self.has_crowded_pods = False  # some of whose PDBs went uncounted
        self.makers_with_no_room: set[str] = set()  # on any other node, where that is known

    def add(self, pod: Pod) -> None:
        budgets = self.view.budgets_selecting(pod.labels)
        self.has_crowded_pods |= len(budgets) == MOST_BUDGETS_NAMED
        group = self._group_of(pod, tuple(each.name for each in budgets))
        group.add(pod)
        node = self.circumstances.node
        if node not in (None, pod.node) or not eviction.drain_would_evict(pod):
            return
        group.here += pod.count * eviction.is_alive(pod)
        if eviction.is_refused(pod, budgets):
            group.blocked.append(pod.name)
            group.blocked_count += pod.count
            group.has_blocked_unready |= not pod.ready
        # Across a whole cluster, names are kept only while they could be a workload's last.
        elif pod.ready and eviction.budgets_apply_to(pod) and (node or len(group.ready_on) < 2):
            group.leaving.append(pod.name)

    @cached_property
    def budgets_over_idle(self) -> set[frozenset[str]]:
        """For each workload that has no pod at the moment, the PDBs that its next would have."""
        workloads = (self.view.workloads[key] for key in self.view.workloads)
        idle = (it for it in workloads if not self._has_pods(it))
        selecting = (self.view.budgets_selecting(pods.pod_labels(it, it.pod_labels)) for it in idle)
        return {frozenset(each.name for each in budgets) for budgets in selecting}

    def manager_of(self, name: str) -> Manager | None:
        is_ours = self.view.own.workload_of(name) is not None
        return self.view.budgets[name].manager or (Manager(ownership.MANAGER) if is_ours else None)

    def surge_for(self, workload: Workload | None) -> Eligibility:
        def is_shared(claim: str) -> bool:
            return self.circumstances.is_claim_shared(self.namespace, claim)

        return eligibility.assess(self.view, workload, is_shared) if workload else Eligibility()

    def is_left_to_surge(self, groups: list[Group]) -> bool:
        running = [each for each in groups if each.alive]
        return bool(running) and all(it.ready and self._will_move(it.workload) for it in running)

    def _will_move(self, workload: Workload | None) -> bool:
        if not (
            workload and (rolling := workload.rolling) and self.surge_for(workload).is_eligible
        ):
            return False
        if rolling.record:
            return not rolling.record.failed
        return workload.rolled_out or not rolling.is_stuck

    def _has_pods(self, workload: Workload) -> bool:
        return any(each.alive for each in self.groups_of.get(str(workload.key), ()))

    def _group_of(self, pod: Pod, budgets: tuple[str, ...]) -> Group:
        key = (*maker_of(pod), budgets)
        if key not in self.groups:
            made_by = pods.workload_of(pod)
            workload = self.view.workloads.get(made_by) if made_by else None
            group = self.groups[key] = Group(*key, workload, pod.labels)
            self.groups_of[group.maker].append(group)
            for name in budgets:
                self.tallies[name].groups.append(group)
        return self.groups[key]
