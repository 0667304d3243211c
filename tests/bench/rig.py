"""An API server full of ready Deployments, and the instruments around it."""

import contextlib
import ctypes
import re
import statistics
import subprocess
import sys
import threading
import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import urllib3
from prometheus_client.parser import text_string_to_metric_families
from urllib3.exceptions import HTTPError

from tests.sandbox import binaries, objects
from tests.sandbox.api import PDB, lines_of, path_of
from tests.sandbox.control_plane import ControlPlane, clean_environment, free_port
from tests.sandbox.process import PDBCTL, Controller
from tests.sandbox.waiting import until

SHARED = {"part-of": "bench"}
WORKLOADS = 5000
ONE_ROLLOUT_IN = 100
_IN_A_TRANSACTION = 100
_DEPLOYMENTS = "/registry/deployments/ns-0"
_PDBS = "/registry/poddisruptionbudgets"
_PAST_THE_PEERS_POLL = 6  # in seconds; a poll takes far less
_USUAL_RESOURCES = ("deployments", "statefulsets", "poddisruptionbudgets", "events", "pods")
_ALSO_READ = ("replicasets", "namespaces", "nodes")
_EVENT = re.compile(rb'"type":"(\w+)".*?"name":"([^"]+)".*?"resourceVersion":"(\d+)"')


def deployment(name):
    """About 7 KB as the API server returns it."""
    body = objects.deployment(name, 3, SHARED | {"app": name}, labels=SHARED | {"app": name})
    (container,) = body["spec"]["template"]["spec"]["containers"]
    container["env"] = [
        {"name": f"SETTING_{number}", "value": f"{name}-{'v' * 24}"} for number in range(37)
    ]
    return body


def in_parallel(job, items):
    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(job, items))


def cpu_seconds(process):
    """By the process's own clock, since /proc counts only in hundredths of a second."""
    clock = ctypes.c_int()
    if error := ctypes.CDLL(None).clock_getcpuclockid(process.pid, ctypes.byref(clock)):
        raise OSError(error, f"process {process.pid} has no clock")
    return time.clock_gettime(clock.value)


def peak_mib(process):
    return (
        int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) / 1024
    )


def milliseconds(samples):
    """The median and the 99th percentile."""
    percentiles = statistics.quantiles(samples, n=100, method="inclusive")
    return statistics.median(samples) * 1000, percentiles[-1] * 1000


class Cost(NamedTuple):
    seconds: float
    mib: float
    cpu: float
    exit_code: int


def time_command(home, environment, *arguments):
    started = time.monotonic()
    mib = 0
    cpu = 0
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen(
        [PDBCTL, *arguments], env=clean_environment(home) | environment, **quiet
    )
    while process.poll() is None:
        with contextlib.suppress(OSError, TypeError):  # it has just exited
            mib = peak_mib(process)
            cpu = cpu_seconds(process)
        time.sleep(0.02)
    return Cost(time.monotonic() - started, mib, cpu, process.returncode)


class StallMeter:
    """/healthz is served by the event loop, so its slowest answer bounds the longest stall."""

    def __init__(self, controller):
        self._controller = controller
        self._longest = 0
        self._running = True
        self._port = controller.wait_for("http_listening")["port"]
        self._thread = threading.Thread(target=self._ask)
        self._thread.start()

    def _ask(self):
        with urllib3.HTTPConnectionPool("127.0.0.1", self._port, timeout=60) as pool:
            while self._running:
                started = time.monotonic()
                pool.request("GET", "/healthz")
                self._longest = max(self._longest, time.monotonic() - started)
                time.sleep(0.01)

    def take(self):
        longest = self._longest
        self._longest = 0
        return longest * 1000

    def close(self):
        self._running = False
        self._thread.join()


