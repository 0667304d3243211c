"""A quota or an admission policy that stands in the way of a PDB is told."""

import base64
import json

from tests.cluster.helpers import WEB
from tests.sandbox.api import PDB, path_of
from tests.sandbox.objects import deployment, manifest, our_pdb, selector
from tests.sandbox.proxy import WRITES
from tests.sandbox.waiting import until
from tests.sandbox.webhook import budget_policy


def dry_create(space):
    body = our_pdb("probe", "Deployment/probe", None)
    return space.api.open("POST", path_of(PDB, space.name), body, dryRun="All")


def test_a_quota(space, start):
    space.create(
        manifest("ResourceQuota", "none", {"hard": {"count/poddisruptionbudgets.policy": "0"}})
    )
    until(lambda: b"exceeded quota" in dry_create(space).data)
    controller = start(errors=True)
    space.start(deployment("web"))
    (event,) = until(lambda: space.events("BudgetRefused"))
    assert (event["type"], event["involvedObject"]["name"]) == ("Warning", "web")
    assert "exceeded quota: none" in event["message"]
    assert controller.metric("pdbctl_refused_budgets") == 1
    space.delete("ResourceQuota", "none")
    controller.wait_for(action="added")
    assert controller.metric("pdbctl_refused_budgets") == 0
    assert len(controller.logs("workload_warning")) == 1


def test_a_policy_that_denies(plane, space, start):
    with budget_policy(plane, space, {"allowed": False, "status": {"message": "ask the SREs"}}):
        until(lambda: dry_create(space).status != 201)
        controller = start(errors=True)
        space.start(deployment("web"))
        assert "ask the SREs" in until(lambda: space.events("BudgetRefused"))[0]["message"]
        space.scale("web", 1)
        until(lambda: controller.metric("pdbctl_refused_budgets") == 0)


def test_a_policy_that_strips_our_marks(plane, space, proxy, start, settle):
    patch = base64.b64encode(json.dumps([{"op": "remove", "path": "/metadata/labels"}]).encode())
    with budget_policy(
        plane, space, {"allowed": True, "patchType": "JSONPatch", "patch": patch.decode()}
    ):
        until(lambda: "labels" not in dry_create(space).json()["metadata"])
        controller = start()
        space.start(deployment("web"))
        assert WEB in until(lambda: space.events("MarksStripped"))[0]["message"]
        settle(controller)
    assert len(controller.warnings()) == len(proxy.seen(WRITES, namespace=space.name)) == 1


def test_a_pdb_of_a_later_release_is_left_alone_with_one_warning(space, proxy, start, settle):
    space.create(our_pdb("db", "CloneSet/db", selector({"app": "db"})))
    controller = start()
    space.annotate(PDB, "db", {"touched": "yes"})
    settle(controller)
    assert not proxy.seen(WRITES, namespace=space.name)
    assert len(controller.logs("pdb_out_of_scope", namespace=space.name)) == 1
