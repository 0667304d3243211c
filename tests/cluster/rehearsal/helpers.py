"""Setting a pool up, upgrading its first node for real, and reading the forecasts."""

from typing import NamedTuple

from tests.sandbox import objects
from tests.sandbox.api import path_of
from tests.sandbox.darkness import Darkness
from tests.sandbox.kubelet import SHUT_DOWN, START_UP, STATE
from tests.sandbox.objects import manifest, pdb, selector
from tests.sandbox.upgrader import Upgrader
from tests.sandbox.waiting import until

# A drain that should finish gets long enough for a busy machine, and never waits it out.
PATIENT = 20


class Happened(NamedTuple):
    stuck: set[str]
    dark: set[str]


def app(pool, name, replicas=1, cpu="0", pod=None):
    resources = {"requests": {"cpu": cpu}, "limits": {"cpu": cpu}}
    containers = [{"name": "app", "image": "example", "resources": resources}]
    return pool.app(name, replicas, start_up=0.2, pod={"containers": containers} | (pod or {}))


def stateful_set(pool, name, policy):
    body = app(pool, name) | {"kind": "StatefulSet"}
    body["spec"]["podManagementPolicy"] = policy
    # A PDB that misses a pod's going counts its namesake as evicted for two minutes.
    body["spec"]["template"]["metadata"]["annotations"][SHUT_DOWN] = "2"
    return body


def protect(space, name, **spec):
    space.create(pdb(name, selector({"app": name}), **spec))
    until(lambda: space.pdbs()[name]["status"]["currentHealthy"])


def crash(space, pod):
    """A young pod that has never restarted is taken to be starting."""
    space.annotate("Pod", pod, {START_UP: None, STATE: "unready"})
    container = {"name": "app", "image": "example", "ready": False, "restartCount": 3}
    space.patch("Pod", pod, {"status": {"containerStatuses": [container]}}, "/status")
    space.wait_until_quiet()


def set_quota(space, name, hard, only=None):
    """`only` is the part of a pod's spec that names the PriorityClass in the quota's scope."""
    spec = {"hard": hard}
    if only:
        scope = {"scopeName": "PriorityClass", "operator": "In"}
        scope["values"] = [only["priorityClassName"]]
        spec["scopeSelector"] = {"matchExpressions": [scope]}
    if space.get("ResourceQuota", name):
        space.patch("ResourceQuota", name, {"spec": spec})
    else:
        space.create(manifest("ResourceQuota", name, spec))
    until(lambda: space.get("ResourceQuota", name)["status"].get("hard") == hard)


def upgrade_first_node(pool, patience=PATIENT):
    darkness = Darkness(pool.api, pool.space.name)
    upgrader = Upgrader(pool.plane, pool.space, patience)
    try:
        upgrader.upgrade([pool.node])
    finally:
        pool.nodes += upgrader.copies
    return Happened(set(upgrader.stuck), went_dark(pool.space, darkness))


def went_dark(space, darkness):
    """The watch is ended by a pod, which a quota might refuse."""
    for quota in space.list("ResourceQuota"):
        space.delete("ResourceQuota", quota["metadata"]["name"])
    path = path_of("Pod", space.name)
    until(
        lambda: space.api.open("POST", path, objects.pod("trial", {}), dryRun="All").status == 201
    )
    return {name for _, name in darkness.seconds()}


def stuck_in(report):
    """How sure each block is, and its code, by the workload's name."""
    return {
        _name_of(workload): (entry["certainty"], entry["code"])
        for entry in report["stuck"]
        for workload in entry["workloads"]
    }


def dark_in(report):
    return {_name_of(entry["workload"]): entry["certainty"] for entry in report["dark"]}


def assert_finishes(report):
    assert report["verdict"] == "finishes", report
    assert report["pending"] == [], report


def checked(cli, node, code, *flags):
    """The names of the workloads for which `check --node` gives that code."""
    report = cli("check", "-o", "json", "--fail-on=none", f"--node={node}", *flags).json
    return {
        _name_of(workload)
        for finding in report["findings"] + report["notices"]
        if finding["code"] == code
        for workload in finding["workloads"]
    }


def _name_of(workload):
    return workload.partition("/")[2]
