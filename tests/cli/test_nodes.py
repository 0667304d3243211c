"""`pdbctl nodes` on dumps. tests/rehearsal/test_autoscalers.py has each autoscaler's rules."""

import pytest

from pdbctl.kube.transport.resources import CONFIG_MAPS, NODE_POOLS
from pdbctl.model.values import format_time
from tests.dumps import CREATED, EKS, KARPENTER, Dump, pool_of
from tests.sandbox import objects

DO_NOT_DISRUPT = {"karpenter.sh/do-not-disrupt": "true"}
NOT_SAFE_TO_EVICT = {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}
SURGE = {"pdbctl/surge": "true"}
PATIENCE = 120
AN_HOUR = 3600


@pytest.fixture
def nodes(on_a_dump):
    return lambda dump, *flags, **options: on_a_dump("nodes", dump, *flags, **options)


@pytest.fixture
def pins(nodes):
    """The codes on each pinned node, once the exit code has agreed."""

    def pins(dump, *flags):
        done = nodes(dump, "-o", "json", *flags)
        found = {
            node["name"]: [pin["code"] for pin in node["pins"]]
            for node in done.json["nodes"]
            if node["pinned"]
        }
        assert done.code == (1 if found else 0)
        return found

    return pins


def karpenters(*names):
    return pool_of(KARPENTER, *names).node_pool("main").taken_after(AN_HOUR)


def with_cluster_autoscaler(dump):
    metadata = {"name": "cluster-autoscaler-status", "namespace": "kube-system"}
    dump.items.append({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})
    return dump


def undisruptable(dump, name, nodes, **options):
    dump.app(name, nodes, **options)
    for number in range(len(nodes)):
        dump.annotated("Pod", f"{name}-{number}", DO_NOT_DISRUPT)
    return dump


def never_evicted(dump, name, nodes, namespace="shop", **options):
    dump.app(name, nodes, namespace=namespace, **options)
    dump.pdb(name, {"namespace": namespace}, minAvailable=len(nodes))
    return dump.counted(name, pods=len(nodes), healthy=len(nodes), required=len(nodes))


def short_of_a_pod(start_up=5):
    dump = Dump("a1", "a2").app("web", ["a1", "a2"], start_up=start_up).crashing("web-1")
    dump.pdb("web", maxUnavailable=1, unhealthyPodEvictionPolicy="AlwaysAllow")
    return dump.counted("web", pods=2, healthy=1, required=1)


def titles(done):
    _, *paragraphs = done.out.split("\n\n")
    return [paragraph.splitlines()[0] for paragraph in paragraphs]


def test_the_json(nodes):
    requests = {"cpu": "700m", "memory": "4Gi"}
    pod = {"containers": [{"name": "main", "resources": {"requests": requests}}]}
    dump = undisruptable(karpenters("a1", "a2"), "train", ["a1"], pod=pod).started("train-0")
    dump.app("done", ["a1"]).find("Pod", "done-0")["status"] = {"phase": "Succeeded"}
    done = nodes(dump, "-o", "json")
    pin = {
        "code": "Pinned",
        "severity": "permanent",
        "namespace": "shop",
        "workload": "Deployment/train",
        "pdb": None,
        "workloads": ["Deployment/train"],
        "pdbs": [],
        "pods": ["train-0"],
        "since": format_time(CREATED),
        "message": "Karpenter does not evict a pod of Deployment/train, which has "
        "karpenter.sh/do-not-disrupt.",
        "fix": "Take the annotation off its pods and their template, if it may be moved.",
        "commands": ["kubectl -n shop annotate pod/train-0 karpenter.sh/do-not-disrupt-"],
    }
    pinned = {"name": "a1", "cpu_percent": 18, "memory_percent": 25, "pinned": True, "pins": [pin]}
    free = {"name": "a2", "cpu_percent": 0, "memory_percent": 0, "pinned": False, "pins": []}
    pool = {"pool": "main", "platform": "karpenter"}
    assert done.code == 1
    assert done.json == {
        "nodes": [pinned | pool, free | pool],
        "idle_cpu": 3.3,
        "waived": 0,
        "notes": [],
        "not_checked": [],
    }


def test_a_pin_of_the_nodes_own_has_no_owner_and_no_time(nodes):
    done = nodes(karpenters("a1").annotated("Node", "a1", DO_NOT_DISRUPT), "-o", "json")
    [pin] = done.json["nodes"][0]["pins"]
    assert [pin[key] for key in ("namespace", "workload", "pdb", "since")] == [None] * 4


