"""Forecasts that a pod will not be admitted again, each beside the real drain that follows."""

from contextlib import ExitStack

import pytest

from tests.cluster.admission.helpers import (
    PRIVILEGED,
    enforce_baseline,
    not_replaced,
    start_on_the_first_node,
    wait_for_a_refusal,
)
from tests.sandbox.binaries import HAS_ADMISSION_POLICIES
from tests.sandbox.darkness import maker_of
from tests.sandbox.kubelet import is_ready
from tests.sandbox.objects import manifest, selector, stateful_set
from tests.sandbox.policy_engine import PolicyEngine
from tests.sandbox.upgrader import Upgrader
from tests.sandbox.waiting import until

WORDS = {
    "privileged": "violates PodSecurity",
    "above-the-maximum": "maximum memory usage per Container",
    "above-the-default": "must be less than or equal to cpu limit",
    "urgent": "no PriorityClass with name",
    "sandboxed": "RuntimeClass",
    "unwelcome": "ask the SREs",
}


@pytest.fixture
def create_in_the_cluster(plane):
    """For objects that have no namespace, and so would outlive the test."""
    with ExitStack() as stack:

        def create(body):
            plane.api.create(body)
            stack.callback(plane.api.delete, body["kind"], None, body["metadata"]["name"])

        yield create


def with_resources(**resources):
    return {"containers": [{"name": "app", "image": "example", "resources": resources}]}


def policy_against(space, app):
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]}
    policy = {
        "matchConstraints": {
            "namespaceSelector": selector({"kubernetes.io/metadata.name": space.name}),
            "objectSelector": selector({"app": app}),
            "resourceRules": [rule | {"operations": ["CREATE"]}],
        },
        "validations": [{"expression": "false", "message": "ask the SREs"}],
    }
    binding = {"policyName": space.name, "validationActions": ["Deny"]}
    return (
        manifest("ValidatingAdmissionPolicy", space.name, policy),
        manifest("ValidatingAdmissionPolicyBinding", space.name, binding),
    )


def with_ready_pods(space):
    return {maker_of(pod)[1] for pod in space.list("Pod") if is_ready(pod)}


def last_failure(space, name):
    def message():
        conditions = space.get("Deployment", name)["status"]["conditions"]
        failures = [condition for condition in conditions if condition["type"] == "ReplicaFailure"]
        assert failures
        return failures[0]["message"]

    return until(message)


@pytest.mark.skipif(not HAS_ADMISSION_POLICIES, reason="it has no admission policies")
def test_each_refusal_is_foretold_in_the_servers_words(
    plane, space, pool, rehearse, check_node, create_in_the_cluster
):
    for name in (space.name, f"{space.name}-kept"):
        create_in_the_cluster(manifest("PriorityClass", name) | {"value": 0})
        create_in_the_cluster(manifest("RuntimeClass", name) | {"handler": "runc"})
    specs = {
        "privileged": PRIVILEGED,
        "above-the-maximum": with_resources(limits={"memory": "2Gi"}),
        "above-the-default": with_resources(requests={"cpu": "2"}),
        "urgent": {"priorityClassName": space.name},
        "sandboxed": {"runtimeClassName": space.name},
        "unwelcome": {},
        "fine": dict.fromkeys(("priorityClassName", "runtimeClassName"), f"{space.name}-kept"),
    }
    apps = {name: pool.app(name, 2, start_up=0, pod=spec) for name, spec in specs.items()}
    start_on_the_first_node(pool, *apps.values(), pool.app("lonely", start_up=0, pod=PRIVILEGED))
    assert rehearse().json["verdict"] == "finishes"

    enforce_baseline(space)
    limits = {"type": "Container", "max": {"memory": "1Gi"}, "default": {"cpu": "1"}}
    space.create(manifest("LimitRange", "limits", {"limits": [limits]}))
    plane.api.delete("PriorityClass", None, space.name)
    plane.api.delete("RuntimeClass", None, space.name)
    for body in policy_against(space, "unwelcome"):
        create_in_the_cluster(body)
    statuses = {name: wait_for_a_refusal(space, apps[name], WORDS[name]) for name in WORDS}
    assert (statuses["above-the-maximum"], statuses["above-the-default"]) == (403, 422)

    report = rehearse(expect=1).json
    stuck = not_replaced(report["stuck"])
    assert (report["verdict"], len(report["stuck"])) == ("sticks", len(WORDS))
    certainties = {name: entry["certainty"] for name, entry in stuck.items()}
    assert certainties == dict.fromkeys(WORDS, "will") | {"unwelcome": "may"}
    stranded = {entry["workload"] for entry in report["dark"] if entry["stranded"]}
    assert "Deployment/lonely" in stranded
    assert "Deployment/fine" not in stranded
    found = not_replaced(check_node().json["findings"])
    assert set(found) == {*WORDS, "lonely"}
    for name, words in WORDS.items():
        assert words in stuck[name]["message"]
        assert words in found[name]["message"]
        assert found[name]["severity"] == "warning"
        assert ("It was asked as you" in found[name]["message"]) == (name == "unwelcome")

    upgrader = Upgrader(plane, space, patience=2)
    upgrader.drain(pool.node)
    assert set(upgrader.stuck) == set(WORDS)
    assert with_ready_pods(space) == {"fine"}
    for name, words in WORDS.items():
        assert words in last_failure(space, name)


