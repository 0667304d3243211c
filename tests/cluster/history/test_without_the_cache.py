"""The main job and surge go on when there is no cache of pods."""

import pytest

from tests.cluster.helpers import protected_web
from tests.sandbox.control_plane import free_port
from tests.sandbox.darkness import Darkness
from tests.sandbox.proxy import Reply
from tests.sandbox.waiting import until
from tests.sandbox.webhook import evictions_go_to, surge_flags, wait_until_called

LESS_THAN_THE_IMPORTS_TAKE = 32 * 2**20


def is_for_all_pods(request):
    return not request.namespace and "labelSelector" not in request.query


def has_pods(controller):
    return controller.metric("pdbctl_cache_synced", kind="Pod") == 1


def assert_the_main_job_goes_on(space, controller):
    protected_web(space)
    space.scale("web", 1)
    space.wait_for_pdbs()
    assert controller.http("/readyz").status == 200
    assert not has_pods(controller)


def test_without_the_right_it_warns_once_and_follows_once_that_is_granted(space, night, proxy):
    proxy.on(("list", "watch"), "pods", Reply(403, "Forbidden"), when=is_for_all_pods)
    controller = night.run_without_waiting()
    assert "Grant list and watch" in controller.wait_for("drain_not_followed")["message"]
    assert_the_main_job_goes_on(space, controller)
    until(lambda: len(list(filter(is_for_all_pods, proxy.seen("list", "pods")))) > 1)
    assert len(controller.warnings()) == 1

    proxy.clear()
    night.start_on(night.node, night.app("admin", start_up=0))
    until(lambda: has_pods(controller), timeout=90)
    night.drain(night.node)
    assert controller.wait_for("workload_dark")["workload"] == "admin"


@pytest.mark.parametrize("verb", ["list", "watch"])
def test_a_broken_cache_pauses_no_write(space, night, proxy, verb):
    proxy.on(verb, "pods", Reply(500), when=is_for_all_pods)
    controller = night.run_without_waiting(errors=True)
    controller.wait_for("cache_failed", kind="Pod")
    assert_the_main_job_goes_on(space, controller)


def test_short_of_memory_it_drops_the_cache_and_surge_still_moves_a_pod(plane, space, night, proxy):
    port = free_port()
    limit = f"--memory-limit={LESS_THAN_THE_IMPORTS_TAKE}"
    controller = night.run_without_waiting(limit, *surge_flags(plane, port))
    warning = controller.wait_for("drain_not_followed")
    assert warning["memory_needed"] > LESS_THAN_THE_IMPORTS_TAKE
    assert f"{warning['memory_needed'] // 2**20} MiB" in warning["message"]
    lists = len(list(filter(is_for_all_pods, proxy.seen("list", "pods"))))
    assert_the_main_job_goes_on(space, controller)

    night.start_on(night.node, night.app("cart"))
    with evictions_go_to(plane, port, space.name):
        wait_until_called(plane.api, space.name, controller)
        darkness = Darkness(plane.api, space.name)
        night.drain(night.node, "--pod-selector=app=cart")
    controller.wait_for("surge_finished", workload="cart")
    assert not darkness.seconds()
    assert len(list(filter(is_for_all_pods, proxy.seen("list", "pods")))) == lists
    assert len(controller.logs("drain_not_followed")) == 1
