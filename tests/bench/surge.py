"""A rolling drain under whole applications, and what the webhook costs."""

import contextlib
import json
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import yaml

from tests.applications import APPLICATIONS, OWN
from tests.bench.rig import Rig
from tests.sandbox import objects
from tests.sandbox.control_plane import NODES, ControlPlane, free_port
from tests.sandbox.darkness import Darkness
from tests.sandbox.kubelet import SHUT_DOWN, START_UP
from tests.sandbox.process import Controller, pdbctl
from tests.sandbox.space import Space
from tests.sandbox.waiting import until
from tests.sandbox.webhook import evictions_go_to, surge_flags, wait_until_called

START_UP_SECONDS = 3
BURST = 500


def _applications(folder):
    """Their workloads, less what a sandbox has no way to give them."""
    for project in sorted({each.parent for each in folder.rglob("*.yaml")}):
        found = {}
        for path in sorted(project.glob("*.yaml")):
            for each in filter(None, yaml.load_all(path.read_bytes(), yaml.CBaseLoader)):
                if each.get("kind") in ("Deployment", "StatefulSet"):
                    found[path] = None
        workloads = {
            each["metadata"]["name"]: each
            for path in found
            for each in filter(None, yaml.safe_load_all(path.read_bytes()))
            if each["kind"] in ("Deployment", "StatefulSet")
        }
        yield project.name, list(map(_runnable, workloads.values()))


def _runnable(workload):
    workload["metadata"].pop("namespace", None)
    template = workload["spec"]["template"]
    # If a StatefulSet's pod is back at once, Kubernetes counts it as evicted for two minutes.
    template["metadata"]["annotations"] = {START_UP: str(START_UP_SECONDS), SHUT_DOWN: "1"}
    template["spec"].pop("priorityClassName", None)
    for claim in workload["spec"].pop("volumeClaimTemplates", []):
        volume = {"name": claim["metadata"]["name"], "emptyDir": {}}
        kept = [
            each for each in template["spec"].get("volumes", []) if each["name"] != volume["name"]
        ]
        template["spec"]["volumes"] = [*kept, volume]
    return workload


def drains(_options):
    """One run each way. Each node is drained, and uncordoned, in turn."""
    folder = APPLICATIONS.get("public", OWN).folder
    for who in ("without", "surge"):
        with ControlPlane() as plane:
            yield from ((measure, who, value) for measure, value in _upgrade(plane, folder, who))


def _upgrade(plane, folder, who):
    plane.kubelet.add_node("spare")  # for pods that want a node to themselves
    spaces = []
    for name, workloads in _applications(folder):
        spaces.append(Space(plane.api, name))
        for each in workloads:
            spaces[-1].create(each)
    for space in spaces:
        space.wait_until_quiet()
    port, credentials = free_port(), ("--kubeconfig", plane.kubeconfig)
    flags = surge_flags(plane, port)
    planned = json.loads(pdbctl(plane.folder, "plan", "-ojson", *credentials, *flags).stdout)[
        "workloads"
    ]
    eligible = {(it["namespace"], it["name"]) for it in planned if it["surge"]["eligible"]}
    with contextlib.ExitStack() as stack:
        controller = stack.enter_context(Controller(plane.folder, "run", *credentials, *flags))
        controller.wait_for("pdb_added")
        until(controller.is_idle)
        if who == "surge":
            stack.enter_context(evictions_go_to(plane, port))
            wait_until_called(plane.api, "default", controller)
        darkness, started = Darkness(plane.api), time.monotonic()
        for node in (*NODES, "spare"):
            plane.run("kubectl", "drain", node, "--delete-emptydir-data", timeout=600)
            plane.run("kubectl", "uncordon", node)
        yield "draining every node, s", time.monotonic() - started
        for space in spaces:
            space.wait_until_quiet()
        dark = darkness.seconds()
        let_go = {(it["namespace"], it["workload"]) for it in controller.logs("surge_skipped")}
    yield "workloads", len(planned)
    yield "workloads eligible for surge", len(eligible)
    yield "workloads that went dark", len(dark)
    yield "eligible ones that went dark", len(dark.keys() & eligible)
    yield "eligible ones dark past the restart limit", len(dark.keys() & eligible & let_go)
    yield "seconds dark, over all workloads", sum(dark.values())


def _burst_of_lone_replicas(count=100):
    """As many as a full node holds."""
    with ControlPlane() as plane:
        space, port = Space(plane.api), free_port()
        space.start(*(objects.deployment(f"app-{number}", 1) for number in range(count)))
        flags = ("run", "--kubeconfig", plane.kubeconfig, *surge_flags(plane, port))
        with Controller(plane.folder, *flags) as controller, evictions_go_to(plane, port):
            wait_until_called(plane.api, space.name, controller.wait_until_ready())
            with ThreadPoolExecutor(count) as pool:
                answers = pool.map(partial(plane.api.really_evict, space.name), space.pods())
                held = sum(each.status == 429 for each in answers)
    return f"held, of {count} lone replicas evicted at once", "pdbctl", held


def webhook(options):
    """Evictions of pods that don't exist: the webhook is called first, and the rest costs least."""
    yield _burst_of_lone_replicas()
    with ControlPlane(controllers=False) as plane:
        rig, port = Rig(plane), free_port()
        rig.fill(500)

        def evict(number):
            started = time.monotonic()
            assert plane.api.really_evict("ns-0", f"app-{number:05}-abc-abcde").status == 404
            return time.monotonic() - started

        def median():
            return statistics.median(map(evict, range(500))) * 1000

        with rig.pdbctl(*surge_flags(plane, port)) as controller:
            rig.wait_for_events(0, 500)
            for _ in range(options.runs):
                without = median()
                with evictions_go_to(plane, port):
                    wait_until_called(plane.api, "ns-0", controller)
                    requests = controller.metric("rest_client_requests_total", method="GET")
                    answered = controller.metric("pdbctl_webhook_duration_seconds_count")
                    yield (
                        "the webhook's part of an eviction, median, ms",
                        "pdbctl",
                        median() - without,
                    )
                    with ThreadPoolExecutor(BURST) as pool:
                        slowest = max(pool.map(evict, range(BURST)))
                    yield f"slowest of a burst of {BURST} evictions, s", "pdbctl", slowest
                    assert (
                        controller.metric("pdbctl_webhook_duration_seconds_count")
                        == answered + 500 + BURST
                    )
                    made = controller.metric("rest_client_requests_total", method="GET") - requests
                    yield "requests meanwhile, renewed watches included", "pdbctl", made
