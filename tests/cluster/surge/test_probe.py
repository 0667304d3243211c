"""A webhook that the API server never calls is reported."""

from tests.sandbox.proxy import Reply
from tests.sandbox.waiting import until
from tests.sandbox.webhook import answering, evictions_go_to, registered, surge_flags

REACHABLE = "pdbctl_webhook_reachable"


def test_someone_elses_denial_neither_proves_nor_hides_the_webhook(plane, space, start, bare_shop):
    denial = {"allowed": False, "status": {"code": 429, "message": "not today"}}
    rule = {"apiGroups": [""], "resources": ["pods/eviction"]}
    with answering(plane, lambda _: denial) as port:
        url = f"https://127.0.0.1:{port}"
        with registered(plane, "Validating", url, rule, space.name, "other", sideEffects="None"):
            until(lambda: plane.api.evict(space.name, "any") == 429)
            controller = start(
                *surge_flags(plane, bare_shop.port), f"--lease-namespace={space.name}"
            )
            told = controller.wait_for("webhook_unreachable")
            assert (told["level"], "not today" in told["error"]) == ("warning", True)
            assert controller.metric(REACHABLE) == 0
            with evictions_go_to(plane, bare_shop.port, space.name):
                controller.wait_for("webhook_reachable")
                assert controller.metric(REACHABLE) == 1


def test_a_probe_that_is_forbidden_raises_no_alarm(plane, space, start, bare_shop, proxy):
    proxy.on("create", "pods", Reply(403), times=2)
    with evictions_go_to(plane, bare_shop.port, space.name):
        flags = *surge_flags(plane, bare_shop.port), f"--lease-namespace={space.name}"
        controller = start(*flags, errors=True)
        until(lambda: controller.metric(REACHABLE) == 1, timeout=60)
    assert controller.logs("pass_failed")
    assert not controller.logs("webhook_unreachable")
