"""ResourceQuotas in a rehearsal: a lowered one refuses a replacement, and a full one a surge."""

import json

import pytest

from tests.dumps import Dump

SURGE = {"pdbctl/surge": "true"}
STUCK = ("stuck", "certainty", "code")
REFUSED = [("will", "NotReplaced")]
AMOUNTS = {"requests": {"cpu": "1", "memory": "1Gi"}, "limits": {"cpu": "2", "memory": "1Gi"}}


def web(**pod):
    """Its PDB waits for the first of two replacements."""
    containers = [{"name": "main", "image": "example", "resources": AMOUNTS}]
    return (
        Dump("a1", "a2").app("web", ["a1", "a1"], pod={"containers": containers} | pod).pdb("web")
    )


def in_class(operator, *values):
    scope = {"scopeName": "PriorityClass", "operator": operator, "values": list(values)}
    return {"scopeSelector": {"matchExpressions": [scope]}}


@pytest.mark.parametrize(
    ("resource", "lowered", "just_enough"),
    [
        ("pods", "1", "2"),
        ("count/pods", "1", "2"),
        ("cpu", "1500m", "2"),
        ("requests.memory", "1Gi", "2Gi"),
        ("limits.cpu", "3", "4"),
    ],
)
def test_a_lowered_quota_refuses_the_replacement(briefly, resource, lowered, just_enough):
    done = briefly(web().quota({resource: lowered}), "--node=a1")
    assert (done.code, done.json["verdict"], done.of(*STUCK)) == (1, "sticks", REFUSED)
    assert f"exceeded quota: team, requested: {resource}=" in done.json["stuck"][0]["message"]
    assert "Raise the ResourceQuota team" in done.json["advice"]
    assert briefly(web().quota({resource: just_enough}), "--node=a1").code == 0


@pytest.mark.parametrize(
    ("scope", "expected"),
    [
        ({"scopes": ["NotBestEffort"]}, REFUSED),
        ({"scopes": ["BestEffort"]}, []),
        ({"scopes": ["NotTerminating"]}, REFUSED),
        ({"scopes": ["Terminating"]}, []),
        ({"scopes": ["CrossNamespacePodAffinity"]}, []),
        (in_class("In", "gold"), REFUSED),
        (in_class("In", "silver"), []),
        (in_class("NotIn", "gold"), []),
    ],
)
def test_a_quota_counts_only_within_its_scopes(briefly, scope, expected):
    dump = web(priorityClassName="gold").quota({"pods": "1"}, **scope)
    assert briefly(dump, "--node=a1").of(*STUCK) == expected


@pytest.mark.parametrize(("resource", "expected"), [("count/pods", REFUSED), ("pods", [])])
def test_a_finished_pod_counts_only_as_an_object(briefly, resource, expected):
    dump = web().pods_of("batch/v1", "Job", "report", ["a2"]).quota({resource: "2"})
    dump.find("Pod", "report-0")["status"] = {"phase": "Succeeded"}
    assert briefly(dump, "--node=a1").of(*STUCK) == expected


@pytest.mark.parametrize(("pods", "seconds"), [("1", 35), ("2", 5)])
def test_a_terminating_pod_counts_until_it_has_gone(briefly, pods, seconds):
    dump = Dump("a1", "a2").app("web", ["a1"]).quota({"pods": pods})
    assert briefly(dump, "--node=a1").of("dark", "stranded", "seconds") == [(False, seconds)]


def test_a_quota_may_refuse_a_pod_that_does_not_state_its_resource(briefly):
    dump = Dump("a1", "a2").app("web", ["a1", "a1"]).pdb("web").quota({"limits.memory": "9Gi"})
    done = briefly(dump, "--node=a1")
    assert done.of(*STUCK) == [("may", "NotReplaced")]
    assert "to state limits.memory" in done.json["stuck"][0]["message"]
    assert briefly(web().quota({"limits.memory": "9Gi"}), "--node=a1").code == 0


def test_a_manifest_may_raise_the_quota(briefly, tmp_path):
    fix = tmp_path / "fix.json"
    fix.write_text(json.dumps(Dump().quota({"pods": "2"}).find("ResourceQuota", "team")))
    dump = web().quota({"pods": "1"})
    dump.find("ResourceQuota", "team")["metadata"] |= {"uid": "1", "resourceVersion": "1"}
    assert briefly(dump, "--node=a1").code == 1
    assert briefly(dump, "--node=a1", "-f", fix).code == 0


@pytest.mark.parametrize(("pods", "verdict"), [("1", "sticks"), ("2", "finishes")])
def test_a_full_quota_defeats_surge(briefly, pods, verdict):
    dump = Dump("a1", "a2").app("web", ["a1"], annotations=SURGE).pdb("web", minAvailable=1)
    done = briefly(dump.quota({"pods": pods}), "--node=a1")
    assert done.json["verdict"] == verdict
    assert ("exceeded quota" in done.out) == (verdict == "sticks")


@pytest.mark.parametrize("has_a_pdb", [False, True])
@pytest.mark.parametrize(("pods", "is_advised"), [("1", False), ("2", True)])
def test_surge_is_advised_only_where_the_quota_has_room(briefly, has_a_pdb, pods, is_advised):
    dump = Dump("a1", "a2").app("web", ["a1"]).quota({"pods": pods})
    if has_a_pdb:
        dump.pdb("web", minAvailable=1)
    assert ("pdbctl/surge" in briefly(dump, "--node=a1").out) == is_advised


def test_a_later_pod_may_take_the_room_of_one_that_backs_off(rehearse):
    """Only one fits the quota. web is waiting already when db's pod goes, and its next is made."""
    dump = Dump("a1", "a2", "a3").app("web", ["a1"]).app("db", ["a2"], kind="StatefulSet")
    done = rehearse(dump.quota({"pods": "1"}), "--node=a1", "--node=a2")
    assert sorted(done.of("pending", "certainty", "workloads")) == [
        ("may", ["Deployment/web"]),
        ("may", ["StatefulSet/db"]),
    ]


def test_the_going_of_its_own_pod_ends_a_controllers_back_off(rehearse):
    dump = Dump("a1", "a2").quota({"pods": "2"})
    dump.app("api", ["a1"], pod={"terminationGracePeriodSeconds": 590})
    dump.app("web", ["a1"], pod={"terminationGracePeriodSeconds": 600})
    done = rehearse(dump, "--node=a1", "--trials=2")
    assert max(seconds for (seconds,) in done.of("dark", "seconds")) == 605
