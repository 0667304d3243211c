"""A rolling drain under whole applications, and what the webhook costs."""

import contextlib
import json
import re
import socket
import ssl
import statistics
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import urllib3

from tests.applications import APPLICATIONS, OWN
from tests.bench.rig import Rig
from tests.bench.runnable import runnable_in
from tests.flags import for_a_command
from tests.sandbox import objects
from tests.sandbox.api import path_of
from tests.sandbox.control_plane import NODES, ControlPlane, free_port
from tests.sandbox.darkness import Darkness
from tests.sandbox.kubelet import START_UP, is_ready
from tests.sandbox.process import Controller, pdbctl
from tests.sandbox.space import Space
from tests.sandbox.waiting import until
from tests.sandbox.webhook import evictions_go_to, surge_flags, wait_until_called

START_UP_SECONDS = 3
BURST = 500


def drains(options):
    """Each node is drained, and uncordoned, in turn, so a pod may be chased across all of them."""
    folder = APPLICATIONS.get("public", OWN).folder
    for who in ("without", *["surge"] * options.upgrades):
        with ControlPlane() as plane:
            yield from ((measure, who, value) for measure, value in _upgrade(plane, folder, who))


def _upgrade(plane, folder, who):
    plane.kubelet.add_node("spare")  # for pods that want a node to themselves
    spaces = []
    for name, workloads in runnable_in(folder, ("Deployment", "StatefulSet"), START_UP_SECONDS):
        spaces.append(Space(plane.api, name))
        for workload in workloads:
            spaces[-1].create(workload)
    for space in spaces:
        space.wait_until_quiet()
    port = free_port()
    credentials = ("--kubeconfig", plane.kubeconfig)
    flags = surge_flags(plane, port)
    plan = pdbctl(plane.folder, "plan", "-ojson", *credentials, *for_a_command(flags))
    planned = json.loads(plan.stdout)["workloads"]
    eligible = {
        (entry["namespace"], entry["name"]) for entry in planned if entry["surge"]["eligible"]
    }
    with contextlib.ExitStack() as stack:
        controller = stack.enter_context(Controller(plane.folder, "run", *credentials, *flags))
        controller.wait_for("pdb_added")
        until(controller.is_idle)
        if who == "surge":
            stack.enter_context(evictions_go_to(plane, port))
            wait_until_called(plane.api, "default", controller)
        written = _generations(plane)
        darkness = Darkness(plane.api)
        started = time.monotonic()
        for node in (*NODES, "spare"):
            plane.run("kubectl", "drain", node, "--delete-emptydir-data", timeout=600)
            plane.run("kubectl", "uncordon", node)
        yield "draining every node, s", time.monotonic() - started
        until(lambda: not any(space.detached() for space in spaces))
        for space in spaces:
            space.wait_until_quiet()
        dark = darkness.seconds()
        moves = Counter(
            (line["namespace"], line["workload"]) for line in controller.logs("surge_started")
        )
        assert _generations(plane) == written, "a Deployment was written"
    yield "workloads", len(planned)
    yield "workloads eligible for surge", len(eligible)
    yield "workloads that went dark", len(dark)
    yield "eligible ones that went dark", len(dark.keys() & eligible)
    yield "most moves of one workload by surge", max(moves.values(), default=0)
    yield "seconds dark, over all workloads", sum(dark.values())


def _generations(plane):
    found = (workload["metadata"] for workload in plane.api.list("Deployment"))
    return {meta["uid"]: (meta["generation"], meta.get("annotations")) for meta in found}


@contextlib.contextmanager
def _lone_replicas(count):
    """All on one cordoned node, with the webhook called."""
    with ControlPlane() as plane:
        space = Space(plane.api)
        port = free_port()
        apps = [objects.deployment(f"app-{number}", 1) for number in range(count)]
        for app in apps:
            app["spec"]["template"]["metadata"]["annotations"][START_UP] = "1"
        plane.run("kubectl", "cordon", *NODES[1:])
        space.start(*apps)
        plane.run("kubectl", "uncordon", *NODES[1:])
        plane.run("kubectl", "cordon", NODES[0])
        flags = ("run", "--kubeconfig", plane.kubeconfig, *surge_flags(plane, port))
        with Controller(plane.folder, *flags) as controller, evictions_go_to(plane, port):
            wait_until_called(plane.api, space.name, controller.wait_until_ready())
            yield plane, space, controller, port


