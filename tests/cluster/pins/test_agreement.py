"""The commands and the controller name the same pins, and each fix frees its node."""

import pytest

from tests.cluster.pins.helpers import (
    DO_NOT_DISRUPT,
    NODE_POOL,
    SOON,
    annotated_app,
    cause_in,
    crash_loop,
    events,
    mark,
    pinned_in,
    series,
    subjects_of_events,
    told,
    write_a_dump,
)
from tests.cluster.rehearsal.helpers import protect
from tests.sandbox.api import PDB
from tests.sandbox.objects import pdb, pod, selector
from tests.sandbox.scenes import HOST
from tests.sandbox.waiting import until

EKS = {"eks.amazonaws.com/nodegroup": "managed"}
SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
SCALE_DOWN_DISABLED = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
ALL_ITS_RULES = "--platform=cluster-autoscaler"
HELD = {DO_NOT_DISRUPT: "true"}


def add_node(pool, labels, annotations=None):
    node = pool.grow(cpu="4")
    mark(pool, node, labels=labels, annotations=annotations)
    return node


def lone(pool, name, **options):
    return pool.app(name, start_up=0, **options)


def pin_karpenters_nodes(pool, karpenter):
    """Gives the cause on each. Only the second set shows in nodes, pods and PDBs."""
    karpenter.add_node_pool("main", {})
    karpenter.add_node_pool("frozen", {"disruption": {"budgets": [{"nodes": "0"}]}})
    main = {NODE_POOL: "main"}
    frozen = add_node(pool, {NODE_POOL: "frozen"})
    annotated = add_node(pool, main, HELD)
    tied, training, overlapping, _free = (add_node(pool, main) for _ in range(4))
    pool.space.start(lone(pool, "tied", pod={"nodeSelector": {HOST: tied}}))
    pool.start_on(training, annotated_app(pool, "train", HELD))
    pool.start_on(overlapping, pool.app("web", 2, start_up=0))
    protect(pool.space, "web")
    pool.space.create(pdb("web-again", selector({"app": "web"})))
    hidden = {frozen: ("Pinned", ""), tied: ("Pinned", "Deployment/tied")}
    return hidden, {
        annotated: ("Pinned", ""),
        training: ("Pinned", "Deployment/train"),
        overlapping: ("MultipleBudgets", "web"),
    }


def pin_the_other_nodes(pool):
    """The first node is unlabelled and free, since Karpenter's annotation means nothing there."""
    space = pool.space
    shut, crashing, _free = (add_node(pool, EKS) for _ in range(3))
    uncounted = add_node(pool, {})
    pool.start_on(pool.node, annotated_app(pool, "harmless", HELD))
    pool.start_on(shut, pool.app("db", 2, start_up=0))
    protect(space, "db", maxUnavailable=0)
    bare = [pod(name, {"app": "bare"}, nodeName=uncounted) for name in ("bare-1", "bare-2")]
    space.start(*bare)
    protect(space, "bare")
    pool.start_on(crashing, pool.app("sick", 2, start_up=0))
    protect(space, "sick")
    for name in space.pods("sick"):
        crash_loop(space, name)
    until(lambda: space.get(PDB, "sick")["status"]["currentHealthy"] == 0)
    return {
        shut: ("NeverAllowsEviction", "db"),
        crashing: ("NoHeadroom", "sick"),
        uncounted: ("NeverAllowsEviction", "bare"),
    }


def cause_of(finding):
    return finding["code"], next(iter(finding["pdbs"] + finding["workloads"]), "")


@pytest.fixture
def assert_all_name(plane, pool, cli, nodes, tmp_path):
    """Each command gives those nodes that one cause and the others none, live and from a dump."""

    def assert_all_name(expected, *flags):
        pairs = sorted(expected.items())
        dump = write_a_dump(plane, tmp_path / "dump.json")
        for source, options in (((), {}), (("-f", dump), {"kubeconfig": "/none"})):
            listed = nodes(*flags, *source, expect=1, **options).json["nodes"]
            pins = [(node["name"], cause_of(pin)) for node in listed for pin in node["pins"]]
            assert sorted(pins) == pairs

            asked = ("-o", "json", *flags, *source)
            options |= {"namespace": None, "expect": None}
            blocks = [
                (node, cause_of(finding))
                for node in pool.nodes
                for finding in cli("check", f"--node={node}", *asked, **options).json["findings"]
                if finding["severity"] != "warning"
            ]
            assert sorted(blocks) == pairs

            own = f"--selector=pool={pool.space.name}"
            stuck = cli("rehearse", own, "--trials=2", *asked, **options).json["stuck"]
            entries = [(node, cause_of(entry)) for entry in stuck for node in entry["nodes"]]
            assert sorted(entries) == pairs

    return assert_all_name


