"""Each kind of stall beside a near miss: what `check` says, what a drain does, and the log."""

import random
import time
from contextlib import ExitStack

import pytest

from pdbctl.model.values import parse_time
from tests.cluster.drains import stalls
from tests.sandbox.api import PDB
from tests.sandbox.objects import job, manifest, pdb, pod, selector, stateful_set
from tests.sandbox.proxy import Reply
from tests.sandbox.waiting import until

PATIENCE = "--drain-patience=2s"


@pytest.fixture
def said(cli, pool):
    """The workloads that each code is about, on the pool's first node."""

    def said(*flags):
        report = cli("check", "--node", pool.node, "-o", "json", "--fail-on=none", *flags).json
        found = {}
        for finding in (*report["findings"], *report["notices"]):
            assert not any(
                "--force" in command or "finalizers" in command for command in finding["commands"]
            )
            found.setdefault(finding["code"], set()).update(finding["workloads"])
        of_a_lone_node = ("GoesDark", "NowhereToGo")
        return {code: sorted(names) for code, names in found.items() if code not in of_a_lone_node}

    return said


def left_on(pool, node=None):
    pods = pool.api.list("Pod", fieldSelector=f"spec.nodeName={node or pool.node}")
    return [pod["metadata"] for pod in pods]


def names_on(pool):
    return sorted(meta["name"].partition("-")[0] for meta in left_on(pool))


def start_watching(start, pool):
    controller = start(PATIENCE).wait_until_following()
    pool.cordon(pool.node)
    controller.wait_for("drain_started", node=pool.node)
    return controller


def test_a_finalizer_and_a_week_of_grace(space, pool, start, said):
    space.start(
        stalls.with_finalizer(pool.app("report")),
        stalls.slow_to_stop(pool.app("broker"), grace=604_800),
        pool.app("quick", pod={"terminationGracePeriodSeconds": 300}),
    )
    assert said() == {"HasFinalizer": ["Deployment/report"], "LongGrace": ["Deployment/broker"]}
    controller = start(PATIENCE)
    with pool.draining() as drain:
        stuck = controller.wait_for("drain_blocked", node=pool.node, code="StuckTerminating")
        controller.wait_for("drain_blocked", node=pool.node, code="StillStopping")
        assert (stuck["pdb"], stalls.FINALIZER in stuck["message"]) == (None, True)
        series = {"node": pool.node, "pdb": "", "code": "StuckTerminating"}
        assert controller.metric("pdbctl_drain_blocked_seconds", **series) > 0
        assert (drain.poll(), names_on(pool)) == (None, ["broker", "report"])
        assert said() == {
            "StuckTerminating": ["Deployment/report"],
            "StillStopping": ["Deployment/broker"],
        }
        stalls.release_all_pods(space)
        assert drain.wait(60) == 0
    assert controller.wait_for("drain_unblocked", node=pool.node)["outcome"] == "released"
    controller.wait_for("drain_finished", node=pool.node)
    assert pool.node not in controller.http("/metrics").data.decode()


def test_a_silent_kubelet_on_a_node_that_says_it_is_draining(space, pool, start, said):
    space.start(stalls.slow_to_stop(pool.app("web"), grace=1))
    stalls.set_condition(pool.api, pool.node, "Ready", "False")  # its kubelet still answers
    assert said() == {}
    conditions = [
        {"type": "Ready", "status": "Unknown"},
        {"type": "DrainInProgress", "status": "True"},
    ]
    pool.api.patch("Node", None, pool.node, {"status": {"conditions": conditions}}, "/status")
    assert start(PATIENCE).wait_for("drain_blocked", node=pool.node)["code"] == "NodeNotReady"
    assert pool.kubectl("drain", pool.node, "--timeout=2s", check=False).returncode
    assert (names_on(pool), said()) == (["web"], {"NodeNotReady": ["Deployment/web"]})


