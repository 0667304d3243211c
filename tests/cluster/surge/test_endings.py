"""Every surge ends, and leaves no detached pod behind."""

import json
import time

import pytest

from pdbctl.model.values import format_time, parse_time
from tests.sandbox.kubelet import STATE
from tests.sandbox.objects import manifest, pdb, selector
from tests.sandbox.waiting import until
from tests.sandbox.webhook import answering, registered

SOON = "--surge-timeout=4s"
NEEDS_ONE = pdb("theirs", selector({"app": "web"}), minAvailable=1)


def controller_of(pod):
    (owner,) = pod["metadata"]["ownerReferences"]
    return owner["kind"], owner["uid"], pod["metadata"]["labels"]["pod-template-hash"]


def test_at_the_deadline_it_may_go_but_serves_on_until_its_replacement_is_available(shop, space):
    pod = shop.open(SOON)
    shop.hold_the_replacement(pod)
    new = shop.replacement_of(pod)
    failed = shop.event("SurgeFailed")
    assert (failed["type"], "were unschedulable" in failed["message"]) == ("Warning", True)
    assert shop.controller.wait_for("surge_failed")["undone"] is False
    assert shop.controller.metric("pdbctl_surges_total", result="failed") == 1
    assert shop.controller.metric("pdbctl_surge_failing", namespace=space.name, workload="web")
    assert (space.detached(), sorted(space.pods())) == ([pod], sorted([pod, new]))
    shop.grow()
    shop.event("SurgeFinished")
    shop.wait_until_closed()
    assert (shop.went_dark(), space.pods()) == ([], [new])


def test_a_real_drain_with_no_room_goes_on_at_the_deadline(shop):
    pod = shop.open(SOON)
    shop.cordon(*shop.nodes)
    assert "has started a replacement" in shop.drain(shop.node_of(pod))
    assert shop.event("SurgeFailed")


def test_a_replacement_that_gets_a_node_only_after_the_deadline_gets_one_more_timeout(shop, space):
    pod = shop.open("--surge-timeout=6s")
    shop.hold_the_replacement(pod)
    new = shop.replacement_of(pod)
    space.set_state(new, "unready")
    space.annotate("Pod", new, {"sandbox/start-up-seconds": "3600"})
    shop.controller.wait_for("surge_failed")
    shop.grow()
    until(lambda: shop.pod(new)["spec"].get("nodeName"), every=0.02)
    assert shop.evict(pod) == 429
    assert "not become available" in shop.controller.wait_for("surge_failed", count=2)["message"]
    assert (len(shop.controller.logs("surge_extended")), shop.evict(pod)) == (1, 201)


def test_once_a_node_is_added_a_stuck_drain_ends_with_no_outage(shop, space):
    pod = shop.open(SOON, "--drain-patience=0s", others=[NEEDS_ONE])
    shop.cordon(*shop.nodes)
    node = shop.node_of(pod)
    with shop.draining(node) as drain:
        told = shop.controller.wait_for("drain_blocked", node=node, code="NoHeadroom")
        assert "Add or uncordon a node" in told["fix"]
        shop.grow()
        assert drain.wait(60) == 0
    assert shop.went_dark() == []


def test_when_the_drain_is_cancelled_it_is_put_back_and_a_new_drain_tries_again(shop, space):
    pod = shop.open(SOON)
    before = controller_of(shop.pod(pod))
    shop.hold_the_replacement(pod)
    space.set_state(shop.replacement_of(pod), "pending")
    shop.controller.wait_for("surge_failed")
    node = shop.node_of(pod)
    shop.uncordon(node)
    shop.wait_until_closed()
    assert (space.pods(), controller_of(shop.pod(pod))) == ([pod], before)
    assert (shop.record(pod)["failed"], shop.went_dark()) == (True, [])
    shop.cordon(node)
    assert (shop.evict(pod), shop.record(pod).get("failed")) == (429, None)


def test_off_a_draining_node_it_is_put_back_at_the_deadline_and_may_then_go(shop, space):
    pod = shop.open(SOON, start_up=2)
    shop.kubectl("taint", "node", *shop.nodes, "full:NoSchedule")
    assert shop.evict(pod) == 429
    assert shop.controller.wait_for("surge_failed")["undone"] is True
    until(lambda: space.pods() == [pod])
    shop.controller.kill()
    shop.run(SOON)  # which knows of the failure only by the record
    assert shop.evict(pod) == 201


def test_a_quota_that_refuses_the_replacement_ends_it_early_even_if_paused(shop, space):
    shop.open(others=[shop.app("paused")])
    space.patch("Deployment", "paused", {"spec": {"paused": True}})
    space.create(manifest("ResourceQuota", "two", {"hard": {"pods": "2"}}))
    until(lambda: space.get("ResourceQuota", "two")["status"].get("used"))
    shop.cordon(*shop.nodes)
    assert [shop.evict(pod) for pod in space.pods()] == [429, 429]
    for name in ("web", "paused"):
        failed = shop.controller.wait_for("surge_failed", workload=name, timeout=60)
        assert ("exceeded quota" in failed["message"], failed["undone"]) == (True, True)
        started = shop.controller.wait_for("surge_started", workload=name)
        assert parse_time(failed["timestamp"]) - parse_time(started["timestamp"]) >= 29
    assert (space.detached(), [shop.evict(pod) for pod in space.pods()]) == ([], [201, 201])


@pytest.mark.parametrize("state", ["ready", "unready"])
def test_a_release_in_mid_surge(shop, space, state):
    pod = shop.open()
    shop.hold_the_replacement(pod)
    shop.release(state)
    until(lambda: sum("release" in pod["metadata"]["annotations"] for pod in space.list("Pod")))
    assert shop.evict(pod) == 429
    shop.make_room()
    shop.event("SurgeFinished")
    assert (shop.went_dark(), space.detached()) == ([], [])


