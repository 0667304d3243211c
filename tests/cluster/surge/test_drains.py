"""A lone replica survives a drain."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

from tests.sandbox.objects import manifest, owner_reference, pdb, selector
from tests.sandbox.waiting import until


def test_without_surge_the_watcher_sees_it_go_dark(shop):
    shop.drain(shop.node_of(shop.open("--no-surge")))
    assert shop.went_dark() == ["web"]


def test_kubectl_drain_moves_it_twice_and_an_apply_then_restarts_nothing(shop, space):
    source = json.dumps(shop.app())
    shop.kubectl("apply", "-f-", input=source)
    space.wait_until_quiet()
    pod = shop.watch()
    for _ in range(2):
        assert "so pdbctl has started a replacement" in shop.drain(shop.node_of(pod))
        shop.wait_until_closed()
        (pod,) = space.pods()
    assert (shop.went_dark(), shop.revision()) == ([], 3)
    assert shop.controller.metric("pdbctl_surges_total", result="finished") == 2
    assert [len(shop.controller.logs(each)) for each in ("surge_started", "surge_finished")] == [
        2,
        2,
    ]
    assert shop.event("SurgeStarted")["type"] == shop.event("SurgeFinished")["type"] == "Normal"
    assert not shop.controller.warnings()
    (ours,) = (
        each for each in shop.web()["metadata"]["managedFields"] if each["manager"] == "pdbctl"
    )
    assert list(ours["fieldsV1"]["f:spec"]) == ["f:template"]

    before = shop.web()["spec"]
    for how in ([], ["--server-side"]):
        shop.kubectl("apply", *how, "-f-", input=source)
        assert shop.web()["spec"] == before


def test_a_drainer_that_taints_and_retries_in_parallel_causes_one_restart(shop, space):
    pod = shop.open(others=[pdb("theirs", selector({"app": "web"}), minAvailable=1)])
    shop.kubectl("taint", "node", shop.node_of(pod), "karpenter.sh/disrupted:NoSchedule")

    def drainer(version):
        delay = 0.1
        while (status := shop.evict(pod, version=version)) == 429:
            time.sleep(delay := min(delay * 2, 1))  # its backoff, not a wait of the test's
        return status

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(drainer, ["policy/v1", "policy/v1beta1"] * 4)) <= {201, 404}
    shop.wait_until_closed()
    assert (shop.went_dark(), shop.revision()) == ([], 2)


def test_it_is_held_until_the_replacement_has_been_ready_for_long_enough(shop, space):
    pod = shop.open(minReadySeconds=4)
    assert shop.evict(pod) == 429
    until(lambda: shop.web()["status"].get("readyReplicas") == 2)
    assert [shop.evict(each) for each in space.pods()] == [429, 429]
    shop.evict_until_gone(pod)
    assert shop.went_dark() == []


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
    assert (shop.went_dark(), pod in space.pods(), bool(shop.restarted_at())) == ([], False, True)


def test_an_old_pod_that_turns_unready_may_go_and_zero_drops_the_record(shop, space):
    shop.hold_the_replacement(pod := shop.open())
    status = {"conditions": [{"type": "Ready", "status": "False"}]}
    space.set_state(pod, "unready")
    space.patch("Pod", pod, {"status": status}, "/status")
    assert shop.evict(pod) == 201
    space.scale("web", 0)
    shop.wait_until_closed()
    assert not space.events("SurgeFailed")


def test_both_forms_of_dry_run_change_nothing(shop, space):
    pod = shop.open()
    before = shop.web()
    assert shop.api.evict(space.name, pod) == shop.evict(pod, dryRun=["All"]) == 201
    shop.drain(shop.node_of(pod), "--dry-run=server")
    assert (shop.web(), space.pods()) == (before, [pod])


def test_a_controller_in_dry_run_logs_and_allows(shop):
    assert shop.evict(shop.open("--dry-run")) == 201
    assert shop.controller.wait_for("surge_started")["dry_run"]
    assert (shop.record(), shop.restarted_at()) == (None, None)


def test_each_ineligible_kind_is_evicted_at_once_and_untouched(shop, space, proxy, cli):
    def rolling(**update):
        return {"strategy": {"rollingUpdate": update}}

    operator = space.create(manifest("ServiceAccount", "operator"))
    owned = {"ownerReferences": [owner_reference(operator, controller=True)]}
    reasons = {
        "recreate": ("Strategy", {"strategy": {"type": "Recreate"}}),
        "no-surge": ("Strategy", rolling(maxSurge=0, maxUnavailable=1)),
        "stops-first": ("Strategy", rolling(maxUnavailable="100%")),
        "paused": ("Paused", {}),
        "volume": ("ExclusiveVolume", {"pod": space.mounting("ReadWriteOnce")}),
        "owned": ("OperatorOwned", {"metadata": owned}),
        "held": ("HeldByBudget", {}),
        "pinned": ("StaysOnNode", {"pod": {"nodeName": shop.nodes[0]}}),
        "tolerant": ("StaysOnNode", {"pod": {"tolerations": [{"operator": "Exists"}]}}),
        "opted-out": (None, {"metadata": {"annotations": {"pdbctl/enabled": "false"}}}),
        "off": (None, {"metadata": {"annotations": {"pdbctl/surge": "false"}}}),
        "pair": (None, {"replicas": 2}),
    }
    insisting = owned | {"annotations": {"pdbctl/surge": "true"}}
    apps = [shop.app(name, start_up=0, **options) for name, (_, options) in reasons.items()]
    held = pdb("held", selector({"app": "held"}), maxUnavailable=0)
    shop.open(others=[*apps, held], metadata=insisting, pod=space.mounting("ReadWriteMany"))
    space.patch("Deployment", "paused", {"spec": {"paused": True}})
    until(
        lambda: (
            space.get("PodDisruptionBudget", "pair-pdb-controller")["status"]["disruptionsAllowed"]
            if "pair-pdb-controller" in space.pdbs()
            else 0
        )
    )

    planned = cli("plan", "-o", "json", "--surge", "--webhook-address=:1").json["workloads"]
    expected = {name: {"eligible": False, "reason": why} for name, (why, _) in reasons.items()}
    assert {each["name"]: each["surge"] for each in planned} == expected | {
        "web": {"eligible": True, "reason": None}
    }

    proxy.requests.clear()
    answers = {name: shop.api.really_evict(space.name, space.pods(name)[0]) for name in reasons}
    assert b"disruption budget" in answers.pop("held").data  # the PDB's own refusal
    assert {each.status for each in answers.values()} == {201}
    assert not proxy.seen("patch", "deployments")
    assert [each.name.partition("-")[0] for each in proxy.seen("get", "pods")] == ["volume"]
    assert shop.evict(space.pods("web")[0]) == 429
