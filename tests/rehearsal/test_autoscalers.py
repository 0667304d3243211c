"""Whether an autoscaler would choose a node. `rehearse` and `check --node` have to agree."""

import json
from xml.etree import ElementTree

import pytest

from tests.dumps import KARPENTER, Dump, pool_of
from tests.sandbox import objects

DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"
SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
SCALE_DOWN_DISABLED = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
SURGE = {"pdbctl/surge": "true"}
KARPENTERS_TAINT = {"key": "karpenter.sh/disrupted", "effect": "NoSchedule"}
TOLERATES_KARPENTER = {"tolerations": [KARPENTERS_TAINT | {"operator": "Exists"}]}
CLUSTER_AUTOSCALER = "--platform=cluster-autoscaler"

CHOSEN = []
PINNED = [("Pinned", "permanent")]
PINNED_FOR_NOW = [("Pinned", "temporary")]
NEVER_ALLOWED = [("NeverAllowsEviction", "permanent")]


@pytest.fixture
def blocks(rehearse, check_node):
    """What keeps an autoscaler from the node a1, once both commands have said the same."""

    def blocks(dump, *flags):
        checked = check_node(dump, "a1", *flags)
        rehearsed = rehearse(dump, "--node=a1", "--trials=2", *flags)
        found = checked.of("findings", "code", "severity")
        found = [(code, severity) for code, severity in found if severity != "warning"]
        endings = {"permanent": ("will", "skipped"), "temporary": ("may", "waits")}
        assert rehearsed.of("stuck", "code", "certainty", "then") == [
            (code, *endings[severity]) for code, severity in found
        ]
        assert checked.code == rehearsed.code == (1 if found else 0)
        return found

    return blocks


def cluster(**node_pool):
    """It is ten minutes old. It has a pod, since a dump with none is refused."""
    dump = pool_of(KARPENTER, "a1", "a2").node_pool("main", **node_pool)
    return dump.app("idle", ["a2"], cpu="0").unschedulable("idle-0").taken_after(600)


def with_room_in_its_pdb(dump, **metadata):
    return dump.pdb("web", metadata).counted("web", pods=2, healthy=2, required=1)


def web(dump=None, **options):
    return (dump or cluster()).app("web", ["a1", "a2"], **options).started("web-0")


def annotated_pod(key, value, dump=None):
    return web(dump).annotated("Pod", "web-0", {key: value})


def owned_by(api_version, kind, annotations):
    dump = cluster().pods_of(api_version, kind, "web", ["a1"])
    return dump.annotated("Pod", "web-0", annotations)


def lone_under_a_pdb(dump=None, **options):
    return (dump or cluster()).app("web", ["a1"], **options).pdb("web", minAvailable=1)


@pytest.mark.parametrize(
    ("key", "value", "karpenter", "cluster_autoscaler"),
    [
        (DO_NOT_DISRUPT, "true", PINNED, CHOSEN),
        (DO_NOT_DISRUPT, "false", CHOSEN, CHOSEN),
        (SCALE_DOWN_DISABLED, "true", CHOSEN, PINNED),
    ],
)
def test_each_heeds_only_its_own_annotation_on_a_node(
    blocks, key, value, karpenter, cluster_autoscaler
):
    dump = cluster().annotated("Node", "a1", {key: value})
    assert blocks(dump) == karpenter
    assert blocks(dump, CLUSTER_AUTOSCALER) == cluster_autoscaler
    assert blocks(dump, "--platform=kubectl") == CHOSEN


@pytest.mark.parametrize(
    ("key", "value", "karpenter", "cluster_autoscaler"),
    [
        (DO_NOT_DISRUPT, "true", PINNED, CHOSEN),
        (DO_NOT_DISRUPT, "1h", PINNED_FOR_NOW, CHOSEN),
        (DO_NOT_DISRUPT, "5m", CHOSEN, CHOSEN),
        (SAFE_TO_EVICT, "false", CHOSEN, PINNED),
    ],
)
def test_each_heeds_only_its_own_annotation_on_a_pod(
    blocks, key, value, karpenter, cluster_autoscaler
):
    dump = annotated_pod(key, value)
    assert blocks(dump) == karpenter
    assert blocks(dump, CLUSTER_AUTOSCALER) == cluster_autoscaler