def test_during_a_release_that_cannot_start_the_old_replica_set_replaces_it(shop, space):
    pod = shop.open(progressDeadlineSeconds=3)
    shop.release("unready")
    until(lambda: "ProgressDeadlineExceeded" in str(shop.web()["status"]))
    shop.evict_until_gone(pod)
    states = [pod["metadata"]["annotations"][STATE] for pod in space.list("Pod")]
    assert (shop.went_dark(), "unready" in states) == ([], True)


@pytest.mark.parametrize("change", ["scale to zero", "delete", "orphan", "opt out", "pause"])
def test_no_detached_pod_is_left(shop, space, change):
    pod = shop.open()
    before = controller_of(shop.pod(pod))
    shop.hold_the_replacement(pod)
    if change == "scale to zero":
        space.scale("web", 0)
    elif change in ("delete", "orphan"):
        policy = "Orphan" if change == "orphan" else "Background"
        space.delete("Deployment", "web", propagationPolicy=policy)
    else:
        if change == "opt out":
            space.annotate("Deployment", "web", {"pdbctl/enabled": "false"})
            shop.controller.wait_for("reason_changed", reason="OptedOut")
        else:
            space.patch("Deployment", "web", {"spec": {"paused": True}})
        assert shop.evict(pod) == 429
        shop.make_room()
    until(lambda: not space.detached())
    if change == "orphan":
        until(lambda: space.pods() == [pod])
        assert controller_of(shop.pod(pod)) == before
    else:
        until(lambda: pod not in space.pods())
    assert shop.went_dark() == (["web"] if change in ("scale to zero", "delete") else [])


def test_when_replicas_fall_it_is_put_back(shop, space):
    pod = shop.open(replicas=3, others=[pdb("theirs", selector({"app": "web"}), minAvailable=3)])
    shop.cordon(*shop.nodes)
    until(lambda: shop.evict(pod) and space.detached())
    space.scale("web", 2)
    assert "scaled down" in shop.controller.wait_for("pod_put_back")["message"]
    shop.wait_until_closed()
    assert (len(space.pods()), shop.went_dark(), shop.darkness.fewest[space.name, "web"]) == (
        2,
        [],
        2,
    )


def test_someone_elses_webhook_is_never_bypassed_by_a_delete(plane, shop, space, proxy):
    pod = shop.open(others=[pdb("theirs", selector({"app": "web"}), minAvailable=2)])
    shop.hold_the_replacement(pod)
    denial = {"allowed": False, "status": {"code": 429, "message": "our disruption budget says no"}}
    rule = {"apiGroups": [""], "resources": ["pods/eviction"]}
    with (
        answering(plane, lambda _: denial) as port,
        registered(
            plane, "Mutating", f"https://127.0.0.1:{port}", rule, space.name, sideEffects="None"
        ),
    ):
        until(lambda: b"says no" in shop.api.really_evict(space.name, pod).data)
        shop.make_room()
        until(lambda: sum(request.name == pod for request in proxy.seen("create", "pods")) > 3)
        assert (space.detached(), proxy.seen("delete", "pods")) == ([pod], [])
    shop.wait_until_closed()


@pytest.mark.parametrize(
    ("verb", "mark", "own", "seconds"),
    [
        ("label", "karpenter.sh/capacity-type=spot", None, 90),
        ("label", "karpenter.sh/capacity-type=spot", "5m", 300),
        ("taint", "ToBeDeletedByClusterAutoscaler=1:NoSchedule", None, 600),
    ],
)
def test_only_a_spot_node_shortens_the_deadline(shop, verb, mark, own, seconds):
    pod = shop.open(metadata={"annotations": {"pdbctl/surge-timeout": own} if own else {}})
    shop.kubectl(verb, "node", shop.node_of(pod), mark)
    started = time.time()
    shop.hold_the_replacement(pod)
    assert started - 1 <= parse_time(shop.record(pod)["deadline"]) - seconds <= time.time()


def test_pdbctl_is_killed_in_mid_surge(shop, space):
    pod = shop.open()
    shop.hold_the_replacement(pod)
    shop.controller.kill()
    shop.run()
    assert shop.evict(pod) == 429
    shop.controller.kill()
    shop.make_room()
    until(lambda: shop.web()["status"].get("availableReplicas"))
    shop.run().wait_for("surge_finished")
    assert (space.detached(), shop.went_dark()) == ([], [])


def test_a_surge_keeps_its_deadline_when_its_rule_stops_matching(shop, space, settle):
    rule = {"name": "lone", "max_replicas": 1, "surge_timeout": "1h"}
    pod = shop.open(f"--rules={json.dumps(rule)}")
    shop.hold_the_replacement(pod)
    space.scale("web", 2)
    settle(shop.controller)
    assert (shop.evict(pod), shop.record(pod).get("failed")) == (429, None)


@pytest.mark.parametrize("forged", ["deadline", "owner"])
def test_a_tenant_cannot_have_a_pod_held_for_longer(shop, space, forged):
    pod = shop.open()
    shop.hold_the_replacement(pod)
    if forged == "deadline":
        record = shop.record(pod) | {"deadline": format_time(time.time() + 86_400)}
        space.annotate("Pod", pod, {"pdbctl/detached": json.dumps(record)})
        shop.controller.wait_for("surge_failed")
    else:
        other = space.create(manifest("ConfigMap", "web"))["metadata"]["uid"]
        owner = {"apiVersion": "v1", "kind": "ConfigMap", "name": "web", "uid": other}
        space.patch("Pod", pod, {"metadata": {"ownerReferences": [owner | {"controller": True}]}})
    until(lambda: shop.evict(pod) == 201)
