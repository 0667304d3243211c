"""Workloads whose pods are not simply made again elsewhere, or need not be."""

import pytest

from pdbctl.model.values import format_time
from tests.dumps import CREATED, Dump
from tests.sandbox.scenes import HOST


def test_a_daemon_sets_pod_is_counted_once_after_its_node_goes(briefly):
    dump = Dump("a1", "a2", "a3").app("web", ["a2"]).pdb("web", minAvailable=3)
    dump.pods_of("apps/v1", "DaemonSet", "agent", ["a1", "a2"])
    for number, node in enumerate(["a1", "a2"]):
        pod = dump.find("Pod", f"agent-{number}")
        pod["metadata"]["labels"] = {"app": "web"}
        pod["spec"]["nodeSelector"] = {HOST: node}
    assert briefly(dump, "--node=a2").json["verdict"] == "sticks"
    assert briefly(dump, "--node=a1", "--node=a2").json["verdict"] == "sticks"


def test_extra_nodes_needed_counts_pods_with_no_place(briefly):
    dump = Dump("a1", "a2").app("web", ["a1", "a2"], cpu="3")
    done = briefly(dump, "--node=a1", "--remove")
    assert done.json["pending"]
    assert done.json["extra_nodes_needed"] == 1


def test_a_quota_that_refuses_today_counts_though_the_dump_has_no_quotas(briefly):
    dump = Dump("a1", "a2").app("web", ["a1", "a1"]).pdb("web", minAvailable=1)
    web = dump.find("Deployment", "web")
    web["spec"]["replicas"] = 3
    words = (
        'pods "web-x" is forbidden: exceeded quota: team, requested: pods=1, used: pods=2, '
        "limited: pods=1"
    )
    failure = {
        "type": "ReplicaFailure",
        "status": "True",
        "reason": "FailedCreate",
        "message": words,
    }
    web["status"] = {"conditions": [failure]}
    assert briefly(dump, "--node=a1").json["verdict"] != "finishes"


def test_an_ordered_set_whose_pod_0_is_absent_makes_no_other(briefly):
    dump = Dump("a1", "a2").ordered_set("db", ["a2", "a1", "a1"]).pdb("db", minAvailable=1)
    dump.items.remove(dump.find("Pod", "db-0"))
    assert briefly(dump, "--node=a1").json["verdict"] != "finishes"


def test_a_job_that_ends_needs_no_room(briefly):
    dump = Dump("a1").pods_of("batch/v1", "Job", "report", ["a1", "a1"])
    dump.pdb("report", maxUnavailable=0)
    assert briefly(dump).json["verdict"] != "sticks"


def test_an_operators_pinned_members_under_one_pdb_are_no_agents(briefly):
    """Like Rook's mons: each is pinned to its host, and the PDB waits for the one that left."""
    dump = Dump("a1", "a2", "a3").pdb("mon", minAvailable=2)
    owner = {"apiVersion": "example.com/v1", "kind": "Store", "name": "x", "controller": True}
    for name, node in zip(("mon-a", "mon-b", "mon-c"), ("a1", "a2", "a3"), strict=True):
        pod = {"nodeSelector": {HOST: node}, "volumes": [{"name": "d", "hostPath": {"path": "/d"}}]}
        dump.app(name, [node], pod=pod, ownerReferences=[owner])
        dump.find("Pod", f"{name}-0")["metadata"]["labels"]["role"] = "mon"
    dump.find("PodDisruptionBudget", "mon")["spec"]["selector"] = {"matchLabels": {"role": "mon"}}
    assert briefly(dump, "--remove", "--node=a1", "--node=a2").json["verdict"] != "finishes"


