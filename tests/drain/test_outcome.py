"""What evicting a pod would do. `tests/cluster` holds these answers to the real API server's."""

import pytest
from msgspec.structs import replace

from pdbctl.drain.outcome import Goes, GoesDark, Refused, Stays, Surges, Unknown, Waits, outcome_of
from pdbctl.model import limits
from pdbctl.model.objects import Budget, BudgetSpec, BudgetStatus, Owner, Pod
from pdbctl.model.surge import Record, Rolling
from pdbctl.model.values import format_time
from tests.world import NOW, World, select, snapshot_of, workload

APP = {"app": "web"}
SURGE_ON = {"surge": True, "has_webhook": True}
RUNNING = Record("a", "a", format_time(NOW + 60), 1, "stamp")


def pod(name="a", node="one", **fields):
    owner = Owner("apps/v1", "ReplicaSet", "web-1")
    return replace(
        Pod("ns", name, APP | {"pod-template-hash": "1"}, owner, name, node=node), **fields
    )


def pdb(allowed, name="web", generation=1, **spec):
    status = BudgetStatus(1, 2, current_healthy=1, desired_healthy=2, disruptions_allowed=allowed)
    spec = BudgetSpec(select(APP), min_available=1, **spec)
    return Budget("ns", name, spec, generation=generation, status=status)


def outcome(pods, *objects, **config):
    return outcome_of(pods[0], snapshot_of(World(*objects, **config), pods))


@pytest.mark.parametrize(
    ("pods", "budgets", "expected"),
    [
        ([pod(mirror=True)], [pdb(0)], Stays),
        ([pod(controller=Owner(kind="DaemonSet", name="web"))], [pdb(0)], Stays),
        ([pod()], [pdb(0)], Waits),
        ([pod()], [pdb(1, generation=2)], Waits),
        ([pod(ready=False)], [pdb(0)], Waits),
        ([pod(ready=False)], [pdb(0, eviction_policy="AlwaysAllow")], Goes),
        ([pod()], [pdb(1), pdb(1, "other")], Refused),
        ([pod(phase="Pending", ready=False)], [pdb(0), pdb(0, "other")], Goes),
        ([pod(deleting=True)], [pdb(0)], Goes),
        ([pod()], [], GoesDark),
        ([pod(), pod("b")], [pdb(2)], GoesDark),
        ([pod(), pod("b", "two", ready=False)], [], GoesDark),
        ([pod(), pod("b")], [pdb(1)], Goes),
        ([pod(), pod("b", "two")], [], Goes),
        ([pod(controller=Owner(kind="Job", name="once"))], [], Goes),
    ],
)
def test_without_surge(pods, budgets, expected):
    assert type(outcome(pods, workload("web"), *budgets)) is expected


@pytest.mark.parametrize(
    ("rolled_out", "rolling", "expected", "obstacle"),
    [
        (True, Rolling(), Surges, None),
        (False, Rolling(record=RUNNING), Surges, None),
        (True, Rolling(record=replace(RUNNING, pod_uid="earlier", failed=True)), Surges, None),
        (True, Rolling(paused=True), GoesDark, "Paused"),
        (False, Rolling(is_stuck=True), GoesDark, "RolloutStuck"),
        (True, Rolling(record=replace(RUNNING, failed=True)), GoesDark, "SurgeFailed"),
        (
            False,
            Rolling(record=replace(RUNNING, deadline=format_time(NOW))),
            GoesDark,
            "SurgeFailed",
        ),
    ],
)
def test_a_lone_replica_with_surge_on(rolled_out, rolling, expected, obstacle):
    web = workload("web", 1, rolled_out=rolled_out, rolling=rolling)
    found = outcome([pod()], web, **SURGE_ON)
    assert (type(found), found.obstacle) == (expected, obstacle)


def test_a_surge_says_whether_it_is_under_way_and_which_pdb_it_frees():
    web = workload("web", 1, rolled_out=False, rolling=Rolling(record=RUNNING))
    found = outcome([pod()], web, pdb(0), **SURGE_ON)
    assert (found.under_way, found.blocked_by) == (RUNNING, ("web",))


def test_too_much_work_is_never_taken_for_no_pdb(monkeypatch):
    snapshot = snapshot_of(World(workload("web"), pdb(0)), [])
    monkeypatch.setattr(limits, "_MOST_STEPS", 1)
    assert isinstance(outcome_of(pod(), snapshot), Unknown)