def test_the_table_has_each_cause_once_and_first_that_with_the_most_idle_cpu(nodes):
    dump = karpenters("a1", "a2", "a3", "a4", "a5")
    undisruptable(dump, "busy", ["a1"], cpu="3")
    never_evicted(dump, "lone", ["a2"], cpu="1")
    undisruptable(dump, "pair", ["a3", "a4"], cpu="2")
    done = nodes(dump)
    assert done.out.startswith("4 of 5 nodes cannot be drained, with 8 CPU idle.\n")
    assert titles(done) == [
        "Pinned: Deployment/pair in shop",
        "NeverAllowsEviction: pdb/lone in shop",
        "Pinned: Deployment/busy in shop",
    ]
    assert "2 nodes, with 4 CPU idle: a3 (50% CPU, 0% memory), a4 (50% CPU, 0% memory)" in done.out


def test_a_pdb_across_platforms_is_one_cause_with_the_fix_that_suits_an_autoscaler(nodes):
    dump = never_evicted(karpenters("b1").node("a1"), "web", ["a1", "b1"])
    done = nodes(dump)
    assert titles(done) == ["NeverAllowsEviction: pdb/web in shop"]
    assert "2 nodes, with 6 CPU idle" in done.out
    assert "Karpenter" in done.out
    assert nodes(dump, "--ignore=NeverAllowsEviction", "-o", "json").json["waived"] == 1


def test_a_pdb_that_only_paces_a_drain_pins_nothing(nodes):
    dump = karpenters("a1").app("web", ["a1"] * 3).pdb("web")
    done = nodes(dump.counted("web", pods=3, healthy=3, required=2))
    assert (done.code, done.out) == (0, "No node is pinned, out of 1.\n")


def test_two_open_pdbs_over_the_same_pods_pin_any_node(pins):
    dump = Dump("a1", "a2", "a3").app("web", ["a1", "a2"]).pdb("web")
    dump.items.append(objects.pdb("again", objects.selector({"app": "web"}), {"namespace": "shop"}))
    for name in ("web", "again"):
        dump.counted(name, pods=2, healthy=2, required=1)
    assert pins(dump) == {"a1": ["MultipleBudgets"], "a2": ["MultipleBudgets"]}
    assert pins(dump) == pins(dump, "--platform=cluster-autoscaler")


@pytest.mark.parametrize("value", ["true", "yes"])
def test_safe_to_evict_gets_no_pod_past_its_pdb(pins, value):
    dump = with_cluster_autoscaler(never_evicted(Dump("a1", "a2"), "web", ["a1"]))
    dump.annotated("Pod", "web-0", dict.fromkeys(NOT_SAFE_TO_EVICT, value))
    assert pins(dump) == {"a1": ["NeverAllowsEviction"]}


def test_do_not_disrupt_still_pins_a_node_that_karpenter_has_begun_to_drain(pins):
    dump = undisruptable(karpenters("a1", "a2"), "train", ["a1"])
    for node in ("a1", "a2"):
        taint = {"key": "karpenter.sh/disrupted", "effect": "NoSchedule"}
        dump.find("Node", node)["spec"] = {"taints": [taint]}
    assert pins(dump.annotated("Node", "a2", DO_NOT_DISRUPT)) == {"a1": ["Pinned"]}


def test_a_new_pod_may_wait_for_a_node_for_the_patience(pins):
    dump = short_of_a_pod().unschedulable("web-1")
    (condition,) = dump.find("Pod", "web-1")["status"]["conditions"]
    condition["lastTransitionTime"] = format_time(CREATED + AN_HOUR)
    assert pins(dump.taken_after(AN_HOUR + 5)) == {}
    assert pins(dump.taken_after(AN_HOUR + PATIENCE)) == {"a1": ["NoHeadroom"]}


def test_surge_frees_a_node_unless_an_autoscaler_drains_it(pins):
    dump = never_evicted(karpenters("a1", "a2"), "web", ["a1"], annotations=SURGE)
    assert pins(dump) == {"a1": ["NeverAllowsEviction"]}
    assert pins(dump, "--platform=kubectl") == {}


def test_a_selector_limits_the_nodes_and_the_verdict(nodes, pins):
    dump = never_evicted(karpenters("a1").node("b1"), "web", ["b1"])
    assert pins(dump, "-l", f"!{KARPENTER}") == {"b1": ["NeverAllowsEviction"]}
    done = nodes(dump, "-l", f"{KARPENTER}=main", "-o", "json")
    assert (done.code, done.of("nodes", "name"), done.json["idle_cpu"]) == (0, [("a1",)], 0)


