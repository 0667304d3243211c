"""What the controller reports with no drain under way, and what it keeps quiet about."""

import threading

from tests.bench.rig import in_parallel
from tests.cluster.helpers import WEB
from tests.cluster.pins.helpers import (
    DO_NOT_DISRUPT,
    NODE_POOL,
    SOON,
    annotated_app,
    crash_loop,
    events,
    mark,
    pinned_in,
    series,
    subjects_of_events,
    told,
)
from tests.cluster.rehearsal.helpers import protect
from tests.sandbox.api import PDB
from tests.sandbox.objects import job, pdb, pod
from tests.sandbox.waiting import until

SHUT = ("NeverAllowsEviction", "db")
TRAIN = ("Pinned", "Deployment/train")
HELD = {DO_NOT_DISRUPT: "true"}
MANY = 50


def shut(pool):
    pool.space.start(pool.app("db", 2, start_up=0))
    protect(pool.space, "db", maxUnavailable=0)


def shut_and_held(pool):
    mark(pool, pool.node, labels={NODE_POOL: "main"})
    pool.space.create(annotated_app(pool, "train", HELD))
    shut(pool)


def has_no_headroom(budget):
    return budget["status"]["currentHealthy"] == budget["status"]["desiredHealthy"] > 0


def test_a_rollout_and_a_paced_drain_raise_nothing(space, pool, start, nodes, history):
    """Each keeps its PDB shut, but for moments, for more than twice the patience."""
    one_by_one = {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}
    controller = start("--drain-patience=2s")
    space.start(pool.app("paced", 8, start_up=0.6))
    pool.cordon(pool.node)
    pool.grow()
    space.start(pool.app("web", 8, start_up=0.6, strategy=one_by_one))
    space.wait_until_protected_and_evictable("web", WEB)
    space.wait_until_protected_and_evictable("paced", "paced-pdb-controller")

    def is_drained():
        staying = space.list("Pod", fieldSelector=f"spec.nodeName={pool.node}")
        for evictee in staying[:1]:
            space.api.really_evict(space.name, evictee["metadata"]["name"])
        return not staying

    space.retemplate("web")
    reports = []
    while not is_drained():
        reports.append(nodes().json)
    space.wait_until_quiet()
    assert reports
    assert not any(map(pinned_in, reports))
    shut_at_times = {name for _, name, present in history() if has_no_headroom(present[name])}
    assert shut_at_times == {WEB, "paced-pdb-controller"}

    shut(pool)  # Anything that came before it would be told before it.
    controller.wait_for("nodes_pinned", pdb="db")
    assert told(controller) == [SHUT]


def test_a_pin_that_ends_by_itself_is_left_to_the_command(space, pool, start, nodes):
    mark(pool, pool.node, labels={NODE_POOL: "main"})
    batch = job("batch", {})
    batch["spec"]["template"]["metadata"]["annotations"] |= HELD
    batch["spec"]["template"]["spec"] |= pool.app()["spec"]["template"]["spec"]
    space.start(batch)
    controller = start(SOON).wait_until_following()
    assert pinned_in(nodes(expect=1).json) == {pool.node: ["Pinned"]}
    shut(pool)
    controller.wait_for("nodes_pinned", pdb="db")
    assert told(controller) == [SHUT]


def test_pdbctls_own_pdb_over_a_crash_loop_pins_until_the_pod_is_replaced(
    space, pool, start, nodes
):
    controller = start(SOON)
    space.start(pool.app("web", 3, start_up=0))
    space.wait_until_protected_and_evictable("web", WEB)
    crashing, healthy, _ = space.pods("web")
    crash_loop(space, crashing)
    line = controller.wait_for("nodes_pinned")
    assert (line["pdb"], line["workload"], line["nodes"]) == (WEB, "Deployment/web", [pool.node])
    assert space.api.evict(space.name, healthy) == 429
    assert series(controller) == {("NoHeadroom", WEB): 1}
    assert pinned_in(nodes(SOON, expect=1).json) == {pool.node: ["NoHeadroom"]}

    space.delete("Pod", crashing)
    assert controller.wait_for("nodes_unpinned", pdb=WEB)["seconds"] >= 1
    assert series(controller) == {}


def test_an_annotation_waives_a_cause_for_as_long_as_it_is_there(space, pool, start, nodes):
    shut_and_held(pool)
    controller = start(SOON)
    until(lambda: told(controller) == [SHUT, TRAIN])

    space.annotate(PDB, "db", {"pdbctl/ignore": "NeverAllowsEviction"})
    until(lambda: series(controller) == {TRAIN: 1})
    space.annotate("Deployment", "train", {"pdbctl/ignore": "Pinned"})
    until(lambda: series(controller) == {})
    assert told(controller, "nodes_unpinned") == [SHUT, TRAIN]
    report = nodes().json
    assert (pinned_in(report), report["waived"]) == ({}, 2)

    space.annotate(PDB, "db", {"pdbctl/ignore": None})
    space.annotate("Deployment", "train", {"pdbctl/ignore": None})
    until(lambda: series(controller) == {SHUT: 1, TRAIN: 1})


