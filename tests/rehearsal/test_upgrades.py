"""What a rehearsal says of small pools. tests/cluster/test_rehearsal.py holds it to real ones."""

import pytest

from pdbctl.model.values import format_time
from tests.dumps import CREATED, Dump
from tests.sandbox.objects import selector
from tests.sandbox.scenes import HOST, REQUIRED

SURGE = {"pdbctl/surge": "true"}
STUCK = ("stuck", "certainty", "code", "workloads")
DARK = ("dark", "certainty", "workload", "stranded")


def full_pool():
    """Nothing fits anywhere else, and each node has two pods of one PDB."""
    return Dump("a1", "a2").app("web", ["a1", "a1", "a2", "a2"], cpu="2").pdb("web")


def test_a_pool_with_room_finishes(rehearse):
    done = rehearse(
        Dump("a1", "a2").app("web", ["a1", "a1", "a2"]).pdb("web"), "--node=a1", "--node=a2"
    )
    report = done.json
    assert (done.code, report["verdict"], report["advice"], report["trials"]) == (
        0,
        "finishes",
        None,
        100,
    )
    assert (report["stuck"], report["dark"], report["extra_nodes_needed"]) == ([], [], 0)
    # Each wave takes a start-up of 5 s, and the last pod its grace period of 30 s.
    assert done.of("nodes", "name", "pods", "seconds") == [("a1", 2, 35), ("a2", 1, 40)]


def test_a_full_pool_sticks_until_it_has_an_extra_node(rehearse):
    done = rehearse(full_pool())
    assert (done.code, done.json["verdict"], done.json["extra_nodes_needed"]) == (1, "sticks", 1)
    assert done.of(*STUCK, "pdbs", "nodes") == [
        ("will", "NowhereToGo", ["Deployment/web"], ["web"], ["a1", "a2"])
    ]
    assert "1 by too little cpu" in done.json["stuck"][0]["message"]
    assert done.json["stuck"][0]["fix"] == "Add a node with 2 CPU free."
    for flag, needed in (("--extra-nodes=1", 1), ("--autoscaled", 0)):
        again = rehearse(full_pool(), flag)
        assert (again.code, again.json["stuck"], again.json["extra_nodes_needed"]) == (
            0,
            [],
            needed,
        )


def test_karpenters_nodes_are_autoscaled_by_default(rehearse):
    dump = full_pool()
    for name in ("a1", "a2"):
        dump.find("Node", name)["metadata"]["labels"]["karpenter.sh/nodepool"] = "default"
    assert (rehearse(dump).code, rehearse(dump, "--no-autoscaled").code) == (0, 1)


def test_more_nodes_at_a_time_need_more_extra_ones(rehearse):
    nodes = [f"a{number}" for number in range(6)]
    dump = Dump(*nodes).app("web", nodes, cpu="3").pdb("web")
    reports = [rehearse(dump, f"--at-a-time={count}").json for count in (1, 2, 4, 6)]
    needed = [report["extra_nodes_needed"] for report in reports]
    assert needed == [0, 1, 3, 5]  # the last pod may wait for a node without holding the drain


def test_what_depends_on_a_race_may_happen(rehearse):
    """There is room for one replacement, and the drain goes on only if web gets it."""
    dump = Dump("a1").node("a2", "1").app("web", ["a1", "a1"]).pdb("web").app("cart", ["a1"])
    done = rehearse(dump, "--node=a1")
    assert (done.code, done.json["verdict"]) == (1, "may_stick")
    assert done.of(*STUCK) == [("may", "NowhereToGo", ["Deployment/web"])]
    stuck = done.json["trials_stuck"]
    assert 25 <= stuck <= 75
    assert f"(it did in {stuck} of 100 trials)" in rehearse(dump, "--node=a1", output="table").out


def test_the_same_input_gives_the_same_output(rehearse):
    dump = Dump("a1", "a2", "b1").app("web", ["a1", "a2"] * 3).pdb("web").app("cart", ["b1"], "3")
    done = rehearse(dump)
    assert rehearse(dump).out == done.out
    dump.items.reverse()
    assert rehearse(dump).out == done.out


