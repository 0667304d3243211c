"""A detached pod never stands in a rollout's way, and never outlives one."""

import json
import time

import pytest

from pdbctl.model.values import format_time
from tests.sandbox.control_plane import free_port
from tests.sandbox.objects import manifest, pdb, selector
from tests.sandbox.proxy import Reply
from tests.sandbox.waiting import until
from tests.sandbox.webhook import registered

SOON = "--surge-timeout=3s"
MAY_STOP_FIRST = {"rollingUpdate": {"maxUnavailable": 1}}
NO_SUCH_CLASS = {"priorityClassName": "none-such"}
APART = {"labelSelector": selector({"app": "web"}), "topologyKey": "kubernetes.io/hostname"}
ONE_TO_A_NODE = {
    "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [APART]}}
}


def wait_for_the_release(shop, replicas=1):
    """Until only its pods are left, and all are ready."""

    def has_ended():
        pods = [pod for pod in shop.space.list("Pod") if pod["metadata"]["name"].startswith("web")]
        assert [pod["metadata"]["annotations"].get("release") for pod in pods] == [
            "next"
        ] * replicas
        return shop.web()["status"].get("availableReplicas") == replicas

    until(has_ended, timeout=90)


def test_four_replicas_on_four_nodes(shop, space):
    shop.grow()
    needs_all = pdb("theirs", selector({"app": "web"}), minAvailable="80%")
    pod = shop.open(SOON, replicas=4, start_up=0, pod=ONE_TO_A_NODE, others=[needs_all])
    shop.cordon(shop.node_of(pod))
    until(lambda: shop.evict(pod) and space.detached())
    shop.controller.wait_for("surge_failed")
    shop.release()
    shop.make_room()
    wait_for_the_release(shop, replicas=4)
    assert shop.darkness.fewest[space.name, "web"] >= 3


def test_a_lone_replica_that_fills_its_node(shop, space):
    pod = shop.open(SOON, pod=ONE_TO_A_NODE, strategy=MAY_STOP_FIRST)
    node = shop.node_of(pod)
    shop.hold_the_replacement(pod)
    shop.controller.wait_for("surge_failed")
    shop.release()
    shop.uncordon(node)
    wait_for_the_release(shop)


def surge_under_a_full_quota(shop, *flags):
    """Gives the detached pod, once the Deployment tells of the quota. It then keeps those words."""
    pod = shop.open(*flags, strategy=MAY_STOP_FIRST)
    shop.space.create(manifest("ResourceQuota", "one", {"hard": {"pods": "1"}}))
    until(lambda: shop.space.get("ResourceQuota", "one")["status"].get("used"))
    shop.cordon(shop.node_of(pod))
    assert shop.evict(pod) == 429
    until(lambda: "exceeded quota" in json.dumps(shop.web()["status"]))
    return pod


def test_a_lone_replica_that_fills_its_quota(shop):
    surge_under_a_full_quota(shop)
    shop.release()
    wait_for_the_release(shop)
    assert "no room" in shop.controller.wait_for("pod_put_back")["message"]


def test_it_goes_on_serving_if_more_than_the_quota_refuses_the_release(shop, space):
    pod = surge_under_a_full_quota(shop)
    space.patch("Deployment", "web", {"spec": {"template": {"spec": NO_SUCH_CLASS}}})
    until(lambda: "no PriorityClass" in json.dumps(space.list("ReplicaSet")))
    assert not shop.controller.wait_for("surge_failed", timeout=60)["undone"]
    assert space.detached() == [pod]
    assert shop.went_dark() == []


def test_it_says_so_if_it_may_not_read_why_a_release_is_refused(shop, space, proxy, cli):
    proxy.on("list", "replicasets", Reply(403))
    pod = surge_under_a_full_quota(shop, "--surge-timeout=15s")
    shop.release()
    assert "ReplicaSets may not be listed" in shop.controller.wait_for("surge_failed")["message"]
    assert "ReplicaSets may not be listed" in cli("cleanup", "--detached", "--yes", expect=2).stderr
    assert space.detached() == [pod]


def test_a_release_with_recreate_ends_it(shop):
    pod = shop.open()
    shop.hold_the_replacement(pod)
    shop.space.patch(
        "Deployment", "web", {"spec": {"strategy": {"type": "Recreate", "rollingUpdate": None}}}
    )
    shop.release()
    assert "Recreate" in shop.controller.wait_for("pod_put_back")["message"]
    until(lambda: pod not in shop.space.pods())


