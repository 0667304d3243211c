"""The record beside a watcher of all pods that the test keeps for itself."""

import signal

import pytest

from tests.cluster.history.conftest import assert_agrees
from tests.cluster.test_leader_election import SHORT_LEASE
from tests.sandbox.control_plane import free_port
from tests.sandbox.darkness import Darkness
from tests.sandbox.objects import job, pdb, selector
from tests.sandbox.proxy import Reply
from tests.sandbox.upgrader import Upgrader
from tests.sandbox.waiting import until
from tests.sandbox.webhook import evictions_go_to, surge_flags, wait_until_called


def test_a_rolling_upgrade_is_recorded_as_it_happened(plane, space, night):
    surging = night.app("cart", metadata={"annotations": {"pdbctl/surge": "true"}})
    database = night.app("db", start_up=2) | {"kind": "StatefulSet"}
    unprotected = night.app("batch", 2, metadata={"annotations": {"pdbctl/enabled": "false"}})
    port = free_port()
    controller = night.run(*surge_flags(plane, port), "--no-surge")
    night.start_on(
        night.node,
        night.app("admin", start_up=3),
        night.app("web", 3, 2),
        surging,
        database,
        unprotected,
    )
    space.wait_until_protected_and_evictable("web", "web-pdb-controller")
    assert not controller.logs("drain_started")  # those nodes had no pod to evict
    with evictions_go_to(plane, port, space.name):
        wait_until_called(plane.api, space.name, controller)
        darkness = Darkness(plane.api, space.name)
        upgrader = Upgrader(plane, space)
        pods = {}
        for node in night.nodes[:]:
            pods[node] = len(space.list("Pod", fieldSelector=f"spec.nodeName={node}"))
            night.nodes += upgrader.upgrade([node]).copies[-1:]
    drained = [(node, "drained", count, 0, False) for node, count in pods.items() if count]
    night.wait_until_recorded(len(drained))
    finished = night.report()["finished"]
    keys = ("node", "outcome", "pods_moved", "pods_left", "approximate")
    assert [tuple(map(drain.get, keys)) for drain in finished] == drained
    assert [tuple(map(line.get, keys)) for line in controller.logs("drain_finished")] == drained
    real_seconds = [upgrader.seconds[drain["node"]] for drain in finished]
    assert [drain["seconds"] for drain in finished] == pytest.approx(real_seconds, abs=2)
    assert_agrees(finished, darkness)
    assert {name for name, _ in darkness.outages} == {"admin", "db", "batch"}
    assert ("web-pdb-controller", "NoHeadroom") in [
        (block["pdb"], block["code"]) for block in finished[0]["blocks"]
    ]

    told = controller.logs("workload_dark", workload="admin", node=night.node)
    assert [line["cause"].split(", ")[::2] for line in told] == [
        ["Its only pod", f"was evicted from {night.node}."]
    ]
    recovered = controller.logs("workload_recovered")
    assert len(recovered) == len(darkness.outages)
    logged_seconds = sum(line["seconds"] for line in recovered)
    assert controller.metric("pdbctl_dark_seconds_total") == pytest.approx(logged_seconds)
    assert controller.metric("pdbctl_drains_total", outcome="drained") == len(drained)
    assert controller.metric("pdbctl_drain_duration_seconds_count") == len(drained)
    assert {line["event"] for line in controller.logs(node=night.node)} >= {
        "surge_started",
        "surge_finished",
    }
    until(
        lambda: (
            {event["involvedObject"]["name"] for event in space.events("WentDark")}
            == {"admin", "db", "batch"}
        )
    )
    about = f"reason=DrainFinished,involvedObject.name={night.node}"
    until(lambda: plane.api.list("Event", "default", fieldSelector=about))


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_new_leader_carries_on_and_records_each_drain_once(plane, space, night, new_proxy, how):
    night.start_on(
        night.node,
        night.app("early", start_up=10),
        night.app("late", start_up=2),
        night.app("held", start_up=0),
    )
    space.start(pdb("held", selector({"app": "held"}), minAvailable=1))
    flags = ("--leader-election", *SHORT_LEASE)
    leader = night.run(*flags)
    leader.wait_for("leadership_acquired")
    standby = night.run(*flags, kubeconfig=new_proxy().kubeconfig)
    standby.wait_for("standing_by")
    darkness = Darkness(plane.api, space.name)
    night.cordon(night.node)
    plane.api.really_evict(space.name, *space.pods("early"))
    until(lambda: [drain for drain in night.stored()["drains"] if "dark" in drain])
    leader.process.send_signal(how)
    plane.api.really_evict(space.name, *space.pods("late"))  # while nobody leads
    standby.wait_for("leadership_acquired")
    space.delete("Pod", *space.pods("held"))
    night.wait_until_recorded(1)
    (drain,) = night.report()["finished"]
    assert (drain["outcome"], drain["pods_moved"], drain["approximate"]) == ("drained", 3, False)
    assert_agrees([drain], darkness)
    assert not any(outage["approximate"] for outage in drain["dark"])
    assert [len(replica.logs("drain_started")) for replica in (leader, standby)] == [1, 0]
    assert [len(replica.logs("drain_finished")) for replica in (leader, standby)] == [0, 1]


