"""The promises, checked without any of pdbctl's code."""

import threading
import time
from functools import partial

from urllib3.exceptions import HTTPError

from tests.sandbox import oracle
from tests.sandbox.api import PDB, ApiError, path_of
from tests.sandbox.objects import pod
from tests.sandbox.proxy import WRITES
from tests.soak.changes import CAST
from tests.soak.expectation import Expectation
from tests.soak.patience import NotSettledError, until_right

STEADY = "steady-pdb-controller"


# A label that is set on a live pod is looked for every 30 s, and a failing write backs off to 60 s.
PATIENCE = 120


class Referee:
    def __init__(self, plane, spaces, replicas, journal):
        self._api, self._spaces, self._replicas, self._journal = (
            plane.api,
            spaces,
            replicas,
            journal,
        )
        self._steady_uids, self._doubled = set(), []
        self._stopped = threading.Event()
        self._follower = threading.Thread(target=self._follow, daemon=True)
        self._follower.start()

    def close(self):
        self._stopped.set()

    def judge_at_rest(self):
        for space in self._spaces:
            until_right(partial(self._judge, space), PATIENCE)
        self._journal.counts["pods judged at rest"] += sum(len(it.pods()) for it in self._spaces)
        assert self._follower.is_alive()
        assert not self._doubled, f"two of our PDBs overlapped: {self._doubled}"

    def _has_a_reason(self, space, name):
        lives = (replica.controller for replica in self._replicas)
        return any(each.reason(name, namespace=space.name) for each in lives)

    def judge_the_record(self):
        for replica in self._replicas:
            writes = replica.proxy.seen(WRITES)
            self._journal.counts["PDB write requests"] += len(writes)
            assert not [each for each in writes if each.name == "users"], "a user's PDB was touched"
            for life in replica.lives:
                assert not [each for each in life.logs() if "exception" in each]
                self._journal.counts["terms as leader"] += len(life.logs("leadership_acquired"))
        assert len(self._steady_uids) == 1, "a PDB was deleted for no reason"
        # Only the holder of the Lease may write.
        requests = sorted(
            (
                (each, replica)
                for replica in self._replicas
                for each in replica.proxy.seen(WRITES, None)
            ),
            key=lambda pair: pair[0].at,
        )
        holder = None
        for request, replica in requests:
            if request.resource == "leases":
                holder = replica if request.status in (200, 201) else holder
            elif (request.body or {}).get("reason") != "SurgeStarted":  # any replica may start one
                assert replica is holder, f"a replica that did not hold the Lease sent {request}"

    def _judge(self, space):
        budgets, pods = list(space.pdbs().values()), space.list("Pod")
        workloads = {
            each["metadata"]["name"]: each
            for kind in ("Deployment", "StatefulSet")
            for each in space.list(kind)
        }
        pods_of = {
            name: [each for each in pods if each["metadata"]["name"].startswith(f"{name}-")]
            for name in workloads
        }
        _require_settled(workloads, pods_of, pods)
        namespace = self._api.get("Namespace", None, space.name)
        expected = Expectation(namespace, workloads, pods_of, budgets)
        for name in workloads:
            assert self._has_a_reason(space, name)
            for each in pods_of[name]:
                ours = [it for it in budgets if oracle.is_ours(it) and oracle.selects(it, each)]
                found = [it["spec"].get("maxUnavailable") for it in ours]
                if found not in (allowed := expected.budgets_over(name)):
                    _have_recounted(space, budgets, pods)
                    pod = f"{space.name}/{each['metadata']['name']}"
                    raise AssertionError(f"{pod} is under our {found}, and not any of {allowed}")

    def _follow(self):
        """Sees each version of our PDBs, in the order that they were stored.

        A user's PDB may race one of ours, so those are judged at rest.
        """
        while not self._stopped.is_set():
            try:
                listed = self._api.call("GET", path_of(PDB))
                ours = filter(oracle.is_ours, listed["items"])
                present = {each["metadata"]["uid"]: each for each in ours}
                for event in self._api.watch(PDB, listed["metadata"]["resourceVersion"]):
                    if event["type"] != "ERROR":
                        self._step(present, event["type"], event["object"])
            except (HTTPError, ApiError):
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
        status, replicas = workload["status"], workload["spec"]["replicas"]
        counts = {len(pods_of[name]), status.get("readyReplicas", 0), status.get("replicas", 0)}
        is_current = status.get("observedGeneration") == workload["metadata"]["generation"]
        if counts != {replicas} or not is_current:
            raise NotSettledError(f"Kubernetes' controllers have not finished {name}: {status}")


def _have_recounted(space, budgets, pods):
    """Kubernetes recounts only one of a relabelled pod's PDBs: a limit that the docs state."""
    for budget in budgets:
        selected = sum(oracle.selects(budget, each) for each in pods)
        if budget["status"]["currentHealthy"] != selected:
            space.annotate(PDB, budget["metadata"]["name"], {"recount": str(int(time.time()))})


def _overlap(one, other):
    """Whether both select a pod of any of the cast, there at the time or not."""
    kind_labels = {
        "Deployment": "pod-template-hash",
        "StatefulSet": "statefulset.kubernetes.io/pod-name",
    }
    pods = (pod("any", match | {kind_labels[kind]: "x"}) for kind, match in CAST.values())
    return any(oracle.selects(one, each) and oracle.selects(other, each) for each in pods)