def test_cordoning_first_takes_the_room_of_the_old_nodes_away(rehearse):
    dump = Dump("a1", "a2").app("web", ["a1", "a1"]).pdb("web")
    assert (rehearse(dump).code, rehearse(dump, "--cordon-first").code) == (0, 1)


def test_removed_nodes_are_not_replaced(rehearse):
    dump = (
        Dump("a1", "a2")
        .node("b1", labels={"pool": "new"})
        .app("web", ["a1", "a2"], cpu="3")
        .pdb("web")
    )
    done = rehearse(dump, "-l", "pool=old", "--remove")
    assert done.of("nodes", "name") == [("a1",), ("a2",)]
    assert (done.code, done.of("pending", "certainty", "code")) == (1, [("will", "NowhereToGo")])
    assert ("will", "NowhereToGo") in done.of("notices", "certainty", "code")
    assert "NowhereToGo" not in rehearse(dump, "-l", "pool=old").out
    table = rehearse(dump, "-l", "pool=old", "--remove", output="table").out
    assert table.splitlines()[1] == "Afterwards, 1 workload will lack a pod."


def test_a_copy_runs_the_same_daemon_sets(rehearse):
    dump = Dump("a1").app("web", ["a1"] * 3).pdb("web").app("big", ["a1"], cpu="0")
    dump.app("agent", ["a1"], cpu="3", kind="DaemonSet")
    assert rehearse(dump, "--extra-nodes=1").of(*STUCK) == [
        ("will", "NowhereToGo", ["Deployment/web"])
    ]
    dump.items.pop()
    assert rehearse(dump, "--extra-nodes=1").code == 0


def test_a_volume_strands_its_pod_until_its_zone_has_a_node(rehearse):
    dump = Dump("a1", "b1").app("db", ["a1"], kind="StatefulSet", zones="a")
    done = rehearse(dump)
    assert (done.code, done.of(*DARK)) == (0, [("will", "StatefulSet/db", True)])
    assert "add a node in zone a with 1 CPU free." in done.json["dark"][0]["fix"]
    assert done.json["extra_nodes_needed"] == 1
    again = rehearse(dump, "--extra-nodes=1", "--fail-on=dark")
    assert (again.code, again.of(*DARK)) == (1, [("will", "StatefulSet/db", False)])


def test_no_number_of_nodes_helps_pods_that_are_pinned_to_one(rehearse):
    pinned = {"nodeSelector": {HOST: "a1"}}
    done = rehearse(Dump("a1", "a2").app("web", ["a1", "a1"], pod=pinned).pdb("web"))
    assert (done.json["verdict"], done.json["extra_nodes_needed"]) == ("sticks", None)
    assert "because of its node selector" in done.json["advice"]
    assert done.json["dark"][0]["message"].startswith("It goes dark if its stuck drain is forced.")


def test_a_hard_spread_counts_the_cordoned_node(rehearse):
    spread = {"maxSkew": 1, "topologyKey": HOST, "labelSelector": selector({"app": "web"})}

    def verdict(**more):
        pod = {"topologySpreadConstraints": [spread | more]}
        dump = Dump("a1", "a2", "a3").app("web", ["a1", "a2", "a3"] * 2, cpu="0", pod=pod)
        return rehearse(dump.pdb("web")).json["verdict"]

    assert (verdict(), verdict(nodeTaintsPolicy="Honor")) == ("sticks", "finishes")