def test_a_daemon_sets_pod_counts_only_for_karpenter(blocks):
    dump = owned_by("apps/v1", "DaemonSet", {DO_NOT_DISRUPT: "true", SAFE_TO_EVICT: "false"})
    assert blocks(dump) == PINNED
    assert blocks(dump, CLUSTER_AUTOSCALER) == CHOSEN


def test_a_jobs_pod_pins_only_until_it_has_finished(blocks):
    dump = owned_by("batch/v1", "Job", {DO_NOT_DISRUPT: "true"})
    assert blocks(dump) == PINNED_FOR_NOW
    dump.find("Pod", "web-0")["status"] = {"phase": "Succeeded"}
    assert blocks(dump) == CHOSEN


@pytest.mark.parametrize("platform", ["--platform=karpenter", CLUSTER_AUTOSCALER])
def test_surge_gets_no_autoscaler_past_a_pdb_and_is_not_advised(blocks, briefly, platform):
    surging = lone_under_a_pdb(annotations=SURGE)
    assert blocks(surging, platform) == NEVER_ALLOWED
    assert briefly(surging, "--platform=kubectl").json["verdict"] == "finishes"
    assert "pdbctl/surge" not in briefly(lone_under_a_pdb(), platform).out
    assert "pdbctl/surge" in briefly(lone_under_a_pdb(), "--platform=kubectl").out


def test_karpenter_passes_over_a_pod_under_two_pdbs(blocks):
    dump = with_room_in_its_pdb(web())
    assert blocks(dump) == CHOSEN
    dump.items.append(objects.pdb("all", objects.selector(), {"namespace": "shop"}))
    assert [severity for _, severity in blocks(dump)] == ["permanent"]


@pytest.mark.parametrize(("policy", "code"), [("AlwaysAllow", 0), ("IfHealthyBudget", 1)])
def test_only_always_allow_gets_karpenter_past_an_unready_pod(briefly, check_node, policy, code):
    dump = web().crashing("web-0").pdb("web", maxUnavailable=1, unhealthyPodEvictionPolicy=policy)
    dump.counted("web", pods=2, healthy=1, required=1)
    assert check_node(dump, "a1").code == code
    assert briefly(dump, "--node=a1").code == code
    assert check_node(dump, "a1", "--platform=kubectl").code == 0


def test_a_pdb_that_stays_shut_for_a_crashing_pod_is_told_as_check_tells_it(briefly, check_node):
    dump = web().crashing("web-1").pdb("web").counted("web", pods=2, healthy=1, required=1)
    ((then, message),) = briefly(dump, "--node=a1").of("stuck", "then", "message")
    assert then == "skipped"
    assert (message,) in check_node(dump, "a1").of("findings", "message")


def operated(dump):
    dump.pods_of("postgresql.cnpg.io/v1", "Cluster", "db", ["a1"])
    owners = dump.find("Pod", "db-0")["metadata"]["ownerReferences"]
    return dump.pdb("db", {"ownerReferences": owners}, minAvailable=1)


def test_an_operator_never_sees_a_cordon(briefly, check_node):
    dump = operated(cluster())
    assert briefly(dump).of("stuck", "code", "then") == [("HeldByOperator", "skipped")]
    assert check_node(dump, "a1").code == 1
    assert briefly(dump, "--platform=kubectl").json["verdict"] == "finishes"


def test_an_operator_sees_no_cordon_under_a_grace_period_either(briefly):
    done = briefly(operated(cluster(grace="1h")))
    assert done.of("stuck", "code", "then") == [("HeldByOperator", "forced")]


@pytest.mark.parametrize("grace", [None, "1h"])
def test_a_pod_that_tolerates_karpenters_taint_goes_with_its_node(blocks, briefly, grace):
    dump = lone_under_a_pdb(cluster(grace=grace), pod=TOLERATES_KARPENTER)
    assert blocks(dump) == CHOSEN
    ((message,),) = briefly(dump, "--node=a1").of("dark", "message")
    assert "goes with its node" in message


