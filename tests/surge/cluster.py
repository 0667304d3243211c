"""A model of one Deployment, its ReplicaSets, the garbage collector and the kubelets.

Only pdbctl's pure decisions come from the product. `tests/cluster/surge` holds the same claims to
the real controllers.
"""

from itertools import count

from msgspec.structs import replace

from pdbctl.drain.outcome import Surges, outcome_of
from pdbctl.model.objects import Node, Owner, Pod
from pdbctl.model.values import format_time
from pdbctl.surge import marks, states
from pdbctl.surge.states import Surge
from tests.world import NOW, World, budget, deployment, select, snapshot_of

HASH, APP = "pod-template-hash", {"app": "web"}
TIMEOUT = 600


class Cluster:
    def __init__(self, replicas):
        self.now, self._serial = NOW, count()
        self.web, self.is_orphaned, self.is_paused = deployment("web", replicas), False, False
        self.wanted, self.template, self._next_template = {"1": replicas}, "1", "1"
        self.pods, self.is_draining, self.has_quota, self.refused_since = {}, False, False, None
        self.reconcile()
        self.start_all()

    @property
    def ready(self):
        return [each for each in self.pods.values() if each.ready]

    @property
    def detached(self):
        return [each for each in self.pods.values() if each.is_detached]

    def of_replica_set(self, template):
        return [each for each in self.pods.values() if each.labels[HASH] == template]

    def start_all(self):
        for each in list(self.pods.values()):
            self.start(self.schedule(each))

    def schedule(self, pod):
        placed = pod if pod.node else replace(pod, node="node", scheduled_at=format_time(self.now))
        return self.put(placed)

    def start(self, pod):
        self.put(replace(pod, phase="Running", ready=True))

    def put(self, pod):
        self.pods[pod.name] = pod
        return pod

    def release(self, stops_first):
        self._next_template = str(int(self._next_template) + 1)
        if stops_first and not self.is_paused and self.web:
            self.wanted = dict.fromkeys(self.wanted, 0)

    def delete(self, orphan):
        if self.web and orphan:
            for each in self.detached:
                self.put(replace(each, controller=None))
        elif self.web:
            self.wanted, self.pods = {}, {}
        self.web = None

    def reconcile(self):
        if self.web:
            self._roll_out()
        for template, wanted in self.wanted.items():
            own = sorted(self.of_replica_set(template), key=lambda it: (not it.ready, not it.node))
            for surplus in own[wanted:]:
                del self.pods[surplus.name]
            for _ in range(0 if self.has_quota else wanted - len(own)):
                name = f"web-{template}-{next(self._serial)}"
                owner = Owner("apps/v1", "ReplicaSet", f"web-{template}", template)
                self.put(
                    Pod(
                        "ns",
                        name,
                        APP | {HASH: template},
                        owner,
                        name,
                        phase="Pending",
                        ready=False,
                    )
                )
        is_short = any(len(self.of_replica_set(it)) < n for it, n in self.wanted.items())
        self.refused_since = (self.refused_since or self.now) if is_short else None

    def _roll_out(self):
        self.template = self.template if self.is_paused else self._next_template
        self.wanted[self.template] = self.web.replicas
        missing = self.web.replicas - sum(it.ready for it in self.of_replica_set(self.template))
        for old in (each for each in self.wanted if each != self.template):
            self.wanted[old] = min(self.wanted[old], max(missing, 0))

    def _world(self):
        world = World(surge=True, has_webhook=True, surge_timeout=TIMEOUT)
        world.now = self.now
        if web := self.web:
            if self.refused_since:
                since = format_time(self.refused_since)
                web = replace(web, create_failure="exceeded quota", create_failing_since=since)
            world.put(web)
            if web.replicas > 1:
                theirs = budget("theirs", select(APP))
                spec = replace(theirs.spec, max_unavailable=None, min_available=web.replicas)
                allowed = max(len(self.ready) - web.replicas, 0)
                status = replace(theirs.status, disruptions_allowed=allowed)
                world.put(replace(theirs, spec=spec, status=status))
        return world

    def surge_of(self, pod, view):
        owner = view.workloads.get(self.web.key) if self.web else None
        wants = self.wanted.get(pod.detachment.owner_uid, 0)
        return Surge(pod, owner, list(self.pods.values()), self._node(), wants)

    def _node(self):
        return Node("node", cordoned=self.is_draining)

    def evict(self, pod):
        """As a drainer does, through the webhook and the PDB. Gives the outcome."""
        world = self._world()
        snapshot = snapshot_of(world, self.pods.values())
        outcome = outcome_of(pod, snapshot, by_a_drain=self.is_draining)
        if isinstance(outcome, Surges) and not outcome.under_way:
            if pod.is_detached:
                about = world.view.policy_of(self.web), self._node(), self.now
                self.mark(pod, marks.held_again(pod, pod.detachment, *about))
            else:
                self.detach(pod)
        elif not (isinstance(outcome, Surges) or outcome.blocked_by):
            del self.pods[pod.name]
        return outcome

    def detach(self, pod):
        policy = self._world().view.policy_of(self.web)
        self.mark(pod, marks.detached(pod, self.web, policy, self._node(), self.now))

    def mark(self, pod, wanted):
        pod = replace(pod, detachment=wanted.record)
        if wanted.controller:
            pod = replace(pod, controller=wanted.controller, labels=APP | {HASH: wanted.hash})
        self.put(pod)

    def lead(self, pod):
        """One pass of the leader's."""
        view, record = self._world().view, pod.detachment
        surge = self.surge_of(pod, view)
        step = states.next_step(view, surge, self.now)
        if states.is_on_course(view, surge, self.now):
            unread = surge._replace(node=None, replica_set_replicas=0)
            assert step == states.next_step(view, unread, self.now)
        match step:
            case states.Remove():
                del self.pods[pod.name]
            case states.Fail(_, by_quota, puts_back):
                failed = marks.failed(record, self.now, quota=by_quota)
                self.mark(pod, marks.put_back(failed.record, self.now) if puts_back else failed)
            case states.HoldAgain(web, node):
                self.mark(pod, marks.held_again(pod, record, view.policy_of(web), node, self.now))
            case states.PutBack():
                self.mark(pod, marks.put_back(record, self.now))

    def clean_up(self, pod):
        surge = self.surge_of(pod, self._world().view)
        if states.is_replaced(surge, self.now):
            del self.pods[pod.name]
        elif states.may_be_put_back(surge, self.now):
            self.mark(pod, marks.put_back(pod.detachment, self.now))