@pytest.mark.parametrize(
    ("flags", "error"),
    [
        (["-l", "pool=none"], "no node matches pool=none"),
        (["-l", "a b"], "bad value 'a b' for --selector"),
        (["-n", "shpo"], "there is no namespace shpo"),
        (["--ignore", "Pined"], "bad value 'Pined' for --ignore"),
    ],
)
def test_a_misspelt_flag_does_not_pass_for_a_clean_cluster(nodes, flags, error):
    done = nodes(Dump("a1").app("web", ["a1"]), *flags)
    assert (done.code, done.out) == (2, "")
    assert error in done.err


@pytest.mark.parametrize(
    ("runs", "platform", "pinned"),
    [
        (False, "auto", []),
        (True, "auto", ["a1"]),
        (True, "eks", ["a1"]),
        (True, "kubectl", []),
        (False, "cluster-autoscaler", ["a1", "a2", "a3"]),
        (True, "cluster-autoscaler", ["a1", "a2", "a3"]),
    ],
)
def test_which_of_cluster_autoscalers_rules_count(pins, runs, platform, pinned):
    dump = pool_of(EKS, "a1", "a2", "a3").taken_after(600)
    dump.app("web", ["a1"]).annotated("Pod", "web-0", NOT_SAFE_TO_EVICT)
    dump.app("cache", ["a2"], pod={"volumes": [{"name": "data", "emptyDir": {}}]})
    dump.app("dns", ["a3"], namespace="kube-system")
    if runs:
        with_cluster_autoscaler(dump)
    assert list(pins(dump, f"--platform={platform}")) == pinned


@pytest.mark.parametrize("platform", ["auto", "cluster-autoscaler"])
def test_each_autoscaler_keeps_to_its_own_nodes(nodes, platform):
    dump = with_cluster_autoscaler(karpenters("a1", "a2").node("b1").node("b2"))
    undisruptable(dump, "train", ["a1", "b1"]).app("web", ["a2", "b2"])
    for pod in ("web-0", "web-1"):
        dump.annotated("Pod", pod, NOT_SAFE_TO_EVICT)
    done = nodes(dump, f"--platform={platform}", "-o", "json")
    assert done.of("nodes", "platform", "pinned") == [
        ("karpenter", True),
        ("karpenter", False),
        ("cluster-autoscaler", False),
        ("cluster-autoscaler", True),
    ]


def test_a_grace_period_lifts_no_pin(pins):
    dump = pool_of(KARPENTER, "a1", "a2").node_pool("main", grace="1h")
    assert pins(undisruptable(dump, "train", ["a1"])) == {"a1": ["Pinned"]}


@pytest.mark.parametrize(("reason", "pinned"), [("Underutilized", ["a1"]), ("Empty", [])])
def test_a_node_pools_budget_of_none(pins, reason, pinned):
    budgets = [{"nodes": "0", "reasons": [reason]}]
    dump = pool_of(KARPENTER, "a1").node_pool("main", budgets).app("web", ["a1"])
    assert list(pins(dump)) == pinned


@pytest.mark.parametrize(
    ("unread", "note"),
    [(CONFIG_MAPS, "cluster-autoscaler's rules are left out"), (NODE_POOLS, "were not read")],
)
@pytest.mark.parametrize("output", ["table", "markdown"])
def test_what_was_not_read_is_told_and_no_node_is_called_free(nodes, unread, note, output):
    dump = pool_of(KARPENTER, "a1").node("b1").app("web", ["a1", "b1"])
    if unread is not NODE_POOLS:
        dump.node_pool("main")
    done = nodes(dump, "-o", output, unread=[unread])
    assert done.out.startswith("No pin was found on 2 nodes, but see what was left out or assumed.")
    assert note in (done.out if output == "markdown" else done.err)


def test_a_pdb_that_cannot_be_decoded_exits_2(nodes):
    dump = never_evicted(Dump("a1"), "web", ["a1"])
    dump.find("PodDisruptionBudget", "web")["spec"]["selector"] = "web"
    done = nodes(dump)
    assert done.code == 2
    assert "not checked: namespace shop" in done.err
    assert "No node is pinned" not in done.out


