"""A stuck drain is told, under a real `kubectl drain`. Other tests' nodes may be draining too."""

import json
import time

import pytest

from tests.cluster.helpers import WEB
from tests.flags import for_a_command
from tests.sandbox.api import PDB
from tests.sandbox.control_plane import free_port
from tests.sandbox.objects import deployment, pdb, selector
from tests.sandbox.proxy import Reply
from tests.sandbox.waiting import until
from tests.sandbox.webhook import evictions_go_to, surge_flags, wait_until_called

APP = {"app": "web"}
SHUT = pdb("web", selector(APP), maxUnavailable=0)
BLOCKED = "pdbctl_drain_blocked_seconds"


def shut(pool, replicas=2, budget=SHUT):
    pool.space.start(pool.app("web", replicas))
    pool.space.create(budget)
    until(lambda: pool.space.get(PDB, "web")["status"]["currentHealthy"] == replicas)


def series(controller, node):
    lines = controller.http("/metrics").data.decode().splitlines()
    return [line for line in lines if line.startswith(BLOCKED) and f'"{node}"' in line]


def test_a_permanent_block_is_told_as_check_tells_it_and_clears(plane, space, start, pool, cli):
    shut(pool)
    pool.grow()
    controller = start("--drain-patience=1h")
    with pool.draining() as drain:
        told = controller.wait_for("drain_blocked", node=pool.node)
        (found,) = cli("check", "--node", pool.node, "-o", "json", expect=1).json["findings"]
        for key in ("namespace", "code", "severity", "pods", "message", "commands"):
            assert told[key] == found[key]
        assert (told["pdb"], told["level"]) == ("web", "warning")
        assert found["fix"].startswith(told["fix"])
        assert controller.metric(BLOCKED, node=pool.node, pdb="web", code=told["code"]) > 0
        assert controller.metric("pdbctl_budget_blocking", namespace=space.name, pdb="web") == 1
        assert controller.metric("pdbctl_draining_nodes") >= 1
        about_node = f"involvedObject.name={pool.node},reason=DrainBlocked"
        (event,) = until(lambda: plane.api.list("Event", "default", fieldSelector=about_node))
        assert (event["type"], event["involvedObject"]["kind"]) == ("Warning", "Node")
        until(lambda: [event for event in space.events("DrainBlocked") if event["count"] > 1])
        space.patch(PDB, "web", {"spec": {"maxUnavailable": 2}})
        assert drain.wait(60) == 0
    assert controller.wait_for("drain_unblocked", node=pool.node, pdb="web")["seconds"] > 0
    assert len(controller.logs("drain_blocked", node=pool.node)) == 1
    assert not series(controller, pool.node)


@pytest.mark.parametrize(
    ("end", "outcome"), [("uncordon", "cancelled"), ("delete node", "node_deleted")]
)
def test_it_clears_with_the_node(start, pool, proxy, settle, end, outcome):
    shut(pool)
    controller = start()
    settle(controller)
    assert not [
        request for request in proxy.seen("list", "pods") if pool.node in str(request.query)
    ]
    pool.cordon(pool.node)
    controller.wait_for("drain_blocked", node=pool.node)
    pool.kubectl(*end.split(), pool.node)
    assert controller.wait_for("drain_unblocked", node=pool.node)["outcome"] == outcome
    assert not series(controller, pool.node)


def test_a_taint_with_no_cordon_and_a_namespace_out_of_scope(space, start, pool):
    shut(pool)
    controller = start(f"--exclude-namespaces={space.name}")
    pool.kubectl("taint", "node", pool.node, "karpenter.sh/disrupted:NoSchedule")
    assert controller.wait_for("drain_blocked", node=pool.node)["code"] == "NeverAllowsEviction"
    space.delete(PDB, "web")
    controller.wait_for("drain_unblocked", node=pool.node)


def test_our_own_pdb_with_no_room_for_the_replacement(space, start, pool):
    controller = start("--drain-patience=3s")
    space.start(pool.app("web", 3))
    space.wait_until_protected_and_evictable("web", WEB)
    with pool.draining():
        told = controller.wait_for("drain_blocked", node=pool.node)
        assert (told["pdb"], told["code"]) == (WEB, "NoHeadroom")
        assert "The scheduler says" in told["message"]
        assert "pdbctl/non-ready-ttl" in told["fix"]
        assert "lets its last pod go" in told["fix"]
        pool.grow()
        controller.wait_for("drain_unblocked", node=pool.node)


def test_a_paced_drain_is_never_told(space, start, pool, settle):
    """Six pods take 25 s at kubectl's pace, which is longer than the patience."""
    controller = start("--drain-patience=20s")
    space.start(pool.app("web", 6))
    space.wait_until_protected_and_evictable("web", WEB)
    pool.grow()
    assert "disruption budget" in pool.kubectl("drain", pool.node).stderr
    settle(controller)
    assert not controller.logs("drain_blocked", node=pool.node)


