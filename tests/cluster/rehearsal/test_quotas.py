"""A ResourceQuota that was lowered refuses the replacements of pods that run."""

from tests.cluster.rehearsal.helpers import (
    app,
    assert_finishes,
    checked,
    dark_in,
    protect,
    set_quota,
    stuck_in,
    upgrade_first_node,
)

RESOURCES = {"by-requests": "requests.cpu", "by-limits": "limits.cpu", "by-pods": "pods"}


def test_each_lowered_quota_sticks_the_pods_in_its_scope(space, pool, priority, forecast, cli):
    pool.grow(cpu="4")
    classes = {name: priority(name, 0) for name in RESOURCES}
    limited = [app(pool, name, 2, "600m", classes[name]) for name in RESOURCES]
    pool.start_on(pool.node, app(pool, "free", 2), *limited)
    protect(space, "free")
    for name, resource in RESOURCES.items():
        protect(space, name)
        set_quota(space, name, {resource: "1"}, only=classes[name])

    report = forecast(pool.node, expect=1)
    assert stuck_in(report) == dict.fromkeys(RESOURCES, ("will", "NotReplaced"))
    for entry in report["stuck"]:
        (name,) = entry["pdbs"]
        assert f"exceeded quota: {name}, requested: {RESOURCES[name]}=" in entry["message"]
    assert checked(cli, pool.node, "NotReplaced") == set(RESOURCES)
    assert upgrade_first_node(pool, patience=2).stuck == set(RESOURCES)


def test_a_quota_that_is_just_full_or_for_other_pods_holds_nothing(
    space, pool, priority, forecast, cli
):
    pool.start_on(pool.node, app(pool, "web", 2, "1"))
    protect(space, "web")
    set_quota(space, "full", {"pods": "2", "requests.cpu": "2", "limits.cpu": "2"})
    set_quota(space, "none", {"pods": "0"}, only=priority("batch", 0))
    report = forecast(pool.node, expect=0)
    assert_finishes(report)
    assert dark_in(report) == {}
    assert checked(cli, pool.node, "NotReplaced") == set()
    assert upgrade_first_node(pool) == (set(), set())