def _burst_of_lone_replicas(count=250):
    """Each is retried every 2 s until it has gone."""
    with _lone_replicas(count) as (plane, space, controller, _):

        def drain(pod):
            while plane.api.really_evict(space.name, pod).status not in (201, 404):
                time.sleep(2)

        pods = space.pods()
        darkness = Darkness(plane.api, space.name)
        started = time.monotonic()
        with ThreadPoolExecutor(count) as pool:
            list(pool.map(drain, pods))
        yield f"moving {count} lone replicas at once, s", time.monotonic() - started
        until(controller.is_idle)
        yield f"of those {count}, went dark", len(darkness.seconds())
        for event in ("surge_started", "surge_finished"):
            told = Counter(line["pod"] for line in controller.logs(event))
            yield f"of those {count}, not exactly one {event}", sum(told[pod] != 1 for pod in pods)


def _one_at_a_time(count=30):
    """Both moments come from one watch, so its own delay cancels out."""
    with _lone_replicas(count) as (plane, space, _, port):
        listed = plane.api.call("GET", path_of("Pod", space.name))
        waits = []
        events = plane.api.watch(
            "Pod", listed["metadata"]["resourceVersion"], space.name, seconds=900
        )
        *pods, held = space.pods()
        for old in pods:
            assert plane.api.really_evict(space.name, old).status == 429
            app = old.rsplit("-", 2)[0]
            available_at = None
            for pod in (event["object"] for event in events):
                meta = pod["metadata"]
                if meta["name"] == old and "deletionTimestamp" in meta:
                    break
                if meta["labels"]["app"] == app and meta["name"] != old and is_ready(pod):
                    available_at = available_at or time.monotonic()
            waits.append(time.monotonic() - available_at)
        events.close()
        yield "replacement available to eviction, median, ms", statistics.median(waits) * 1000
        plane.run("kubectl", "cordon", *NODES)
        yield from _retries_of_a_held_pod(plane, space, held, port)


def _retries_of_a_held_pod(plane, space, pod, port):
    request = {"uid": "1", "namespace": space.name, "name": pod, "subResource": "eviction"}
    url = f"https://127.0.0.1:{port}/evictions"
    body = {"request": request}
    with urllib3.PoolManager(ca_certs=str(plane.ca_file)) as pool:
        asks = {
            "from the webhook": lambda: (
                not pool.request("POST", url, json=body).json()["response"]["allowed"]
            ),
            "through the API server": lambda: plane.api.really_evict(space.name, pod).status == 429,
        }
        for how, is_held in asks.items():
            seconds = []
            for _ in range(500):
                started = time.monotonic()
                assert is_held()
                seconds.append(time.monotonic() - started)
            yield f"a held pod's retry, {how}, median, ms", statistics.median(seconds) * 1000


def _half_sent_bodies(count):
    head = b"POST /evictions HTTP/1.1\r\nHost: pdbctl\r\nContent-Length: 2000000\r\n\r\n"
    with _lone_replicas(1) as (plane, _, controller, port), contextlib.ExitStack() as stack:
        context = ssl.create_default_context(cafile=plane.ca_file)

        def send(_):
            plain = socket.create_connection(("127.0.0.1", port), timeout=30)
            with contextlib.suppress(OSError):  # pdbctl may hang up first
                caller = context.wrap_socket(plain, server_hostname="127.0.0.1")
                stack.enter_context(caller).sendall(head + b" " * 1_000_000)

        with ThreadPoolExecutor(count) as pool:
            list(pool.map(send, range(count)))
        stack.close()
        until(controller.is_idle)
        status = Path(f"/proc/{controller.process.pid}/status").read_text()
        yield (
            f"peak memory with {count} half-sent bodies, MiB",
            int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024,
        )
        yield f"errors logged for {count} half-sent bodies", len(controller.logs(level="error"))


def surges(_options):
    parts = (
        _one_at_a_time(),
        _burst_of_lone_replicas(),
        _half_sent_bodies(100),
        _half_sent_bodies(500),
    )
    yield from ((measure, "pdbctl", value) for part in parts for measure, value in part)


def webhook(options):
    """Evictions of pods that don't exist: the webhook is called first, and the rest costs least."""
    with ControlPlane(controllers=False) as plane:
        rig = Rig(plane)
        port = free_port()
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
