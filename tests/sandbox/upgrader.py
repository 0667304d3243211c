"""Upgrades a pool for real, as a platform would: cordon, drain, delete, replace."""

import secrets
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from tests.sandbox import oracle
from tests.sandbox.darkness import maker_of
from tests.sandbox.kubelet import is_ready, is_settled
from tests.sandbox.scenes import CORDON
from tests.sandbox.waiting import until

_RETRY = 0.5
_LONGEST_BACK_OFF = 10  # of the scheduler, in seconds


def _is_held_by_surge(response):
    return response.status == 429 and b"disruption budget" not in response.data


class Upgrader:
    """A drain is stuck once it is refused for `patience`, with no pod starting or stopping."""

    def __init__(self, plane, space, patience=4):
        self._plane = plane
        self._api = plane.api
        self._space = space
        self._patience = patience
        self.stuck = {}  # by workload: whether one of its pods was waiting for a node
        self.copies = []  # the names of the nodes that were added
        self.seconds = {}  # how long each node's drain took

    def upgrade(self, nodes, extra_nodes=0, at_a_time=1, cordon_first=False, remove=False):
        originals = [self._api.get("Node", None, name) for name in nodes]
        if cordon_first:
            for name in nodes:
                self.cordon(name)
        self._add_copies(originals[:extra_nodes])
        for start in range(0, len(nodes), at_a_time):
            end = start + at_a_time
            self.drain(*nodes[start:end])
            for name in nodes[start:end]:
                self._api.delete("Node", None, name)
            self._settle()
            if not remove:
                self._add_copies(originals[start + extra_nodes : end + extra_nodes])
        return self

    def drain(self, *nodes):
        """A drain that sticks is forced."""
        started = time.monotonic()
        stillness = _Stillness(self._space, self._patience)
        for name in nodes:
            self.cordon(name)
        pods = self._space.list("Pod")
        leaving = {pod["metadata"]["uid"] for pod in pods if pod["spec"].get("nodeName") in nodes}
        was_stuck = False
        while True:
            left = [pod for pod in pods if pod["metadata"]["uid"] in leaving]
            if not left:
                break
            asked = [pod for pod in left if "deletionTimestamp" not in pod["metadata"]]
            with ThreadPoolExecutor(max(len(asked), 1)) as pool:
                answers = list(pool.map(self._evict, asked))
            time.sleep(_RETRY)
            pods = self._cached_pods()
            is_held = any(map(_is_held_by_surge, answers))
            is_stuck = stillness.has_lasted(pods, is_held=is_held) and self._has_counted(pods)
            # A PDB may have caught up only after the refusals, so they are asked for once more.
            if is_stuck and was_stuck:
                self._force(asked, pods)
            was_stuck = is_stuck
        self.seconds |= dict.fromkeys(nodes, time.monotonic() - started)

    def short_of_pods(self):
        """The workloads that lack a pod, or a node for one, once nothing more happens."""
        self._settle(self._patience)
        return _short_of_pods(self._replicas(), self._space.list("Pod"))

    def _cached_pods(self):
        """The API server's cache is a moment behind etcd, and cheaper to ask again and again."""
        return self._space.list("Pod", resourceVersion="0")

    def _replicas(self):
        """How many pods each workload wants, by namespace and name."""
        workloads = self._space.list("Deployment") + self._space.list("StatefulSet")
        replicas = {}
        for workload in workloads:
            meta = workload["metadata"]
            replicas[meta["namespace"], meta["name"]] = workload["spec"]["replicas"]
        return replicas

    def _has_counted(self, pods):
        """Kubernetes may count a StatefulSet's pod as evicted for two minutes after it is back."""
        ready = [pod for pod in pods if is_ready(pod)]
        for budget in self._space.pdbs().values():
            selected = [pod for pod in ready if oracle.selects(budget, pod)]
            if budget["status"]["currentHealthy"] != len(selected):
                return False
        return True

    def _evict(self, pod):
        meta = pod["metadata"]
        return self._api.really_evict(
            self._space.name, meta["name"], preconditions={"uid": meta["uid"]}
        )

    def _force(self, refused, pods):
        waiting = {maker_of(pod) for pod in pods if not pod["spec"].get("nodeName")}
        for pod in refused:
            _namespace, name = maker_of(pod)
            self.stuck[name] = self.stuck.get(name) or maker_of(pod) in waiting
            self._space.delete("Pod", pod["metadata"]["name"])

    def cordon(self, name):
        """Kubernetes' node controller, which the sandbox lacks, would add the taint."""
        taints = self._api.get("Node", None, name)["spec"].get("taints", [])
        taints = [*(taint for taint in taints if taint != CORDON), CORDON]
        self._api.patch("Node", None, name, {"spec": {"unschedulable": True, "taints": taints}})

    def _add_copies(self, originals):
        for node in originals:
            name = f"{node['metadata']['name']}-new"
            self.copies.append(name)
            labels = node["metadata"]["labels"] | {"kubernetes.io/hostname": name}
            cpu = node["status"]["allocatable"]["cpu"]
            taints = node["spec"].get("taints", ())
            self._plane.kubelet.add_node(name, labels, taints, cpu)
        if originals:
            self._settle()

    def _settle(self, patience=None):
        """Waits until every workload has its pods, or until none has changed for a while."""
        stillness = _Stillness(self._space, patience or self._patience / 2)
        replicas = self._replicas()

        def has_settled():
            pods = self._cached_pods()
            if _is_at_rest(pods) and not _short_of_pods(replicas, pods):
                return True
            return stillness.has_lasted(pods)

        until(has_settled, timeout=120, every=_RETRY)


