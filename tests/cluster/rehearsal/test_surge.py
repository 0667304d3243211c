"""A surge that a quota defeats, and one under way: `rehearse` and `check --node` agree."""

import pytest

from tests.cluster.rehearsal.helpers import (
    assert_finishes,
    checked,
    dark_in,
    protect,
    set_quota,
    went_dark,
)
from tests.cluster.surge.conftest import Shop
from tests.sandbox.kubelet import START_UP
from tests.sandbox.waiting import until
from tests.sandbox.webhook import evictions_go_to

SURGE_ON = ("--surge", "--webhook-address=:1")


@pytest.fixture
def shop(plane, space, start):
    with Shop(plane, space, start) as shop, evictions_go_to(plane, shop.port, space.name):
        yield shop


@pytest.fixture
def foretold_dark(forecast, cli):
    def foretold_dark(node):
        rehearsed = set(dark_in(forecast(node, *SURGE_ON)))
        assert checked(cli, node, "GoesDark", *SURGE_ON) == rehearsed
        return rehearsed

    return foretold_dark


def start_a_surge(shop, pod):
    shop.cordon(shop.node_of(pod))
    assert shop.evict(pod) == 429


def finish_starting(space, pod):
    space.annotate("Pod", pod, {START_UP: None})


def test_a_full_quota_defeats_surge_until_it_is_raised_as_advised(space, shop, forecast):
    pod = shop.open("--surge-timeout=5s", "--drain-patience=1s")
    node = shop.node_of(pod)
    protect(space, "web", minAvailable=1)
    set_quota(space, "full", {"pods": "1"})
    report = forecast(node, *SURGE_ON, expect=1)
    assert report["verdict"] == "sticks"
    assert "Raise the ResourceQuota full" in report["advice"]

    start_a_surge(shop, pod)
    shop.controller.wait_for("surge_failed")
    shop.wait_until_closed()
    assert space.evictions() == {pod: 429}

    set_quota(space, "full", {"pods": "2"})
    report = forecast(node, *SURGE_ON)
    assert_finishes(report)
    assert dark_in(report) == {}
    shop.evict_until_gone(pod)
    assert went_dark(space, shop.darkness) == set()


def test_a_lone_replica_whose_surge_a_quota_has_defeated_goes_dark(space, shop, foretold_dark):
    pod = shop.open("--surge-timeout=2s")
    node = shop.node_of(pod)
    set_quota(space, "full", {"pods": "1"})
    assert foretold_dark(node) == {"web"}
    start_a_surge(shop, pod)
    shop.controller.wait_for("surge_failed")
    assert foretold_dark(node) == {"web"}
    shop.evict_until_gone(pod)
    assert went_dark(space, shop.darkness) == {"web"}


def test_a_lone_replica_in_mid_surge_stays_up(space, shop, foretold_dark):
    """The surge's own pod fills the quota."""
    space.create(shop.app(start_up=3600))
    (pod,) = until(space.pods)
    finish_starting(space, pod)
    shop.watch()
    set_quota(space, "full", {"pods": "2"})
    start_a_surge(shop, pod)
    replacement = shop.replacement_of(pod)
    until(lambda: shop.pod(replacement)["spec"].get("nodeName"))
    assert foretold_dark(shop.node_of(pod)) == set()
    assert space.detached() == [pod]
    finish_starting(space, replacement)
    shop.evict_until_gone(pod)
    assert went_dark(space, shop.darkness) == set()
