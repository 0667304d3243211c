"""Pods of another scheduler, which has placed them once and then places no more."""

from tests.cluster.rehearsal.helpers import (
    app,
    assert_finishes,
    protect,
    stuck_in,
    upgrade_first_node,
)
from tests.sandbox.api import path_of
from tests.sandbox.waiting import until


def test_it_may_stick_only_where_a_pdb_waits_for_one(space, pool, forecast):
    for name in ("web", "batch"):
        space.create(app(pool, name, 2, pod={"schedulerName": "another"}))
    until(lambda: len(space.pods()) == 4)
    for pod in space.pods():
        binding = {"metadata": {"name": pod}, "target": {"name": pool.node}}
        space.api.call("POST", path_of("Pod", space.name, pod) + "/binding", binding)
    space.wait_until_quiet()
    assert_finishes(forecast(pool.node, expect=0))

    protect(space, "web")
    assert stuck_in(forecast(pool.node, expect=1)) == {"web": ("may", "NotModelled")}
    assert upgrade_first_node(pool, patience=2).stuck == {"web"}
