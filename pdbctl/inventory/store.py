"""All that is known of one namespace, and the only way to change it."""

from collections.abc import Callable, Set
from functools import partial
from typing import TypeVar

from msgspec.structs import replace

from pdbctl.inventory import changes
from pdbctl.inventory.changes import Change
from pdbctl.inventory.memory import ForeignPods, Memory, PendingWrite
from pdbctl.inventory.own_budgets import OwnBudgetStore
from pdbctl.inventory.pod_scan import MOST_EXCLUDED, PodScan
from pdbctl.inventory.user_budgets import UserBudgetStore
from pdbctl.inventory.view import NamespaceView
from pdbctl.inventory.workloads import WorkloadStore
from pdbctl.model import limits, naming, ownership, pods
from pdbctl.model.objects import Budget, Desired, Kind, Namespace, Workload, WorkloadKey
from pdbctl.policy.config import Config

K = TypeVar("K")
T = TypeVar("T")


class NamespaceStore(NamespaceView):
    """Each change is told to `on_change`, once the store is whole again."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.on_change: Callable[[NamespaceStore, Change], None] = lambda _store, _change: None
        self.limit = limits.WorkLimit()
        self.priorities: dict[str, int] = {}
        self._memory = Memory(self.limit)
        self._clear()

    def is_empty(self) -> bool:
        return not (self.namespace or self.budgets or any(self.workloads) or any(self.own))

    def put_namespace(self, namespace: Namespace | None) -> None:
        old = self.namespace
        self.namespace = namespace
        self._tell([changes.NamespaceChanged(old, namespace)])

    def put_open_windows(self, rules: frozenset[str]) -> None:
        changed = self.config.open_windows ^ rules
        self.config = replace(self.config, open_windows=rules)
        self._tell([changes.WindowsChanged(changed)])

    def saw_priority(self, priority_class: str, value: int) -> None:
        """A class's value can't be changed, so the first that is seen stays."""
        if priority_class and priority_class not in self.priorities:
            self.priorities[priority_class] = value
            self._tell([changes.PriorityRead(priority_class)])

    def put_workload(self, key: WorkloadKey, workload: Workload | None) -> None:
        self._safely(self._put_workload, key, workload)

    def put_budget(self, name: str, budget: Budget | None) -> None:
        self._safely(self._put_budget, name, budget)

    def saw_pods_of(self, name: str, keys: Set[WorkloadKey], *, complete: bool) -> None:
        self._tell([self.users.saw_pods_of(name, keys, complete=complete)])

    def record(self, scan: PodScan, complete_for: WorkloadKey | None = None) -> None:
        """Adds what a scan found. For `complete_for` it saw every pod, so it replaces instead."""
        changed: set[WorkloadKey] = set()
        for (name, selector), keys in scan.under_users.items():
            if name in self.users and self.budgets[name].spec.selector == selector:
                changed |= self.users.saw_pods_of(name, keys, complete=False).workloads
        for key, labels in scan.labels_in_rollouts.items():
            self.old_pods.saw(key, labels)
        foreign_by_workload = scan.foreign_pods()
        scanned = {*foreign_by_workload, complete_for} if complete_for else set(foreign_by_workload)
        for key in scanned:
            if self.workloads.get(key):
                is_complete = key == complete_for
                foreign_pods = foreign_by_workload.get(key, ())
                changed |= self._saw_foreign_pods(key, foreign_pods, complete=is_complete)
        if complete_for:
            self._memory.overreaching.pop(complete_for, None)
            if exclusions := scan.overreaching(complete_for):
                self._memory.overreaching[complete_for] = exclusions
                changed.add(complete_for)
        self._tell([changes.LivePodsChanged(changed)])

    def _saw_foreign_pods(
        self, key: WorkloadKey, seen: tuple[ForeignPods, ...], *, complete: bool
    ) -> set[WorkloadKey]:
        """Returns the workloads on both sides of the overlap, if anything has changed."""
        old = self._memory.foreign_pods.pop(key, ())
        kept = () if complete else old
        by_controller = {foreign.controller: foreign for foreign in (*kept, *seen)}
        new = tuple(by_controller[name] for name in sorted(by_controller)[:MOST_EXCLUDED])
        if new:
            self._memory.foreign_pods[key] = new
        if new == old:
            return set()
        return {key, *(foreign.workload for foreign in (*old, *new) if foreign.workload)}

    def recall_live_pods(self, other: "NamespaceStore") -> None:
        """Takes over what look-ups have shown to another store of the same namespace."""
        self.priorities.update(other.priorities)
        self._memory.foreign_pods.update(other._memory.foreign_pods)
        for name, keys in other._memory.workloads_under.items():
            self.saw_pods_of(name, keys, complete=True)

    def begin_write(self, name: str, desired: Desired) -> None:
        """From here to `end_write`, other workloads keep off the pods that it would select."""
        self.own.put_pending(desired.workload, PendingWrite(name, desired))

    def end_write(self, key: WorkloadKey) -> None:
        if write := self.own.pending(key):
            self.own.put_pending(key, None)
            self._tell([changes.WriteEnded(write.desired)])

    def workload_for(self, budget: Budget) -> WorkloadKey | None:
        """The workload that a PDB is pdbctl's for; None if it is someone else's."""
        managed = ownership.is_managed(budget)
        if ownership.is_from_a_later_release(budget):
            return None
        if budget.unreadable:
            return None
        if not managed and not ownership.has_peer_label(budget):
            return None
        if named := ownership.named_workload(budget):
            if workload := self.workloads.get(named):
                named = workload.key  # They are equal, and sharing one copy saves memory.
            return named if managed or named.kind in self.config.kinds else None
        if namesake := self._namesake_of(budget):
            return namesake.key
        # Ours, but for no workload: it is filed under one that is absent, so that it is deleted.
        return WorkloadKey(budget.namespace, Kind.DEPLOYMENT, budget.name) if managed else None

    def _namesake_of(self, budget: Budget) -> Workload | None:
        """The workload that the PDB is named after. Of several, one whose pods it selects."""
        stem = naming.workload_name_in(budget.name, self.config.suffix) or ""
        keys = (WorkloadKey(budget.namespace, kind, stem) for kind in self.config.kinds)
        namesakes = (workload for workload in map(self.workloads.get, keys) if workload)
        is_selected = partial(pods.surely_selects, self.limit, budget.spec.selector)
        return max(namesakes, key=is_selected, default=None)

    def _clear(self) -> None:
        self.workloads: WorkloadStore = WorkloadStore(self.limit, self.config)
        self.budgets: dict[str, Budget] = {}
        self.old_pods = self._memory.old_pods
        self.own: OwnBudgetStore = OwnBudgetStore(self.limit, self._memory)
        self.users: UserBudgetStore = UserBudgetStore(self.workloads, self._memory)

    def _safely(self, put: Callable[[K, T], list[Change]], key: K, item: T) -> None:
        """If a bug stops a change half way, the store starts afresh without that object."""
        try:
            with self.limit:
                made = put(key, item)
            self._tell(made)
        except Exception:
            self._rebuild(without=key)
            raise

    def _rebuild(self, without: object) -> None:
        workloads = self.workloads.as_written
        budgets = self.budgets
        pending_writes = self._memory.pending_writes
        self._memory = Memory(self.limit)
        self._clear()
        for key in workloads.keys() - {without}:
            self._put_workload(key, workloads[key])
        for name in budgets.keys() - {without}:
            self._put_budget(name, budgets[name])
        for write in pending_writes.values():
            self.begin_write(write.name, write.desired)
        self.put_namespace(self.namespace)  # This wakes every workload.

    def _put_workload(self, key: WorkloadKey, workload: Workload | None) -> list[Change]:
        changed = self.workloads.put(key, workload)
        knock_on: list[Change] = []
        for change in changed:
            self._memory.follow(change.key, change.old, change.new)
            if change.new is None:
                if foreign_pods := self._memory.foreign_pods.pop(change.key, ()):
                    freed = {foreign.workload for foreign in foreign_pods if foreign.workload}
                    knock_on.append(changes.LivePodsChanged(freed))
            if not pods.match_alike(change.old, change.new):
                knock_on += self.users.rematch(change.key, change.old)
                # A PDB that is known by its name alone changes hands as workloads come and go.
                name = naming.plain_name(change.key.name, self.config.suffix)
                knock_on += self._put_budget(name, self.budgets.get(name))
        return [*changed, *knock_on]

    def _put_budget(self, name: str, budget: Budget | None) -> list[Change]:
        old = self.budgets.get(name)
        was_for = self.own.workload_of(name)
        is_for = self.workload_for(budget) if budget else None
        changes_hands = was_for != is_for
        if old == budget and not changes_hands:
            return []
        made: list[Change] = []
        leaves_its_owner = budget is None or changes_hands
        if old and leaves_its_owner:
            made += self._file(name, was_for, None)
        if budget:
            made += self._file(name, is_for, budget)
        return made

    def _file(self, name: str, workload: WorkloadKey | None, budget: Budget | None) -> list[Change]:
        """Puts or removes a PDB under this workload, or with the users' if there is none."""
        old = self.budgets.pop(name, None)
        if budget:
            self.budgets[name] = budget
        if workload is None:
            return self.users.put(name, budget)
        self.own.put(workload, name, budget)
        return [changes.OwnBudgetChanged(workload, old, budget)]

    def _tell(self, made: list[Change]) -> None:
        with self.limit:  # for all of them together
            for change in made:
                self.on_change(self, change)