class _Stillness:
    """Tells when the pods have been at rest for so long that no controller has more to do."""

    def __init__(self, space, patience):
        self._space = space
        self._patience = patience
        self._versions = None
        self._since = time.monotonic()
        self._has_prompted = False

    def has_lasted(self, pods, *, is_held=False):
        versions = _versions(pods)
        if is_held or versions != self._versions or not _is_at_rest(pods):
            self._versions = versions
            self._since = time.monotonic()
            self._has_prompted = False
            return False
        if not self._has_prompted:
            self._has_prompted = True
            self._prompt_the_refused()
            return False
        patience = self._patience
        if any(map(is_preempting, pods)):
            patience += _LONGEST_BACK_OFF
        return time.monotonic() - self._since > patience

    def _prompt_the_refused(self):
        """A controller whose pod a quota refused backs off for long, but any change wakes it."""
        if not self._space.list("ResourceQuota"):
            return
        change = {"metadata": {"annotations": {"nudge": secrets.token_hex(4)}}}
        for kind in ("ReplicaSet", "StatefulSet"):
            for owner in self._space.list(kind):
                if owner["status"]["replicas"] < owner["spec"]["replicas"]:
                    meta = owner["metadata"]
                    self._space.api.patch(kind, meta["namespace"], meta["name"], change)


def is_preempting(pod):
    return "nominatedNodeName" in pod["status"] and not pod["spec"].get("nodeName")


def rests(pod):
    """The pod is as ready as it will get, or the scheduler has found no node for it."""
    if "deletionTimestamp" in pod["metadata"]:
        return False
    if pod["spec"].get("nodeName"):
        return is_ready(pod) or is_settled(pod)
    is_another_schedulers = pod["spec"]["schedulerName"] != "default-scheduler"
    return is_another_schedulers or bool(pod["status"].get("conditions"))


def _is_at_rest(pods):
    return all(map(rests, pods))


def _versions(pods):
    return [(pod["metadata"]["uid"], pod["spec"].get("nodeName"), is_ready(pod)) for pod in pods]


def _short_of_pods(replicas, pods):
    """Nobody misses a placeholder, whose priority is negative, if it finds no node."""
    made = Counter(map(maker_of, pods))
    short = {workload for workload, wanted in replicas.items() if made[workload] < wanted}
    for pod in pods:
        if not pod["spec"].get("nodeName") and pod["spec"].get("priority", 0) >= 0:
            short.add(maker_of(pod))
    return {name for _namespace, name in short}