def test_under_a_pdb_that_another_app_keeps_shut(shop, space):
    broken = shop.app("broken", replicas=2, metadata={"state": "unready"})
    teams = pdb("team", selector(None, ("app", "In", "web", "broken")), maxUnavailable=1)
    pod = shop.open(others=[broken, teams])
    shop.cordon(shop.node_of(pod))
    assert shop.evict(pod) == 429
    until(lambda: shop.web()["status"].get("availableReplicas") and len(space.pods("web")) == 2)
    assert space.detached() == [pod]
    shop.release()
    wait_for_the_release(shop)
    assert shop.went_dark() == []


def test_when_a_webhook_that_fails_closed_goes_down(plane, shop, space):
    pod = shop.open("--surge-timeout=8s")
    shop.hold_the_replacement(pod)
    rule = {"apiGroups": [""], "resources": ["pods/eviction"]}
    nobody_listens = f"https://127.0.0.1:{free_port()}"
    with registered(plane, "Mutating", nobody_listens, rule, space.name, sideEffects="None"):
        until(lambda: shop.evict(pod) == 500)
        shop.grow()
        assert "eviction is refused" in shop.event("SurgeFailed")["message"]
        shop.release()
        wait_for_the_release(shop)
    assert shop.went_dark() == []


def test_a_release_that_never_turns_ready_ends_nothing(shop, space, proxy, cli):
    pod = shop.open(SOON, strategy=MAY_STOP_FIRST)
    shop.hold_the_replacement(pod)
    shop.controller.kill()
    shop.release("unready")
    until(lambda: space.get("ReplicaSet", shop.record(pod)["owner"])["spec"]["replicas"] == 0)
    shop.make_room()
    until(lambda: [found["status"]["phase"] for found in space.list("Pod")] == ["Running"] * 2)
    shop.run(SOON)
    until(lambda: shop.record(pod).get("failed"))
    looks = len(proxy.seen("get", "replicasets"))

    def has_looked_twice_more():
        space.annotate("Pod", pod, {"touched": str(time.time())})  # only a change brings a look
        return len(proxy.seen("get", "replicasets")) > looks + 1

    until(has_looked_twice_more)
    assert "left to serve" in cli("cleanup", "--detached", "--yes", expect=2).stderr
    assert (space.detached(), shop.went_dark()) == ([pod], [])


@pytest.mark.parametrize("change", ["no webhook", "out of scope"])
def test_settings_that_change_strand_no_pod(shop, space, start, change):
    pod = shop.open()
    shop.hold_the_replacement(pod)
    assert shop.record(pod)["release"] == f"{space.name}/pdbctl"
    shop.controller.kill()
    if change == "no webhook":
        controller = start(f"--lease-namespace={space.name}")
    else:
        controller = shop.run(f"--exclude-namespaces={space.name}")
    shop.release()
    shop.make_room()
    wait_for_the_release(shop)
    controller.wait_for("surge_finished", pod=pod)
    assert shop.went_dark() == []


@pytest.mark.parametrize("cause", ["no right", "another release", "dry run"])
def test_a_pod_that_the_leader_may_not_end_is_told_once(shop, space, start, proxy, cause):
    pod = shop.open()
    shop.hold_the_replacement(pod)
    shop.controller.kill()
    overdue = shop.record(pod) | {"deadline": format_time(time.time() - 600)}
    space.annotate("Pod", pod, {"pdbctl/detached": json.dumps(overdue)})
    if cause == "no right":
        proxy.on("patch", "pods", Reply(403))
        controller = start(f"--lease-namespace={space.name}")
        until(lambda: len(proxy.seen("patch", "pods")) > 3)
    elif cause == "another release":
        controller = start(f"--lease-namespace={space.name}", "--lease-name=other")
    else:
        controller = start(f"--lease-namespace={space.name}", "--dry-run")
    assert "cleanup --detached" in controller.wait_for("detached_pod_left")["message"]
    assert cause == "dry run" or shop.event("DetachedPodLeft")
    assert [line["pod"] for line in controller.logs("detached_pod_left")] == [pod]
    assert (space.detached(), shop.record(pod)) == ([pod], overdue)


def test_a_pod_that_someone_else_ends_is_forgotten_with_no_right_to_get_it(
    shop, space, start, proxy
):
    pod = shop.open()
    shop.hold_the_replacement(pod)
    shop.controller.kill()
    proxy.on("get", "pods", Reply(403))
    reads = len(proxy.seen("get", "deployments"))
    controller = start(f"--lease-namespace={space.name}")
    until(lambda: len(proxy.seen("get", "deployments")) > reads)
    space.delete("Pod", pod, gracePeriodSeconds=0)
    until(lambda: controller.metric("workqueue_retries_total", name="surges"))
    until(controller.is_idle)
    assert controller.logs("detached_pod_left") == []