@pytest.mark.parametrize(
    ("budget", "expected"),
    [
        ({"nodes": "0"}, PINNED),
        ({"nodes": "0%", "reasons": ["Drifted"]}, PINNED),
        ({"nodes": "0", "reasons": ["Underutilized"]}, CHOSEN),
        ({"nodes": "1%"}, CHOSEN),
        # The dump is dated in September.
        ({"nodes": "0", "schedule": "0 0 1 9 *", "duration": "720h"}, PINNED_FOR_NOW),
        ({"nodes": "0", "schedule": "@yearly", "duration": "1h"}, CHOSEN),
    ],
)
def test_the_node_pools_budget_must_allow_a_drift(blocks, budget, expected):
    assert blocks(cluster(budgets=[budget])) == expected


def test_the_node_pools_strictest_budget_sets_the_pace(briefly):
    dump = web(pool_of(KARPENTER, "a1", "a2", "a3"))
    dump.node_pool("main", budgets=[{"nodes": "100%"}, {"nodes": "2"}])
    assert "2 at a time" in briefly(dump).json["pools"][0]["assumed"]


@pytest.mark.parametrize(
    ("limit", "cpu", "expected"), [("6", "3", PINNED), ("8", "3", CHOSEN), ("6", "1", CHOSEN)]
)
def test_exceeded_limits_pin_a_node_only_if_its_pods_fit_nowhere_else(blocks, limit, cpu, expected):
    dump = with_room_in_its_pdb(web(cluster(limits={"cpu": limit}), cpu=cpu))
    assert blocks(dump) == expected


@pytest.mark.parametrize(
    "dump",
    [
        annotated_pod(DO_NOT_DISRUPT, "true", cluster(grace="1h")),
        lone_under_a_pdb(cluster(grace="1h")),
    ],
    ids=["annotation", "pdb"],
)
def test_a_grace_period_lifts_a_pods_pin_and_forces_the_drain(briefly, dump):
    done = briefly(dump, "--node=a1")
    assert done.of("stuck", "then") == [("forced",)]
    assert done.of("nodes", "seconds") == [(3600,)]


def test_a_grace_period_does_not_lift_the_nodes_own_pin(blocks):
    assert blocks(cluster(grace="1h").annotated("Node", "a1", {DO_NOT_DISRUPT: "true"})) == PINNED


@pytest.mark.parametrize(("grace", "dark"), [("2m", [("Deployment/web",)]), ("1h", [])])
def test_a_short_grace_period_deletes_a_pod_past_surge(briefly, grace, dark):
    dump = lone_under_a_pdb(cluster(grace=grace), start_up=100, annotations=SURGE)
    assert briefly(dump, "--node=a1").of("dark", "workload") == dark


@pytest.mark.parametrize(
    ("of_the_pool", "of_the_claim", "then"), [("1h", None, "skipped"), (None, "1h", "forced")]
)
def test_the_node_claims_grace_period_wins(briefly, of_the_pool, of_the_claim, then):
    dump = lone_under_a_pdb(cluster(grace=of_the_pool).node_claim("a1", of_the_claim))
    assert briefly(dump, "--node=a1").of("stuck", "then") == [(then,)]


def test_a_drift_gives_surge_its_whole_timeout_on_a_spot_node(briefly):
    spot = {KARPENTER: "main", "karpenter.sh/capacity-type": "spot"}
    dump = Dump("a2").node("a1", labels=spot).app("web", ["a1"], start_up=200, annotations=SURGE)
    assert briefly(dump, "--node=a1").json["dark"] == []
    assert briefly(dump, "--node=a1", "--platform=kubectl").json["dark"] != []


@pytest.mark.parametrize(("grace", "then"), [(None, "waits"), ("1h", "forced")])
def test_do_not_disrupt_holds_a_drain_that_has_begun(briefly, grace, then):
    dump = annotated_pod(DO_NOT_DISRUPT, "true", cluster(grace=grace))
    dump.find("Node", "a1")["spec"] = {"taints": [KARPENTERS_TAINT]}
    assert briefly(dump, "--node=a1").of("stuck", "then") == [(then,)]