@pytest.mark.parametrize(
    ("app", "says"),
    [
        ({}, None),
        ({"annotations": {}}, "It has one ready pod."),
        ({"cpu": "3"}, "Its surge fails, since the replacement fits no node"),
        ({"start_up": 601}, "it took 10m1s to start and the timeout is 10m."),
        ({"start_up": 601, "annotations": SURGE | {"pdbctl/surge-timeout": "11m"}}, None),
        (
            {"pod": {"volumes": [{"persistentVolumeClaim": {"claimName": "own"}}]}},
            "Surge won't move it (ExclusiveVolume)",
        ),
        (
            {
                "pod": {
                    "affinity": {
                        "podAntiAffinity": {
                            REQUIRED: [
                                {"labelSelector": selector({"app": "cart"}), "topologyKey": "pool"}
                            ]
                        }
                    }
                }
            },
            "by anti-affinity",
        ),
    ],
)
def test_surge_saves_a_lone_replica_only_if_its_replacement_starts_in_time(rehearse, app, says):
    dump = Dump("a1").node("a2", "2").app("cart", ["a1"], **{"annotations": SURGE} | app)
    found = rehearse(dump, "--node=a1").json["dark"]
    if says is None:
        assert found == []
    else:
        (outage,) = found
        assert says in outage["message"]


def test_a_spot_node_shortens_a_surge(rehearse):
    dump = Dump("a2").node("a1", labels={"karpenter.sh/capacity-type": "spot"})
    dump.app("cart", ["a1"], start_up=100, annotations=SURGE)
    (dark,) = rehearse(dump, "--node=a1").json["dark"]
    assert "the timeout is 1m30s" in dark["message"]


@pytest.mark.parametrize(("replicas", "required"), [(3, 3), (1, 1), (1, 2)])
def test_surge_gets_past_a_pdb_that_allows_nothing(rehearse, replicas, required):
    def pool(**metadata):
        return (
            Dump("a1", "a2")
            .app("web", ["a1"] * replicas, **metadata)
            .pdb("web", minAvailable=required)
        )

    assert rehearse(pool()).of(*STUCK) == [("will", "NeverAllowsEviction", ["Deployment/web"])]
    assert rehearse(pool()).json["extra_nodes_needed"] == 0
    done = rehearse(pool(annotations=SURGE))
    assert (done.json["verdict"], done.json["dark"]) == ("finishes", [])


def test_an_operators_hold_is_taken_to_be_released(rehearse):
    owned = {
        "ownerReferences": [{"apiVersion": "example.com/v1", "kind": "Database", "name": "db"}]
    }
    done = rehearse(
        Dump("a1", "a2")
        .app("db", ["a1", "a2"], kind="StatefulSet")
        .pdb("db", owned, minAvailable=2)
    )
    assert (done.code, done.json["dark"]) == (0, [])
    assert done.of("notices", "code", "pdbs", "nodes") == [("HeldByOperator", ["db"], ["a1", "a2"])]


def test_a_node_that_outlasts_the_limit_names_each_late_workload(rehearse):
    dump = (
        Dump("a1", "a2", cpu="9")
        .app("slow", ["a1"] * 4, start_up=300)
        .pdb("slow")
        .app("quick", ["a1"] * 2)
        .pdb("quick")
    )
    dump.app("queue", ["a1"], pod={"terminationGracePeriodSeconds": 1000})
    done = rehearse(dump, "--node=a1", "--drain-timeout=15m")
    assert (done.code, done.json["verdict"], done.json["nodes"][0]["seconds"]) == (
        1,
        "sticks",
        1000,
    )
    assert done.of(*STUCK) == [
        ("will", "TooSlow", ["Deployment/queue"]),
        ("will", "TooSlow", ["Deployment/slow"]),
    ]
    assert "15m30s" in done.json["stuck"][1]["message"]
    assert rehearse(dump, "--node=a1", "--drain-timeout=17m").code == 0


def test_a_stall_of_today_sticks_and_a_pod_that_is_not_ready_stays_so(rehearse):
    dump = Dump("a1", "a2").app("web", ["a1", "a2"]).pdb("web").app("old", ["a1"])
    dump.crashing("web-1").taken_after(3600)
    dump.find("Pod", "old-0")["metadata"] |= {
        "deletionTimestamp": "2026-01-01T00:00:00Z",
        "finalizers": ["a/b"],
    }
    found = rehearse(dump).of(*STUCK)
    assert [code for _, code, _ in found] == ["NoHeadroom", "StuckTerminating"]