class PdbWatch:
    """When each PDB was added or deleted. It parses little, to spare the CPU."""

    def __init__(self, api):
        self.at = {"ADDED": {}, "DELETED": {}, "MODIFIED": {}}
        self.added = 0
        self._missed_changes = False
        self._api = api
        self._response = None
        self._closed = False
        version = api.call("GET", path_of(PDB), limit=1)["metadata"]["resourceVersion"]
        threading.Thread(target=self._follow, args=[version], daemon=True).start()

    def _follow(self, version):
        """The server ends a watch that falls behind, so it is resumed."""
        while not self._closed:
            query = {"watch": "true", "resourceVersion": version, "allowWatchBookmarks": "true"}
            with contextlib.suppress(HTTPError, OSError, ValueError, AttributeError):
                self._response = self._api.open("GET", path_of(PDB), stream=True, **query)
                for line in lines_of(self._response):
                    if found := _EVENT.search(line):
                        self.at[found[1].decode()][found[2].decode()] = time.monotonic()
                        self.added += found[1] == b"ADDED"
                        version = found[3].decode()
                    elif line.startswith(b'{"type":"ERROR"') and b'"code":410' in line:
                        self._missed_changes = True
                        return
            time.sleep(0.05)

    def wait_for(self, count):
        """Returns when the last was added."""
        until(lambda: self.added >= count or self._missed_changes, timeout=1800)
        assert self.added >= count, "the benchmark's own watch fell too far behind to resume"
        return max(self.at["ADDED"].values())

    def close(self):
        self._closed = True
        with contextlib.suppress(RuntimeError, ValueError, AttributeError):  # it has ended already
            self._response.shutdown()


