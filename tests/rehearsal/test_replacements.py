"""Replacements that wait for a lower ordinal, a slot for a disk, or a webhook."""

import pytest

from tests.dumps import Dump
from tests.sandbox.objects import selector

STUCK = ("stuck", "certainty", "code", "workloads")
DARK = ("dark", "certainty", "workload", "stranded")
IN_TURN = ("--node=a1", "--node=a2")


@pytest.mark.parametrize(
    ("nodes", "broken", "is_ordered", "verdict"),
    [
        (["a3", "a1", "a2"], "db-0", True, "sticks"),
        (["a3", "a1", "a2"], "db-0", False, "finishes"),
        (["a1", "a2", "a3"], "db-2", True, "finishes"),
    ],
)
def test_an_ordered_set_waits_for_lower_ordinals(briefly, nodes, broken, is_ordered, verdict):
    dump = Dump("a1", "a2", "a3").ordered_set("db", nodes).crashing(broken)
    if not is_ordered:
        dump.find("StatefulSet", "db")["spec"]["podManagementPolicy"] = "Parallel"
    done = briefly(dump.pdb("db", maxUnavailable=2), *IN_TURN)
    assert done.json["verdict"] == verdict
    if verdict == "sticks":
        assert done.of(*STUCK, "fix") == [
            ("will", "NotReplaced", ["StatefulSet/db"], "Get pod/db-0 ready before the drain.")
        ]


@pytest.mark.parametrize(("slots", "verdict"), [(1, "sticks"), (3, "finishes")])
def test_a_node_with_cpu_may_have_no_slot_for_a_disk(briefly, slots, verdict):
    dump = Dump("a1", "a2").app("db", ["a1", "a1", "a2"], kind="StatefulSet", zones="aaa")
    done = briefly(dump.pdb("db").attach_limit("a2", slots), "--node=a1")
    assert done.json["verdict"] == verdict
    assert ("its limit on attached volumes" in done.out) == (verdict == "sticks")


def guarded(admit_on=("a1",), annotations=None, **webhook):
    """The policy engine goes with the first node, and web's PDB needs it on the second."""
    dump = Dump("a1", "a2", "a3").app("admit", admit_on, annotations=annotations or {})
    return dump.app("web", ["a2", "a2"]).pdb("web").webhook("admit", **webhook)


def test_a_webhook_that_guards_its_own_pods_never_comes_back(briefly):
    done = briefly(guarded(), *IN_TURN)
    assert (done.code, done.json["verdict"]) == (1, "sticks")
    assert done.of(*STUCK) == [("will", "NotReplaced", ["Deployment/web"])]
    assert "The webhook pods.example.com must approve" in done.json["stuck"][0]["message"]
    assert ("will", "Deployment/admit", True, None) in done.of(*DARK, "seconds")


@pytest.mark.parametrize(
    "webhook",
    [
        {"failurePolicy": "Ignore"},
        {"namespaceSelector": selector(None, ("kubernetes.io/metadata.name", "NotIn", "shop"))},
        {"namespaceSelector": selector({"policy": "on"})},
        {"objectSelector": selector(None, ("app", "NotIn", "admit"))},
        {"rules": []},
    ],
)
def test_a_webhook_that_lets_its_own_pods_in_is_down_only_briefly(briefly, webhook):
    done = briefly(guarded(**webhook), *IN_TURN)
    assert (done.code, done.json["verdict"]) == (0, "finishes")
    assert done.of(*DARK) == [("will", "Deployment/admit", False)]


def test_a_webhook_finds_a_namespace_by_its_labels(briefly):
    dump = guarded(namespaceSelector=selector({"policy": "on"}))
    dump.find("Namespace", "shop")["metadata"]["labels"] = {"policy": "on"}
    assert briefly(dump, *IN_TURN).json["verdict"] == "sticks"


def test_a_note_names_a_webhook_whose_pods_are_unknown(briefly):
    dump = guarded()
    assert "is taken to stay up" not in briefly(dump, *IN_TURN).err
    dump.items.remove(dump.find("Service", "admit"))
    assert "pods.example.com is taken to stay up" in briefly(dump, *IN_TURN).err


def test_a_note_tells_of_a_webhook_that_cannot_be_decoded(briefly):
    assert "configuration/admit cannot be decoded" in briefly(guarded(rules="all"), *IN_TURN).err


def test_match_conditions_make_it_a_doubt(briefly):
    done = briefly(guarded(matchConditions=[{"name": "some", "expression": "true"}]), *IN_TURN)
    assert done.json["verdict"] == "may_stick"
    assert done.of(*STUCK) == [("may", "NotReplaced", ["Deployment/web"])]


def test_surge_or_a_second_replica_keeps_the_webhook_up(briefly):
    with_surge = guarded(annotations={"pdbctl/surge": "true"})
    with_two = guarded(admit_on=["a1", "a1"]).pdb("admit")
    for dump in (with_surge, with_two):
        done = briefly(dump, *IN_TURN)
        assert (done.code, done.json["dark"]) == (0, [])


def test_a_dump_cannot_be_asked_and_names_who_enforces_pod_security(briefly):
    dump = Dump("a1", "a2").app("web", ["a1"])
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    dump.find("Namespace", "shop")["metadata"]["labels"] = labels
    (note,) = [note for note in briefly(dump).json["notes"] if "Pod Security" in note]
    assert "shop" in note