def test_a_drain_that_ends_while_no_replica_runs_is_not_given_an_invented_length(night, proxy):
    night.start_on(night.node, night.app(start_up=0))
    first = night.run()
    night.cordon(night.node)
    first.wait_for("drain_started")
    assert first.stop() == 0
    night.uncordon(night.node)
    proxy.on("get", "configmaps", Reply(500), times=4)  # a new leader must not give up on it
    second = night.run()
    night.wait_until_recorded(1)
    (drain,) = night.report()["finished"]
    assert (drain["outcome"], drain["seconds"], drain["approximate"]) == ("cancelled", 0, True)
    assert not second.warnings()


def test_an_outage_is_followed_after_its_node_has_gone(plane, space, night):
    report = job("report", {})
    report["spec"]["template"]["spec"] |= night.app()["spec"]["template"]["spec"]
    night.start_on(
        night.node,
        night.app(start_up=0),
        night.app("old", start_up=0),
        night.app("idle", start_up=0),
        report,
    )
    controller = night.run()
    night.cordon(*night.nodes)
    controller.wait_for("drain_started")
    space.scale("idle", 0)  # which is no outage, and nor is the end of a Job's pod
    space.delete("Pod", *space.pods("report"))
    until(lambda: len(space.list("Pod")) == 2)
    plane.api.delete("Node", None, night.node)
    ended = controller.wait_for("drain_finished")
    assert (ended["outcome"], ended["pods_moved"], ended["pods_left"]) == ("node_deleted", 2, 2)
    for pod in (*space.pods("web"), *space.pods("old")):  # as Kubernetes' garbage collector would
        plane.api.patch("Pod", space.name, pod, {"status": {"phase": "Failed"}}, "/status")
        space.delete("Pod", pod, gracePeriodSeconds=0)
    until(lambda: len(night.stored()["drains"][0].get("dark", ())) == 2)
    assert controller.metric("pdbctl_dark_workloads") == 2
    assert [outage["seconds"] for outage in night.report()["finished"][0]["dark"]] == [None, None]
    assert "Still dark: 2 workloads" in night.drains().stdout
    space.delete("Deployment", "old")
    until(lambda: not space.pods("old"))  # or its pending pod could yet start
    night.uncordon(night.nodes[1])
    night.wait_until_recorded(1)
    assert {
        line["workload"]: line["removed"] for line in controller.logs("workload_recovered")
    } == {
        "web": False,
        "old": True,
    }
    assert controller.metric("pdbctl_dark_workloads") == 0
