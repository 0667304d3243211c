"""`pdbctl check` against the real eviction API."""

import random
import shlex

import pytest

from tests.sandbox.api import PDB
from tests.sandbox.objects import (
    daemon_set,
    deployment,
    job,
    manifest,
    pdb,
    pod,
    selector,
    stateful_set,
)
from tests.sandbox.proxy import WRITES
from tests.sandbox.waiting import until

APP = {"app": "web"}


def random_namespace(space, dice):
    def labels(app):
        return {"app": app, "team": dice.choice("ab")}

    apps = [f"w{number}" for number in range(7)]
    for app in apps:
        space.create(dice.choice([deployment, stateful_set])(app, dice.randint(1, 4), labels(app)))
    space.create(job("job", labels(dice.choice(apps)), dice.choice(["ready", "succeeded"])))
    space.create(daemon_set("agent", labels(dice.choice(apps))))
    for number, state in enumerate(["ready", "unready", "pending", "succeeded", "failed"]):
        space.create(pod(f"bare-{number}", labels(dice.choice([*apps, "bare", "bare"])), state))
    space.wait_until_quiet()
    for name in space.pods("w"):
        if dice.random() < 0.2:
            space.set_state(name, "unready")
    space.wait_until_quiet()
    for number, app in enumerate([*apps, "bare", dice.choice(apps)]):
        spec = {
            dice.choice(["minAvailable", "maxUnavailable"]): dice.choice(
                [0, 1, 1, 2, 3, "25%", "50%", "80%", "100%"]
            )
        }
        if policy := dice.choice([None, "AlwaysAllow", "IfHealthyBudget"]):
            spec["unhealthyPodEvictionPolicy"] = policy
        space.create(pdb(f"pdb-{number}", selector(None, ("app", "In", app)), **spec))
    wait_for_statuses(space)


def wait_for_statuses(space):
    until(lambda: all(budget["status"].get("conditions") for budget in space.list(PDB)))


def refused(space):
    return {
        name
        for name, status in space.evictions().items()
        if status != 201 and not name.startswith("agent")
    }


@pytest.mark.parametrize("seed", range(6))
def test_names_exactly_the_pods_that_the_eviction_api_refuses(space, proxy, cli, seed):
    random_namespace(space, random.Random(seed))
    findings = cli("check", "-o", "json", expect=1).json["findings"]
    named = [name for finding in findings for name in finding["pods"]]
    assert sorted(named) == sorted(refused(space))
    assert not proxy.seen(WRITES, None)
    on_node = {
        pod["metadata"]["name"] for pod in space.list("Pod", fieldSelector="spec.nodeName=node-1")
    }
    findings = cli("check", "--node=node-1", "--fail-on=none", "-o", "json").json["findings"]
    assert {name for finding in findings for name in finding["pods"]} == set(named) & on_node


def test_each_code_and_its_fix(plane, space, cli):
    def app(name):
        return selector({"app": name})

    space.create(deployment("never", 3), pdb("never", app("never"), minAvailable="80%"))
    space.create(pod("bare", {"app": "bare"}), pdb("bare", app("bare")))
    space.create(
        deployment("twice"),
        pdb("twice-a", app("twice")),
        pdb("twice-b", app("twice"), minAvailable=1),
    )
    space.create(deployment("sync"), job("sync-job", {"app": "sync"}))
    space.create(deployment("sick", state="unready"), pdb("sick", app("sick")))
    space.start(deployment("naked"), pdb("nothing", app("nothing")))
    space.create(pdb("sync", app("sync")))
    wait_for_statuses(space)
    findings = cli("check", "-o", "json", expect=1).json["findings"]
    assert [
        (finding["code"], finding["severity"], finding["pdbs"], finding["workloads"])
        for finding in findings
    ] == [
        ("MultipleBudgets", "permanent", ["twice-a", "twice-b"], ["Deployment/twice"]),
        ("SyncFailed", "permanent", ["sync"], ["Deployment/sync", "Job/sync-job"]),
        ("NeverAllowsEviction", "permanent", ["bare"], []),
        ("NeverAllowsEviction", "permanent", ["never"], ["Deployment/never"]),
        ("NoHeadroom", "temporary", ["sick"], ["Deployment/sick"]),
        ("Unprotected", "warning", [], ["Deployment/naked"]),
        ("SelectsNothing", "warning", ["nothing"], []),
    ]

    def apply_fixes(findings):
        for finding in findings:
            if command := finding["fix"].partition("Run: ")[2]:
                plane.run(*shlex.split(command))

    apply_fixes(findings)
    # Deleting a duplicate can leave the survivor stale, which has a fix of its own.
    until(
        lambda: (
            apply_fixes(cli("check", "-o", "json", expect=None).json["findings"])
            or not refused(space)
        )
    )
    cli("check")
    cli("check", "--fail-on=warning", expect=1)


def test_a_stale_status_and_its_fix(plane, space, cli):
    space.start(deployment("web"), pdb("web", selector(APP)))
    space.wait_until_protected_and_evictable("web", "web")
    plane.kill("kube-controller-manager")
    try:
        space.patch(PDB, "web", {"spec": {"maxUnavailable": 2}})
        (behind,) = cli("check", "-o", "json", expect=1).json["findings"]
        assert (behind["code"], set(behind["pods"])) == ("StaleStatus", refused(space))
        miscounted = {"observedGeneration": 2, "currentHealthy": 0, "disruptionsAllowed": 0}
        space.patch(PDB, "web", {"status": miscounted}, "/status")
        (finding,) = cli("check", "--fail-on=permanent", "-o", "json").json["findings"]
        assert (finding["code"], set(finding["pods"])) == ("StaleStatus", refused(space))
    finally:
        plane.start_controller_manager()
    plane.run(*shlex.split(finding["fix"].partition("Run: ")[2]))
    space.wait_until_protected_and_evictable("web", "web")


def test_a_node_whose_pods_leave_one_at_a_time_seen_with_read_permissions_only(plane, space, cli):
    web = deployment("web", 3)
    web["spec"]["template"]["spec"]["nodeName"] = "node-2"
    space.start(web, pdb("web", selector(APP)))
    space.wait_until_protected_and_evictable("web", "web")
    rule = {
        "apiGroups": ["*"],
        "resources": ["pods", "deployments", "statefulsets", "poddisruptionbudgets"],
        "verbs": ["list"],
    }
    space.create(manifest("Role", "reader") | {"rules": [rule]})
    plane.run(
        "kubectl",
        "-n",
        space.name,
        "create",
        "rolebinding",
        "reader",
        "--role=reader",
        "--user=reader",
    )
    reader = plane.write_kubeconfig(**{"token": plane.token, "as": "reader"})
    flags = ("--node=node-2", "--ignore=ComesBack", "-o", "json")
    report = cli("check", *flags, kubeconfig=reader).json
    assert (report["findings"], report["paced"]) == (
        [],
        [{"namespace": space.name, "pdb": "web", "pods": space.pods(), "at_a_time": 1}],
    )
    assert all(
        any(word in note for note in report["notes"])
        for word in ("-n", "NowhereToGo", "BlocksAtMinimum")
    )
    assert "one at a time" not in cli("check", "--node=node-1").stdout
