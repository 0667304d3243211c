"""Advice that a user can follow to its end, with no step that undoes another."""

import re

import pytest

from pdbctl.rehearsal.run import ForWantOfRoom
from tests.dumps import EKS, GKE, Dump, pool_of
from tests.sandbox.objects import our_pdb
from tests.sandbox.scenes import HOST

APPLIED = {"annotations": {"kubectl.kubernetes.io/last-applied-configuration": "{}"}}


def test_a_pdb_that_would_keep_no_pod_is_not_advised_beside_a_second_replica(briefly):
    dump = Dump("a1", "a2").app("web", ["a1"]).pdb("web", APPLIED, minAvailable=1)
    ((fix,),) = briefly(dump.quota({"pods": "1"})).of("stuck", "fix")
    assert "raise the ResourceQuota team until it has room for pods=1 more, then run" in fix
    assert "a second replica, and use minAvailable: 1." in fix


def test_a_lone_pods_full_quota_is_named_with_what_a_second_replica_takes(briefly):
    dump = Dump("a1", "a2").app("web", ["a1"], cpu="500m").quota({"cpu": "700m", "pods": "9"})
    ((fix,),) = briefly(dump, "--node=a1").of("dark", "fix")
    assert fix.startswith("Raise the ResourceQuota team until it has room for cpu=500m more, and")


def test_a_workload_with_no_pdb_is_told_of_the_controller(briefly):
    ((fix,),) = briefly(Dump("a1", "a2").app("web", ["a1", "a1"]), "--node=a1").of("dark", "fix")
    assert "whether pdbctl's controller would give it one" in fix


def test_a_workload_that_has_a_pdb_is_not_told_to_get_one(briefly):
    dump = Dump("a1", "a2").app("web", ["a1", "a1"]).pdb("web", minAvailable=0)
    ((fix,),) = briefly(dump, "--node=a1").of("dark", "fix")
    assert fix.startswith("Tighten pdb/web")


def test_a_second_replica_comes_with_a_pdb_that_would_keep_one(briefly):
    def fix_under(**amount):
        dump = Dump("a1", "a2").app("web", ["a1"]).pdb("web", **amount)
        ((fix,),) = briefly(dump, "--node=a1").of("dark", "fix")
        return fix

    assert "under a PDB. Tighten pdb/web, so that" in fix_under(minAvailable=0)
    assert fix_under(maxUnavailable=1).endswith("under a PDB.")


def test_what_makes_it_exit_1_comes_before_a_short_outage(briefly):
    dump = Dump("a1", "a2").app("web", ["a1", "a2"], cpu="3").app("cart", ["a1"], cpu="100m")
    done = briefly(dump, "--node=a1", "--remove")
    assert (done.code, done.of("dark", "workload")) == (1, [("Deployment/cart",)])
    assert "finds room for 1 workload" in done.json["advice"]
    assert "Keep that node afterwards" in done.json["pending"][0]["fix"]


def test_a_pool_that_leaves_a_pod_pending_comes_before_one_with_a_short_outage(briefly):
    dump = pool_of(GKE, "a1", "a2").node("b1", labels={GKE: "web"})
    dump.app("cart", ["a1"]).app("web", ["b1", "b1"], pod={"nodeSelector": {HOST: "b1"}})
    assert briefly(dump).json["advice"].startswith("In the pool web, for Deployment/web in shop")


def test_no_node_like_the_others_is_advised_for_a_pod_that_none_would_take(briefly):
    dump = Dump("a1", "a2").app("web", ["a1"], pod={"nodeSelector": {"disk": "none"}})
    ((fix,),) = briefly(dump, "--node=a1").of("pending", "fix")
    assert fix.startswith("No copy of a present node")
    assert "Keep that node" not in fix


@pytest.mark.parametrize("kind", ["pending", "dark", "stuck"])
def test_room_is_advised_in_each_zone_that_some_trial_lacks_it_in(rehearse, kind):
    dump = Dump("a1", "b1").app("db", ["a1", "b1"], kind="StatefulSet", zones=["a", "b"])
    if kind == "stuck":
        dump.pdb("db")
    ((fix,),) = rehearse(dump, "--remove", "--trials=12").of(kind, "fix")
    assert sorted(re.findall(r"dd a node in zone (\w)", fix)) == ["a", "b"]