def test_three_pools_with_each_kind_of_pin(
    space, pool, karpenter, start, nodes, assert_all_name, paste
):
    hidden, visible = pin_karpenters_nodes(pool, karpenter)
    visible |= pin_the_other_nodes(pool)
    controller = start(SOON)
    assert_all_name(hidden | visible)

    report = nodes(expect=1).json
    assert {node["platform"] for node in report["nodes"]} == {"karpenter", "eks", "kubectl"}
    pins = {node["name"]: node["pins"][0] for node in report["nodes"] if node["pinned"]}
    until(lambda: series(controller) == dict.fromkeys(visible.values(), 1))
    assert told(controller) == sorted(visible.values())
    for line in controller.logs("nodes_pinned"):
        (node,) = line["nodes"]
        assert cause_in(line) == visible[node]
        assert (line["level"], line["namespace"]) == ("warning", pins[node]["namespace"])
        assert (line["message"], line["fix"]) == (pins[node]["message"], pins[node]["fix"])
    (annotated,) = (node for node, cause in visible.items() if cause == ("Pinned", ""))
    subjects = [("Deployment", "train"), ("Node", annotated)]
    subjects += [(PDB, name) for name in ("bare", "db", "sick", "web")]
    until(lambda: subjects_of_events(pool) == subjects)
    assert {event["type"] for event in events(pool)} == {"Warning"}

    paste(pins.values())
    until(lambda: pinned_in(nodes(expect=1).json).keys() == hidden.keys())
    until(lambda: series(controller) == {})
    assert told(controller, "nodes_unpinned") == told(controller) == sorted(visible.values())

    # The other two fixes come with no command.
    pool.kubectl("patch", "nodepool/frozen", "--type=merge", '-p={"spec":{"disruption":null}}')
    space.delete("Deployment", "tied")
    until(lambda: not space.pods("tied"))
    assert "No node is pinned" in nodes(output="table").stdout
    until(lambda: set(space.evictions().values()) == {201})


def test_cluster_autoscalers_rules_count_once_it_shows_that_it_runs(
    plane, space, pool, run_cluster_autoscaler, nodes, assert_all_name, paste, tmp_path
):
    disabled = add_node(pool, EKS, {SCALE_DOWN_DISABLED: "true"})
    unsafe, unowned, caching = (add_node(pool, labels) for labels in (EKS, {}, {}))
    pool.start_on(unsafe, annotated_app(pool, "unsafe", {SAFE_TO_EVICT: "false"}))
    scratch = {"volumes": [{"name": "scratch", "emptyDir": {}}]}
    pool.start_on(caching, lone(pool, "cache", pod=scratch))
    space.start(pod("bare", {}, nodeName=unowned))
    assert pinned_in(nodes().json) == {}

    run_cluster_autoscaler()
    on_any_platform = {
        disabled: ("Pinned", ""),
        unsafe: ("Pinned", "Deployment/unsafe"),
        unowned: ("Pinned", ""),
    }
    live = nodes(expect=1).json
    assert pinned_in(live).keys() == on_any_platform.keys()
    dump = write_a_dump(plane, tmp_path / "running.json")
    assert nodes("-f", dump, expect=1, kubeconfig="/none").json["nodes"] == live["nodes"]

    by_default = on_any_platform | {caching: ("Pinned", "Deployment/cache")}
    assert_all_name(by_default, ALL_ITS_RULES)
    paste(pin for node in nodes(ALL_ITS_RULES, expect=1).json["nodes"] for pin in node["pins"])
    assert pinned_in(nodes(ALL_ITS_RULES).json) == {}