def test_a_held_eviction_is_told_only_once_surge_gives_up(plane, space, start, pool):
    shut(pool, 1, pdb("web", selector(APP), minAvailable=1))
    port = free_port()
    with evictions_go_to(plane, port, space.name):
        controller = start(*surge_flags(plane, port), "--surge-timeout=4s", "--drain-patience=0s")
        wait_until_called(plane.api, space.name, controller)
        with pool.draining():
            told = controller.wait_for("drain_blocked", node=pool.node)
            assert controller.wait_for("surge_failed")["timestamp"] < told["timestamp"]


def test_a_surge_that_never_starts_is_not_waited_for_without_end(plane, start, pool, cli):
    shut(pool, 1, pdb("web", selector(APP), minAvailable=1))
    pool.grow()
    never_called = surge_flags(plane, free_port())
    controller = start(*never_called, "--surge-timeout=1s", "--drain-patience=0s")
    with pool.draining():
        told = controller.wait_for("drain_blocked", node=pool.node)
    checked = cli(
        "check", *for_a_command(never_called), "--node", pool.node, "-o", "json", expect=1
    )
    (found,) = (finding for finding in checked.json["findings"] if finding["pods"])
    assert (told["severity"], told["commands"]) == ("temporary", [])
    assert told["message"] == found["message"]
    assert "read the drainer's output" in found["fix"], "a command has no probe to go by"


@pytest.mark.parametrize(
    ("mode", "severity"), [("ReadWriteMany", "temporary"), ("ReadWriteOnce", "permanent")]
)
def test_surge_is_counted_on_only_where_a_volume_can_be_shared(
    plane, space, start, pool, mode, severity
):
    space.start(pool.app("web", pod=space.mounting(mode)))
    space.create(pdb("web", selector(APP), minAvailable=1))
    until(lambda: space.get(PDB, "web")["status"]["currentHealthy"])
    controller = start(
        *surge_flags(plane, free_port()), "--surge-timeout=1s", "--drain-patience=0s"
    )
    pool.cordon(pool.node)
    assert controller.wait_for("drain_blocked", node=pool.node)["severity"] == severity


def test_many_overlaps_in_a_namespace_are_judged_together(space, start, pool, proxy):
    names = [f"app-{number}" for number in range(12)]
    space.start(*(pool.app(name) for name in names))
    space.create(pdb("all", {}), *(pdb(name, selector({"app": name})) for name in names))
    controller = start()
    pool.cordon(pool.node)
    controller.wait_for("drain_blocked", node=pool.node, code="MultipleBudgets", count=13)
    assert not proxy.seen("get", namespace=space.name)


def test_only_the_leader_tells(space, start, pool):
    shut(pool)
    flags = ("--leader-election", f"--lease-namespace={space.name}")
    leader = start(*flags)
    leader.wait_for("leadership_acquired")
    standby = start(*flags)
    standby.wait_for("standing_by")
    pool.cordon(pool.node)
    leader.wait_for("drain_blocked", node=pool.node)
    assert standby.logs("drain_blocked") == series(standby, pool.node) == []
    leader.stop()
    standby.wait_for("drain_blocked", node=pool.node)
    assert series(standby, pool.node)


def test_with_no_permission_for_nodes_it_warns_once_and_goes_on(space, start, proxy):
    refusals = proxy.on(("list", "watch"), "nodes", Reply(403, "Forbidden"))
    controller = start()
    space.start(deployment("web"))
    space.wait_for_pdbs(WEB)
    until(lambda: refusals.hits > 2)
    assert [line["event"] for line in controller.warnings()] == ["nodes_unavailable"]


def test_it_can_be_turned_off(start, proxy, settle):
    settle(start("--no-watch-drains"))
    assert not proxy.seen(("list", "watch"), "nodes")


def test_it_judges_by_the_windows_of_the_moment(plane, start, pool):
    shut(pool, 1, pdb("web", selector(APP), minAvailable=1))
    opens = time.strftime("%S %M %H * * *", time.gmtime(time.time() + 12))
    rule = {"name": "no-surge", "schedule": opens, "duration": "1h", "surge": False}
    controller = start(*surge_flags(plane, free_port()), f"--rules={json.dumps(rule)}")
    pool.cordon(pool.node)
    assert controller.wait_for("drain_blocked", node=pool.node)["severity"] == "permanent"


def test_a_pdb_has_a_series_only_while_it_allows_no_eviction(space, start, pool):
    shut(pool)
    space.create(pdb("selects-nothing", selector({"app": "none"}), maxUnavailable=0))
    controller = start()

    def blocking():
        lines = controller.http("/metrics").data.decode().splitlines()
        return [line for line in lines if line.startswith("pdbctl_budget_blocking{")]

    assert until(blocking) == [f'pdbctl_budget_blocking{{namespace="{space.name}",pdb="web"}} 1.0']
    assert controller.metric("pdbctl_blocking_budgets") == 1
    space.patch(PDB, "web", {"spec": {"maxUnavailable": 1}})
    until(lambda: not blocking())
    assert controller.metric("pdbctl_blocking_budgets") == 0
