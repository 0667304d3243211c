"""A model of one Deployment, its ReplicaSets, the garbage collector and the kubelets.

Only pdbctl's pure decisions come from the product. `tests/cluster/surge` holds the same claims to
the real controllers.
"""

from itertools import count

from msgspec.structs import replace

from pdbctl.drain.outcome import Surges, outcome_of
from pdbctl.model.objects import Node, Owner, Pod, ReplicaSet
from pdbctl.surge import marks, states
from pdbctl.surge.states import Surge
from tests.world import NOW, World, budget, deployment, select, snapshot_of

HASH = "pod-template-hash"
APP = {"app": "web"}
TIMEOUT = 600
RELEASE = "pdbctl/pdbctl"


def _refusal(template):
    return f'pods "web-{template}-abcde" is forbidden: exceeded quota: team'


class Cluster:
    def __init__(self, replicas):
        self.now = NOW
        self._serial = count()
        self.web = deployment("web", replicas)
        self.is_paused = False
        self.wanted = {"1": replicas}  # the replicas of each ReplicaSet, by its template
        self.template = "1"
        self._next_template = "1"
        self.pods = {}
        self.is_draining = False
        self.has_quota = False  # a full quota, which refuses every new pod
        self.refused = set()  # the templates whose ReplicaSets are short of pods
        self.refused_since = None
        self.revisions = {"1": 1}  # of each ReplicaSet, by its template
        self.refused_template = None  # the first to be refused, whose words ReplicaFailure keeps
        self.max_unavailable = 0
        self.recreates = False
        self.refuses_evictions = False  # as a shut PDB does, or a webhook that is down
        self.settings = {"has_webhook": True}
        self.reconcile()
        self.start_all()

    @property
    def ready(self):
        return [pod for pod in self.pods.values() if pod.ready]

    @property
    def detached(self):
        return [pod for pod in self.pods.values() if pod.is_detached]

    @property
    def replicas(self):
        return [pod for pod in self.pods.values() if not pod.is_detached]

    def of_replica_set(self, template):
        return [pod for pod in self.pods.values() if pod.labels[HASH] == template]

    def start_all(self):
        for pod in list(self.pods.values()):
            self.start(self.schedule(pod))

    def schedule(self, pod):
        if pod.node:
            return pod
        now = self.now
        return self.put(replace(pod, node="node", scheduled_at=now, unschedulable=""))

    def find_no_node_for(self, pod):
        if not pod.node:
            self.put(replace(pod, unschedulable="0/3 nodes are available"))

    def start(self, pod):
        self.put(replace(pod, phase="Running", ready=True))

    def put(self, pod):
        self.pods[pod.name] = pod
        return pod

    def release(self, max_unavailable, recreates):
        self._next_template = str(len(self.revisions) + 1)
        self.max_unavailable = max_unavailable
        self.recreates = recreates

    def roll_back(self, template):
        self._next_template = template

    def delete(self, orphan):
        if self.web and orphan:
            for pod in self.detached:
                self.put(replace(pod, controller=None))
        elif self.web:
            self.wanted = {}
            self.pods = {}
        self.web = None

    def reconcile(self):
        if self.web:
            self._roll_out()
        for template, wanted in self.wanted.items():
            own = sorted(
                self.of_replica_set(template), key=lambda pod: (not pod.ready, not pod.node)
            )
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
        short = [name for name in self.wanted if len(self.of_replica_set(name)) < self.wanted[name]]
        self.refused_since = (self.refused_since or self.now) if short else None
        self.refused = set(short)
        newest = max(short, key=self.revisions.get, default=None)
        self.refused_template = (self.refused_template or newest) if short else None

    def _roll_out(self):
        """Old ReplicaSets keep only as many pods as maxUnavailable can't spare."""
        if self.template != self._next_template and not self.is_paused:
            self.template = self._next_template
            self.revisions[self.template] = max(self.revisions.values()) + 1
        self.wanted[self.template] = self.web.replicas
        ready = sum(pod.ready for pod in self.of_replica_set(self.template))
        missing = 0 if self.recreates else max(self.web.replicas - self.max_unavailable - ready, 0)
        for old in self.wanted.keys() - {self.template}:
            self.wanted[old] = min(self.wanted[old], missing)

    def _deployment(self):
        """As its spec and its status would be decoded."""
        web = replace(
            self.web,
            revision=self.revisions[self.template],
            rolled_out=all(pod.labels[HASH] == self.template for pod in self.replicas),
            recreates=self.recreates,
            max_unavailable=min(self.max_unavailable, self.web.replicas),
        )
        if not self.refused_since:
            return web
        failure = _refusal(self.refused_template)
        since = self.refused_since
        return replace(web, create_failure=failure, create_failing_since=since)

    def _world(self):
        world = World(surge=True, surge_timeout=TIMEOUT, **self.settings)
        world.now = self.now
        if self.web:
            web = self._deployment()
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
        template = pod.detachment.owner_uid
        own = ReplicaSet(template, self.wanted.get(template, 0), self.revisions[template])
        failure = _refusal(self.template) if self.template in self.refused - {template} else ""
        return Surge(pod, owner, list(self.pods.values()), self._node(), own, failure)

    def _node(self):
        return Node("node", cordoned=self.is_draining)

    def evict(self, pod):
        """As a drainer does, through the webhook and the PDB. Gives the outcome."""
        world = self._world()
        snapshot = snapshot_of(world, self.pods.values())
        outcome = outcome_of(pod, snapshot, by_a_drain=self.is_draining)
        if isinstance(outcome, Surges) and not outcome.under_way:
            if pod.is_detached:
                policy = world.view.policy_of(self.web)
                self.mark(
                    pod, marks.held_again(pod, pod.detachment, policy, self._node(), self.now)
                )
            else:
                self.detach(pod)
        elif not (isinstance(outcome, Surges) or outcome.blocked_by or self.refuses_evictions):
            del self.pods[pod.name]
        return outcome

    def detach(self, pod):
        policy = self._world().view.policy_of(self.web)
        web = self._deployment()
        self.mark(pod, marks.detached(pod, web, policy, self._node(), self.now, RELEASE))

    def mark(self, pod, wanted):
        pod = replace(pod, detachment=wanted.record)
        if wanted.controller:
            pod = replace(pod, controller=wanted.controller, labels=APP | {HASH: wanted.hash})
        self.put(pod)

    def lead(self, pod):
        """One pass of the leader's."""
        view = self._world().view
        record = pod.detachment
        surge = self.surge_of(pod, view)
        may_remove = not self.refuses_evictions
        step = states.next_step(view, surge, self.now, may_remove=may_remove)
        if states.is_on_course(view, surge, self.now):
            unread = surge._replace(node=None, replica_set=None, rollout_failure="")
            assert step == states.next_step(view, unread, self.now, may_remove=may_remove)
        match step:
            case states.Remove():
                del self.pods[pod.name]
            case states.Fail(_, refusal, draining, puts_back):
                failed = marks.failed(pod, record, self.now, refusal=refusal, during_drain=draining)
                self.mark(pod, marks.put_back(failed.record, self.now) if puts_back else failed)
            case states.HoldAgain(web, node):
                self.mark(pod, marks.held_again(pod, record, view.policy_of(web), node, self.now))
            case states.PutBack(_, during_drain):
                self.mark(pod, marks.put_back(record, self.now, during_drain=during_drain))

    def clean_up(self, pod):
        surge = self.surge_of(pod, self._world().view)
        if states.is_replaced(surge, self.now) and not self.refuses_evictions:
            del self.pods[pod.name]
        elif states.may_be_put_back(surge, self.now):
            self.mark(pod, marks.put_back(pod.detachment, self.now))