def test_the_quota_that_is_advised_is_enough(briefly):
    def with_a_quota_of(cpu):
        dump = Dump("a1", "a2").app("web", ["a1", "a1", "a2"]).pdb("web")
        return briefly(dump.quota({"requests.cpu": cpu}), "--node=a1")

    advised = re.search(r"team to requests.cpu=(\w+)", with_a_quota_of("2").json["advice"])[1]
    assert (advised, with_a_quota_of(advised).code) == ("4", 0)


def test_the_workloads_of_one_quota_are_advised_the_same_amount(briefly):
    def with_a_quota_of(cpu):
        dump = Dump("a1", "a2").app("web", ["a1", "a1"]).pdb("web")
        dump.app("api", ["a1", "a1"], cpu="500m").pdb("api")
        return briefly(dump.quota({"cpu": cpu}), "--node=a1")

    fixes = [fix for (fix,) in with_a_quota_of("1").of("stuck", "fix")]
    assert [re.search(r"team to cpu=(\w+)", fix)[1] for fix in fixes] == ["4", "4"]
    assert with_a_quota_of("4").code == 0


def test_a_pool_whose_upgrade_fails_comes_before_one_that_is_forced(briefly):
    dump = pool_of(GKE, "a1", "a2").node("b1", labels={EKS: "web"})
    dump.app("db", ["a1"]).pdb("db", maxUnavailable=0)
    dump.app("web", ["b1"]).pdb("web", maxUnavailable=0)
    assert briefly(dump).json["advice"].startswith("In the pool web, for pdb/web in shop")


def test_room_is_not_blamed_where_all_replicas_go_at_once(briefly):
    done = briefly(Dump("a1").app("web", ["a1", "a1"]))
    ((message,),) = done.of("dark", "message")
    assert "no PDB prevents that" in message


def test_ending_its_trials_early_does_not_change_the_search(briefly, monkeypatch):
    nodes = [f"a{number}" for number in range(8)]
    dump = Dump(*nodes).app("web", nodes, cpu="3").pdb("web", maxUnavailable=2)
    flags = ("--cordon-first", "--at-a-time=4")
    needed = briefly(dump, *flags).json["extra_nodes_needed"]
    monkeypatch.setattr(ForWantOfRoom, "is_exceeded_for_good", lambda *_: False)
    assert briefly(dump, *flags).json["extra_nodes_needed"] == needed > 1


def test_nobody_is_told_to_edit_pdbctls_own_pdb(briefly):
    marks = our_pdb("web", "Deployment/web", None)["metadata"]
    del marks["name"]
    dump = Dump("a1", "a2").app("web", ["a1", "a1"]).pdb("web", marks, maxUnavailable=2)
    ((fix,),) = briefly(dump, "--node=a1").of("dark", "fix")
    assert fix.startswith("Tighten the annotation, rule or setting")


def test_the_advice_names_every_limit_of_the_quota_that_is_too_low(briefly):
    dump = Dump("a1", "a2").app("web", ["a1"] * 4).quota({"pods": "2", "requests.cpu": "3"})
    ((fix,),) = briefly(dump, "--node=a1").of("pending", "fix")
    assert "pods=5" in fix
    assert "requests.cpu=5" in fix


def test_the_last_line_has_each_pools_own_answer(briefly):
    dump = Dump().node("a1", labels={GKE: "fixed"}).node("b1", labels={GKE: "full"})
    dump.app("db", ["a1", "a1"], pod={"nodeSelector": {HOST: "a1"}}).pdb("db")
    dump.app("web", ["b1", "b1"], pod={"nodeSelector": {GKE: "full"}}).pdb("web")
    text = " ".join(briefly(dump, "--extra-nodes=0", output="table").out.split())
    assert "1 for the pool full" in text
    assert "no number of them is enough for the pool fixed" in text
