"""A tracker with its caches, in virtual time. It looks at each node whenever a look is due."""

import json
import math

from msgspec.structs import replace

from pdbctl.inventory.store import NamespaceStore
from pdbctl.model.objects import Budget, BudgetSpec, BudgetStatus, Namespace, Node, Owner, Pod
from pdbctl.model.surge import Detachment
from pdbctl.model.values import format_time
from pdbctl.settings.loading import load
from pdbctl.tracking import news, record, sight, snapshots
from pdbctl.tracking.handover import Handover
from pdbctl.tracking.pods import PodIndex
from pdbctl.tracking.tracker import Tracker
from tests.world import NOW, deployment, select

NEVER = {"max_unavailable": 0}
ONE_AT_A_TIME = {"max_unavailable": 1}
KEEP_ONE = {"min_available": 1}


def pod(name, node="a", **fields):
    """Its Deployment is the part of its name before the dash."""
    app = name.partition("-")[0]
    labels = {"app": app, "pod-template-hash": "1"}
    owner = Owner("apps/v1", "ReplicaSet", f"{app}-1")
    return replace(Pod("ns", name, labels, owner, node=node, uid=name), **fields)


def terminating(running, moment, grace=30, **fields):
    ends = math.floor(moment) + grace
    return replace(running, deleting=True, grace_seconds=grace, grace_ends_at=ends, **fields)


def pdb(spec, pods, name="web", labels=None, allowed=0):
    status = BudgetStatus(1, pods, pods, pods - allowed, allowed)
    selector = select(labels or {"app": name})
    return Budget("ns", name, BudgetSpec(selector, **spec), generation=1, status=status)


def _values(stored):
    """A time of 0 is left out of a record, but one of 0.0 is not."""

    def without_zeros(fields):
        return {name: value for name, value in fields.items() if value != 0}

    return json.loads(stored, object_hook=without_zeros)


class Rig:
    def __init__(self, **settings):
        self.config = load(settings).config(now=NOW)
        self.store = NamespaceStore(self.config)
        self.store.put_namespace(Namespace("ns"))
        self.index = PodIndex()
        self.pods = {}
        self.nodes = {}
        self.now = NOW
        self.restart()

    def restart(self):
        """A new tracker, which knows only what the caches hold."""
        self.tracker = Tracker(self.index, lambda _: self.store, self.config, self.now)
        self.news = []
        for node in self.nodes.values():
            self.tracker.node_changed(node.name, node, self.now, is_late=True)
        self._settle()

    def deploy(self, name, nodes, spec=None, *, pod_fields=None, **fields):
        """One replica on each of the nodes, whose names are single letters."""
        workload = deployment(name, len(nodes), **fields)
        self.store.put_workload(workload.key, workload)
        for number, node in enumerate(nodes):
            self.put(pod(f"{name}-{number}", node, **pod_fields or {}))
        if spec:
            self.put_budget(pdb(spec, len(nodes), name))

    def put_budget(self, budget):
        self.store.put_budget(budget.name, budget)
        self._settle()

    def put(self, changed):
        self.pods[changed.name] = changed
        self.tracker.pod_changed(self.index.put(changed.key, changed), changed, self.now)
        self._settle()

    def change(self, name, **fields):
        self.put(replace(self.pods[name], **fields))

    def delete(self, name, **fields):
        self.put(terminating(self.pods[name], self.now, **fields))

    def evict(self, name, **fields):
        self.delete(name, was_evicted=True, **fields)

    def remove(self, name):
        self.tracker.pod_changed(self.index.put(self.pods.pop(name).key, None), None, self.now)
        self._settle()

    def move(self, name):
        self.evict(name)
        self.remove(name)

    def detach(self, name, timeout=600, **fields):
        app = self.pods[name].labels["app"]
        deadline = format_time(self.now + timeout)
        self.change(
            name,
            labels={"app": app, "pod-template-hash": "pdbctl-detached"},
            controller=Owner("apps/v1", "Deployment", app, f"uid-{app}"),
            detachment=Detachment("1", f"{app}-1", "uid", 1, deadline, **fields),
        )

    def cordon(self, name="a", **fields):
        node = Node(name, uid=f"uid-{name}", cordoned=True, marked_at=math.floor(self.now))
        self.put_node(name, replace(node, **fields))

    def uncordon(self, name="a"):
        self.put_node(name, replace(self.nodes[name], cordoned=False))

    def put_node(self, name, node):
        self.nodes.pop(name, None)
        if node:
            self.nodes[name] = node
        self.tracker.node_changed(name, node, self.now)
        self._settle()

    def wait(self, seconds):
        until = self.now + seconds
        while self._due <= until:
            self.now = max(self._due, self.now + 0.001)
            self._settle()
        self.now = until

    def stored(self):
        return record.encode(self.tracker.record, self.now)

    def take_over(self, stored):
        """Returns the news that the new leader tells."""
        handover = Handover(self.tracker, self.now)
        handover.has_read_a_record = True
        handover.join(record.decode(stored), self.nodes, self.now)
        handover.add_outages_under_way(self.now)
        self._settle()
        joined = self.stored()
        handover.join(record.decode(stored), self.nodes, self.now)
        assert _values(self.stored()) == _values(joined), "joining twice changed the record"
        return [item for moment, item in self.news if not handover.was_told(item, moment)]

    def drain(self, node="a"):
        (found,) = (drain for drain in self.tracker.record.drains if drain.node == node)
        return found

    def told(self, kind):
        return [item for _, item in self.news if isinstance(item, kind)]

    def times_of(self, kind):
        return [round(moment - NOW) for moment, item in self.news if isinstance(item, kind)]

    def blocked(self):
        return [item.block.latest.finding for item in self.told(news.DrainBlocked)]

    def _settle(self):
        tracker = self.tracker
        tracker.tick(self.now)
        self._due = tracker.next_tick(self.now)
        for name, cordon in tracker.cordons.items():
            if not cordon.has_ended:
                snapshot = snapshots.of_node(
                    cordon.node, self.index, lambda _: self.store, self.config, self.now
                )
                seen = sight.look(snapshot, name)
                assert not seen.not_checked
                self._due = min(self._due, tracker.looked(name, seen, self.now))
        self.news += [(self.now, item) for item in tracker.take_news()]