class Rig:
    def __init__(self, plane):
        self.plane = plane
        self.api = plane.api
        self.workloads = []  # (namespace, name)
        self._rolling = set()

    def fill(self, count, namespaces=1):
        """Up to `count` Deployments."""
        for number in range(namespaces):
            self.api.call(
                "POST",
                path_of("Namespace"),
                objects.manifest("Namespace", f"ns-{number}"),
                tolerate=[409],
            )
        new = [
            (f"ns-{number % namespaces}", f"app-{number:05}")
            for number in range(len(self.workloads), count)
        ]
        in_parallel(lambda workload: self.add(*workload), new)
        self.workloads += new

    def fill_with_copies(self, count):
        """As `fill`, but straight into etcd, which is far quicker. All names have one length."""
        self.fill(1)
        ((namespace, model),) = self.workloads
        uid = self.api.call("GET", path_of("Deployment", namespace, model))["metadata"]["uid"]
        stored = self.plane.read_from_etcd(f"{_DEPLOYMENTS}/{model}")
        entries = []
        for number in range(1, count):
            name = f"app-{number:05}"
            value = stored.replace(model.encode(), name.encode())
            value = value.replace(uid.encode(), str(uuid.uuid4()).encode())
            entries.append((f"{_DEPLOYMENTS}/{name}".encode(), value))
            self.workloads.append((namespace, name))
        self._write(entries)
        self._wait_until_served("Deployment", count)

    def shrink_to(self, count):
        _, first_to_go = self.workloads[count]
        keys = {"key": f"{_DEPLOYMENTS}/{first_to_go}", "range_end": f"{_DEPLOYMENTS}0"}
        self.plane.etcd("deleterange", **keys)
        del self.workloads[count:]
        self._wait_until_served("Deployment", count)

    def add_the_peers_pdbs(self):
        """It would take 17 minutes to make 5,000 for itself."""
        kind = {"apiVersion": "apps/v1", "kind": "Deployment"}
        budgets = [objects.peer_pdb(workload | kind) for workload in self.api.list("Deployment")]
        in_parallel(lambda budget: self.api.create(budget, "ns-0"), budgets)

    def stored_pdbs(self):
        """As etcd has them, for `put_back`."""
        return self.plane.read_folder_from_etcd(_PDBS)

    def put_back(self, stored_pdbs):
        self.clear()
        self._write(stored_pdbs)
        self._wait_until_served(PDB, len(stored_pdbs))

    def _write(self, entries):
        for start in range(0, len(entries), _IN_A_TRANSACTION):
            self.plane.write_to_etcd(entries[start : start + _IN_A_TRANSACTION])

    def _wait_until_served(self, kind, count):
        def is_served():
            page = self.api.call("GET", path_of(kind), tolerate=[429, 504], limit=1)
            return page and page["metadata"].get("remainingItemCount", 0) == count - 1

        until(is_served, timeout=300, every=0.2)

    def add(self, namespace, name):
        self.api.create(deployment(name), namespace)
        self.report(namespace, name, generation=1)

    def add_pod(self, namespace, name, number, revision=1):
        """Pending, as nothing runs here. pdbctl matches and counts it all the same."""
        maker = objects.manifest("ReplicaSet", f"{name}-{revision}", uid=str(revision))
        labels = SHARED | {"app": name, "pod-template-hash": str(revision)}
        pod = objects.pod(f"{name}-{number}", labels)
        pod["metadata"]["ownerReferences"] = [objects.owner_reference(maker, controller=True)]
        self.api.create(pod, namespace)

    def hold_rollouts(self):
        """Puts one Deployment in a hundred in mid-rollout, with three old pods and a new one."""
        for namespace, name in self.workloads[::ONE_ROLLOUT_IN]:
            template = {"metadata": {"annotations": {"revision": "2"}}}
            changed = self.api.patch(
                "Deployment", namespace, name, {"spec": {"template": template}}
            )
            status = {
                "observedGeneration": changed["metadata"]["generation"],
                "replicas": 4,
                "updatedReplicas": 1,
            }
            self.api.patch("Deployment", namespace, name, {"status": status}, "/status")
            if (namespace, name) not in self._rolling:
                self._rolling.add((namespace, name))
                for number, revision in enumerate((1, 1, 1, 2)):
                    self.add_pod(namespace, name, number, revision)

    def report(self, namespace, name, ready=3, generation=None):
        status = {
            "replicas": 3,
            "updatedReplicas": 3,
            "readyReplicas": ready,
            "availableReplicas": ready,
        }
        status |= {"observedGeneration": generation} if generation else {}
        self.api.patch("Deployment", namespace, name, {"status": status}, "/status")

    def scale(self, namespace, name, replicas):
        scaled = self.api.patch("Deployment", namespace, name, {"spec": {"replicas": replicas}})
        if replicas == 3:
            self.report(namespace, name, generation=scaled["metadata"]["generation"])

    def clear(self):
        """Removes all PDBs and Events, straight from etcd, which takes a moment and not minutes."""
        for resource in ("poddisruptionbudgets", "events"):
            self.plane.etcd(
                "deleterange", key=f"/registry/{resource}/", range_end=f"/registry/{resource}0"
            )
        until(lambda: not self.api.list(PDB, limit=1), timeout=300, every=0.5)

    def requests(self, *resources):
        """How many requests of each verb the API server has finished, by its own count."""
        text = self.api.open("GET", "/metrics").data.decode()
        lines = "\n".join(
            line for line in text.splitlines() if line.startswith("apiserver_request_total")
        )
        wanted = resources or _USUAL_RESOURCES
        counts = Counter()
        for family in text_string_to_metric_families(lines):
            for sample in family.samples:
                if sample.labels["resource"] in wanted:
                    counts[sample.labels["verb"]] += int(sample.value)
        return counts

    def requests_but_events(self):
        """A watch is counted only as it ends, perhaps in the next run, so those are left out."""
        counts = self.requests(*{*_USUAL_RESOURCES, *_ALSO_READ} - {"events"})
        return counts.total() - counts["WATCH"]

    def wait_for_events(self, before, count):
        until(lambda: self.requests("events")["POST"] - before >= count, timeout=300, every=1)

    def pdbctl(self, *flags, **options):
        arguments = ("run", "--kubeconfig", self.plane.kubeconfig, *flags)
        return Controller(self.plane.folder, *arguments, **options)

    def as_the_image(self):
        """Gives a launcher with the Dockerfile's Python settings, once all is compiled for them."""
        dockerfile = (Path(__file__).parents[2] / "Dockerfile").read_text()
        variables = dict(re.findall(r"(PYTHON\w+)=(\w+)", dockerfile))
        variables["PYTHONPYCACHEPREFIX"] = str(self.plane.folder / "compiled")
        with self.pdbctl("--dry-run", env=variables) as first:
            first.wait_until_ready()
        return partial(self.pdbctl, env=variables)

    def bare(self):
        command = [sys.executable, Path(__file__).with_name("bare.py")]
        return Controller(
            self.plane.folder, self.plane.url, self.plane.ca_file, self.plane.token, command=command
        )

    @contextlib.contextmanager
    def peer(self, binary):
        port = free_port()
        flags = [
            "proxy",
            f"--kubeconfig={self.plane.kubeconfig}",
            "--address=127.0.0.1",
            f"--port={port}",
        ]
        with Controller(
            self.plane.folder, *flags, command=[binaries.folder() / "kubectl"]
        ) as proxy:
            until(lambda: "Starting to serve" in proxy.log_file.read_text())
            with Controller(
                self.plane.folder, f"--apiserver=http://127.0.0.1:{port}", command=[binary]
            ) as peer:
                yield peer

    @contextlib.contextmanager
    def peer_between_polls(self, binary):
        """It polls once a minute, so a minute that starts here holds one whole poll."""
        before = self.polls_of_the_peer()
        with self.peer(binary) as peer:
            until(lambda: self.polls_of_the_peer() > before, timeout=120, every=0.5)
            time.sleep(_PAST_THE_PEERS_POLL)
            yield peer

    def polls_of_the_peer(self):
        """StatefulSets are the last thing that a poll lists."""
        return self.requests("statefulsets")["LIST"]

    def scale_down_delays(self, watch, workloads, timeout=90):
        """One at a time, from sending the change to seeing the PDB's deletion."""
        delays = []
        for namespace, name in workloads:
            deleted = watch.at["DELETED"]
            started = time.monotonic()
            self.scale(namespace, name, 1)
            until(lambda name=name: f"{name}-pdb-controller" in deleted, timeout, every=0.02)  # noqa: B023
            delays.append(deleted[f"{name}-pdb-controller"] - started)
        return delays

    def restore(self, workloads):
        for workload in workloads:
            self.scale(*workload, 3)

    def churn_for_a_minute(self, process):
        """The CPU that it uses while 10 statuses a second change in their ready count."""
        started = time.monotonic()
        before = cpu_seconds(process)
        for number in range(600):
            self.report(*self.workloads[number // 2 % len(self.workloads)], ready=2 + number % 2)
            time.sleep(max(0, started + (number + 1) / 10 - time.monotonic()))
        return cpu_seconds(process) - before

    def requests_in_a_quiet_minute(self):
        before = self.requests()
        time.sleep(60)
        return sum(count for verb, count in (self.requests() - before).items() if verb != "WATCH")

    def time_command(self, *arguments):
        return time_command(
            self.plane.folder, {"KUBECONFIG": str(self.plane.kubeconfig)}, *arguments
        )


@contextlib.contextmanager
def new_rig():
    with ControlPlane(controllers=False) as plane:
        yield Rig(plane)


@contextlib.contextmanager
def cold_start(rig, launch):
    """Gives the running program, a watch, the seconds from its start to the last PDB, and the
    API server's count of requests before that start.
    """
    rig.clear()
    with contextlib.closing(PdbWatch(rig.api)) as watch:
        requests_before = rig.requests_but_events()
        started = time.monotonic()
        with launch() as program:
            seconds = watch.wait_for(len(rig.workloads)) - started
            yield program, watch, seconds, requests_before
