"""Our own PDB against other controllers' live pods."""

import pytest
from msgspec.structs import replace

from pdbctl.budgets import affected, lookups
from pdbctl.inventory.changes import WorkloadChanged
from pdbctl.model.objects import BudgetStatus, Kind, Owner, Pod
from tests.world import World, pod_of, workload

STS = {"kind": Kind.STATEFUL_SET}
LEADERS = workload("model", match={"set": "model", "worker": "0"}, **STS)
GROUP = workload("model-0", match={"set": "model", "group": "0"}, **STS)
LEADER = pod_of(LEADERS, group="0")
WEB = workload("web")


def web_pod(kind, name, **labels):
    own = {"app": "web", "pod-template-hash": "abc"}
    return Pod("ns", f"{name}-x", own | labels, Owner("batch/v1", kind, name))


def test_foreign_pods_are_kept_out_before_their_own_pdb_is_made():
    world = World(GROUP)
    world.settle()
    assert world.put(LEADERS).decide(LEADERS).needs_a_read
    assert world.look(LEADER).decide(LEADERS).in_the_way == ("model-0-pdb-controller",)
    assert world.settle() == [
        ("update", "model-0-pdb-controller"),
        ("create", "model-pdb-controller"),
    ]
    assert str(world.pdb(GROUP).spec.selector).endswith("worker notin (0)")


def test_an_exclusion_outlasts_a_restart_and_its_foreign_pods():
    world = World(WEB).look(web_pod("Job", "nightly-1", job="nightly-1"))
    narrowed = world.pdb(WEB)
    assert narrowed.annotations["pdbctl/kept-out"] == "job"
    assert world.look(web_pod("Job", "nightly-2", job="nightly-2")).settle() == []
    assert world.look(complete_for=WEB).settle() == []
    assert World(WEB, narrowed).settle() == []


def test_an_exclusion_goes_when_our_own_template_takes_the_label():
    world = World(WEB).look(web_pod("Job", "once", job="once")).look(complete_for=None)
    world.settle()
    world.look(complete_for=WEB).change(WEB, pod_labels={"app": "web", "job": "x"})
    assert "job" not in str(world.pdb(WEB).spec.selector)


def test_a_label_that_one_of_our_live_pods_has_is_not_used():
    world = World(LEADERS, GROUP).look(LEADER, pod_of(GROUP, worker="0"))
    assert world.reason(GROUP) == "SelectorOverlap"
    assert "StatefulSet/model" in world.decide(GROUP).verdict.message
    assert world.look(pod_of(GROUP), complete_for=GROUP).pdb(GROUP)


def test_these_are_no_foreign_pods():
    adopted = web_pod("ReplicaSet", "old-abc")
    bare = replace(web_pod("", "x"), controller=None)
    leaving = replace(web_pod("Job", "x"), deleting=True)
    twin = workload("twin", match={"app": "web"})
    world = World(WEB, twin).look(adopted, bare, leaving, web_pod("ReplicaSet", "twin-abc"))
    assert not world.view.own.foreign_pods


def test_only_a_current_count_that_nothing_explains_is_looked_up():
    world = World(WEB, workload("x-twin", 3, {"app": "web"}))
    held = world.pdb(WEB)

    def is_looked_up(**status):
        return lookups.may_hold_foreign_pods(
            world.change(held, status=BudgetStatus(**status)).view, WEB.key
        )

    assert not is_looked_up(observed_generation=1, expected_pods=5)
    assert not is_looked_up(observed_generation=0, expected_pods=6)
    assert is_looked_up(observed_generation=1, expected_pods=6)
    assert is_looked_up(sync_failure="found no controllers")


def test_an_exclusion_goes_when_one_of_our_live_pods_takes_the_label():
    foreign = web_pod("Job", "once", active="yes", job="once")
    ours = web_pod("ReplicaSet", "web-abc")
    world = World(WEB).look(foreign, ours)
    held = world.pdb(WEB)
    assert held.annotations["pdbctl/kept-out"] == "active"
    world.change(held, status=BudgetStatus(held.generation, expected_pods=2, current_healthy=1))
    assert lookups.may_hold_foreign_pods(world.view, WEB.key)
    world.look(foreign, web_pod("ReplicaSet", "web-abc", active="yes"), complete_for=WEB)
    assert world.pdb(WEB).annotations["pdbctl/kept-out"] == "job"


@pytest.mark.parametrize(("foreign_pods", "expected"), [(1, [WEB.key]), (0, [])])
def test_a_pod_that_turns_ready_beside_an_exclusion_calls_for_a_look(foreign_pods, expected):
    world = World(WEB).look(*[web_pod("Job", "once", active="yes")][:foreign_pods])
    held = world.pdb(WEB)
    world.change(held, status=BudgetStatus(held.generation, expected_pods=2, current_healthy=1))
    before = replace(WEB, ready=1)
    assert affected.is_an_unread_status(world.view, before, WEB) == (not expected)
    change = WorkloadChanged(WEB.key, before, WEB)
    assert lookups.with_own_pods_kept_out(world.view, change) == expected


def test_a_foreign_pod_that_keeps_changing_never_costs_the_pdb():
    world = World(web := workload("web", extra={"revision": "ours"}))
    world.settle()
    for revision in range(50):
        world.look(web_pod("Job", "once", revision=f"{revision}"), complete_for=web)
        assert world.settle() == [("update", "web-pdb-controller")]


def test_a_deleted_workloads_pods_are_not_kept_out_for_ever():
    canary = workload("canary", match={"app": "web", "track": "canary"})
    world = World(WEB, canary).look(web_pod("ReplicaSet", "canary-abc", track="canary"))
    world.settle()
    assert not world.remove(canary).pdb(WEB).spec.selector.exclusions()