def test_neither_a_claim_template_nor_a_full_quota_is_a_refusal(
    plane, space, pool, proxy, rehearse, check_node, create_in_the_cluster
):
    size = {"storage": "1Gi"}
    modes = {"accessModes": ["ReadWriteOnce"]}
    offered = modes | {"capacity": size, "hostPath": {"path": "/data"}}
    wanted = modes | {"resources": {"requests": size}, "volumeName": space.name}
    create_in_the_cluster(manifest("PersistentVolume", space.name, offered))
    space.create(manifest("PersistentVolumeClaim", "data-db-0", wanted))
    space.wait_until_bound()
    database = stateful_set("db", 1)
    database["spec"]["template"] = pool.app("db", start_up=0)["spec"]["template"]
    (container,) = database["spec"]["template"]["spec"]["containers"]
    container["volumeMounts"] = [{"name": "data", "mountPath": "/data"}]
    database["spec"]["volumeClaimTemplates"] = [{"metadata": {"name": "data"}, "spec": wanted}]
    web = pool.app("web", 2, start_up=0)
    start_on_the_first_node(pool, database, web)
    space.create(manifest("ResourceQuota", "full", {"hard": {"pods": "3"}}))
    wait_for_a_refusal(space, web, "exceeded quota")

    report = rehearse().json
    assert (report["verdict"], report["pending"]) == ("finishes", [])
    assert [request.status for request in proxy.seen("create", "pods")] == [403, 403]
    assert not [note for note in report["notes"] if "admission" in note]
    # A quota that has only just been made refuses every pod until its usage has been counted.
    proxy.rewrite = lambda _, data: data.replace(b"exceeded quota", b"status unknown for quota")
    assert not not_replaced(check_node().json["findings"])

    upgrader = Upgrader(plane, space)
    upgrader.drain(pool.node)
    assert not upgrader.stuck
    until(lambda: with_ready_pods(space) == {"db", "web"})


def test_a_webhook_with_one_pod_cannot_approve_its_replacement(
    plane, space, pool, rehearse, check_node
):
    start_on_the_first_node(pool, pool.app("engine"), pool.app("web", 2))
    with PolicyEngine(plane, space, "engine").guarding():
        report = rehearse(expect=1).json
        entry = not_replaced(report["stuck"])["web"]
        assert f"Service {space.name}/engine would have no ready pod" in entry["message"]
        outages = {outage["workload"]: outage for outage in report["dark"]}
        engine = outages["Deployment/engine"]
        assert (engine["certainty"], engine["stranded"], engine["seconds"]) == ("will", True, None)
        assert set(not_replaced(check_node().json["findings"])) == {"engine", "web"}

        upgrader = Upgrader(plane, space, patience=2)
        # Otherwise the first replacement of web races with the eviction of the engine's pod.
        upgrader.cordon(pool.node)
        (only_pod,) = space.pods("engine")
        assert plane.api.really_evict(space.name, only_pod).status == 201
        upgrader.drain(pool.node)
        assert set(upgrader.stuck) == {"web"}
        assert not with_ready_pods(space)
        assert "failed calling webhook" in last_failure(space, "engine")


def test_a_webhook_with_two_pods_under_a_pdb_stays_up(plane, space, pool, rehearse, check_node):
    start_on_the_first_node(pool, pool.app("engine", 2), pool.app("web", 2))
    with PolicyEngine(plane, space, "engine").guarding():
        report = rehearse().json
        assert (report["verdict"], report["dark"], report["pending"]) == ("finishes", [], [])
        assert not not_replaced(check_node().json["findings"])

        upgrader = Upgrader(plane, space)
        upgrader.drain(pool.node)
        assert not upgrader.stuck
        assert with_ready_pods(space) == {"engine", "web"}
