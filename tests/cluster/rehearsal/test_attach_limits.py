"""A node with CPU to spare may have no slot for one more disk."""

import pytest

from tests.cluster.rehearsal.helpers import (
    app,
    assert_finishes,
    checked,
    protect,
    stuck_in,
    upgrade_first_node,
)


@pytest.fixture
def two_disks(space, pool, disk):
    """Both pods of `db` mount the same volume, so they need one slot between them."""
    pool.start_on(pool.node, app(pool, "db", 2, pod=disk("db")))
    pool.start_on(pool.nodes[1], app(pool, "files", pod=disk("files")))
    protect(space, "db")


@pytest.mark.usefixtures("two_disks")
def test_a_drain_sticks_for_want_of_a_slot(pool, limit_attachments, forecast, cli):
    limit_attachments(pool.nodes[1], 1)
    assert stuck_in(forecast(pool.node, expect=1)) == {"db": ("will", "NowhereToGo")}
    assert checked(cli, pool.node, "NowhereToGo") == {"db"}
    assert upgrade_first_node(pool, patience=2).stuck == {"db"}


@pytest.mark.usefixtures("two_disks")
def test_one_free_slot_is_enough_for_one_volume(pool, limit_attachments, forecast, cli):
    limit_attachments(pool.nodes[1], 2)
    assert_finishes(forecast(pool.node, expect=0))
    assert checked(cli, pool.node, "NowhereToGo") == set()
    assert upgrade_first_node(pool) == (set(), set())