def test_a_fix_can_be_tried_on_a_dump(nodes, write):
    dump = never_evicted(Dump("a1", "a2"), "web", ["a1", "a2"])
    fix = write(objects.pdb("web", objects.selector({"app": "web"}), {"namespace": "shop"}))
    assert nodes(dump).code == 1
    assert nodes(dump, "-f", fix).code == 0


def test_no_headroom_pins_once_no_pod_has_turned_ready_for_the_patience(pins):
    dump = short_of_a_pod(start_up=1000)
    assert pins(dump.taken_after(1000 + PATIENCE - 1)) == {}
    assert pins(dump.taken_after(1000 + PATIENCE)) == {"a1": ["NoHeadroom"]}
    assert pins(dump, "--drain-patience=5m") == {}


def test_the_first_steps_of_a_rollout_pin_nothing(pins):
    stopping = short_of_a_pod().taken_after(AN_HOUR)
    stopping.find("Pod", "web-1")["metadata"] |= {
        "deletionTimestamp": format_time(CREATED + AN_HOUR + 20),
        "deletionGracePeriodSeconds": 30,
    }
    assert pins(stopping) == {}
    starting = short_of_a_pod().taken_after(AN_HOUR)
    just_now = format_time(CREATED + AN_HOUR - 10)
    starting.find("Pod", "web-1")["status"] = {"phase": "Pending", "startTime": just_now}
    assert pins(starting) == {}
    assert pins(starting.taken_after(2 * AN_HOUR)) == {"a1": ["NoHeadroom"]}


def test_a_status_that_stays_behind_puts_an_autoscaler_off_unless_the_pdb_is_new(pins):
    dump = karpenters("a1", "a2").app("web", ["a1", "a1"])
    dump.pdb("web", {"creationTimestamp": format_time(CREATED + AN_HOUR)})
    dump.counted("web", pods=2, healthy=1, required=1)
    assert pins(dump) == {}
    assert pins(dump.taken_after(AN_HOUR + PATIENCE)) == {"a1": ["StaleStatus"]}
    assert pins(dump, "--platform=kubectl") == {}


@pytest.mark.parametrize(
    ("kind", "name", "code", "left"),
    [
        ("Deployment", "train", "Pinned", ["a2"]),
        ("Deployment", "web", "NeverAllowsEviction", ["a1"]),
        ("PodDisruptionBudget", "web", "NeverAllowsEviction", ["a1"]),
        ("PodDisruptionBudget", "web", "Pinned", ["a1", "a2"]),
    ],
)
def test_an_annotation_waives_its_own_cause(pins, kind, name, code, left):
    dump = never_evicted(undisruptable(karpenters("a1", "a2"), "train", ["a1"]), "web", ["a2"])
    assert list(pins(dump.annotated(kind, name, {"pdbctl/ignore": code}))) == left


def test_the_summary_counts_waived_causes(nodes):
    dump = undisruptable(karpenters("a1", "a2"), "train", ["a1", "a2"])
    done = nodes(dump.annotated("Node", "a1", DO_NOT_DISRUPT), "--ignore=Pinned")
    assert (done.code, done.out) == (0, "No node is pinned, out of 2. 2 waived.\n")


def test_a_namespace_limits_what_is_listed_and_not_the_verdict(nodes):
    dump = never_evicted(Dump("a1", "a2"), "web", ["a1"])
    never_evicted(dump, "db", ["a2"], namespace="data").app("blog", ["a1"], namespace="quiet")
    done = nodes(dump, "-n", "data")
    assert done.out.startswith("2 of 2 nodes cannot be drained")
    assert titles(done) == ["NeverAllowsEviction: pdb/db in data"]
    done = nodes(dump, "-n", "quiet", "-o", "json")
    assert (done.code, done.of("nodes", "pinned", "pins")) == (1, [(True, [])] * 2)


def test_a_pod_that_fits_no_other_node_is_a_pin_of_its_workloads(nodes, pins):
    def tied_to_its_node(**metadata):
        selector = {"nodeSelector": {"kubernetes.io/hostname": "a1"}}
        return karpenters("a1", "a2").app("cache", ["a1"], pod=selector, **metadata)

    (pin,) = nodes(tied_to_its_node(), "-o", "json", "-n", "shop").json["nodes"][0]["pins"]
    assert (pin["code"], pin["namespace"], pin["workload"]) == (
        "Pinned",
        "shop",
        "Deployment/cache",
    )
    assert pins(tied_to_its_node(annotations={"pdbctl/ignore": "Pinned"})) == {}