def test_an_ordered_set_in_a_broken_rollout(briefly):
    """Under OnDelete each evicted pod comes back with the template that crashes."""
    dump = Dump("a1", "a2").ordered_set("db", ["a1", "a1", "a2"]).crashing("db-2")
    dump.pdb("db", maxUnavailable=2)
    db = dump.find("StatefulSet", "db")
    db["spec"]["updateStrategy"] = {"type": "OnDelete"}
    db["status"] = {"currentRevision": "db-old", "updateRevision": "db-new"}
    for number, revision in enumerate(["db-old", "db-old", "db-new"]):
        pod = dump.find("Pod", f"db-{number}")
        pod["metadata"]["labels"] = {"app": "db", "controller-revision-hash": revision}
    assert briefly(dump, "--node=a1").json["verdict"] != "finishes"


def test_a_preempted_agent_comes_back_or_is_missed(briefly):
    dump = Dump("a1").node("a2", "2").app("web", ["a1"], "2", pod={"priority": 9})
    dump.pods_of(
        "example.com/v1", "Engine", "disks", ["a2"], cpu="2", pod={"nodeSelector": {HOST: "a2"}}
    )
    assert "disks" in briefly(dump, "--node=a1", "--remove").out


@pytest.mark.parametrize(
    ("made_at", "unready_at", "verdict"),
    [(0, 0, "sticks"), (20, 30, "sticks"), (35, 35, "finishes")],
)
def test_a_young_pod_that_has_been_ready_is_not_starting(briefly, made_at, unready_at, verdict):
    dump = Dump("a1", "a2").ordered_set("db", ["a2", "a1", "a1"]).pdb("db", minAvailable=1)
    unready = {
        "type": "Ready",
        "status": "False",
        "lastTransitionTime": format_time(CREATED + unready_at),
    }
    status = {
        "phase": "Running",
        "startTime": format_time(CREATED + made_at),
        "conditions": [unready],
    }
    dump.find("Pod", "db-0")["status"] = status
    assert briefly(dump.taken_after(40), "--node=a1").json["verdict"] == verdict


def test_an_odd_unready_pod_may_be_cured_by_its_eviction_unless_it_crashes(rehearse):
    dump = Dump("a1", "a2", "a3").app("web", ["a1", "a2"]).pdb("web").taken_after(3600)
    dump.find("PodDisruptionBudget", "web")["spec"]["unhealthyPodEvictionPolicy"] = "AlwaysAllow"
    dump.find("Pod", "web-0")["status"]["conditions"] = []
    in_order = ("--node=a1", "--node=a2")
    assert rehearse(dump, *in_order).json["verdict"] == "may_stick"
    assert rehearse(dump, "--node=a2").json["verdict"] == "sticks"
    assert rehearse(dump.crashing("web-0"), *in_order).json["verdict"] == "sticks"


@pytest.mark.parametrize(("revision", "verdict"), [("abc", "finishes"), ("new", "may_stick")])
def test_a_young_pod_of_a_new_revision_may_never_turn_ready(briefly, revision, verdict):
    dump = Dump("a1", "a2", "a3").app("web", ["a1", "a2"]).pdb("web", minAvailable=1)
    young = dump.find("Pod", "web-1")
    young["status"]["conditions"] = []
    young["metadata"]["labels"] = {"app": "web", "pod-template-hash": revision}
    young["metadata"]["ownerReferences"] = [
        young["metadata"]["ownerReferences"][0] | {"name": f"web-{revision}"}
    ]
    assert briefly(dump.started("web-1").taken_after(6), "--node=a1").json["verdict"] == verdict


@pytest.mark.parametrize(("age", "verdict"), [(6, "finishes"), (30, "may_stick"), (90, "sticks")])
def test_a_young_pod_that_is_slower_than_its_siblings_may_never_turn_ready(briefly, age, verdict):
    dump = Dump("a1", "a2").app("web", ["a1", "a2"], start_up=5).pdb("web").taken_after(age)
    dump.started("web-1").find("Pod", "web-1")["status"]["conditions"] = []
    assert briefly(dump, "--node=a1").json["verdict"] == verdict