def test_a_webhook_that_is_down(plane, space, other, pool, release, start_as_installed, said):
    space.start(pool.app("web"))
    release.install()
    controller = start_as_installed(PATIENCE)
    with stalls.webhook_with_no_endpoint(plane, space):
        assert said() == {"WebhookDown": ["Deployment/web"]}
        assert "failed calling webhook" in pool.kubectl("drain", pool.node, check=False).stderr
        told = controller.wait_for("drain_blocked", node=pool.node)
        assert (told["code"], names_on(pool)) == ("WebhookDown", ["web"])
        pool.uncordon(pool.node)
        # There is no Service, so the API server never dials this address.
        space.create(stalls.ready_endpoint("guard"))
        assert said() == {"EvictionWebhook": ["Deployment/web"]}
        space.delete("EndpointSlice", "guard")
    with (
        stalls.webhook_with_no_endpoint(plane, space, "Ignore"),
        stalls.webhook_with_no_endpoint(plane, other),
    ):
        assert said() == {"EvictionWebhook": ["Deployment/web"]}
        pool.drain(pool.node)


def test_webhooks_with_no_endpoint_that_may_yet_let_the_pod_go(
    plane, space, pool, proxy, cli, said
):
    space.start(pool.app("web"))
    never = {"matchConditions": [{"name": "never", "expression": "false"}]}
    with stalls.webhook_on_a_service(plane, space, **never):
        assert said() == {"EvictionWebhook": ["Deployment/web"]}
    with stalls.webhook_on_a_service(plane, space, namespaceSelector=selector({space.name: "on"})):
        assert said() == {}
        plane.api.patch("Namespace", None, space.name, {"metadata": {"labels": {space.name: "on"}}})
        assert said() == {"WebhookDown": ["Deployment/web"]}
        # No eviction is sent, so the API server never dials this name.
        space.create(
            manifest("Service", "guard", {"type": "ExternalName", "externalName": "localhost"})
        )
        assert said() == {"EvictionWebhook": ["Deployment/web"]}
        for resource in ("endpointslices", "namespaces"):
            proxy.on(("get", "list"), resource, Reply(403))
        notes = " ".join(cli("check", "--node", pool.node, "-o", "json").json["notes"])
        assert ("is taken to be up" in notes, "by its name alone" in notes) == (True, True)


def test_a_pod_that_a_webhook_refuses_while_another_goes(plane, space, pool, start, proxy):
    space.start(pool.app("guarded"), pool.app("free"))
    with stalls.webhook_that_refuses(plane, space, "guarded"):
        controller = start_watching(start, pool)
        with pool.draining():
            told = controller.wait_for("drain_blocked", node=pool.node)
            assert (told["code"], told["pods"]) == ("NotEvicted", [left_on(pool)[0]["name"]])
    assert (names_on(pool), "test.example.com" in told["message"]) == (["guarded"], True)


def test_a_node_that_is_only_cordoned_and_loses_a_pod_to_a_scale_down(
    plane, space, pool, start, proxy
):
    space.start(stalls.with_finalizer(pool.app("report")), pool.app("web"))
    controller = start_watching(start, pool)
    assert len(controller.wait_for("drain_idle", node=pool.node)["pods"]) == 2
    space.scale("web", 0)
    idle = controller.wait_for("drain_idle", node=pool.node, count=2)
    assert (idle["level"], idle["pods"]) == ("info", [f"{space.name}/{space.pods()[0]}"])
    assert [notice["code"] for notice in idle["notices"]] == ["HasFinalizer"]
    about_node = f"involvedObject.name={pool.node},reason=DrainIdle"
    event, *_ = until(lambda: plane.api.list("Event", "default", fieldSelector=about_node))
    assert (event["type"], controller.logs("drain_blocked", node=pool.node)) == ("Normal", [])