def test_a_shared_cause_is_told_though_one_of_its_workloads_goes(space, pool, start):
    """Both PDBs stay open, so nothing but its own clock wakes the workload that stays."""
    space.start(*(pool.app(name, 3, start_up=0) for name in ("stays", "goes")))
    space.create(pdb("all", {}, minAvailable=1), pdb("all-again", {}, minAvailable=1))
    controller = start("--drain-patience=4s").wait_until_following()
    for replicas in (2, 0):
        looks = passes(controller)
        space.scale("goes", replicas)
        until(lambda looks=looks: passes(controller) > looks)
    assert controller.wait_for("nodes_pinned", timeout=20)["code"] == "MultipleBudgets"


def passes(controller):
    return controller.metric("workqueue_work_duration_seconds_count", name="pins")


def test_an_old_pin_is_found_though_the_nodes_are_listed_last(pool, start, proxy):
    may_list = threading.Event()

    def hold(_request):
        may_list.wait(30)

    shut(pool)
    proxy.on("list", "nodes", hold)
    controller = start(SOON)
    controller.wait_for("cache_synced", kind="Pod")
    until(controller.is_idle)
    assert not controller.logs("cache_synced", kind="Node")
    may_list.set()
    until(lambda: told(controller) == [SHUT])


def test_one_cause_on_many_nodes_is_told_once(plane, space, pool, start):
    def add_a_pinned_node(node):
        plane.kubelet.add_node(node, {NODE_POOL: "main"}, [{"key": "own", "effect": "NoSchedule"}])
        mark(pool, node, annotations=HELD)
        space.create(pod(node, {"app": "db"}, nodeName=node))

    names = [f"{space.name}-many-{number:03}" for number in range(MANY)]
    pool.nodes += names
    in_parallel(add_a_pinned_node, names)
    space.wait_until_quiet()
    protect(space, "db", minAvailable=MANY)
    controller = start(SOON)

    by_the_nodes = ("Pinned", "")
    until(lambda: series(controller) == {SHUT: MANY, by_the_nodes: MANY})
    assert [line["nodes"] for line in controller.logs("nodes_pinned")] == [names, names]
    until(lambda: subjects_of_events(pool) == [("Node", names[0]), (PDB, "db")])

    plane.api.delete("Node", None, names[0])
    until(lambda: series(controller) == {SHUT: MANY - 1, by_the_nodes: MANY - 1})
    assert told(controller) == [SHUT, by_the_nodes]
    assert told(controller, "nodes_unpinned") == []
    assert [event["count"] for event in events(pool)] == [1, 1]
    assert all(event["message"].startswith(f"{MANY} nodes cannot") for event in events(pool))


def test_it_asks_for_nothing_and_writes_only_the_event(space, pool, start, proxy, settle):
    mark(pool, pool.node, labels={NODE_POOL: "main"})
    space.create(pool.app("train", start_up=0))
    shut(pool)
    controller = start(SOON, "--interval=500ms")
    until(lambda: events(pool))
    settle(controller)
    proxy.wait_for_a_lull()
    proxy.requests.clear()

    space.annotate("Pod", space.pods("train")[0], HELD)
    until(lambda: len(events(pool)) == 2)
    looks = passes(controller)
    until(lambda: passes(controller) >= looks + 9)  # Three resyncs look at three keys each.
    made = [(request.verb, request.resource) for request in proxy.requests]
    assert [request for request in made if request[0] != "watch"] == [("create", "events")]
    assert told(controller) == [SHUT, TRAIN]


def test_a_standby_reports_nothing_until_it_leads(space, pool, start):
    flags = (SOON, "--leader-election", f"--lease-namespace={space.name}")
    leader = start(*flags)
    leader.wait_for("leadership_acquired")
    standby = start(*flags).wait_until_following()
    standby.wait_for("standing_by")
    shut_and_held(pool)
    until(lambda: series(leader) == {SHUT: 1, TRAIN: 1})
    until(lambda: len(events(pool)) == 2)
    assert (told(standby), series(standby), passes(standby)) == ([], {}, 0)
    leader.stop()
    until(lambda: series(standby) == {SHUT: 1, TRAIN: 1})
    assert told(standby) == [SHUT, TRAIN]
