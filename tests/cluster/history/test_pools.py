"""Drains as platforms make them: a pool cordoned first, priorities, and nodes that are deleted."""

import time

import pytest

from tests.cluster.history.conftest import assert_agrees
from tests.sandbox.darkness import Darkness
from tests.sandbox.objects import manifest
from tests.sandbox.waiting import until

ONE_ON_EACH_NODE = {
    "podAntiAffinity": {
        "requiredDuringSchedulingIgnoredDuringExecution": [
            {
                "topologyKey": "kubernetes.io/hostname",
                "labelSelector": {"matchLabels": {"app": "web"}},
            }
        ]
    }
}


def drain_in_turn(space, nodes):
    """Returns the seconds from each node's eviction until it was empty."""
    took = {}
    for node in nodes:
        on_it = {"fieldSelector": f"spec.nodeName={node}"}
        (pod,) = space.list("Pod", **on_it)
        name = pod["metadata"]["name"]
        until(lambda name=name: space.api.really_evict(space.name, name).status == 201)
        evicted = time.time()
        until(lambda on_it=on_it: not space.list("Pod", **on_it))
        took[node] = time.time() - evicted
    return took


def upgrade_a_pool_that_is_cordoned_first(space, night, size, patience):
    old = [*night.nodes, *(night.grow() for _ in range(size - len(night.nodes)))]
    controller = night.run(f"--drain-patience={patience}")
    space.start(night.app("web", size, start_up=1, pod={"affinity": ONE_ON_EACH_NODE}))
    space.wait_until_protected_and_evictable("web", "web-pdb-controller")
    for _ in old:
        night.grow()
    night.cordon(*old)
    took = drain_in_turn(space, old)
    night.wait_until_recorded(size)
    return controller, took


def test_a_node_that_waits_its_turn_is_neither_blocked_nor_slow(space, night):
    controller, took = upgrade_a_pool_that_is_cordoned_first(space, night, 14, patience="10s")
    finished = {drain["node"]: drain for drain in night.report()["finished"]}
    moving = {node: drain["seconds"] - drain["waited"] for node, drain in finished.items()}
    assert moving == pytest.approx(took, abs=2)
    assert max(drain["waited"] for drain in finished.values()) > 10
    assert not any(drain["blocks"] or drain["approximate"] for drain in finished.values())
    assert not controller.logs("drain_blocked")
    logged = [line["seconds"] - line["waited"] for line in controller.logs("drain_finished")]
    assert controller.metric("pdbctl_drain_duration_seconds_sum") == pytest.approx(sum(logged))


@pytest.fixture
def urgent(plane, space):
    plane.api.create(manifest("PriorityClass", space.name) | {"value": 1000})
    yield {"priorityClassName": space.name}
    plane.api.delete("PriorityClass", None, space.name)


def filling_a_node(app):
    (container,) = app["spec"]["template"]["spec"]["containers"]
    container["resources"] = {"requests": {"cpu": "600"}}
    return app


def test_a_pod_that_is_preempted_elsewhere_is_an_outage_of_the_drain(plane, space, night, urgent):
    night.start_on(night.node, filling_a_node(night.app("api", pod=urgent)))
    night.cordon(night.nodes[2])
    space.start(filling_a_node(night.app("victim")))
    controller = night.run()
    darkness = Darkness(plane.api, space.name)
    night.drain(night.node)
    told = controller.wait_for("workload_dark", workload="victim")
    assert told["node"] == night.node
    assert "preempted" in told["cause"]

    night.uncordon(night.nodes[2])
    night.wait_until_recorded(1)
    assert_agrees(night.report()["finished"], darkness)
    assert {name for name, _ in darkness.outages} == {"api", "victim"}


def test_pods_that_go_with_a_deleted_node_are_dark_from_its_deletion(plane, space, night):
    space.start(night.app(start_up=0, pod={"tolerations": [{"operator": "Exists"}]}))
    (pod,) = space.pods()
    node = space.get("Pod", pod)["spec"]["nodeName"]
    controller = night.run()
    night.cordon(node)
    controller.wait_for("drain_started")
    plane.api.delete("Node", None, node)
    deleted = time.time()
    controller.wait_for("workload_dark")  # while the pod still says that it is ready
    until(lambda: "dark" in night.stored()["drains"][0])

    plane.api.patch("Pod", space.name, pod, {"status": {"phase": "Failed"}}, "/status")
    space.delete("Pod", pod, gracePeriodSeconds=0)
    night.wait_until_recorded(1)
    (outage,) = night.stored()["drains"][0]["dark"]
    assert outage["started"] == pytest.approx(deleted, abs=2)