def test_replacements_that_come_back_and_a_job_that_fails(space, pool, said):
    placed = pool.app()["spec"]["template"]["spec"]
    pinned = stateful_set("pinned", 1)
    last = job("last", {})
    spare = job("spare", {})
    pinned["spec"]["template"]["spec"]["nodeName"] = pool.node
    spare["spec"]["backoffLimit"] = 1
    for body in (last, spare):
        body["spec"]["template"]["spec"] |= placed
    anywhere = pool.app("agent", pod={"tolerations": [{"operator": "Exists"}]})
    space.start(anywhere, pinned, pool.app("plain"), last, spare)
    assert said() == {
        "ComesBack": ["Deployment/agent", "StatefulSet/pinned"],
        "JobFails": ["Job/last"],
    }
    before = {meta["uid"] for meta in left_on(pool)}
    pool.drain(pool.node)
    until(lambda: names_on(pool) == ["agent", "pinned"])
    assert before.isdisjoint(meta["uid"] for meta in left_on(pool))

    def has_failed(name):
        return "Failed" in [
            condition["type"]
            for condition in space.get("Job", name)["status"].get("conditions", [])
        ]

    until(lambda: has_failed("last"))
    assert not has_failed("spare")


def test_an_operators_pdb_holds_the_drain_until_the_leader_moves(space, pool, start, cli, said):
    database = stateful_set("db")
    database["spec"]["template"]["spec"] |= pool.app()["spec"]["template"]["spec"]
    space.start(database, pool.app("web"))
    space.patch("Pod", "db-0", {"metadata": {"labels": {"role": "leader"}}})
    stalls.create_as_operator(space, pdb("leader", selector({"role": "leader"}), minAvailable=1))
    stalls.create_as_operator(space, pdb("web", selector({"app": "web"}), minAvailable=1))
    stalls.wait_until_counted(space)
    blocks = [
        finding
        for finding in cli("check", "-o", "json", expect=1).json["findings"]
        if finding["pods"]
    ]
    assert [(block["code"], block["managed_by"], block["commands"]) for block in blocks] == [
        ("NeverAllowsEviction", "db-operator", []),  # no operator lets go of a plain Deployment
        ("HeldByOperator", "db-operator", []),
    ]
    space.delete(PDB, "web")
    cli("check", "--fail-on=permanent")
    assert "HeldByOperator" not in said("--ignore=NeverAllowsEviction")
    controller = start(PATIENCE, f"--exclude-namespaces={space.name}")
    with pool.draining() as drain:
        told = controller.wait_for("drain_blocked", node=pool.node)
        assert (told["code"], told["severity"], told["commands"]) == (
            "HeldByOperator",
            "temporary",
            [],
        )
        space.patch("Pod", "db-0", {"metadata": {"labels": {"role": "replica"}}})
        assert drain.wait(60) == 0


def test_what_may_not_be_read_is_in_a_note(space, pool, start, proxy, cli):
    body = job("last", {})
    body["spec"]["template"]["spec"] |= pool.app()["spec"]["template"]["spec"]
    space.start(body)
    for resource in ("jobs", "validatingwebhookconfigurations"):
        proxy.on(("get", "list"), resource, Reply(403))
    checked = cli("check", "--node", pool.node, "-o", "json").json
    idle = start_watching(start, pool).wait_for("drain_idle", node=pool.node)
    for notes in map(" ".join, (checked["notes"], idle["notes"])):
        assert ("WebhookDown" in notes, "JobFails" in notes) == (True, True)


CAUSES = ("free", "finalizer", "grace", "overdue", "shut", "operator", "twice", "down", "refused")
CAUSES += ("paced",)
LONGER_THAN_A_RETRY = 15  # kubectl tries a refused eviction again every 5 s


def add_pod(pool, space, node, name, cause):
    if cause == "paced":
        here = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
        wish = {
            "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": here}]
        }
        space.create(pool.app(name, 2, pod={"affinity": {"nodeAffinity": wish}}))
        space.create(pdb(name, selector({"app": name})))
        return
    body = pod(name, {"app": name}, nodeName=node)
    if cause == "finalizer":
        stalls.with_finalizer(body)
    elif cause in ("grace", "overdue"):
        stalls.slow_to_stop(body, grace=3600 if cause == "grace" else 1)
    space.create(body)


