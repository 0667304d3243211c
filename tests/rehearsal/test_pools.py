"""Finding each node's platform and pool, and giving each pool its own verdict."""

import pytest

from tests.dumps import AKS, EKS, GKE, KARPENTER, Dump, pool_of

OPENSHIFT = {"machineconfiguration.openshift.io/currentConfig": "rendered-big-worker-1f2e"}


def with_a_pod(dump):
    """A dump with no pod at all is refused."""
    return dump.app("idle", ["a1"]).unschedulable("idle-0")


def two_pools():
    """Only the pool `tight` lacks room for the pods of its drained node."""
    dump = Dump().node("a1", labels={EKS: "calm"})
    dump.node("a2", labels={"pool": "tight"}).node("a3", labels={"pool": "tight"})
    dump.app("web", ["a2", "a2", "a3", "a3"], cpu="2", pod={"nodeSelector": {"pool": "tight"}})
    return dump.pdb("web").app("lone", ["a1"], pod={"nodeSelector": {"pool": "old"}})


def test_each_node_is_in_the_pool_that_its_marks_show(briefly):
    dump = Dump("plain1", "plain2", "openshift").annotated("Node", "openshift", OPENSHIFT)
    dump.node("eks", labels={EKS: "main"}).node("gke", labels={GKE: "main"})
    dump.node("aks", labels={AKS: "system"})
    dump.node("both", labels={EKS: "main", KARPENTER: "batch"})
    assert briefly(with_a_pod(dump)).of("pools", "name", "platform", "nodes") == [
        ("", "kubectl", ["plain1", "plain2"]),
        ("batch", "karpenter", ["both"]),
        ("big-worker", "in-place", ["openshift"]),
        ("main", "eks", ["eks"]),
        ("main", "gke", ["gke"]),
        ("system", "aks", ["aks"]),
    ]


def test_the_flag_overrides_the_labels(briefly):
    dump = with_a_pod(Dump().node("a1", labels={EKS: "one"}).node("a2", labels={EKS: "two"}))
    in_place = briefly(dump, "--platform=in-place")
    assert in_place.of("pools", "name", "platform") == [("one", "in-place"), ("two", "in-place")]
    assert briefly(dump, "--platform=kubectl").of("pools", "nodes") == [(["a1", "a2"],)]


def test_the_worst_pool_gives_the_verdict_and_the_largest_need(briefly):
    done = briefly(two_pools())
    assert done.of("pools", "name", "verdict", "extra_nodes_needed") == [
        ("", "sticks", 1),
        ("calm", "finishes", 1),
    ]
    assert (done.code, done.json["verdict"], done.json["extra_nodes_needed"]) == (1, "sticks", 1)
    assert done.json["advice"].startswith("In the unnamed pool, upgrade with")
    assert done.json["advice"].endswith("so rehearse this one alone, with -l.")
    assert ("calm", "Deployment/lone") in done.of("dark", "pool", "workload")
    assert done.of("stuck", "pool", "pdbs") == [("", ["web"])]


def test_no_number_of_extra_nodes_is_enough_if_none_is_for_one_pool(briefly):
    dump = pool_of(EKS, "a1").node("a2")
    dump.app("web", ["a2", "a2"], pod={"nodeSelector": {"disk": "gone"}}).pdb("web")
    done = briefly(dump)
    assert done.of("pools", "extra_nodes_needed") == [(None,), (0,)]
    assert done.json["extra_nodes_needed"] is None


def test_the_table_opens_with_a_line_for_each_pool_unless_no_node_has_a_platform(briefly):
    words = " ".join(briefly(two_pools(), output="table").out.split())
    assert words.startswith(
        "The unnamed pool (2 nodes, kubectl) sticks. Assumed: 0 extra nodes, 1 at a time, "
        "a blocked drain is forced. Pool calm (1 node, eks) finishes."
    )
    plain = briefly(with_a_pod(Dump("a1")), output="table")
    assert plain.out.startswith("The upgrade of 1 node finishes")


def test_named_nodes_are_one_upgrade_in_their_order(briefly):
    dump = with_a_pod(Dump().node("a1", labels={EKS: "one"}).node("a2", labels={EKS: "two"}))
    done = briefly(dump, "--node=a2", "--node=a1")
    assert done.of("pools", "platform", "nodes") == [("eks", ["a2", "a1"])]


@pytest.mark.parametrize(
    ("flags", "assumed"),
    [
        ("kubectl", "0 extra nodes, 1 at a time, a blocked drain is forced"),
        ("in-place", "0 extra nodes, 1 at a time, a blocked drain waits"),
        ("eks", "3 extra nodes, 1 at a time, all cordoned first, a blocked drain fails at 15m"),
        ("gke", "1 extra node, 1 at a time, a blocked drain is forced at 1h"),
        ("aks", "2 extra nodes, 2 at a time, a blocked drain fails at 30m"),
        ("karpenter", "new nodes as the pods need, 2 at a time, a blocked drain waits"),
        ("cluster-autoscaler", "1 at a time, a blocked drain fails at 2m"),
        ("eks --no-cordon-first", "3 extra nodes, 1 at a time, a blocked drain fails at 15m"),
        ("gke --extra-nodes=25%", "3 extra nodes, 3 at a time, a blocked drain is forced at 1h"),
        ("gke --extra-nodes=0", "0 extra nodes, 1 at a time, a blocked drain is forced at 1h"),
        ("aks --at-a-time=50%", "2 extra nodes, 6 at a time, a blocked drain fails at 30m"),
        ("aks --at-a-time=0%", "2 extra nodes, 1 at a time, a blocked drain fails at 30m"),
        ("aks --drain-timeout=2h", "2 extra nodes, 2 at a time, a blocked drain fails at 2h"),
    ],
)
def test_a_flag_overrides_only_its_part_of_the_row(rehearse, flags, assumed):
    eleven_nodes = Dump(*(f"{'abc'[number % 3]}{number}" for number in range(11)))
    done = rehearse(with_a_pod(eleven_nodes), "--trials=1", "--platform", *flags.split())
    assert done.of("pools", "assumed") == [(assumed,)]