def test_replicas_under_no_pdb_go_dark_together(rehearse):
    (dark,) = rehearse(Dump("a1", "a2").app("web", ["a1", "a1"])).json["dark"]
    assert (dark["certainty"], "no PDB prevents that" in dark["message"]) == ("will", True)


def test_a_pod_that_sets_its_node_is_lost_with_it(rehearse):
    done = rehearse(Dump("a1", "a2").app("web", ["a1"], pod={"nodeName": "a1"}))
    assert done.of(*DARK) == [("will", "Deployment/web", True)]
    assert [code for (code,) in done.of("notices", "code")] == ["ComesBack", "NowhereToGo"]


def test_pods_that_no_copy_would_take_do_not_wake_each_other_for_ever(rehearse):
    apart = {"labelSelector": selector({"app": "agent"}), "topologyKey": HOST}
    pod = {"affinity": {"podAntiAffinity": {REQUIRED: [apart]}}, "nodeSelector": {HOST: "a1"}}
    dump = Dump("a1").app("db", ["a1", "a1"], kind="StatefulSet", pod=pod)
    assert rehearse(dump, "--autoscaled").of(*DARK) == [("will", "StatefulSet/db", True)]


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet"])
@pytest.mark.parametrize(
    ("age", "node", "restarts", "verdict"),
    [
        (6, "a2", 0, "finishes"),
        (6, "", 0, "finishes"),
        (6, "a2", 1, "sticks"),
        (3600, "a2", 0, "sticks"),
        (3600, "", 0, "sticks"),  # it has a gate, or another scheduler
    ],
)
def test_only_a_pod_that_has_just_begun_is_taken_to_turn_ready(
    rehearse, kind, age, node, restarts, verdict
):
    dump = Dump("a1", "a2").app("web", ["a1", node], kind=kind).pdb("web").taken_after(age)
    status = {"phase": "Pending", "containerStatuses": [{"restartCount": restarts}]}
    dump.find("Pod", "web-1")["status"] = status
    assert rehearse(dump, "--node=a1").json["verdict"] == verdict


def test_a_pod_that_was_stopping_when_the_dump_was_made_goes_and_is_made_again(rehearse):
    dump = Dump("a1", "a2").app("db", ["a1", "a2"], kind="StatefulSet").pdb("db").taken_after(900)
    stopping = {"deletionTimestamp": format_time(CREATED + 920), "deletionGracePeriodSeconds": 30}
    dump.find("Pod", "db-1")["metadata"] |= stopping
    assert (rehearse(dump).json["verdict"], rehearse(dump).json["dark"]) == ("finishes", [])


def test_a_stuck_pod_hides_no_slow_one(rehearse):
    dump = Dump("a1", "a2").app("web", ["a1", "a1"]).pdb("web", minAvailable=2)
    dump.app("queue", ["a1"], pod={"terminationGracePeriodSeconds": 1000})
    found = rehearse(dump, "--drain-timeout=15m").of(*STUCK)
    assert [code for _, code, _ in found] == ["NeverAllowsEviction", "TooSlow"]


def test_an_upgrade_that_lacks_room_is_never_told_that_fewer_nodes_would_do(rehearse):
    """With one extra node in each zone, `cart` may take the room that `db` needs in its own."""
    order = ("b1", "a1", "a2", "b2")
    dump = Dump(*order).app("db", ["a1"], cpu="3", zones="a").app("cart", ["b1"], cpu="2")
    report = rehearse(dump, "--platform=eks", *(f"--node={node}" for node in order)).json
    assert report["extra_nodes_needed"] == 3
    assert "start 1 more node in another node group" in report["advice"]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--extra-nodes=2"], [("may", "Deployment/web")]),
        (["--extra-nodes=1"], []),
        (["--extra-nodes=2", "--platform=eks"], []),
    ],
)
def test_only_a_wait_between_drains_saves_a_workload_with_no_pdb(briefly, flags, expected):
    dump = Dump("a1", "a2").app("web", ["a1", "a2"], start_up=45)
    assert briefly(dump, "--cordon-first", *flags).of("dark", "certainty", "workload") == expected
