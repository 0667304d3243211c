"""A cluster in virtual time: its controllers, its scheduler, the eviction API and surge."""

import heapq
import itertools
import math
from collections import defaultdict
from collections.abc import Callable

from pdbctl.placement.cluster import Host
from pdbctl.placement.scheduler import Preference, Scheduler
from pdbctl.rehearsal.replicas import Replica, SchedulingQueue
from pdbctl.rehearsal.templates import BudgetTerms, Controller, Template, Templates
from pdbctl.surge.marks import timeout_on

Counted = Controller | BudgetTerms
_Action = Callable[[Replica], None]


class Simulation:
    """A pod that has long been unready never becomes ready, and nor do its replacements."""

    def __init__(
        self,
        templates: Templates,
        scheduler: Scheduler,
        prefer: Preference,
        on_dark: _Action,
        *,
        uses_grace: bool,
    ) -> None:
        self.scheduler, self._cluster, self._prefer = scheduler, scheduler.cluster, prefer
        self._on_dark, self._uses_grace = on_dark, uses_grace
        self.now, self.queue = 0.0, SchedulingQueue(scheduler.cluster, self._place)
        self._events: list[tuple[float, int, _Action, Replica]] = []
        self._serial = itertools.count()
        self.pods_on: dict[Host, dict[Replica, None]] = defaultdict(dict)
        self.ready = defaultdict[Counted, int](int)
        self.delayed = defaultdict[Counted, dict[Replica, None]](dict)  # unready, for want of room
        self._surging: set[Controller | None] = set()
        self._removed: set[Host] = set()
        for each in templates.all:
            self._add_as_it_is(each)

    def evict(self, pod: Replica) -> bool:
        """Whether it goes. A drainer asks until it does, and so does pdbctl for a detached pod."""
        template, surge = pod.template, pod.template.surge
        goes = self._budgets_allow(pod)
        if surge and pod.replacement and pod.held_until is not None:
            if pod.replacement.available:
                goes = goes or surge.may_be_deleted
            elif self.now < pod.held_until:
                return False
        elif (
            surge and pod.ready and pod.host and self._needs_a_surge(template, is_blocked=not goes)
        ):
            self._cluster.evict(template.profile, pod.host)
            self._cluster.bind(surge.detached, pod.host)
            self._surging.add(template.controller)
            pod.held_until = self.now + timeout_on(pod.host.node, surge.policy)
            pod.replacement = self._create(template)
            return False
        if goes:
            self.delete(pod)
        return goes

    def delete(self, pod: Replica) -> None:
        assert pod.host
        template, pod.deleted = pod.template, True
        self._cluster.terminate(pod.profile, pod.host)
        self._count(pod, ready=False)
        if pod.replacement:
            self._surging.discard(template.controller)
        elif template.is_made_again and template.is_replaced_at_once:
            self._create(template)
        self._after(template.pod.grace_seconds * self._uses_grace, self._stop, pod)

    def remove(self, host: Host) -> None:
        """Any pod that has come back to it since its drain began goes with it."""
        self._removed.add(host)
        for pod in list(self.pods_on[host]):
            if not pod.deleted:
                self.delete(pod)
            self._stop(pod)
        self._cluster.remove_node(host)

    def advance(self, until: float = math.inf) -> bool:
        """Goes to the next event, or to `until` if that comes first. False if there is neither."""
        self.queue.schedule()
        if (moment := min(until, self._events[0][0] if self._events else until)) == math.inf:
            return False
        self.now = moment
        while self._events and self._events[0][0] <= moment:
            _, _, action, pod = heapq.heappop(self._events)
            action(pod)
        self.queue.schedule()
        return True

    def wait(self, seconds: float = math.inf) -> None:
        """By default, until nothing more happens."""
        until = self.now + seconds
        while self.advance(until) and self.now < until:
            pass

    def starting(self) -> list[Replica]:
        return [
            pod for _, _, action, pod in self._events if action == self._start and not pod.deleted
        ]

    def _add_as_it_is(self, template: Template) -> None:
        pod, host = template.pod, self.scheduler.hosts.get(template.pod.node)
        if pod.deleting and host and not pod.is_finished:
            self._cluster.unbind(template.profile, host)
            owner = template.group.workload
            if (
                not template.is_replaced_at_once
                and owner
                and template.group.active < owner.replicas
            ):
                self._create(template)
        elif pod.is_active and pod.node:
            self._count(replica := Replica(template, host), ready=pod.ready)
            if host and pod.is_drainable:
                self.pods_on[host][replica] = None
            if template.is_starting:
                self._after(template.start_up or 0, self._start, replica)
        elif pod.is_active and self._waits_only_for_the_scheduler(template):
            self._create(template)

    def _waits_only_for_the_scheduler(self, template: Template) -> bool:
        """Otherwise it stays pending: for a gate, say, or a rule that the model leaves out."""
        if template.pod.unschedulable:
            return not self.scheduler.has_room_for(template.profile)
        return template.is_starting

    def _budgets_allow(self, pod: Replica) -> bool:
        budgets, today = pod.template.budgets, pod.template.pod
        if not budgets or (today.node and today.phase == "Pending"):
            return True
        return len(budgets) == 1 and budgets[0].allows(self.ready[budgets[0]], ready=pod.ready)

    def _needs_a_surge(self, template: Template, *, is_blocked: bool) -> bool:
        assert template.surge
        assert template.controller
        replicas = template.surge.deployment.replicas
        is_whole = self.ready[template.controller] >= replicas
        return replicas == 1 or (
            is_blocked and is_whole and template.controller not in self._surging
        )

    def _create(self, template: Template) -> Replica:
        self.queue.add(pod := Replica(template))
        return pod

    def _place(self, pod: Replica) -> bool:
        template = pod.template
        if not template.sets_node_name:
            pod.host = self.scheduler.place(template.profile, self._prefer)
        elif (named := self.scheduler.hosts.get(template.pod.node)) and named not in self._removed:
            self._cluster.bind(template.profile, named)
            pod.host = named
        if pod.host is None:
            pod.found_no_room = True
            for each in _counting(template):
                self.delayed[each][pod] = None
            return False
        self.pods_on[pod.host][pod] = None
        if template.turns_ready:
            self._after(template.start_up or 0, self._start, pod)
        return True

    def _start(self, pod: Replica) -> None:
        if not pod.deleted:
            self._count(pod, ready=True)
            if surge := pod.template.surge:
                self._after(surge.deployment.min_ready_seconds, self._become_available, pod)

    def _become_available(self, pod: Replica) -> None:
        pod.available = pod.ready

    def _stop(self, pod: Replica) -> None:
        if pod.host and pod.gone_at is None:
            pod.gone_at = self.now
            self._cluster.unbind(pod.profile, pod.host)
            del self.pods_on[pod.host][pod]
            if pod.template.is_made_again and not pod.template.is_replaced_at_once:
                self._create(pod.template)

    def _count(self, pod: Replica, *, ready: bool) -> None:
        template, change, pod.ready = pod.template, ready - pod.ready, ready
        for each in _counting(template):
            self.ready[each] += change
            if pod.found_no_room:
                self.delayed[each].pop(pod, None)
        if change < 0 and template.controller and not self.ready[template.controller]:
            self._on_dark(pod)

    def _after(self, seconds: float, action: _Action, pod: Replica) -> None:
        heapq.heappush(self._events, (self.now + seconds, next(self._serial), action, pod))


def _counting(template: Template) -> tuple[Counted, ...]:
    return (template.controller, *template.budgets) if template.controller else template.budgets
