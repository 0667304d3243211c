"""What is recorded of a drain: its times, its outages and their causes."""

import pytest
from msgspec.structs import replace

from pdbctl.model.objects import Node
from pdbctl.model.values import parse_time
from pdbctl.tracking import record
from pdbctl.tracking.news import Recovered, WentDark
from tests.tracking.rig import KEEP_ONE, Rig, pdb, pod, terminating
from tests.world import NOW, deployment

SURGE = {"surge": True, "webhook_address": ":1"}


def outages(rig, node="a"):
    return [(dark.workload, dark.started - NOW, dark.seconds) for dark in rig.drain(node).dark]


def test_a_drain_waits_until_a_pod_begins_to_terminate():
    rig = Rig()
    rig.deploy("web", "ab")
    rig.cordon()
    rig.wait(3000)
    assert rig.drain().waiting
    rig.evict("web-0")
    rig.wait(7)
    rig.remove("web-0")
    drain = rig.drain()
    assert (drain.started, drain.waited, drain.seconds) == (NOW, 3000, 3007)
    assert (drain.outcome, drain.approximate, drain.dark) == ("drained", False, [])


@pytest.mark.parametrize("is_replaced", [True, False])
def test_a_pod_is_surged_only_if_its_replacement_came_first(is_replaced):
    rig = Rig(**SURGE)
    rig.deploy("web", "a")
    rig.cordon()
    rig.wait(10)
    rig.detach("web-0")
    rig.wait(20)
    rig.put(pod("web-1", "b", ready=is_replaced))
    rig.move("web-0")
    drain = rig.drain()
    assert (drain.waited, drain.pods_moved, drain.surged) == (10, 1, int(is_replaced))
    assert len(drain.dark) == int(not is_replaced)


@pytest.mark.parametrize(
    ("settings", "fields", "how", "words"),
    [
        ({}, {}, Rig.evict, "Its only pod, web-0, was evicted from a."),
        ({}, {}, Rig.delete, "past pdb/web, since a PDB holds only evictions."),
        (SURGE, {}, Rig.delete, "Surge holds only evictions."),
        (SURGE, {}, Rig.evict, "which the log tells."),
        (SURGE, {"allows_an_extra_pod": False}, Rig.evict, "Surge did not move it ("),
    ],
)
def test_an_outage_has_its_cause(settings, fields, how, words):
    rig = Rig(**settings)
    rig.deploy("web", "a", **fields)
    rig.put_budget(pdb(KEEP_ONE, 1))
    rig.cordon()
    how(rig, "web-0")
    (outage,) = rig.drain().dark
    assert words in outage.cause
    assert ("Surge" in outage.cause) == bool(settings)


@pytest.mark.parametrize(
    ("priority", "after", "owner"), [(0, 60, "b"), (5, 9, "a"), (9, 9, None), (0, 61, None)]
)
def test_a_preemption_belongs_to_the_drain_that_last_lost_a_higher_pod(priority, after, owner):
    rig = Rig()
    rig.deploy("high", "az", pod_fields={"priority": 9})
    rig.deploy("middle", "bz", pod_fields={"priority": 5})
    rig.deploy("victim", "z", pod_fields={"priority": priority})
    for node, name in (("a", "high-0"), ("b", "middle-0")):
        rig.wait(10)
        rig.cordon(node)
        rig.move(name)
    rig.put_node("b", None)
    rig.wait(after)
    rig.delete("victim-0", was_preempted=True)
    told = rig.told(WentDark)
    assert [item.drain.node for item in told] == ([owner] if owner else [])
    assert all("was preempted on z" in item.outage.cause for item in told)


def test_a_victim_whose_readiness_the_scheduler_wipes_first_is_an_outage_too():
    rig = Rig()
    rig.deploy("high", "az", pod_fields={"priority": 9})
    rig.deploy("victim", "z")
    rig.cordon()
    rig.move("high-0")
    rig.change("victim-0", ready=False, was_preempted=True)
    rig.delete("victim-0")
    (told,) = rig.told(WentDark)
    assert "was preempted on z" in told.outage.cause


