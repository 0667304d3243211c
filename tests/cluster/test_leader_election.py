"""Only the leader writes. How soon a standby takes over is measured by `make bench`."""

import signal
from types import SimpleNamespace

import pytest

from tests.cluster.helpers import (
    DRIFT,
    PDBS,
    WEB,
    assert_never_doubled,
    protected_web,
    wait_for_spec,
)
from tests.sandbox.api import PDB
from tests.sandbox.objects import deployment
from tests.sandbox.proxy import LOSE_REPLY, WRITES, Reply
from tests.sandbox.waiting import until

SHORT_LEASE = ("--lease-duration=6s", "--lease-renew-deadline=4s", "--lease-retry-period=300ms")


@pytest.fixture
def pair(space, new_proxy, start):
    def pair(*timing):
        replicas = []
        for event in ("leadership_acquired", "standing_by"):
            proxy = new_proxy()
            flags = ("--leader-election", f"--lease-namespace={space.name}", *timing)
            controller = start(*flags, kubeconfig=proxy.kubeconfig)
            controller.wait_for(event)
            replicas.append(SimpleNamespace(proxy=proxy, controller=controller))
        protected_web(space)
        return replicas

    return pair


def _has_renewed_after_a_conflict(replica):
    statuses = [request.status for request in replica.proxy.seen("update", "leases")]
    return 409 in statuses and statuses[-1] == 200


def test_sigterm_hands_over_without_waiting_for_expiry(space, pair):
    leader, standby = pair("--lease-duration=1h")
    lost = leader.proxy.on("update", "leases", LOSE_REPLY, times=1)  # which is no restore
    until(lambda: lost.hits and _has_renewed_after_a_conflict(leader))
    assert [replica.controller.metric("pdbctl_leader") for replica in (leader, standby)] == [1, 0]
    assert standby.controller.http("/readyz").status == 200
    assert not standby.proxy.seen(WRITES, None)
    assert leader.controller.stop() == 0
    space.scale("web", 1)
    standby.controller.wait_for(action="removed")
    assert space.get("Lease", "pdbctl")["spec"]["leaseTransitions"] == 1
    assert not any(
        replica.controller.logs("history_went_backwards") for replica in (leader, standby)
    )


def test_after_kill_9_the_standby_waits_out_the_lease(space, pair):
    leader, standby = pair(*SHORT_LEASE)
    leader.controller.kill()
    space.scale("web", 1)
    standby.controller.wait_for(action="removed")
    assert (
        standby.proxy.seen("update", "leases")[0].at - leader.proxy.seen(WRITES, "leases")[-1].at
        >= 6
    )


def test_a_leader_that_is_cut_off_stops_before_another_starts(space, pair):
    leader, standby = pair(*SHORT_LEASE)
    leader.proxy.on(("get", "update"), "leases", Reply(503))
    leader.proxy.on("update", PDBS, Reply(503))  # so that it keeps trying to write
    space.patch(PDB, WEB, DRIFT)
    wait_for_spec(space, maxUnavailable=1)
    lost = leader.controller.wait_for("leadership_lost")
    assert lost["timestamp"] < standby.controller.wait_for("leadership_acquired")["timestamp"]
    assert leader.proxy.seen("update")[-1].at < standby.proxy.seen("update", "leases")[0].at
    assert leader.controller.metric("pdbctl_workloads") == 0

    leader.proxy.clear()
    standby.controller.stop()
    space.scale("web", 1)
    leader.controller.wait_for(action="removed")
    assert not any(
        replica.controller.logs("history_went_backwards") for replica in (leader, standby)
    )


def test_a_leader_that_is_frozen_in_mid_pass_writes_nothing_when_resumed(space, pair):
    leader, standby = pair(*SHORT_LEASE)
    standby.proxy.on("update", PDBS, Reply(503))  # so that the drift is still there to repair
    frozen = leader.proxy.on(
        "get", PDBS, lambda _: leader.controller.process.send_signal(signal.SIGSTOP), times=1
    )
    space.patch(PDB, WEB, DRIFT)
    until(lambda: frozen.hits)
    standby.controller.wait_for("leadership_acquired")
    leader.controller.process.send_signal(signal.SIGCONT)
    leader.controller.wait_for("standing_by", count=2)
    assert not leader.proxy.seen("update")


def test_a_new_leader_with_a_lagging_cache_doubles_no_pdb(space, pair, history):
    leader, standby = pair()
    with standby.proxy.holding(PDBS):
        space.start(deployment("a", 1, {"app": "twin"}), deployment("b", 2, {"app": "twin"}))
        space.wait_for_pdbs(WEB, "b-pdb-controller")
        space.scale("a", 2)  # the older twin would get the PDB, if nobody held one
        space.wait_until_quiet()
        leader.controller.stop()
        standby.controller.wait_for(workload="a", reason="SharedBudget")
    assert_never_doubled(history(), space.list("Pod"))


def test_a_deleted_lease_is_made_again(space, pair):
    leader, _ = pair()
    holder = space.get("Lease", "pdbctl")["spec"]["holderIdentity"]
    space.delete("Lease", "pdbctl")
    assert until(lambda: space.get("Lease", "pdbctl"))["spec"]["holderIdentity"] == holder
    assert not leader.controller.warnings()
    leader.controller.wait_for("history_went_backwards")  # as if a backup were older than the Lease
