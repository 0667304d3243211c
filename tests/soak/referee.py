"""The promises, checked without any of pdbctl's code."""

import itertools
import threading
import time
from functools import partial

from urllib3.exceptions import HTTPError

from tests.sandbox import oracle
from tests.sandbox.api import PDB, ApiError, path_of
from tests.sandbox.objects import pod
from tests.sandbox.proxy import WRITES
from tests.soak.changes import CAST, IN_THE_WINDOW
from tests.soak.expectation import Expectation
from tests.soak.patience import NotSettledError, until_right

STEADY = "steady-pdb-controller"


# A label that is set on a live pod is looked for every 30 s, and a failing write backs off to 60 s.
PATIENCE = 120


class Referee:
    def __init__(self, plane, spaces, replicas, journal):
        self._api = plane.api
        self._spaces = spaces
        self._replicas = replicas
        self._journal = journal
        self._steady_uids = set()
        self._was_in_the_window = []
        self._doubled = []
        self._stopped = threading.Event()
        self._follower = threading.Thread(target=self._follow, daemon=True)
        self._follower.start()

    def close(self):
        self._stopped.set()

    def judge_at_rest(self):
        for space in self._spaces:
            judged = until_right(partial(self._judge, space), PATIENCE)
            self._journal.counts["pods judged at rest"] += judged
        assert self._follower.is_alive()
        assert not self._doubled, f"two of our PDBs overlapped: {self._doubled}"

    def _has_a_reason(self, space, name):
        lives = (replica.controller for replica in self._replicas)
        return any(life.reason(name, namespace=space.name) for life in lives)

    def judge_the_record(self, seconds):
        for replica in self._replicas:
            writes = replica.proxy.seen(WRITES)
            self._journal.counts["PDB write requests"] += len(writes)
            assert not [request for request in writes if request.name == "users"], (
                "a user's PDB was touched"
            )
            for life in replica.lives:
                assert not [line for line in life.logs() if "exception" in line]
                self._journal.counts["terms as leader"] += len(life.logs("leadership_acquired"))
        assert len(self._steady_uids) == 1, "a PDB was deleted for no reason"
        edges = sum(one != other for one, other in itertools.pairwise(self._was_in_the_window))
        self._journal.counts["window edges seen"] = edges
        assert edges >= seconds // 100, "the window does not move its PDB"
        # Only the holder of the Lease may write.
        requests = sorted(
            (
                (request, replica)
                for replica in self._replicas
                for request in replica.proxy.seen((*WRITES, "patch"), None)
            ),
            key=lambda pair: pair[0].at,
        )
        holder = None
        for request, replica in requests:
            if request.resource == "leases":
                holder = replica if request.status in (200, 201) else holder
            elif not _any_replica_may_send(request):
                assert replica is holder, f"a replica that did not hold the Lease sent {request}"

    def _judge(self, space):
        budgets = list(space.pdbs().values())
        pods = space.list("Pod")
        workloads = {
            workload["metadata"]["name"]: workload
            for kind in ("Deployment", "StatefulSet")
            for workload in space.list(kind)
        }
        pods_of = {
            name: [pod for pod in pods if pod["metadata"]["name"].startswith(f"{name}-")]
            for name in workloads
        }
        _require_settled(workloads, pods_of, pods)
        namespace = self._api.get("Namespace", None, space.name)
        expected = Expectation(namespace, workloads, pods_of, budgets)
        ours = list(filter(oracle.is_ours, budgets))
        for name in workloads:
            assert self._has_a_reason(space, name)
            for own_pod in pods_of[name]:
                found = [_summary(budget) for budget in ours if oracle.selects(budget, own_pod)]
                right = expected.budgets_over(name)
                if found not in right:
                    _require_counted(space, budgets, pods)
                    where = f"{space.name}/{own_pod['metadata']['name']}"
                    raise AssertionError(f"{where} is under our {found}, and not any of {right}")
        for budget in ours:
            assert any(oracle.selects(budget, pod) for pod in pods), f"{budget} is left over"
        return len(pods)

    def _follow(self):
        """Sees each version of our PDBs, in the order that they were stored.

        A user's PDB may race one of ours, so those are judged at rest.
        """
        version = None
        while not self._stopped.is_set():
            try:
                if version is None:
                    listed = self._api.call("GET", path_of(PDB))
                    present = {}
                    for budget in listed["items"]:
                        self._step(present, "ADDED", budget)
                    version = listed["metadata"]["resourceVersion"]
                for event in self._api.watch(PDB, version):
                    # An error has no version.
                    version = event["object"]["metadata"].get("resourceVersion")
                    if event["type"] != "ERROR":
                        self._step(present, event["type"], event["object"])
            except (HTTPError, ApiError):
                version = None
                self._stopped.wait(0.2)

    def _step(self, present, kind, budget):
        meta = budget["metadata"]
        before = present.pop(meta["uid"], None)
        if kind == "DELETED":
            self._journal.note("PDB deletes seen", metadata=_brief(meta))
        if kind == "DELETED" or not oracle.is_ours(budget):
            return
        if (meta["namespace"], meta["name"]) == (self._spaces[0].name, STEADY):
            self._steady_uids.add(meta["uid"])
            self._was_in_the_window.append(budget["spec"]["maxUnavailable"] == IN_THE_WINDOW)
        if not before or before["spec"] != budget["spec"]:
            self._journal.note("PDB writes checked", metadata=_brief(meta), spec=budget["spec"])
            for other in present.values():
                if other["metadata"]["namespace"] == meta["namespace"] and _overlap(budget, other):
                    self._doubled.append((budget, other))
        present[meta["uid"]] = budget


