"""Workloads whose selectors overlap, judged by dry-run evictions of the real pods."""

import pytest

from tests.cluster.helpers import PDBS, WEB, assert_never_doubled, protected_web, uid, wait_for_spec
from tests.sandbox.api import PDB
from tests.sandbox.objects import daemon_set, deployment, job, pod, selector, stateful_set
from tests.sandbox.proxy import LOSE_REPLY, WRITES, Reply
from tests.sandbox.waiting import until

APP = {"app": "web"}
CANARY = APP | {"track": "canary"}
HASH = ("pod-template-hash", "Exists")


def test_job_daemon_set_and_bare_pods_with_the_same_labels(space, start):
    start()
    space.start(
        job("running", APP),
        job("done", APP, "succeeded"),
        daemon_set("agent", APP),
        pod("bare", APP),
    )
    protected_web(space)
    assert set(space.evictions().values()) == {201}
    assert [name for name, budgets in space.coverage().items() if budgets] == space.pods("web")


def test_twins_share_one_pdb_and_can_scale_past_each_other(space, start, history, settle):
    controller = start("--max-unavailable=2")
    space.start(deployment("web-a", 3, APP), deployment("web-b", 2, APP))
    space.wait_until_protected_and_evictable("web", "web-a-pdb-controller")
    held = wait_for_spec(space, "web-a-pdb-controller", maxUnavailable=1)
    space.scale("web-a", 2)
    space.scale("web-b", 4)
    space.wait_until_quiet()
    settle(controller)
    assert list(map(uid, space.pdbs().values())) == [uid(held)]
    space.scale("web-a", 1)
    space.wait_until_protected_and_evictable("web", "web-b-pdb-controller")
    space.scale("web-a", 3)
    space.wait_until_quiet()
    settle(controller)
    assert (controller.reason("web-a"), controller.reason("web-b")) == ("SharedBudget", "Protected")
    assert_never_doubled(history(), space.list("Pod"))


def test_an_opted_out_twin_ends_the_sharing(space, start):
    controller = start()
    space.start(deployment("web"), deployment("web-b", 2, APP))
    space.wait_for_pdbs(WEB)
    space.annotate("Deployment", "web-b", {"pdbctl/enabled": "false"})
    controller.wait_for(action="removed", reason="SelectorOverlap")
    assert "Deployment/web-b" in until(lambda: space.events("SelectorOverlap"))[0]["message"]
    space.scale("web-b", 0)
    space.wait_for_pdbs(WEB)


def test_a_canary_gets_a_disjoint_pdb_through_rolling_updates(space, proxy, start, history):
    start()
    protected_web(space)
    refusals = proxy.on("update", PDBS, Reply(500), times=7)  # the narrowing is slow to land
    space.start(deployment("canary", 2, CANARY))
    space.wait_until_protected_and_evictable("canary", "canary-pdb-controller")
    assert refusals.hits == 7
    proxy.requests.clear()
    for name in ("web", "canary"):
        space.retemplate(name)
        space.wait_until_quiet()
        space.wait_until_protected_and_evictable(name, f"{name}-pdb-controller")
    assert not proxy.seen(WRITES)
    without_the_canary = selector(APP, HASH, ("track", "NotIn", "canary"))
    assert space.get(PDB, WEB)["spec"]["selector"] == without_the_canary
    pods = space.list("Pod")
    space.delete("Deployment", "canary")
    wait_for_spec(space, selector=selector(APP, HASH))
    assert_never_doubled(history(), pods)


def test_an_exclusion_outlasts_the_template_and_a_restart(space, proxy, start, settle):
    space.start(deployment("web"), deployment("canary", 2, {"track": "canary"}, APP))
    controller = start()
    space.wait_for_pdbs(WEB, "canary-pdb-controller")
    space.retemplate("canary", "unready", app="next")  # so the old pods stay
    until(lambda: len(space.pods("canary")) == 3)
    controller.stop()
    settle(start())
    assert all(len(budgets) == 1 for budgets in space.coverage().values())
    assert len(proxy.seen(WRITES, namespace=space.name)) == 2


def test_a_write_whose_reply_was_lost_still_takes_up_room(space, proxy, start, history):
    controller = start()
    with proxy.holding(PDBS):
        proxy.on("create", PDBS, LOSE_REPLY, times=1)
        unknown = proxy.on("get", PDBS, Reply(503))
        space.start(deployment("web"))
        until(lambda: unknown.hits)
        space.start(deployment("canary", 2, CANARY))
        controller.wait_for(workload="canary", reason="Protected")
        unknown.times = 0
    space.wait_until_protected_and_evictable("canary", "canary-pdb-controller")
    assert_never_doubled(history(), space.list("Pod"))


@pytest.mark.parametrize(
    ("name", "pdb"), [("db", "db-pdb-controller"), ("web", "web-statefulset-pdb-controller")]
)
def test_a_deployment_and_a_stateful_set_get_one_each(space, start, name, pdb):
    space.start(stateful_set(name, 2, APP), deployment("web"))
    start()
    space.wait_for_pdbs(WEB, pdb)
    space.wait_until_protected_and_evictable(f"{name}-0", pdb)
    assert sorted(space.coverage().values()) == sorted([[WEB], [WEB], [pdb], [pdb]])
    until(lambda: set(space.evictions().values()) == {201})


def test_pods_that_cannot_be_kept_out_mean_no_pdb(space, start):
    controller = start()
    protected_web(space, pod_labels={"tier": "front"})
    space.start(deployment("front", 2, {"tier": "front"}, APP))
    controller.wait_for(action="removed", reason="SelectorOverlap")
    controller.wait_for("reason_changed", workload="front", reason="SelectorOverlap")
    assert not space.pdbs()
    assert set(space.evictions().values()) == {201}
