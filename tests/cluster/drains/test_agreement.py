"""The controller judges from its caches, and must say what `check` says from the cluster."""

import pytest

from tests.sandbox.api import PDB
from tests.sandbox.objects import manifest, pdb, pod, selector
from tests.sandbox.proxy import Reply
from tests.sandbox.waiting import until

APP = {"app": "web"}


def counted(space, budget, healthy):
    space.create(budget)
    until(lambda: space.get(PDB, budget["metadata"]["name"])["status"]["currentHealthy"] == healthy)


def assert_check_agrees(cli, told):
    checked = cli("check", "--node", told["node"], "-o", "json", expect=1).json["findings"]
    (found,) = (finding for finding in checked if finding["pods"])
    for key in ("code", "severity", "pods", "message", "commands"):
        assert told[key] == found[key]
    assert found["fix"].startswith(told["fix"])


def autoscaled_from_three_to_two(space, pool):
    """With a bare pod beside them, only an integer minAvailable can count the PDB's pods."""
    space.start(pool.app("web", 3), pod("bare", APP, nodeName=pool.node))
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    scaling = {"scaleTargetRef": target, "minReplicas": 2, "maxReplicas": 5}
    space.create(manifest("HorizontalPodAutoscaler", "web", scaling))
    counted(space, pdb("web", selector(APP), minAvailable=4), 4)
    pool.grow()
    pool.cordon(pool.node)


def test_the_fix_holds_at_an_autoscalers_minimum(space, pool, release, start_as_installed, cli):
    autoscaled_from_three_to_two(space, pool)
    release.install()
    told = start_as_installed().wait_for("drain_blocked", node=pool.node)
    assert ('"minAvailable":2' in told["commands"][0], told["notes"]) == (True, [])
    assert_check_agrees(cli, told)


@pytest.mark.parametrize("status", [403, 503])
def test_where_it_cannot_list_autoscalers_it_says_so(space, pool, start, proxy, status):
    autoscaled_from_three_to_two(space, pool)
    proxy.on("list", "horizontalpodautoscalers", Reply(status))
    told = start().wait_for("drain_blocked", node=pool.node)
    assert '"minAvailable":3' in told["commands"][0]
    assert "horizontalpodautoscalers may not be listed" in told["notes"][0]


def test_it_counts_a_pdbs_pods_on_other_nodes_with_no_list_of_its_own(
    space, pool, start, proxy, cli
):
    space.start(pool.app("web", 2))
    here = sorted(space.pods("web"))
    away = pool.grow()
    elsewhere = {"nodeName": away}
    space.start(pool.app("other", 2, pod=elsewhere), pod("far", APP, **elsewhere))
    counted(space, pdb("web", selector(APP), minAvailable=3), 3)
    counted(space, pdb("other", selector({"app": "other"}), maxUnavailable=0), 2)
    controller = start()
    pool.cordon(pool.node)
    told = controller.wait_for("drain_blocked", node=pool.node)
    assert (told["pdb"], told["pods"]) == ("web", here)
    assert "has 3 at best" in told["message"], "it missed the pod on the other node"
    assert [line["pdb"] for line in controller.logs("drain_blocked", namespace=space.name)] == [
        "web"
    ]
    assert proxy.narrow_lists_of_pods() == []
    assert_check_agrees(cli, told)


def test_it_finds_a_rollout_by_the_workloads_pods_outside_the_pdb(space, pool, start, cli):
    strategy = {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}
    web = pool.app("web", 2, metadata={"pod_labels": {"version": "1"}}, strategy=strategy)
    space.start(web)
    counted(space, pdb("old", selector({"version": "1"}), minAvailable=2), 2)
    space.retemplate("web", "unready", version="2")
    until(lambda: len(space.pods("web")) == 3)
    pool.grow()
    pool.cordon(pool.node)
    told = start("--drain-patience=0s").wait_for("drain_blocked", node=pool.node)
    assert (told["code"], told["severity"]) == ("NoHeadroom", "temporary")
    assert_check_agrees(cli, told)
