"""`pdbctl cleanup` with the controller gone, and what release 0.2.0 left behind."""

import json
import time
from pathlib import Path

import pytest

from pdbctl.model.values import format_time
from tests.sandbox.objects import our_pdb
from tests.sandbox.proxy import Reply
from tests.sandbox.waiting import until

STATE = "pdbctl/surge-state"
RESTART = json.loads((Path(__file__).parents[1] / "upgrade/0.2.0/restart.json").read_bytes())


@pytest.fixture
def abandoned(shop, space):
    """A detached pod whose controller has gone."""
    pod = shop.open()
    shop.hold_the_replacement(pod)
    shop.controller.kill()
    space.create(our_pdb("ours", "Deployment/other", None))
    return pod


def test_with_no_replacement_it_is_put_back(shop, space, cli, abandoned):
    assert "1 detached pod would be put back or removed" in cli("cleanup", "--detached").stdout
    assert space.detached() == [abandoned]
    assert "put back" in cli("cleanup", "--detached", "--yes").stdout
    until(lambda: space.pods() == [abandoned])
    assert (space.detached(), list(space.pdbs()), shop.went_dark()) == ([], ["ours"], [])


def test_plain_cleanup_removes_it_once_its_replacement_is_available(shop, space, cli, abandoned):
    shop.make_room()
    until(lambda: shop.web()["status"].get("availableReplicas"))
    assert "removed" in cli("cleanup", "--yes").stdout
    assert (abandoned in space.pods(), space.pdbs(), shop.went_dark()) == (False, {}, [])


def test_it_is_put_back_where_it_stands_in_a_rollouts_way(shop, space, cli, abandoned):
    space.patch(
        "Deployment", "web", {"spec": {"strategy": {"rollingUpdate": {"maxUnavailable": 1}}}}
    )
    shop.release()
    former = shop.record(abandoned)["owner"]
    until(lambda: space.get("ReplicaSet", former)["spec"]["replicas"] == 0)
    until(lambda: len(space.pods()) == 2 and "Unschedulable" in str(space.list("Pod")))
    assert "put back" in cli("cleanup", "--detached", "--yes").stdout
    until(lambda: abandoned not in space.pods())


def test_one_that_is_out_of_scope_is_named(space, cli, abandoned):
    excluding = f"--exclude-namespaces={space.name}"
    lines = cli("cleanup", "--detached", "--yes", excluding, namespace=None).stdout.splitlines()
    assert any(abandoned in line and "out of scope" in line for line in lines)
    assert space.detached() == [abandoned]


def test_only_detached_needs_a_right_on_pods(space, cli, proxy):
    space.create(our_pdb("ours", "Deployment/other", None))
    proxy.on("list", "pods", Reply(403))
    assert "cannot list pods" in cli("cleanup", "--detached", expect=2).stderr
    assert "was not looked for" in cli("cleanup", "--yes").stderr
    assert space.pdbs() == {}


def test_check_shows_a_pod_that_has_outlived_its_deadline(shop, space, cli, abandoned):
    def codes():
        return [finding["code"] for finding in cli("check", "-o", "json").json["findings"]]

    assert "StillDetached" not in codes()
    record = shop.record(abandoned) | {"deadline": format_time(time.time() - 1)}
    space.annotate("Pod", abandoned, {"pdbctl/detached": json.dumps(record)})
    assert "StillDetached" in codes()


def restart_as_0_2_0_did(shop, pod, seconds):
    annotations = RESTART["metadata"]["annotations"]
    own = {"pod": pod, "podUid": shop.pod(pod)["metadata"]["uid"]}
    record = json.loads(annotations[STATE]) | own | {"deadline": format_time(time.time() + seconds)}
    shop.cordon(*shop.nodes)
    patch = RESTART | {"metadata": {"annotations": {STATE: json.dumps(record)}}}
    shop.space.patch("Deployment", "web", patch)
    shop.replacement_of(pod)


def test_a_surge_of_0_2_0_is_held_until_its_rollout_ends(shop, space, cli, proxy):
    pod = shop.open()
    restart_as_0_2_0_did(shop, pod, seconds=600)
    assert (shop.evict(pod), space.detached()) == (429, [])
    assert "record kept" in cli("cleanup", "--detached", "--yes").stdout
    shop.make_room()
    shop.evict_until_gone(pod)
    space.wait_until_quiet()
    assert (shop.went_dark(), proxy.seen("patch", "deployments")) == ([], [])
    assert "InvalidAnnotation" not in cli("check").stdout
    assert "record removed" in cli("cleanup", "--detached", "--yes").stdout
    assert STATE not in shop.web()["metadata"]["annotations"]


def test_a_surge_of_0_2_0_is_held_no_longer_than_its_deadline(shop):
    pod = shop.open()
    restart_as_0_2_0_did(shop, pod, seconds=-1)
    assert shop.evict(pod) == 201
