"""The promises, checked without any of pdbctl's code."""

import threading

from urllib3.exceptions import HTTPError

from tests.sandbox import oracle
from tests.sandbox.api import PDB, ApiError, path_of
from tests.sandbox.objects import pod
from tests.sandbox.proxy import WRITES
from tests.sandbox.waiting import until
from tests.soak.changes import CAST

STEADY = "steady-pdb-controller"


class Referee:
    def __init__(self, plane, spaces, replicas, counts):
        self._api, self._spaces, self._replicas, self._counts = plane.api, spaces, replicas, counts
        self._steady_uids, self._doubled = set(), []
        self._stopped = threading.Event()
        threading.Thread(target=self._follow, daemon=True).start()

    def close(self):
        self._stopped.set()

    def judge_at_rest(self):
        for space in self._spaces:
            until(lambda space=space: self._is_right(space), timeout=120, every=0.3)
        self._counts["pods judged at rest"] += sum(len(space.pods()) for space in self._spaces)
        assert not self._doubled, f"two of our PDBs overlapped: {self._doubled}"

    def _has_a_reason(self, space, name):
        lives = (replica.controller for replica in self._replicas)
        return any(each.reason(name, namespace=space.name) for each in lives)

    def judge_the_record(self):
        for replica in self._replicas:
            writes = replica.proxy.seen(WRITES)
            self._counts["PDB write requests"] += len(writes)
            assert not [each for each in writes if each.name == "users"], "a user's PDB was touched"
            for life in replica.lives:
                assert not [each for each in life.logs() if "exception" in each]
                self._counts["terms as leader"] += len(life.logs("leadership_acquired"))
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
            else:
                assert replica is holder, f"a replica that did not hold the Lease sent {request}"

    def _is_right(self, space):
        budgets, pods = space.pdbs(), space.list("Pod")
        users = [each for each in budgets.values() if not oracle.is_ours(each)]
        workloads = {
            each["metadata"]["name"]: each
            for kind in ("Deployment", "StatefulSet")
            for each in space.list(kind)
        }
        pods_of = {
            name: [each for each in pods if each["metadata"]["name"].startswith(f"{name}-")]
            for name in workloads
        }
        assert sum(map(len, pods_of.values())) == len(pods)

        def refuses(name):
            opted_out = workloads[name]["metadata"].get("annotations", {}).get("pdbctl/enabled")
            return opted_out or any(
                oracle.selects(user, each) for user in users for each in pods_of[name]
            )

        for name, workload in workloads.items():
            status, replicas = workload["status"], workload["spec"]["replicas"]
            behind = f"Kubernetes' own controllers have not finished with {name}: {status}"
            assert len(pods_of[name]) == status.get("readyReplicas", 0) == replicas, behind
            assert status.get("observedGeneration") == workload["metadata"]["generation"], behind
        for name in workloads:
            assert self._has_a_reason(space, name)
            group = (
                [each for each in ("web", "twin") if pods_of.get(each)]
                if name in ("web", "twin")
                else [name]
            )
            deserves = not any(map(refuses, group)) and any(
                len(pods_of[each]) >= 2 for each in group
            )
            for each in pods_of[name]:
                ours = [
                    pdb
                    for pdb in budgets.values()
                    if oracle.is_ours(pdb) and oracle.selects(pdb, each)
                ]
                assert [pdb["spec"].get("maxUnavailable") for pdb in ours] == [1] * deserves, (
                    space.name,
                    name,
                )
        return True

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
        if kind == "DELETED" or not oracle.is_ours(budget):
            return
        if (meta["namespace"], meta["name"]) == (self._spaces[0].name, STEADY):
            self._steady_uids.add(meta["uid"])
        if not before or before["spec"] != budget["spec"]:
            self._counts["PDB writes checked"] += 1
            for other in present.values():
                if other["metadata"]["namespace"] == meta["namespace"] and _overlap(budget, other):
                    self._doubled.append((budget, other))
        present[meta["uid"]] = budget


def _overlap(one, other):
    """Whether both select a pod of any of the cast, there at the time or not."""
    kind_labels = {
        "Deployment": "pod-template-hash",
        "StatefulSet": "statefulset.kubernetes.io/pod-name",
    }
    pods = (pod("any", match | {kind_labels[kind]: "x"}) for kind, match in CAST.values())
    return any(oracle.selects(one, each) and oracle.selects(other, each) for each in pods)
