"""Every surge ends, and leaves no stuck rollout behind."""

import json
import time

import pytest

from pdbctl.model.values import parse_time
from tests.sandbox.objects import manifest
from tests.sandbox.waiting import until

SOON = "--surge-timeout=4s"


@pytest.mark.parametrize(
    ("trouble", "words"),
    [
        ("no room", "were unschedulable"),
        ("a quota", "exceeded quota"),
        ("never ready", "not become available"),
    ],
)
def test_at_the_deadline_the_restart_is_undone_and_the_drain_goes_on(shop, space, trouble, words):
    pod = shop.open(SOON, start_up=2)
    template = shop.web()["spec"]["template"]
    if trouble == "no room":
        shop.kubectl("cordon", *shop.nodes)
    elif trouble == "a quota":
        space.create(manifest("ResourceQuota", "one", {"hard": {"pods": "1"}}))
        until(lambda: space.get("ResourceQuota", "one")["status"].get("used"))
    assert shop.evict(pod) == 429
    if trouble == "never ready":
        (new,) = until(lambda: set(space.pods()) - {pod})
        space.set_state(new, "unready")
    failed = shop.event("SurgeFailed")
    assert failed["type"] == "Warning"
    assert words in failed["message"]
    assert shop.web()["spec"]["template"] == template
    until(lambda: space.pods() == [pod])
    assert shop.controller.metric("pdbctl_surges_total", result="failed") == 1
    assert shop.controller.metric("pdbctl_surge_failing", namespace=space.name, workload="web")
    shop.controller.kill()
    shop.run(SOON)  # which knows of the failure only by the record
    assert shop.evict(pod) == 201
    until(lambda: shop.record() is None)


@pytest.mark.parametrize("state", ["ready", "unready"])
def test_a_release_in_mid_surge_is_never_undone(shop, space, state):
    shop.hold_the_replacement(pod := shop.open("--surge-timeout=10s"))
    shop.release(state)
    released = shop.web()["spec"]["template"]
    until(lambda: sum("release" in each["metadata"]["annotations"] for each in space.list("Pod")))
    assert shop.evict(pod) == 429
    shop.make_room()
    shop.event("SurgeFinished" if state == "ready" else "SurgeFailed")
    assert (shop.web()["spec"]["template"], shop.went_dark()) == (released, [])


def test_a_rollout_undo_in_mid_surge(shop, space):
    shop.hold_the_replacement(pod := shop.open())
    shop.kubectl("rollout", "undo", "deployment/web")
    until(lambda: space.pods() == [pod])
    shop.make_room()
    shop.evict_until_gone(pod)
    shop.wait_until_closed()
    assert shop.went_dark() == []


def test_a_rollout_undo_that_brings_an_old_record_back_is_left_as_it_is(shop, space):
    shop.evict_until_gone(shop.open(SOON))
    shop.wait_until_closed()
    surged = shop.web()["spec"]["template"]
    shop.release()
    space.wait_until_quiet()
    shop.kubectl("cordon", *shop.nodes)  # so that the way back outlasts the old deadline
    shop.kubectl("rollout", "undo", "deployment/web")
    until(lambda: shop.record() is None)
    assert shop.web()["spec"]["template"] == surged
    assert shop.controller.metric("pdbctl_surges_total") == 1


def test_a_rollout_under_way_is_waited_for_and_never_undone(shop, space):
    pod = shop.open(SOON)
    shop.release("unready")
    until(lambda: len(space.pods()) == 2)
    released = shop.web()["spec"]["template"]
    # A status write can get in before the record, and then the drainer is told to try again.
    answers = (shop.api.really_evict(space.name, pod).data for _ in range(20))
    assert b"waiting for the rollout" in next(it for it in answers if b"just changed" not in it)
    assert "left as it is" in shop.event("SurgeFailed")["message"]
    assert (shop.evict(pod), shop.web()["spec"]["template"]) == (201, released)


def test_a_rollout_past_its_progress_deadline_is_not_waited_for(shop):
    pod = shop.open(progressDeadlineSeconds=3)
    shop.release("unready")
    until(lambda: "ProgressDeadlineExceeded" in str(shop.web()["status"]))
    assert (shop.evict(pod), shop.record()) == (201, None)


@pytest.mark.parametrize(
    ("verb", "mark", "seconds"),
    [
        ("label", "karpenter.sh/capacity-type=spot", 60),
        ("taint", "ToBeDeletedByClusterAutoscaler=1:NoSchedule", 100),
    ],
)
def test_a_node_that_will_not_wait_shortens_the_deadline(shop, verb, mark, seconds):
    pod = shop.open()
    shop.kubectl(verb, "node", shop.node_of(pod), mark)
    started = time.time()
    shop.hold_the_replacement(pod)
    assert started - 1 <= parse_time(shop.record()["deadline"]) - seconds <= time.time()


def test_pdbctl_is_killed_in_mid_surge(shop, space):
    shop.hold_the_replacement(pod := shop.open())
    shop.controller.kill()
    shop.run()
    assert shop.evict(pod) == 429
    shop.controller.kill()
    shop.make_room()
    until(lambda: pod not in space.pods())
    shop.run().wait_for("surge_finished")
    assert (shop.record(), shop.went_dark(), shop.revision()) == (None, [], 2)


def test_a_real_drain_with_no_room_goes_on_at_the_deadline(shop):
    pod = shop.open(SOON)
    shop.kubectl("cordon", *shop.nodes)
    assert "has started a replacement" in shop.drain(shop.node_of(pod))
    assert shop.event("SurgeFailed")
    assert shop.restarted_at() is None


def test_a_restart_that_is_taken_back_is_not_made_again(shop, space):
    shop.hold_the_replacement(pod := shop.open())
    stripped = {"metadata": {"annotations": {"pdbctl/restarted-at": None}}}
    space.patch("Deployment", "web", {"spec": {"template": stripped}})
    assert "took the restart back" in shop.event("SurgeFailed")["message"]
    assert (shop.evict(pod), shop.restarted_at()) == (201, None)


def test_a_failed_surge_puts_the_last_ones_annotation_back(shop):
    body = shop.app(metadata={"annotations": {"pdbctl/surge-timeout": "2s"}})
    body["spec"]["template"]["metadata"]["annotations"]["pdbctl/restarted-at"] = "earlier"
    shop.space.start(body)
    pod = shop.watch()
    shop.kubectl("cordon", *shop.nodes)
    assert shop.evict(pod) == 429
    assert shop.controller.wait_for("surge_failed")["undone"]
    assert shop.restarted_at() == "earlier"


def test_a_surge_keeps_its_deadline_when_its_rule_stops_matching(shop, space, settle):
    rule = {"name": "lone", "max_replicas": 1, "surge_timeout": "1h"}
    shop.hold_the_replacement(pod := shop.open(f"--rules={json.dumps(rule)}"))
    space.scale("web", 2)
    until(
        lambda: shop.web()["status"]["observedGeneration"] == shop.web()["metadata"]["generation"]
    )
    settle(shop.controller)
    assert (shop.evict(pod), shop.record().get("failed")) == (429, None)
