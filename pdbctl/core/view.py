"""All that is known of one namespace. Each change returns the work that it calls for."""

from collections.abc import Iterable

from msgspec.structs import replace

from pdbctl.core import marks, naming, pods
from pdbctl.core.config import Config
from pdbctl.core.model import Budget, Kind, Namespace, Pod, Workload, WorkloadKey
from pdbctl.core.own_budgets import OwnBudgets
from pdbctl.core.policy import resolve
from pdbctl.core.selectors import Selector
from pdbctl.core.user_budgets import UserBudgets, Work
from pdbctl.core.workloads import Workloads, pod_shape


class NamespaceView:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.namespace: Namespace | None = None  # None until it has been read
        self.budgets: dict[str, Budget] = {}
        self.workloads = Workloads(config)
        self.own = OwnBudgets()
        self.users = UserBudgets(self.workloads)
        self._being_written: dict[WorkloadKey, marks.Desired] = {}

    def is_empty(self) -> bool:
        return not (self.namespace or self.budgets or self.workload_keys())

    def workload_keys(self) -> list[WorkloadKey]:
        """Every workload, and every absent one that still has a PDB of ours."""
        return sorted({*self.workloads, *self.own})

    def put_namespace(self, namespace: Namespace | None) -> set[Work]:
        self.namespace = namespace
        return set(self.workload_keys())

    def put_workload(self, key: WorkloadKey, workload: Workload | None) -> set[Work]:
        work: set[Work] = set()
        for old, new in self.workloads.put(key, workload):
            changed = new or old
            if changed is None or (old and new and self._is_idle_change(old, new)):
                continue
            work.add(changed.key)
            reshaped = pod_shape(old) != pod_shape(new)
            for each in filter(None, (old, new) if reshaped else (new,)):
                work.update(other.key for other in self.workloads.selecting(each))
            if reshaped:
                work |= self._with_twins(self.users.rematch(changed.key))
                if old and old.selector:
                    work.update(each.workload for each in self.own.that_may_exclude(old.selector))
                for budget in self.own.of(changed.key):
                    work |= self._waiting_on(changed.key, budget.spec.selector)
                # A PDB that is known by its name alone changes hands as workloads come and go.
                name = naming.plain_name(changed.key.name, self.config.suffix)
                if name in self.budgets:
                    work |= self.put_budget(name, self.budgets[name])
        return work

    def put_budget(self, name: str, budget: Budget | None) -> set[Work]:
        old, old_workload = self.budgets.get(name), self.own.workload_of(name)
        workload = budget and self.workload_for(budget)
        if budget:
            self.budgets[name] = budget
        else:
            self.budgets.pop(name, None)
        if old and budget and workload and workload == old_workload and _alike(old, budget):
            self.own.refresh(budget)
            return set() if _decided_alike(old, budget) else {workload}
        work: set[Work] = set()
        if old and old_workload:
            self.own.remove(old)
            work |= {old_workload} | self._waiting_on(old_workload, old.spec.selector)
        if budget and workload:
            self.own.add(workload, budget)
            work |= self._with_twins({workload})
            if self._is_awaited(workload, budget) and not old:
                work.remove(workload)
        return work | self._with_twins(self.users.put(name, None if workload else budget))

    def workload_for(self, budget: Budget) -> WorkloadKey | None:
        """The workload that a PDB is pdbctl's for; None if it is someone else's."""
        marked = marks.has_our_marks(budget)
        if budget.unreadable or not (marked or marks.has_peer_label(budget)):
            return None
        if named := marks.named_workload(budget):
            return named if marked or named.kind in self.config.kinds else None
        stem = naming.workload_name_in(budget.name, self.config.suffix) or ""
        keys = (WorkloadKey(budget.namespace, kind, stem) for kind in self.config.kinds)
        namesakes = [workload for key in keys if (workload := self.workloads.get(key))]
        if namesakes:
            return max(namesakes, key=lambda each: pods.selects(budget.spec.selector, each)).key
        return WorkloadKey(budget.namespace, Kind.DEPLOYMENT, budget.name) if marked else None

    def begin_write(self, name: str, desired: marks.Desired) -> None:
        """From here to `end_write`, other workloads count it as written."""
        self._being_written[desired.workload] = desired
        self.own.add_pending(desired.workload, name, desired.selector)

    def end_write(self, key: WorkloadKey) -> set[Work]:
        self._being_written.pop(key, None)
        footprint = self.own.remove_pending(key)
        if footprint is None:
            return set()
        landed = self.own.held_by(key)
        if landed and landed.spec.selector == footprint.selector:
            return set()  # it takes the same room as before
        return self._waiting_on(key, footprint.selector) - {key}

    def workloads_of(self, pod: Pod) -> set[WorkloadKey]:
        """The workloads that must yield if someone else's PDB selects this live pod."""
        footprints = self.own.that_may_select(pods.label_pins(pod.labels))
        keys = {each.workload for each in footprints if each.selector.matches(pod.labels)}
        maker = pods.workload_of(pod)
        if maker and self.workloads.get(maker):
            keys.add(maker)
        else:
            keys.update(each.key for each in self.workloads.selecting_pod(pod.labels))
        return keys

    def saw_pods_of(self, name: str, keys: Iterable[WorkloadKey], *, complete: bool) -> set[Work]:
        present = (key for key in keys if self.workloads.get(key))
        return self._with_twins(self.users.saw_pods_of(name, present, complete=complete))

    def is_exposed_to(self, name: str) -> bool:
        """Whether one label set at run time could put a pod under that PDB and one of ours."""
        return any(
            self.own.held_by(other.key)
            for workload in self.users.at_risk_from(name)
            for other in self.workloads.selecting(workload)
        )

    def _is_idle_change(self, old: Workload, new: Workload) -> bool:
        """Most changes are of readiness, and once a PDB is there only a TTL cares about that."""
        held = self.own.held_by(new.key)
        status = {name: getattr(old, name) for name in ("ready", "status_is_current", "rolled_out")}
        return bool(
            held
            and self.namespace
            and replace(new, **status) == old
            and not (held.counts_no_pods or marks.stored_clock(held))
            and not resolve(new, self.namespace, self.config).non_ready_ttl.value
        )

    def _is_awaited(self, key: WorkloadKey, budget: Budget) -> bool:
        """Whether it is just what the pass in flight asked for."""
        desired = self._being_written.get(key)
        return bool(
            desired
            and self.own.of(key) == (budget,)
            and not (budget.deleting or budget.counts_no_pods or marks.differences(budget, desired))
        )

    def _waiting_on(self, key: WorkloadKey, selector: Selector | None) -> set[Work]:
        """The workloads for which a PDB of ours with this selector may be in the way."""
        if selector is None:
            return set()
        neighbours = self._with_twins({each.key for each in self.workloads.selected_by(selector)})
        neighbours.update(each.key for each in self.workloads.selecting_pod(selector.sample()))
        neighbours.update(each.workload for each in self.own.that_may_exclude(selector))
        if workload := self.workloads.get(key):
            neighbours.update(each.key for each in self.workloads.selecting(workload))
        return neighbours

    def _with_twins(self, work: set[Work]) -> set[Work]:
        """Adds the workloads that may share a PDB with these."""
        found = (self.workloads.get(key) for key in work if isinstance(key, WorkloadKey))
        return work | {
            other.key
            for workload in found
            if workload
            for other in self.workloads.selecting(workload)
        }


def _alike(old: Budget, new: Budget) -> bool:
    """Whether it makes no difference to other workloads."""
    return (old.spec.selector, old.deleting) == (new.spec.selector, new.deleting)


def _decided_alike(old: Budget, new: Budget) -> bool:
    """Whether it makes no difference to its own workload. Most status writes make none."""

    def seen(each: Budget) -> object:
        status = each.status_is_current, each.counts_no_pods
        return each.uid, each.spec, each.labels, each.annotations, each.owners, status

    return seen(old) == seen(new)
