"""A pod that can't be spared survives a drain."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from pdbctl.model.values import parse_duration, parse_time
from tests.sandbox.api import PDB
from tests.sandbox.objects import manifest, owner_reference, pdb, selector
from tests.sandbox.waiting import until

WEB = selector({"app": "web"})


def test_without_surge_the_watcher_sees_it_go_dark(shop):
    shop.drain(shop.node_of(shop.open("--no-surge")))
    assert shop.went_dark() == ["web"]


def test_it_is_chased_across_every_node_and_its_deployment_is_never_written(shop, space, proxy):
    pod = shop.open(start_up=0.2)
    before = shop.web()
    for _ in range(5):
        node = shop.node_of(pod)
        shop.cordon(node)
        shop.evict_until_gone(pod)
        shop.wait_until_closed()
        shop.uncordon(node)
        (pod,) = space.pods()
    assert "so pdbctl has started a replacement" in shop.drain(shop.node_of(pod))
    assert shop.went_dark() == []
    assert shop.controller.metric("pdbctl_surges_total", result="finished") == 6
    assert [len(shop.controller.logs(event)) for event in ("surge_started", "surge_finished")] == [
        6,
        6,
    ]
    assert "restarted" not in shop.controller.logs("surge_started")[0]
    assert shop.event("SurgeStarted")["type"] == shop.event("SurgeFinished")["type"] == "Normal"
    assert not shop.controller.warnings()
    assert not proxy.seen(("patch", "update"), "deployments")
    assert (shop.web()["spec"], shop.revision()) == (before["spec"], 1)
    watched = {request.query.get("labelSelector") for request in proxy.seen("watch", "pods")}
    assert watched == {None, "pod-template-hash=pdbctl-detached"}
    assert not any("fieldSelector" in request.query for request in proxy.seen("watch", "pods"))


def test_the_one_patch(shop, space, proxy):
    pod = shop.open()
    note = owner_reference(space.create(manifest("ConfigMap", "note")))
    (replica_set,) = shop.pod(pod)["metadata"]["ownerReferences"]
    space.patch("Pod", pod, {"metadata": {"ownerReferences": [replica_set, note]}})
    before = shop.pod(pod)["metadata"]
    shop.hold_the_replacement(pod)
    after = shop.pod(pod)["metadata"]
    record = shop.record(pod)
    assert after["labels"] == before["labels"] | {"pod-template-hash": "pdbctl-detached"}
    owners = [owner_reference(shop.web(), controller=True), note]
    assert sorted(after["ownerReferences"], key=lambda owner: owner["kind"], reverse=True) == owners
    assert after["annotations"].keys() - before["annotations"].keys() == {"pdbctl/detached"}
    former = before["labels"]["pod-template-hash"], replica_set["name"], replica_set["uid"], 1
    assert (record["hash"], record["owner"], record["ownerUid"], record["replicas"]) == former
    assert record["deadline"] == shop.controller.wait_for("surge_started")["deadline"]
    (patch,) = proxy.seen("patch", "pods")
    assert patch.body["metadata"]["resourceVersion"] == before["resourceVersion"]


def test_a_source_with_empty_annotations_is_applied_again_and_again(shop, space):
    source = shop.app()
    source["spec"]["template"]["metadata"]["annotations"] = None
    source["spec"]["minReadySeconds"] = 3
    shop.kubectl("apply", "-f-", input=json.dumps(source))
    space.wait_until_quiet()
    with shop.draining(shop.node_of(shop.watch())) as drain:
        until(lambda: shop.kubectl("apply", "-f-", input=json.dumps(source)) and drain.poll() == 0)
    assert (shop.went_dark(), len(shop.controller.logs("surge_finished"))) == ([], 1)


@pytest.mark.parametrize(("replicas", "amount"), [(3, 3), (2, "80%")])
def test_replicas_leave_a_node_through_a_pdb_that_allows_nothing(shop, space, replicas, amount):
    shop.cordon(*shop.nodes[1:])
    pod = shop.open(replicas=replicas, others=[pdb("theirs", WEB, minAvailable=amount)])
    shop.make_room()
    until(lambda: space.get(PDB, "theirs")["status"]["currentHealthy"] == replicas)
    refusal = shop.api.really_evict(space.name, pod)
    assert (b"disruption budget" in refusal.data, space.detached()) == (True, []), "not draining"
    assert "cannot spare" in shop.drain(shop.node)
    shop.wait_until_closed()
    assert (shop.went_dark(), shop.darkness.fewest[space.name, "web"]) == ([], replicas)
    assert not space.list("Pod", fieldSelector=f"spec.nodeName={shop.node}")
    assert not shop.controller.warnings()


def test_several_replicas_are_detached_one_at_a_time(shop, space):
    shop.cordon(*shop.nodes[1:])
    shop.open(replicas=3, others=[pdb("theirs", WEB, minAvailable=3)])
    until(lambda: space.get(PDB, "theirs")["status"]["currentHealthy"] == 3)
    shop.cordon(shop.node)
    with ThreadPoolExecutor(9) as pool:
        assert set(pool.map(shop.evict, space.pods() * 3)) == {429}
    assert len(space.detached()) == 1


def test_a_pdb_that_only_paces_a_drain_starts_no_surge(shop, space):
    shop.cordon(*shop.nodes[1:])
    shop.open(replicas=3, others=[pdb("theirs", WEB, minAvailable=2)])
    shop.make_room()
    assert "disruption budget" in shop.drain(shop.node)
    assert not shop.controller.logs("surge_started")


@pytest.mark.parametrize(
    ("budgets", "is_deleted"),
    [([{"minAvailable": 1}], False), ([{"minAvailable": 2}], True), ([{}, {}], True)],
    ids=["one more will do", "never enough", "two PDBs"],
)
def test_a_lone_replica_is_deleted_only_if_its_pdbs_can_never_allow_it(
    shop, space, proxy, budgets, is_deleted
):
    pod = shop.open(others=[pdb(f"p{number}", WEB, **spec) for number, spec in enumerate(budgets)])
    uid = shop.pod(pod)["metadata"]["uid"]
    shop.drain(shop.node_of(pod))
    assert (shop.went_dark(), shop.controller.wait_for("surge_finished")["deleted"]) == (
        [],
        is_deleted,
    )
    deleted = [request.body["preconditions"]["uid"] for request in proxy.seen("delete", "pods")]
    assert set(deleted) == ({uid} if is_deleted else set())


def test_a_drainer_that_taints_and_retries_in_parallel_causes_one_surge(shop, space):
    pod = shop.open(others=[pdb("theirs", WEB, minAvailable=1)])
    shop.kubectl("taint", "node", shop.node_of(pod), "karpenter.sh/disrupted:NoSchedule")

    def drainer(version):
        delay = 0.1
        while (status := shop.evict(pod, version=version)) == 429:
            delay = min(delay * 2, 1)
            time.sleep(delay)  # its backoff, not a wait of the test's
        return status

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(drainer, ["policy/v1", "policy/v1beta1"] * 4)) <= {201, 404}
    shop.wait_until_closed()
    assert (shop.went_dark(), len(shop.controller.logs("surge_started"))) == ([], 1)


@pytest.mark.parametrize("own", [None, "false"])
def test_karpenter_is_kept_from_buying_room_twice_until_after_the_surge_fails(shop, space, own):
    def seconds_past_the_deadline():
        meta = shop.pod(pod)["metadata"]
        ends = parse_time(meta["creationTimestamp"]) + parse_duration(meta["annotations"][key])
        return ends - parse_time(shop.record(pod)["deadline"])

    key = "karpenter.sh/do-not-disrupt"
    pod = shop.open("--surge-timeout=5s")
    space.annotate("Pod", pod, {key: own})
    shop.kubectl("taint", "node", shop.node_of(pod), "karpenter.sh/disrupted:NoSchedule")
    shop.cordon(*shop.nodes)
    assert shop.evict(pod) == 429
    assert seconds_past_the_deadline() >= 30
    shop.controller.wait_for("surge_failed")
    assert seconds_past_the_deadline() >= 30


def test_both_are_held_until_the_replacement_has_been_ready_for_long_enough(shop, space):
    pod = shop.open(minReadySeconds=5)
    assert shop.evict(pod) == 429
    until(lambda: shop.web()["status"].get("updatedReplicas") and len(space.pods()) == 2)
    new = shop.replacement_of(pod)
    until(lambda: shop.pod(new)["status"]["phase"] == "Running")
    assert [shop.evict(name) for name in (pod, new)] == [429, 429]
    assert space.detached() == [pod]
    shop.wait_until_closed()
    (ready,) = (
        condition
        for condition in shop.pod(new)["status"]["conditions"]
        if condition["type"] == "Ready"
    )
    finished = parse_time(shop.controller.wait_for("surge_finished")["timestamp"])
    assert (shop.went_dark(), finished >= parse_time(ready["lastTransitionTime"]) + 5) == ([], True)


def test_an_hpa_at_one_replica_that_scales_to_two_in_mid_surge(shop, space):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    spec = {"scaleTargetRef": target, "minReplicas": 1, "maxReplicas": 2}
    pod = shop.open(others=[manifest("HorizontalPodAutoscaler", "web", spec)])
    shop.hold_the_replacement(pod)
    assert shop.web()["spec"]["replicas"] == 1
    space.patch("HorizontalPodAutoscaler", "web", {"spec": {"minReplicas": 2}})
    until(lambda: shop.web()["spec"]["replicas"] == 2)
    assert shop.evict(pod) == 429
    shop.make_room()
    shop.wait_until_closed()
    assert (shop.went_dark(), len(space.pods()), pod in space.pods()) == ([], 2, False)


def test_the_drainer_walks_away(shop, space):
    pod = shop.open()
    refusal = shop.api.really_evict(space.name, pod).json()
    assert refusal["code"] == 429
    assert shop.controller.wait_for("surge_started")["deadline"] in refusal["message"]
    shop.wait_until_closed()
    assert (shop.went_dark(), pod in space.pods()) == ([], False)


def test_an_old_pod_that_turns_unready_may_go(shop, space):
    pod = shop.open()
    shop.hold_the_replacement(pod)
    status = {"conditions": [{"type": "Ready", "status": "False"}]}
    space.set_state(pod, "unready")
    space.patch("Pod", pod, {"status": status}, "/status")
    until(lambda: shop.evict(pod) == 201)
    assert not space.events("SurgeFailed")


def test_both_forms_of_dry_run_change_nothing(shop, space):
    pod = shop.open()
    before = shop.pod(pod)
    assert shop.api.evict(space.name, pod) == shop.evict(pod, dryRun=["All"]) == 201
    shop.drain(shop.node_of(pod), "--dry-run=server")
    assert (shop.pod(pod), space.pods()) == (before, [pod])


def test_a_controller_in_dry_run_logs_and_allows(shop, proxy):
    assert shop.evict(shop.open("--dry-run")) == 201
    assert shop.controller.wait_for("surge_started")["dry_run"]
    assert not proxy.seen(("create", "patch", "delete"), None)


def test_each_ineligible_kind_is_evicted_at_once_and_untouched(shop, space, proxy, cli):
    def rolling(**update):
        return {"strategy": {"rollingUpdate": update}}

    operator = space.create(manifest("ServiceAccount", "operator"))
    reasons = {
        "recreate": ("Strategy", {"strategy": {"type": "Recreate"}}),
        "no-surge": ("Strategy", rolling(maxSurge=0, maxUnavailable=1)),
        "volume": ("ExclusiveVolume", {"pod": space.mounting("ReadWriteOnce")}),
        "held": ("HeldByBudget", {}),
        "pinned": ("StaysOnNode", {"pod": {"nodeName": shop.nodes[0]}}),
        "tolerant": ("StaysOnNode", {"pod": {"tolerations": [{"operator": "Exists"}]}}),
        "opted-out": (None, {"metadata": {"annotations": {"pdbctl/enabled": "false"}}}),
        "off": (None, {"metadata": {"annotations": {"pdbctl/surge": "false"}}}),
        "pair": (None, {"replicas": 2}),
    }
    eligible = {
        "stops-first": rolling(maxUnavailable="100%"),
        "paused": {},
        "owned": {"metadata": {"ownerReferences": [owner_reference(operator, controller=True)]}},
    }
    options = {name: keywords for name, (_, keywords) in reasons.items()} | eligible
    apps = [shop.app(name, start_up=0, **keywords) for name, keywords in options.items()]
    held = pdb("held", selector({"app": "held"}), maxUnavailable=0)
    shop.open(others=[*apps, held], pod=space.mounting("ReadWriteMany"))
    space.patch("Deployment", "paused", {"spec": {"paused": True}})
    space.wait_until_protected_and_evictable("pair", "pair-pdb-controller")

    planned = cli("plan", "-o", "json", "--surge", "--webhook-address=:1").json["workloads"]
    expected = {name: {"eligible": False, "reason": why} for name, (why, _) in reasons.items()}
    expected |= {name: {"eligible": True, "reason": None} for name in ("web", *eligible)}
    assert {entry["name"]: entry["surge"] for entry in planned} == expected

    proxy.requests.clear()
    answers = {name: shop.api.really_evict(space.name, space.pods(name)[0]) for name in reasons}
    assert b"disruption budget" in answers.pop("held").data  # the PDB's own refusal
    assert {answer.status for answer in answers.values()} == {201}
    assert not proxy.seen("patch", "pods")
    assert [request.name.partition("-")[0] for request in proxy.seen("get", "pods")] == ["volume"]
    assert {shop.evict(space.pods(name)[0]) for name in ("web", *eligible)} == {429}
    shop.controller.wait_for("surge_finished", count=4)
    assert not {"web", *eligible} & set(shop.went_dark())