def test_a_note_says_what_is_assumed_of_a_node_pool_that_was_not_read(briefly):
    assert "a disruption budget of 10%" in briefly(web(pool_of(KARPENTER, "a1", "a2"))).err
    assert "a disruption budget of 10%" not in briefly(cluster()).err


def with_a_volume(**source):
    return web(pod={"volumes": [{"name": "data", **source}]})


def with_no_controller():
    dump = web()
    del dump.find("Pod", "web-0")["metadata"]["ownerReferences"]
    return dump


@pytest.mark.parametrize(
    "dump",
    [
        with_a_volume(hostPath={"path": "/data"}),
        with_a_volume(emptyDir={}),
        with_no_controller(),
        owned_by("example.com/v1", "Widget", {}),
    ],
    ids=["hostPath", "emptyDir", "bare", "unknown"],
)
def test_safe_to_evict_lifts_what_keeps_cluster_autoscaler_from_a_pod(blocks, dump):
    assert blocks(dump, CLUSTER_AUTOSCALER) == PINNED
    assert blocks(dump) == CHOSEN
    dump.annotated("Pod", "web-0", {SAFE_TO_EVICT: "true"})
    assert blocks(dump, CLUSTER_AUTOSCALER) == CHOSEN


def test_cluster_autoscaler_lets_an_empty_dir_in_memory_go(blocks):
    assert blocks(with_a_volume(emptyDir={"medium": "Memory"}), CLUSTER_AUTOSCALER) == CHOSEN


@pytest.mark.parametrize(
    ("age", "has_a_pdb", "expected"),
    [(600, False, PINNED_FOR_NOW), (4000, False, CHOSEN), (600, True, CHOSEN)],
)
def test_a_system_pod_with_no_pdb_keeps_its_node_for_an_hour(blocks, age, has_a_pdb, expected):
    dump = web(namespace="kube-system").taken_after(age)
    if has_a_pdb:
        with_room_in_its_pdb(dump, namespace="kube-system")
    assert blocks(dump, CLUSTER_AUTOSCALER) == expected


def test_cluster_autoscaler_cuts_a_grace_period_to_ten_minutes(briefly):
    dump = web(pod={"terminationGracePeriodSeconds": 2000})
    done = briefly(dump, "--node=a1", CLUSTER_AUTOSCALER)
    assert (done.code, done.of("nodes", "seconds")) == (0, [(600,)])


def test_every_format_of_check_names_a_node_that_pins_itself(check_node):
    dump = cluster().annotated("Node", "a1", {DO_NOT_DISRUPT: "true"})
    (result,) = json.loads(check_node(dump, "a1", output="sarif").out)["runs"][0]["results"]
    assert result["locations"][0]["logicalLocations"] == [{"fullyQualifiedName": "node/a1"}]
    case = ElementTree.fromstring(check_node(dump, "a1", output="junit").out).find(".//testcase")
    assert case.attrib == {"classname": "pdbctl", "name": "Pinned node/a1"}
    assert DO_NOT_DISRUPT in check_node(dump, "a1", output="table").out


def test_a_pin_can_be_waived(blocks):
    dump = annotated_pod(DO_NOT_DISRUPT, "true").annotated("Node", "a1", {DO_NOT_DISRUPT: "true"})
    assert blocks(dump) == PINNED * 2
    assert blocks(dump, "--ignore=Pinned") == CHOSEN


def test_karpenter_evicts_a_critical_pod_after_all_others(briefly):
    dump = cluster().app("web", ["a1"])
    dump.app("dns", ["a1"], pod={"priorityClassName": "system-cluster-critical"})
    dump.find("Pod", "dns-0")["spec"]["priority"] = 2_000_000_000
    assert briefly(dump, "--node=a1").of("nodes", "seconds") == [(60,)]
    assert briefly(dump, "--node=a1", "--platform=kubectl").of("nodes", "seconds") == [(30,)]


def test_a_grace_period_lifts_nothing_in_a_scale_down(briefly):
    done = briefly(lone_under_a_pdb(cluster(grace="1h")), "--node=a1", "--remove")
    assert done.of("stuck", "then") == [("skipped",)]