def _brief(meta):
    return {key: meta[key] for key in ("namespace", "name", "uid", "resourceVersion")}


def _require_settled(workloads, pods_of, pods):
    if sum(map(len, pods_of.values())) != len(pods):
        raise NotSettledError("a deleted workload still has pods")
    for name, workload in workloads.items():
        status = workload["status"]
        replicas = workload["spec"]["replicas"]
        counts = {len(pods_of[name]), status.get("readyReplicas", 0), status.get("replicas", 0)}
        is_current = status.get("observedGeneration") == workload["metadata"]["generation"]
        if counts != {replicas} or not is_current:
            raise NotSettledError(f"Kubernetes' controllers have not finished {name}: {status}")


def _require_counted(space, budgets, pods):
    """Kubernetes recounts only one of a relabelled pod's PDBs: a limit that the docs state."""
    for budget in budgets:
        name = budget["metadata"]["name"]
        selected = sum(oracle.selects(budget, pod) for pod in pods)
        if budget["status"]["currentHealthy"] != selected:
            space.annotate(PDB, name, {"recount": str(int(time.time()))})
            raise NotSettledError(f"Kubernetes has not counted the pods of {name}")


def _summary(budget):
    holder = budget["metadata"]["annotations"]["pdbctl/workload"].partition("/")[2]
    return holder, budget["spec"].get("maxUnavailable")


def _any_replica_may_send(request):
    """The patch that holds a pod, and the webhook's Events."""
    body = request.body or {}
    if (request.verb, request.resource) == ("patch", "pods"):
        return "failed" not in body["metadata"]["annotations"]["pdbctl/detached"]
    from_the_webhook = body.get("reason") in ("SurgeStarted", "SurgeSkipped", None)
    return request.resource == "events" and from_the_webhook


def _overlap(one, other):
    """Whether both select a pod of any of the cast, there at the time or not."""
    kind_labels = {
        "Deployment": "pod-template-hash",
        "StatefulSet": "statefulset.kubernetes.io/pod-name",
    }
    pods = (pod("any", match | {kind_labels[kind]: "x"}) for kind, match in CAST.values())
    return any(oracle.selects(one, pod) and oracle.selects(other, pod) for pod in pods)
