"""What the controller's own PDBs do to a drain, foretold before it is started."""

import pytest

from tests.cluster.rehearsal.helpers import (
    app,
    assert_finishes,
    dark_in,
    stuck_in,
    upgrade_first_node,
)

TTL = "--non-ready-ttl=2s"


@pytest.fixture(autouse=True)
def full_pool(pool):
    pool.start_on(pool.node, app(pool, "web", 2, "2"))
    pool.start_on(pool.nodes[1], app(pool, "filler", 1, "4"))


@pytest.fixture
def install(space, start):
    def install(*flags):
        controller = start(*flags)
        space.wait_until_protected_and_evictable("web", "web-pdb-controller")
        return controller

    return install


def test_the_pdb_that_it_would_add_sticks_a_full_pool(pool, forecast, install):
    assert_finishes(forecast(pool.node))
    foretold = stuck_in(forecast(pool.node, "--with-controller", expect=1))
    assert foretold == {"web": ("will", "NowhereToGo")}
    install()
    assert stuck_in(forecast(pool.node)) == foretold
    assert upgrade_first_node(pool, patience=2).stuck == {"web"}


def test_the_ttl_ends_that_block_with_an_outage(pool, forecast, install):
    beforehand = forecast(pool.node, "--with-controller", TTL)
    controller = install(TTL)
    for report in (beforehand, forecast(pool.node, TTL)):
        assert_finishes(report)
        assert dark_in(report) == {"web": "will"}
    assert upgrade_first_node(pool, patience=6) == (set(), {"web"})
    assert controller.logs(action="removed", reason="NonReadyTTLExpired")


def test_with_room_its_pdb_prevents_the_outage_and_the_ttl_never_runs_out(pool, forecast, install):
    long_ttl = "--non-ready-ttl=10m"
    pool.grow(cpu="4")
    assert dark_in(forecast(pool.node)) == {"web": "will"}
    report = forecast(pool.node, "--with-controller", long_ttl, expect=0)
    assert_finishes(report)
    assert dark_in(report) == {}
    install(long_ttl)
    assert upgrade_first_node(pool) == (set(), set())
