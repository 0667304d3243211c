"""A cluster in virtual time: its pods, which its controllers make and its scheduler places.

Whatever takes time is an event on a heap, and `advance` jumps from one to the next. Events of the
same moment happen in the order in which they were made. A pod's readiness changes only in
`_set_ready`, which keeps the counts that PDBs, webhooks and StatefulSets go by.
"""

import heapq
import itertools
import math
import random
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from typing import Final

from pdbctl.placement.cluster import Cluster, Host
from pdbctl.placement.preemption import Occupancy, Spot
from pdbctl.placement.profiles import Profile
from pdbctl.placement.scheduler import Scheduler, as_the_scheduler_prefers
from pdbctl.rehearsal.budgets import BudgetTerms
from pdbctl.rehearsal.controllers import Controllers
from pdbctl.rehearsal.outcomes import Loss, OutageCause
from pdbctl.rehearsal.replicas import Action, Replica, SchedulingQueue
from pdbctl.rehearsal.templates import ControllerKey, Counted, Template, Templates
from pdbctl.rehearsal.upgrade import Luck, Upgrade

# An event is a moment, a serial number that breaks ties, an action and the pod that it acts on.
# It is a plain tuple, since a trial makes very many.
_Event = tuple[float, int, Action, Replica]
_MOMENT: Final = 0
# Preemption takes the younger of two pods, but which that is may come down to these few seconds.
_BLUR_OF_A_START = 3
# The scheduler is usually quicker than a controller, so it seldom has several pods to choose from.
_CHANCE_OF_KEEPING_UP = 0.75
_LONGEST_BACK_OFF = 1000  # of a controller, in seconds


