"""A dump holds all that a rehearsal goes by."""

from tests.cluster.rehearsal.helpers import (
    app,
    crash,
    dark_in,
    protect,
    set_quota,
    stateful_set,
    stuck_in,
)
from tests.sandbox.process import pdbctl


def test_a_dump_gives_the_clusters_own_rehearsal(
    plane, space, pool, priority, disk, limit_attachments, forecast, tmp_path
):
    """Each cause leaves a mark of its own, so none can drop out of the dump unseen."""
    limited = priority("limited", 0)
    pool.start_on(pool.nodes[1], stateful_set(pool, "ordered", "OrderedReady"))
    victim = app(pool, "victim", 1, "4", disk("files"))
    pool.start_on(pool.nodes[1], victim, app(pool, "logs", pod=disk("logs")))
    with pool.placing_on(pool.node):
        space.scale("ordered", 3, "StatefulSet")
        space.start(
            app(pool, "api", 1, "2", priority("important", 100)),
            app(pool, "db", 2, pod=disk("db")),
            app(pool, "web", 2, pod=limited),
        )
    crash(space, "ordered-0")
    protect(space, "ordered", maxUnavailable=2)
    protect(space, "db")
    protect(space, "web")
    set_quota(space, "lowered", {"pods": "1"}, only=limited)
    limit_attachments(pool.nodes[1], 1)

    live = forecast(pool.node, expect=1)
    assert stuck_in(live) == {
        "db": ("will", "NowhereToGo"),
        "ordered": ("will", "NotReplaced"),
        "web": ("will", "NotReplaced"),
    }
    assert "victim" in dark_in(live)
    dumped = pdbctl(plane.folder, "dump", f"--kubeconfig={plane.kubeconfig}")
    assert dumped.returncode == 0, dumped.stderr
    path = tmp_path / "dump.json"
    path.write_text(dumped.stdout)
    from_the_dump = forecast(pool.node, "-f", path, expect=1, kubeconfig="/none")
    assert from_the_dump | {"notes": []} == live | {"notes": []}
