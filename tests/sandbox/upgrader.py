"""Upgrades a pool for real, as a platform would: cordon, drain, delete, replace."""

import time
from concurrent.futures import ThreadPoolExecutor

from tests.sandbox import oracle
from tests.sandbox.darkness import maker_of
from tests.sandbox.kubelet import is_ready
from tests.sandbox.scenes import CORDON
from tests.sandbox.waiting import until

_RETRY = 0.5


def _is_held_by_surge(response):
    return response.status == 429 and b"disruption budget" not in response.data


class Upgrader:
    """A drain is stuck once it is refused for `patience`, with no pod starting or stopping."""

    def __init__(self, plane, space, patience=4):
        self._plane, self._api, self._space, self._patience = plane, plane.api, space, patience
        self.stuck = {}  # by workload: whether one of its pods was waiting for a node
        self.copies, self.seconds = [], {}

    def upgrade(self, nodes, extra_nodes=0, at_a_time=1, cordon_first=False, remove=False):
        originals = [self._api.get("Node", None, name) for name in nodes]
        for name in nodes if cordon_first else ():
            self.cordon(name)
        self._add_copies(originals[:extra_nodes])
        for start in range(0, len(nodes), at_a_time):
            end = start + at_a_time
            self.drain(*nodes[start:end])
            for name in nodes[start:end]:
                self._api.delete("Node", None, name)
            self._settle()
            self._add_copies([] if remove else originals[start + extra_nodes : end + extra_nodes])
        return self

    def drain(self, *nodes):
        """A drain that sticks is forced."""
        started = changed_at = time.monotonic()
        for name in nodes:
            self.cordon(name)
        pods = self._space.list("Pod")
        leaving = {it["metadata"]["uid"] for it in pods if it["spec"].get("nodeName") in nodes}
        while left := [it for it in pods if it["metadata"]["uid"] in leaving]:
            asked = [it for it in left if "deletionTimestamp" not in it["metadata"]]
            with ThreadPoolExecutor(max(len(asked), 1)) as pool:
                answers = list(pool.map(self._evict, asked))
            time.sleep(_RETRY)
            before, pods = pods, self._space.list("Pod")
            if (
                _versions(before) != _versions(pods)
                or not _is_at_rest(pods)
                or any(map(_is_held_by_surge, answers))
            ):
                changed_at = time.monotonic()
            elif time.monotonic() - changed_at > self._patience and self._has_counted(pods):
                self._force(asked, pods)
        self.seconds |= dict.fromkeys(nodes, time.monotonic() - started)

    def _has_counted(self, pods):
        """Kubernetes may count a StatefulSet's pod as evicted for two minutes after it is back."""
        ready = [each for each in pods if is_ready(each)]
        budgets = self._space.pdbs().values()
        counts = ((it["status"], sum(oracle.selects(it, pod) for pod in ready)) for it in budgets)
        return all(status["currentHealthy"] == count for status, count in counts)

    def _evict(self, pod):
        meta = pod["metadata"]
        return self._api.really_evict(
            self._space.name, meta["name"], preconditions={"uid": meta["uid"]}
        )

    def _force(self, refused, pods):
        waiting = {maker_of(it) for it in pods if not it["spec"].get("nodeName")}
        for pod in refused:
            name = maker_of(pod)[1]
            self.stuck[name] = self.stuck.get(name) or maker_of(pod) in waiting
            self._space.delete("Pod", pod["metadata"]["name"])

    def cordon(self, name):
        """Kubernetes' node controller, which the sandbox lacks, would add the taint."""
        taints = self._api.get("Node", None, name)["spec"].get("taints", [])
        taints = [*(each for each in taints if each != CORDON), CORDON]
        self._api.patch("Node", None, name, {"spec": {"unschedulable": True, "taints": taints}})

    def _add_copies(self, originals):
        for node in originals:
            self.copies.append(name := f"{node['metadata']['name']}-new")
            labels = node["metadata"]["labels"] | {"kubernetes.io/hostname": name}
            cpu, taints = node["status"]["allocatable"]["cpu"], node["spec"].get("taints", ())
            self._plane.kubelet.add_node(name, labels, taints, cpu)
        if originals:
            self._settle()

    def _settle(self):
        """The scheduler backs off from a pod that it could not place, so that gets time too."""
        changed_at, versions = time.monotonic(), None

        def is_settled():
            nonlocal changed_at, versions
            pods = self._space.list("Pod")
            if versions != (versions := _versions(pods)) or not _is_at_rest(pods):
                changed_at = time.monotonic()
            return all(map(is_ready, pods)) or time.monotonic() - changed_at > self._patience / 2

        until(is_settled, timeout=120, every=_RETRY)


def _versions(pods):
    return [(it["metadata"]["uid"], it["spec"].get("nodeName"), is_ready(it)) for it in pods]


def _is_at_rest(pods):
    """Each pod is ready, or the scheduler has found no node for it."""

    def rests(pod):
        has_no_node = not pod["spec"].get("nodeName") and pod["status"].get("conditions")
        return "deletionTimestamp" not in pod["metadata"] and (is_ready(pod) or has_no_node)

    return all(map(rests, pods))
