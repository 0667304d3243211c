"""Pods that only hold spare room get no PDB, no surge and no outage."""

import pytest

from tests.cluster.surge.conftest import Shop
from tests.sandbox import objects
from tests.sandbox.proxy import Reply
from tests.sandbox.waiting import until
from tests.sandbox.webhook import evictions_go_to


@pytest.fixture
def low(plane, space):
    """The name of a PriorityClass of negative value."""
    plane.api.create(objects.manifest("PriorityClass", space.name) | {"value": -10})
    yield space.name
    plane.api.delete("PriorityClass", None, space.name)


def of_class(priority_class, name, replicas=2, kind="Deployment", ports=(), **metadata):
    body = objects.workload(kind, name, replicas, **metadata)
    pod = body["spec"]["template"]["spec"]
    pod["priorityClassName"] = priority_class
    pod["containers"][0]["ports"] = list(ports)
    return body


def test_only_a_placeholder_is_expendable(space, other, start, settle, cli, proxy, low):
    with_a_claim = of_class(low, "keeps-data")
    with_a_claim["spec"]["template"]["spec"] |= space.mounting("ReadWriteMany")
    space.wait_until_bound()
    space.start(
        of_class(low, "spare"),
        of_class(low, "lone", replicas=1),
        of_class(low, "serves", ports=[{"containerPort": 80}]),
        of_class(low, "set", kind="StatefulSet"),
        of_class(low, "insists", annotations={"pdbctl/enabled": "true"}),
        of_class(low, "surges", annotations={"pdbctl/surge": "true"}),
        with_a_claim,
    )
    space.annotate("Namespace", space.name, {"pdbctl/enabled": "true"})  # which overrides nothing
    space.create(objects.our_pdb("old", "Deployment/spare", objects.selector({"app": "spare"})))
    planned = {row["name"]: row for row in cli("plan", "-o", "json").json["workloads"]}
    assert (planned["spare"]["reason"], planned["spare"]["action"]) == ("Expendable", "delete")

    controller = start()
    protected = ("serves", "set", "insists", "surges", "keeps-data")
    space.wait_for_pdbs(*(f"{name}-pdb-controller" for name in protected))
    settle(controller)
    for name, row in planned.items():
        assert controller.reason(name) == row["reason"]
    assert planned["lone"]["reason"] == "Expendable"

    lists = len(proxy.look_ups())
    other.start(of_class(low, "elsewhere"))
    controller.wait_for("reason_changed", workload="elsewhere", reason="Expendable")
    assert (other.pdbs(), len(proxy.look_ups())) == ({}, lists)


def test_a_new_placeholder_never_has_a_pdb(space, start, settle, history, low):
    controller = start()
    space.start(of_class(low, "spare"))
    controller.wait_for("reason_changed", workload="spare", reason="Expendable")
    settle(controller)
    assert history() == []


def test_while_the_value_is_unknown_pdbs_stay_and_are_made(space, start, settle, proxy, low):
    space.start(of_class(low, "spare"), of_class(low, "other"))
    space.create(objects.our_pdb("old", "Deployment/spare", objects.selector({"app": "spare"})))
    proxy.on("list", "pods", Reply(403))
    settle(start())
    assert sorted(space.pdbs()) == ["old", "other-pdb-controller"]


def test_its_eviction_is_not_held_and_is_no_outage(plane, space, start, low):
    with Shop(plane, space, start) as shop, evictions_go_to(plane, shop.port, space.name):
        spare = shop.app("spare", pod={"priorityClassName": low})
        space.start(spare, shop.app(metadata={"annotations": {"pdbctl/surge": "false"}}))
        controller = shop.run()
        shop.cordon(*shop.nodes)
        for name in ("spare", "web"):
            (pod,) = space.pods(name)
            controller.wait_for("drain_started", node=shop.node_of(pod))
            assert shop.evict(pod) == 201
        controller.wait_for("workload_dark", workload="web")
        until(
            lambda: (
                controller.metric("pdbctl_drains_total") == len(controller.logs("drain_started"))
            )
        )
        assert controller.logs("workload_dark", workload="spare") == []
