"""A surge on Karpenter's node goes by the node's NodeClaim, if it can read one."""

import time
from datetime import UTC, datetime

from tests.sandbox.karpenter import Karpenter, all_rights_but_karpenters

SPOT = {"metadata": {"labels": {"karpenter.sh/capacity-type": "spot"}}}
PLANNED = [{"type": "DisruptionReason", "status": "True", "reason": "Drifted"}]
GRACE = 45


def ending_at(moment):
    timestamp = datetime.fromtimestamp(moment, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    return {"karpenter.sh/nodeclaim-termination-timestamp": timestamp}


def start_app(shop, name, node):
    pod = {"terminationGracePeriodSeconds": GRACE}
    shop.start_on(node, shop.app(name, start_up=0, pod=pod))


def disrupt_every_node(shop):
    """No replacement then has a node, so each surge stays open."""
    shop.kubectl("taint", "node", *shop.nodes, "karpenter.sh/disrupted:NoSchedule")


def surge(shop, name):
    """Gives its start and its deadline."""
    (pod,) = shop.space.pods(name)
    assert shop.evict(pod) == 429
    record = shop.record(pod)
    return [datetime.fromisoformat(record[key]).timestamp() for key in ("started", "deadline")]


def length_of_surge(shop, name):
    started, deadline = surge(shop, name)
    return deadline - started


def assert_surges_as_on_any_spot_node(shop):
    (pod,) = shop.space.pods("web")
    disrupt_every_node(shop)
    assert length_of_surge(shop, "web") == 90
    shop.kubectl("taint", "node", *shop.nodes[1:], "karpenter.sh/disrupted-")
    shop.evict_until_gone(pod)
    assert shop.controller.wait_for("surge_finished", workload="web")


def test_the_node_claim_bounds_the_deadline_and_tells_a_planned_disruption(shop):
    nodes = dict(zip(("ending", "planned", "interrupted"), shop.nodes, strict=True))
    for name, node in nodes.items():
        start_app(shop, name, node)
        shop.api.patch("Node", None, node, SPOT)
    with Karpenter(shop.api) as karpenter:
        shop.run()
        termination = int(time.time()) + 300
        karpenter.claim(nodes["ending"], annotations=ending_at(termination), conditions=PLANNED)
        karpenter.claim(nodes["planned"], conditions=PLANNED)
        karpenter.claim(nodes["interrupted"])
        disrupt_every_node(shop)

        _, deadline = surge(shop, "ending")
        assert deadline == termination - GRACE
        assert length_of_surge(shop, "planned") == 600
        assert length_of_surge(shop, "interrupted") == 90


def test_surge_does_without_the_kind(shop):
    start_app(shop, "web", shop.node)
    # The garbage collector may remember v1 from another test, and would then delete the node.
    owner = {"apiVersion": "karpenter.sh/v1beta1", "kind": "NodeClaim", "name": "a", "uid": "a"}
    shop.api.patch("Node", None, shop.node, {"metadata": {"ownerReferences": [owner]}})
    shop.api.patch("Node", None, shop.node, SPOT)
    shop.run()
    assert_surges_as_on_any_spot_node(shop)


def test_surge_does_without_the_right(plane, space, shop):
    start_app(shop, "web", shop.node)
    shop.api.patch("Node", None, shop.node, SPOT)
    with Karpenter(shop.api) as karpenter, all_rights_but_karpenters(plane, space) as kubeconfig:
        karpenter.claim(shop.node, conditions=PLANNED)
        controller = shop.run(kubeconfig=kubeconfig)
        assert_surges_as_on_any_spot_node(shop)
        controller.stop()