def test_a_pinned_node_sticks_beside_another_platforms_node(briefly):
    dump = cluster().annotated("Node", "a1", {DO_NOT_DISRUPT: "true"}).node("a3")
    assert briefly(dump, "--node=a1", "--node=a3").json["verdict"] == "sticks"


def test_a_node_pool_at_its_limits_still_has_room_for_the_pods_of_a_node_that_goes(check_node):
    dump = with_room_in_its_pdb(web(cluster(limits={"cpu": "8"}), cpu="3"))
    assert ("NowhereToGo",) not in check_node(dump, "a1").of("findings", "code")
    assert ("NowhereToGo",) in check_node(dump, "a1", "--no-autoscaled").of("findings", "code")


@pytest.mark.parametrize(
    ("duration", "dark", "seconds"), [("24h", [("Deployment/web",)], 3600), ("30m", [], 1235)]
)
def test_a_duration_holds_its_pod_until_it_or_the_grace_period_ends(
    briefly, duration, dark, seconds
):
    dump = cluster(grace="1h").app("web", ["a1", "a1"]).pdb("web")
    for pod in ("web-0", "web-1"):
        dump.started(pod).annotated("Pod", pod, {DO_NOT_DISRUPT: duration})
    done = briefly(dump, "--node=a1")
    assert done.of("dark", "workload") == dark
    assert done.json["nodes"][0]["seconds"] == pytest.approx(seconds, abs=3)


def test_a_node_claim_counts_though_the_node_pools_were_not_read(briefly):
    dump = lone_under_a_pdb(pool_of(KARPENTER, "a1", "a2").node_claim("a1", "1h"))
    assert briefly(dump, "--node=a1").of("stuck", "then") == [("forced",)]


def test_the_flag_overrides_a_grace_period(briefly):
    done = briefly(lone_under_a_pdb(cluster(grace="1h")), "--node=a1", "--drain-timeout=10m")
    assert done.of("nodes", "seconds") == [(600,)]


@pytest.mark.parametrize(("flags", "pace"), [((), 3), (("--remove",), 1)])
def test_a_budget_paces_only_for_its_own_reasons(briefly, flags, pace):
    budgets = [{"nodes": "100%"}, {"nodes": "1", "reasons": ["Underutilized"]}]
    dump = web(pool_of(KARPENTER, "a1", "a2", "a3")).node_pool("main", budgets)
    assert f"{pace} at a time" in briefly(dump, *flags).json["pools"][0]["assumed"]


@pytest.mark.parametrize(("listed", "expected"), [("cache,data", CHOSEN), ("cache", PINNED)])
def test_cluster_autoscaler_lets_go_of_local_volumes_that_are_all_listed(blocks, listed, expected):
    dump = web(pod={"volumes": [{"name": name, "emptyDir": {}} for name in ("cache", "data")]})
    dump.annotated("Pod", "web-0", {f"{SAFE_TO_EVICT}-local-volumes": listed})
    assert blocks(dump, CLUSTER_AUTOSCALER) == expected


def test_cluster_autoscaler_passes_over_a_mirror_pod(blocks):
    dump = owned_by("v1", "Node", {"kubernetes.io/config.mirror": "1", SAFE_TO_EVICT: "false"})
    assert blocks(dump, CLUSTER_AUTOSCALER) == CHOSEN


def test_a_pdb_that_does_not_put_cluster_autoscaler_off_still_holds_its_drain(briefly, check_node):
    dump = lone_under_a_pdb().annotated("Pod", "web-0", {SAFE_TO_EVICT: "true"})
    dump.counted("web", pods=1, healthy=1, required=1)
    done = briefly(dump, "--node=a1", CLUSTER_AUTOSCALER)
    assert done.of("stuck", "code", "then") == [("NeverAllowsEviction", "fails")]
    checked = check_node(dump, "a1", CLUSTER_AUTOSCALER)
    assert checked.of("findings", "code", "severity") == NEVER_ALLOWED


def test_the_table_names_the_platform_that_gives_up_and_a_node_that_is_never_drained(briefly):
    assert "EKS gives up." in briefly(lone_under_a_pdb(), "--platform=eks", output="table").out
    rows = [line.split() for line in briefly(lone_under_a_pdb(), output="table").out.splitlines()]
    assert ["a1", "1", "never"] in rows
