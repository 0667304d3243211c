"""Each platform's row, beside a real upgrade that follows it."""

import pytest

from tests.cluster.rehearsal.helpers import (
    PATIENT,
    app,
    assert_finishes,
    dark_in,
    protect,
    stuck_in,
    went_dark,
)
from tests.sandbox.darkness import Darkness
from tests.sandbox.kubelet import is_ready
from tests.sandbox.objects import manifest, selector
from tests.sandbox.platforms import ZONE, Eks, Gke, InPlace
from tests.sandbox.scenes import HOST
from tests.sandbox.waiting import until

# The limit for a drain that should be blocked, in seconds.
HASTY = 2
MARKS = {
    Eks: {"labels": {"eks.amazonaws.com/nodegroup": "main"}},
    Gke: {"labels": {"cloud.google.com/gke-nodepool": "main"}},
    InPlace: {
        "annotations": {"machineconfiguration.openshift.io/currentConfig": "rendered-main-1a2b"}
    },
}


def put_on(platform, pool, zones="aa"):
    for node, zone in zip(pool.nodes, zones, strict=True):
        pool.api.patch("Node", None, node, {"metadata": MARKS[platform]})
        pool.api.patch("Node", None, node, {"metadata": {"labels": {ZONE: zone}}})


def start_three_that_must_spread(pool, key):
    """All are on the first node, since the second joins the pool only after them."""
    spread = {
        "maxSkew": 1,
        "topologyKey": key,
        "whenUnsatisfiable": "DoNotSchedule",
        "labelSelector": selector({"app": "web"}),
    }
    latecomer = ("Node", None, pool.nodes[1])
    pool.api.patch(*latecomer, {"metadata": {"labels": {"pool": None}}})
    pool.space.start(app(pool, "web", 3, pod={"topologySpreadConstraints": [spread]}))
    pool.api.patch(*latecomer, {"metadata": {"labels": {"pool": pool.space.name}}})
    protect(pool.space, "web")


def endings_in(report):
    return {entry["then"] for entry in report["stuck"]}


def has_a_pod_with_no_node(space):
    return "Unschedulable" in str(space.list("Pod"))


def test_eks_sticks_where_only_a_node_that_it_cordoned_first_has_room(space, pool, forecast):
    put_on(Eks, pool)
    start_three_that_must_spread(pool, HOST)
    first, second = pool.nodes
    report = forecast(first, f"--node={second}", expect=1)
    assert stuck_in(report) == {"web": ("will", "NowhereToGo")}
    assert endings_in(report) == {"fails"}

    assert Eks(pool, 2 * HASTY).roll([first, second]) == "fails"
    until(lambda: has_a_pod_with_no_node(space))


def test_the_same_pool_finishes_if_it_is_not_cordoned_first(pool, forecast):
    put_on(Eks, pool)
    start_three_that_must_spread(pool, HOST)
    first, second = pool.nodes
    assert_finishes(forecast(first, f"--node={second}", "--no-cordon-first"))

    assert Eks(pool, PATIENT).roll([first, second], cordons_first=False) == "finishes"


def test_eks_has_an_extra_node_in_the_other_zone_too(pool, forecast):
    put_on(Eks, pool, zones="ab")
    start_three_that_must_spread(pool, ZONE)
    first, second = pool.nodes
    assert_finishes(forecast(first, f"--node={second}"))

    assert Eks(pool, PATIENT).roll([first, second]) == "finishes"


def test_the_same_pool_sticks_with_an_extra_node_in_one_zone(space, pool, forecast):
    put_on(Eks, pool, zones="ab")
    start_three_that_must_spread(pool, ZONE)
    first, second = pool.nodes
    report = forecast(first, f"--node={second}", "--extra-nodes=1", expect=1)
    assert stuck_in(report) == {"web": ("will", "NowhereToGo")}

    assert Eks(pool, HASTY).roll([first, second], extra_in_each_zone=False) == "fails"
    until(lambda: has_a_pod_with_no_node(space))


@pytest.mark.parametrize(
    ("platform", "name", "ending", "dark"),
    [
        (Eks, "eks", "fails", set()),
        (Gke, "gke", "forced", {"lone"}),
        (InPlace, "in-place", "waits", set()),
    ],
)
def test_a_blocked_drain_is_an_outage_only_where_it_is_forced(
    space, pool, forecast, platform, name, ending, dark
):
    put_on(platform, pool)
    pool.start_on(pool.node, app(pool, "lone"))
    protect(space, "lone", minAvailable=1)
    report = forecast(pool.node, expect=1)
    assert [(entry["name"], entry["platform"]) for entry in report["pools"]] == [("main", name)]
    assert endings_in(report) == {ending}
    assert set(dark_in(report)) == dark

    darkness = Darkness(pool.api, space.name)
    upgrade = platform(pool, limit=1)
    assert upgrade.roll([pool.node]) == ending
    assert upgrade.blocked == set(stuck_in(report)) == {"lone"}
    assert went_dark(space, darkness) == dark


@pytest.mark.parametrize(
    ("limit", "ending", "dark"), [(1, "forced", {"slow"}), (60, "finishes", set())]
)
def test_gke_forces_a_drain_that_is_only_slow_at_its_limit(
    space, pool, forecast, limit, ending, dark
):
    put_on(Gke, pool)
    slow = pool.app("slow", 2, start_up=4, pod={"terminationGracePeriodSeconds": 1})
    pool.start_on(pool.node, slow)
    protect(space, "slow")
    report = forecast(pool.node, f"--drain-timeout={limit}s")
    assert set(dark_in(report)) == dark, report

    darkness = Darkness(pool.api, space.name)
    assert Gke(pool, limit).roll([pool.node]) == ending
    assert went_dark(space, darkness) == dark


@pytest.fixture
def database(space, pool, create_cluster_wide):
    """A lone pod whose volume is on the first node's own disk."""
    size = {"storage": "1Gi"}
    modes = {"accessModes": ["ReadWriteOnce"]}
    here = {"matchExpressions": [{"key": HOST, "operator": "In", "values": [pool.node]}]}
    offered = modes | {"capacity": size, "local": {"path": "/data"}}
    offered["nodeAffinity"] = {"required": {"nodeSelectorTerms": [here]}}
    wanted = modes | {"resources": {"requests": size}, "volumeName": space.name}
    create_cluster_wide(manifest("PersistentVolume", space.name, offered))
    space.create(manifest("PersistentVolumeClaim", "data", wanted))
    space.wait_until_bound()
    volume = {"name": "data", "persistentVolumeClaim": {"claimName": "data"}}
    space.start(app(pool, "db", pod={"volumes": [volume]}))


@pytest.mark.usefixtures("database")
def test_a_local_volume_comes_back_in_place_and_is_lost_with_a_replaced_node(space, pool, forecast):
    put_on(InPlace, pool)
    report = forecast(pool.node)
    assert set(dark_in(report)) == {"db"}
    assert (report["stuck"], report["pending"]) == ([], [])
    (evicted,) = space.pods("db")
    assert InPlace(pool, PATIENT).roll([pool.node]) == "finishes"
    (pod,) = until(lambda: list(filter(is_ready, space.list("Pod"))))
    assert pod["metadata"]["name"] != evicted
    assert pod["spec"]["nodeName"] == pool.node

    put_on(Gke, pool)
    report = forecast(pool.node)
    assert [entry["workloads"] for entry in report["pending"]] == [["Deployment/db"]]
    assert Gke(pool, PATIENT).roll([pool.node]) == "finishes"
    until(lambda: has_a_pod_with_no_node(space))
