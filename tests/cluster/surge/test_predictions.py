"""`check` and `plan` say what the webhook then does."""

import pytest

from pdbctl.model import phrases
from tests.sandbox.api import PDB
from tests.sandbox.objects import pdb, selector
from tests.sandbox.waiting import until

SURGE_ON = ("--surge", "--webhook-address=:0")


def predicted(cli, node):
    notices = cli("check", *SURGE_ON, "--node", node, "-o", "json").json["notices"]
    (planned,) = cli("plan", *SURGE_ON, "-o", "json").json["workloads"]
    messages = [notice["message"] for notice in notices if notice["code"] == "GoesDark"]
    return messages, planned["surge"]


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
    said = cli("check", "--surge", "--webhook-address=:1").stdout
    assert ("Remove what keeps its replacement" in said, "annotate" in said) == (True, False)
    assert_predicted_to_go_dark(shop, cli, pod, "SurgeFailed")


def test_a_pod_whose_rollout_is_past_its_deadline_is_moved_like_any_other(shop, cli):
    pod = shop.open(progressDeadlineSeconds=3)
    shop.release("unready")
    until(lambda: "ProgressDeadlineExceeded" in str(shop.web()["status"]))
    assert predicted(cli, shop.node_of(pod)) == ([], {"eligible": True, "reason": None})
    assert shop.evict(pod) == 429


@pytest.mark.parametrize("replicas", [1, 3])
def test_check_offers_surge_and_taking_its_advice_frees_the_drain(shop, space, cli, replicas):
    def block():
        flags = ("--webhook-address=:0", "--node", node, "-o", "json")
        (found,) = (
            finding
            for finding in cli("check", *flags, expect=1).json["findings"]
            if finding["pods"]
        )
        return found

    theirs = pdb("theirs", selector({"app": "web"}), minAvailable=replicas)
    node = shop.node_of(shop.open("--no-surge", replicas=replicas, others=[theirs]))
    until(lambda: space.get(PDB, "theirs")["status"]["currentHealthy"] == replicas)
    recommendation, alternative = phrases.parts_of(block()["fix"])
    offer = recommendation if replicas == 1 else alternative
    assert 'a moment, annotate the Deployment with pdbctl/surge: "true".' in offer
    space.annotate("Deployment", "web", {"pdbctl/surge": "true"})
    after = block()
    assert (after["severity"], "pdb/theirs" in after["fix"]) == ("temporary", replicas == 1)
    shop.drain(node)
    assert (shop.went_dark(), shop.darkness.fewest[space.name, "web"]) == ([], replicas)


def test_check_says_what_a_held_pod_waits_for(shop, cli):
    def surging():
        done = cli("check", "--node", node, "--surge", "--webhook-address=:1", "-o", "json")
        notices = done.json["notices"]
        return [notice["message"] for notice in notices if notice["code"] == "Surging"]

    pod = shop.open()
    node = shop.node_of(pod)
    assert not surging()
    shop.cordon(*shop.nodes)
    with shop.draining(node) as drain:
        (message,) = until(lambda: [text for text in surging() if "The scheduler says" in text])
        assert (shop.record(pod)["deadline"] in message, drain.poll()) == (True, None)
        shop.grow()
        assert drain.wait(60) == 0


def test_a_service_that_selects_by_hash_is_a_warning_and_surge_goes_ahead(shop, space, cli):
    def warnings(*flags):
        findings = cli("check", *flags, "-o", "json").json["findings"]
        return [found["message"] for found in findings if found["code"] == "SelectedByHash"]

    pod = shop.open()
    shop.kubectl("-n", space.name, "expose", f"pod/{pod}", "--name=pinned", "--port=80")
    (message,) = warnings(*SURGE_ON)
    assert message.startswith("service/pinned selects the pods of Deployment/web")
    assert not warnings("--no-surge")
    assert "SelectedByHash: service/pinned" in cli("plan", "deploy/web", *SURGE_ON).stdout
    node = shop.node_of(pod)
    rehearsed = cli("rehearse", f"--node={node}", *SURGE_ON, "-o", "json", namespace=None).json
    assert "SelectedByHash" in [notice["code"] for notice in rehearsed["notices"]]
    shop.hold_the_replacement(pod)
    assert warnings(*SURGE_ON) == [message]
