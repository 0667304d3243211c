"""The chart, installed for real, and the controller on its ServiceAccount's token."""

import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

from tests.cluster.helpers import DRIFT, WEB, protected_web, running_rollout
from tests.sandbox.api import PDB
from tests.sandbox.helm import CHART
from tests.sandbox.objects import deployment, our_pdb, pdb, peer_pdb, selector
from tests.sandbox.waiting import until


def test_its_permissions_are_enough(space, rollout_crd, release, start_as_installed):
    rollout_crd.install()
    release.install(settings={"enable_rollouts": True, "non_ready_ttl": "1h"})

    def both_running():
        found = release.home.list("Pod", fieldSelector="status.phase=Running")
        return found if len(found) == 2 else None

    pods = until(both_running)
    assert all(pod["spec"]["enableServiceLinks"] is False for pod in pods)
    assert all(pod["spec"]["topologySpreadConstraints"] for pod in pods)
    space.create(
        peer_pdb(space.start(deployment("old")), owned=False), pdb("stray", selector({"a": "b"}))
    )
    controller = start_as_installed()
    until(lambda: controller.metric("pdbctl_cache_synced", kind="Node"))
    until(lambda: controller.metric("pdbctl_cache_synced", kind="Pod"))
    running_rollout(space, "shop")
    protected_web(space)
    space.patch(PDB, WEB, DRIFT)
    controller.wait_for(action="updated", pdb=WEB)
    space.patch(PDB, WEB, DRIFT)
    until(lambda: 2 in [event["count"] for event in space.events("BudgetUpdated")])
    space.delete("Deployment", "old", propagationPolicy="Orphan")
    space.wait_for_pdbs(WEB, "shop-pdb-controller", "stray")
    assert controller.stop() == 0
    assert controller.logs("leadership_released")
    assert not controller.logs(level="warning", event="event_not_sent")


def test_its_permissions_go_no_further(plane, space, release):
    release.install()

    def can(verb, resource, namespace=space.name):
        account = f"--as=system:serviceaccount:{release.namespace}:pdbctl"
        question = ("auth", "can-i", verb, resource, "-n", namespace, account)
        return plane.run("kubectl", *question, check=False).returncode == 0

    until(lambda: can("update", "lease/pdbctl", release.namespace))
    assert not can("update", "lease/other", release.namespace)
    refused = [
        "get secrets",
        "get pods",
        "get nodes",
        "patch nodes",
        "get persistentvolumeclaims",
        "patch deployments",
        "delete pods",
        "patch pods",
        "create leases",
        "list rollouts.argoproj.io",
    ]
    assert [action for action in refused if can(*action.split())] == []


def test_cleanup_on_uninstall_waits_for_the_controller(plane, space, other, release, start):
    timing = {"lease_duration": "4s", "lease_renew_deadline": "3s", "lease_retry_period": "300ms"}
    release.install(cleanupOnUninstall=True, settings=timing | {"namespaces": [space.name]})
    # On the admin's token, so that it outlives its RBAC as a slow shutdown could.
    controller = start(env=release.environment())
    protected_web(space)
    other.create(our_pdb("another-releases", "Deployment/web", None))
    with (
        ThreadPoolExecutor() as pool,
        release.held_at_hook("pdbctl-cleanup", release.uninstall) as run_the_job,
    ):
        assert not release.home.get("Deployment", "pdbctl")
        cleaned = pool.submit(run_the_job)
        renewals = set()

        def was_renewed_ten_times():
            renewals.add(release.home.get("Lease", "pdbctl")["spec"]["renewTime"])
            return len(renewals) > 10

        until(was_renewed_ten_times)
        assert not controller.logs(action="added")[1:]
        controller.stop()
        assert cleaned.result().returncode == 0, cleaned.result().stderr
    assert (space.pdbs(), list(other.pdbs())) == ({}, ["another-releases"])
    assert not plane.api.get("ClusterRole", None, "pdbctl-cleanup")


def test_metrics_pass_promtool_and_name_no_object(space, start, promtool):
    controller = start()
    protected_web(space)
    space.start(deployment("single", 1))
    until(lambda: controller.metric("pdbctl_workloads", reason="TooFewReplicas") == 1)
    assert controller.metric("pdbctl_workloads") == 2
    assert controller.metric("pdbctl_writes_total", action="added", result="success") == 1
    assert controller.metric("rest_client_requests_total", method="POST", code="201") >= 1
    assert controller.metric("workqueue_adds_total", name="pdbctl") >= 2
    text = controller.http("/metrics").data.decode()
    loops = {"pdbctl", "pod-lookups", "stranger-lookups", "surges", "drains", "pins", "events"}
    assert set(re.findall(r'workqueue_depth\{name="(.*)"', text)) == loops
    assert space.name not in text
    checked = subprocess.run(
        [promtool, "check", "metrics"], input=text, text=True, capture_output=True
    )
    assert checked.returncode == 0, checked.stderr


def test_an_upgrade_can_turn_leader_election_off_and_on(release):
    release.install()
    release.upgrade(replicas=1, settings={"leader_election": False})
    assert release.home.get("Deployment", "pdbctl")["spec"]["strategy"] == {"type": "Recreate"}
    release.upgrade(settings={"leader_election": True})
    assert release.home.get("Deployment", "pdbctl")["spec"]["strategy"]["type"] == "RollingUpdate"


def test_so_can_an_upgrade_from_a_chart_that_left_the_strategy_to_its_default(release, tmp_path):
    template = shutil.copytree(CHART, tmp_path / "chart") / "templates/deployment.yaml"
    template.write_text(re.sub(r"(?s)  strategy:.*?(?=  selector:)", "", template.read_text()))
    release.install(chart=tmp_path / "chart")
    for expected in ("RollingUpdate", "Recreate"):
        release.upgrade(replicas=1, settings={"leader_election": False})
        strategy = release.home.get("Deployment", "pdbctl")["spec"]["strategy"]
        assert (strategy["type"], strategy.get("rollingUpdate", {}).get("maxSurge", 0)) == (
            expected,
            0,
        )