class Simulation:
    """The state of one trial's cluster, and the events that are yet to happen in it.

    A pod that has long been unready never becomes ready, though its replacement may.
    """

    def __init__(
        self, templates: Templates, upgrade: Upgrade, luck: Luck, dice: random.Random
    ) -> None:
        self._luck = luck
        self._longest_grace = upgrade.platform.longest_grace if luck.uses_grace else 0
        self._dice = dice
        self.scheduler = Scheduler(templates.layout, templates.profiles, upgrade.autoscaled)
        self.cluster = self.scheduler.cluster
        self.now = 0.0
        self._events: list[_Event] = []
        self._calls: list[tuple[float, int, Callable[[], object]]] = []  # events about no pod
        self._serial = itertools.count()
        self.pods_on: dict[Host, dict[Replica, None]] = defaultdict(dict)
        self.ready = defaultdict[Counted, int](int)
        self.available = Counter[ControllerKey | None]()  # kept only where surge plays a part
        self.delayed = defaultdict[Counted, dict[Replica, None]](dict)  # unready, for want of room
        self.without_headroom_since: dict[BudgetTerms, float] = {}  # only of those with a TTL
        self.dark_since: dict[ControllerKey, float] = {}
        self.seconds_dark = defaultdict[ControllerKey, float](float)
        self.queue = SchedulingQueue(self.cluster, self._place)
        self.controllers = Controllers(
            templates, upgrade, luck, dice, self.ready, self.queue.add, self._after_a_back_off
        )
        self._occupancy = Occupancy(self.pods_on.__getitem__, self._disruptions_allowed)
        self._down: set[Host] = set()
        self.on_dark: Callable[[Replica, Loss], None] = lambda pod, loss: None
        self.on_available: Callable[[Replica], None] = lambda pod: None

    def add_as_it_runs(self, template: Template, age: float) -> Replica:
        """Adds one of today's pods, which the scheduler already has on its node."""
        host = self.scheduler.hosts.get(template.pod.node)
        surge = template.surge.today if template.surge else None
        pod = Replica(template, surge, host, started_at=self._blurred(-age))
        self._set_ready(pod, ready=template.pod.ready)
        if host and template.pod.is_drainable:
            self.pods_on[host][pod] = None
        is_lucky = self._luck.unknown_health_is_good
        if template.is_starting and template.turns_ready(is_lucky=is_lucky):
            self._after(template.start_up or 0, self._start, pod)
        elif surge and pod.ready:
            self.set_available(pod, available=True)
        return pod

    def new_replica(self, template: Template) -> Replica:
        self.controllers.pod_is_unready(template)
        surge = template.surge.afresh if template.surge else None
        return Replica(template, surge, wanted_since=self.now)

    def create(self, template: Template) -> None:
        self.controllers.make(self.new_replica(template))

    def delete(self, pod: Replica, loss: Loss) -> None:
        """Starts the pod's termination. It calls `on_dark` if its controller has no other ready."""
        assert pod.host
        template = pod.template
        controller = template.controller
        was_ready = pod.ready
        pod.deleted = True
        ends_with_its_node = template.is_an_agent and loss.cause is not OutageCause.PREEMPTED
        pod.is_made_again = controller is not None and not ends_with_its_node
        self.cluster.terminate(pod.profile, pod.host)
        self.set_available(pod, available=False)
        self._set_ready(pod, ready=False)
        if controller and was_ready and not self.ready[controller]:
            self.dark_since[controller] = self.now
            self.on_dark(pod, loss)
        if pod.is_detached:  # It has its replacement already.
            del self.controllers.detached[controller][pod]
        elif pod.is_made_again and template.is_replaced_at_once:
            self.create(template)
        grace = min(template.pod.grace_seconds, self._longest_grace)
        pod.deleted_at = self.now
        pod.stops_at = self.now + grace
        self._after(grace, self._stop, pod)

    def shut_down(self, host: Host, cause: OutageCause) -> None:
        """Stops the node, and with it any pod that is still there or has come back."""
        self._down.add(host)
        for pod in list(self.pods_on[host]):
            if not pod.deleted:
                self.delete(pod, Loss(cause))
            self._stop(pod)

    def bring_back(self, host: Host) -> None:
        self._down.remove(host)
        self.cluster.uncordon(host)

    def call_later(self, seconds: float, function: Callable[[], object]) -> None:
        heapq.heappush(self._calls, (self.now + seconds, next(self._serial), function))

    def let_the_scheduler_keep_up(self) -> None:
        """It usually places a new pod before the next is made, whatever their priorities."""
        if self.queue.has_new_pods() and self._dice.random() < _CHANCE_OF_KEEPING_UP:
            self.queue.try_the_new_pods()

    def is_at_rest(self) -> bool:
        self.queue.schedule()
        return not (self._events or self._calls)

    def advance(self, until: float = math.inf) -> bool:
        """Goes to the next event, or to `until` if that comes first. False if there is neither."""
        self.queue.schedule()
        moment = until
        if self._events:
            moment = min(until, self._events[0][_MOMENT])
        if self._calls:
            moment = min(moment, self._calls[0][_MOMENT])
        if moment == math.inf:
            return False
        self.now = moment
        while self._calls and self._calls[0][_MOMENT] <= moment:
            _, _, function = heapq.heappop(self._calls)
            function()
        while self._events and self._events[0][_MOMENT] <= moment:
            _, _, action, pod = heapq.heappop(self._events)
            action(pod)
        self.queue.schedule()
        return True

    def wait(self, seconds: float = math.inf) -> None:
        """Lets that many seconds pass, or by default runs until nothing more happens."""
        until = self.now + seconds
        while self.advance(until) and self.now < until:
            pass

    def starting(self) -> list[Replica]:
        return [
            pod for _, _, action, pod in self._events if action == self._start and not pod.deleted
        ]

    def set_available(self, pod: Replica, *, available: bool) -> None:
        """Keeps the count of its controller's available pods, which leaves out detached ones."""
        if pod.available != available:
            pod.available = available
            self.available[pod.template.controller] += 1 if available else -1

    def _place(self, pod: Replica) -> bool:
        template = pod.template
        spot = self._spot_for(template)
        if spot is None:
            pod.found_no_room = True
            for counted in template.counted_by:
                self.delayed[counted][pod] = None
            return False
        for victim in spot.victims:
            if not victim.deleted:
                self.delete(victim, Loss(OutageCause.PREEMPTED, by=template))
        # The room is kept for it from now on, but it starts only once its victims have gone.
        begins_at = max([self.now, *(victim.stops_at for victim in spot.victims)])
        self.cluster.bind(template.profile, spot.host)
        self.pods_on[spot.host][pod] = None
        pod.host = spot.host
        pod.started_at = self._blurred(begins_at)
        if template.turns_ready(is_lucky=self._luck.unknown_health_is_good):
            self._after(begins_at - self.now + (template.start_up or 0), self._start, pod)
        return True

    def _spot_for(self, template: Template) -> Spot[Replica] | None:
        if not template.sets_node_name:
            return self.scheduler.spot_for(template.profile, self._occupancy, self._prefer)
        named = self.scheduler.hosts.get(template.pod.node)
        return Spot(named) if named and named not in self._down else None

    def _prefer(self, cluster: Cluster, pod: Profile, fitting: list[Host]) -> Host:
        if self._luck.places_at_random:
            return self._dice.choice(fitting)
        return as_the_scheduler_prefers(cluster, pod, fitting)

    def _blurred(self, moment: float) -> float:
        """The moment, up to a few seconds later in a trial that places at random."""
        if self._luck.places_at_random:
            return moment + _BLUR_OF_A_START * self._dice.random()
        return moment

    def _disruptions_allowed(self, budget: Hashable) -> int:
        assert isinstance(budget, BudgetTerms)
        return budget.disruptions_allowed(self.ready[budget])

    def _start(self, pod: Replica) -> None:
        if not pod.deleted:
            self._set_ready(pod, ready=True)
            if pod.surge:
                self._after(pod.surge.deployment.min_ready_seconds, self._become_available, pod)

    def _become_available(self, pod: Replica) -> None:
        if pod.ready and not pod.is_detached:
            self.set_available(pod, available=True)
            self.on_available(pod)

    def _stop(self, pod: Replica) -> None:
        if pod.host is None or pod.gone_at is not None:
            return
        template = pod.template
        pod.gone_at = self.now
        self.cluster.unbind(pod.profile, pod.host)
        del self.pods_on[pod.host][pod]
        self.controllers.pod_has_gone(template)
        if pod.is_made_again and not template.is_replaced_at_once:
            self.create(template)

    def _set_ready(self, pod: Replica, *, ready: bool) -> None:
        template = pod.template
        change = int(ready) - int(pod.ready)
        pod.ready = ready
        for counted in template.counted_by:
            self.ready[counted] += change
            if pod.found_no_room:
                self.delayed[counted].pop(pod, None)
        for budget in template.budgets:
            if budget.ttl < math.inf:
                self._time_the_lack_of_headroom(budget)
        if not ready:
            self.controllers.pod_is_unready(template)
            return
        self.controllers.pod_is_ready(template)
        if template.controller in self.dark_since:
            went_dark_at = self.dark_since.pop(template.controller)
            self.seconds_dark[template.controller] += self.now - went_dark_at

    def _time_the_lack_of_headroom(self, budget: BudgetTerms) -> None:
        if self.ready[budget] > budget.required:
            self.without_headroom_since.pop(budget, None)
        else:
            already = budget.without_headroom_for if self.now == 0 else 0
            self.without_headroom_since.setdefault(budget, self.now - already)

    def _after_a_back_off(self, action: Action, pod: Replica) -> None:
        """A back-off doubles, so the next try comes within as long as the pod has been wanted."""
        longest = min(self.now - pod.wanted_since, _LONGEST_BACK_OFF)
        self._after(self._dice.uniform(0, longest), action, pod)

    def _after(self, seconds: float, action: Action, pod: Replica) -> None:
        heapq.heappush(self._events, (self.now + seconds, next(self._serial), action, pod))