def add_budgets(space, name):
    cause = name.partition("-")[0]
    own = selector({"app": name})
    if cause == "operator":
        stalls.create_as_operator(space, pdb(name, own, minAvailable=1))
    for number in range({"shut": 1, "twice": 2}.get(cause, 0)):
        space.create(pdb(f"{name}-{number}", own, minAvailable=1))


@pytest.mark.parametrize("seed", [1, 2])
def test_every_pod_that_a_stalled_drain_leaves_is_named(plane, space, other, pool, start, seed):
    """Eight nodes get a random mix of causes each. Some are only cordoned, and some are dead."""
    chance = random.Random(seed)
    nodes = [pool.node, *(pool.grow() for _ in range(7))]
    for number, node in enumerate(nodes):
        for cause in chance.sample(CAUSES, chance.randint(1, 5)):
            add_pod(pool, other if cause == "down" else space, node, f"{cause}-{number}", cause)
        if chance.random() < 0.2:
            stalls.set_condition(pool.api, node, "Ready", "Unknown")
    space.wait_until_quiet()
    for name in space.pods():  # only now, since a pod's change recounts just one of its PDBs
        add_budgets(space, name)
    stalls.wait_until_counted(space)
    drained = [node for node in nodes if chance.random() < 0.75]
    with ExitStack() as stack:
        stack.enter_context(stalls.webhook_with_no_endpoint(plane, other))
        stack.enter_context(stalls.webhook_that_refuses(plane, space, "refused"))
        controller = start(f"--drain-patience={LONGER_THAN_A_RETRY}s")
        pool.grow()  # for the replacements of the paced pods
        cordoned_at = time.time()
        pool.cordon(*nodes)
        for node in drained:
            stack.enter_context(pool.draining(node, "--force"))

        def all_are_named():
            for node in nodes:
                left = {meta["name"] for meta in left_on(pool, node)}
                assert node not in drained or not any(
                    pod.startswith(("free", "paced")) for pod in left
                )
                lines = [*controller.logs("drain_blocked"), *controller.logs("drain_idle")]
                named = {pod for line in lines if line["node"] == node for pod in line["pods"]}
                assert left <= {pod.rpartition("/")[2] for pod in named}
            return True

        until(all_are_named, timeout=90)
    for told in (line for line in controller.logs("drain_blocked") if line["node"] in nodes):
        assert told["code"] != "NotEvicted" or told["node"] in drained
        assert not (told["pdb"] or "").startswith("operator") or not told["commands"]
        is_paced = any(name.startswith("paced") for name in told["pods"])
        assert not is_paced or told["code"] == "NodeNotReady"
        waited = parse_time(told["timestamp"]) - cordoned_at
        assert told["severity"] == "permanent" or waited >= LONGER_THAN_A_RETRY - 1


def test_many_nodes_under_one_pdb_cost_no_read_each(space, pool, start, proxy):
    """Each node has a Deployment of its own, in a namespace that is out of scope."""
    nodes = [pool.node, *(pool.grow() for _ in range(11))]
    team = {"team": "a"}
    apps = [pool.app(node, pod={"nodeName": node}, start_up=0) for node in nodes]
    for app in apps:
        app["spec"]["template"]["metadata"]["labels"] |= team
    space.start(*apps)
    space.create(pdb("web", selector(team), minAvailable=12))
    until(lambda: space.get(PDB, "web")["status"]["currentHealthy"] == 12)
    pool.cordon(*nodes)
    controller = start(f"--exclude-namespaces={space.name}")
    controller.wait_for("drain_blocked", namespace=space.name, count=12)
    assert proxy.narrow_lists_of_pods() == []
    assert len(proxy.seen("list", "horizontalpodautoscalers")) == 1
    assert proxy.seen("get", "deployments") == []