def test_a_placeholder_has_no_outage():
    rig = Rig()
    low = {"priority": -1, "priority_class": "spare"}
    rig.deploy("spare", "a", pod_fields=low, placeholder_class="spare")
    rig.deploy("web", "a", pod_fields=low)
    rig.cordon()
    rig.move("spare-0")
    rig.move("web-0")
    assert outages(rig) == [("Deployment/web", 0, None)]


def test_an_outage_ends_when_its_workload_wants_no_pod():
    rig = Rig()
    rig.deploy("web", "a")
    rig.cordon()
    rig.move("web-0")
    rig.wait(30)
    rig.store.put_workload(deployment().key, deployment(replicas=0))
    rig.wait(5)
    assert [(item.removed, item.outage.seconds) for item in rig.told(Recovered)] == [(True, 31)]


def test_pods_go_dark_when_their_node_is_deleted_and_not_when_they_are_collected():
    rig = Rig()
    rig.deploy("web", "aa")
    rig.cordon()
    rig.wait(10)
    rig.put_node("a", None)
    rig.wait(50)
    rig.remove("web-0")
    rig.remove("web-1")
    rig.put(pod("web-2", "b"))
    drain = rig.drain()
    assert (drain.outcome, drain.seconds, drain.pods_left) == ("node_deleted", 10, 2)
    assert outages(rig) == [("Deployment/web", 10, 50)]
    assert "when that was deleted" in drain.dark[0].cause


def test_a_node_that_registers_again_under_its_name_can_end_an_outage():
    rig = Rig()
    rig.deploy("web", "a")
    rig.deploy("other", "ab")
    rig.cordon()
    rig.move("web-0")
    rig.put_node("a", None)
    rig.put_node("a", Node("a", uid="another"))
    rig.wait(20)
    rig.put(pod("web-1"))
    assert (rig.drain().outcome, outages(rig)) == ("node_deleted", [("Deployment/web", 0, 20)])


def test_a_cordon_that_is_seen_late_claims_the_departures_that_followed_it():
    rig = Rig()
    rig.deploy("early", "a")
    rig.deploy("web", "a")
    rig.move("early-0")
    rig.wait(2)
    rig.move("web-0")
    rig.wait(3)
    rig.put(pod("web-1", "b"))
    rig.cordon(marked_at=NOW + 1)
    assert (rig.drain().outcome, rig.drain().pods_moved) == ("drained", 1)
    assert outages(rig) == [("Deployment/web", 2, 3)]
    assert len(rig.told(Recovered)) == 1


def test_a_deletion_that_is_seen_late_is_not_blamed_on_a_cordon_that_followed_it():
    rig = Rig()
    rig.deploy("web", "a")
    rig.wait(2)
    rig.cordon()
    rig.put(terminating(rig.pods["web-0"], NOW))
    assert outages(rig) == []


@pytest.mark.parametrize("skew", [-30, 30])
def test_the_api_servers_clock_does_not_change_an_outages_length(skew):
    rig = Rig()
    rig.deploy("web", "a")
    rig.cordon(marked_at=NOW + skew)
    rig.wait(100)
    rig.put(terminating(rig.pods["web-0"], rig.now + skew))
    rig.wait(5)
    rig.put(pod("web-1", "b"))
    assert (rig.drain().waited, outages(rig)) == (100, [("Deployment/web", 100, 5)])


def test_a_grace_period_that_overflows_leaves_the_record_readable():
    """Go's durations wrap round after 292 years, so such a pod's deadline is in the past."""
    rig = Rig()
    rig.deploy("web", "a")
    rig.cordon()
    rig.wait(10)
    old = rig.pods["web-0"]
    new = replace(
        old, deleting=True, grace_seconds=10**10, grace_ends_at=parse_time("1759-05-01T00:00:00Z")
    )
    rig.index.put(new.key, new)
    rig.tracker.pod_changed(old, new, rig.now, is_late=True)
    (drain,) = record.decode(rig.stored()).drains
    assert drain.dark[0].started == NOW + 10
