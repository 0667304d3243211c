"""`check` and `plan` say what the webhook then does."""

from tests.sandbox.waiting import until

SURGE_ON = ("--surge", "--webhook-address=:0")


def predicted(cli, node):
    notices = cli("check", *SURGE_ON, "--node", node, "-o", "json").json["notices"]
    (planned,) = cli("plan", *SURGE_ON, "-o", "json").json["workloads"]
    return [each["message"] for each in notices if each["code"] == "GoesDark"], planned["surge"]


def assert_predicted_to_go_dark(shop, cli, pod, obstacle):
    (message,), planned = predicted(cli, shop.node_of(pod))
    assert f"Surge won't prevent it ({obstacle})" in message
    assert planned == {"eligible": False, "reason": obstacle}
    assert shop.evict(pod) == 201
    assert until(shop.went_dark) == ["web"]


def test_a_pod_whose_surge_has_failed(shop, cli):
    pod = shop.open("--surge-timeout=2s")
    assert predicted(cli, shop.node_of(pod)) == ([], {"eligible": True, "reason": None})
    shop.hold_the_replacement(pod)
    shop.controller.wait_for("surge_failed")
    assert_predicted_to_go_dark(shop, cli, pod, "SurgeFailed")


def test_a_pod_whose_rollout_is_past_its_deadline(shop, cli):
    pod = shop.open(progressDeadlineSeconds=3)
    shop.release("unready")
    until(lambda: "ProgressDeadlineExceeded" in str(shop.web()["status"]))
    assert_predicted_to_go_dark(shop, cli, pod, "RolloutStuck")
