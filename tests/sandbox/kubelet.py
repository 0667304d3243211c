"""Plays the kubelet of every node: a scheduled pod takes the state that its annotation asks for."""

import threading
import time
from contextlib import suppress

from urllib3.exceptions import HTTPError

from tests.sandbox.api import ApiError, path_of

STATE = "sandbox/state"  # ready (the default), unready, pending, succeeded or failed
START_UP = "sandbox/start-up-seconds"
SHUT_DOWN = "sandbox/shut-down-seconds"
_PHASES = {"ready": "Running", "unready": "Running"}


def is_ready(pod):
    conditions = pod["status"].get("conditions", [])
    return any(
        condition["type"] == "Ready" and condition["status"] == "True" for condition in conditions
    )


def is_settled(pod):
    """Whether the pod has reached the state that its annotation asks for."""
    state = pod["metadata"].get("annotations", {}).get(STATE, "ready")
    in_state = pod["status"]["phase"] == _PHASES.get(state, state.capitalize())
    return in_state and is_ready(pod) == (state == "ready")


def _after(seconds, function, *arguments):
    if seconds is None:
        function(*arguments)
    else:
        timer = threading.Timer(float(seconds), function, arguments)
        timer.daemon = True
        timer.start()


class Kubelet:
    def __init__(self, api):
        self._api = api
        self._stopped = threading.Event()
        self._started = set()
        threading.Thread(target=self._run, daemon=True).start()

    def add_node(self, name, labels=None, taints=(), cpu="1000"):
        room = {"cpu": cpu, "memory": "1000Gi", "ephemeral-storage": "1000Gi", "pods": "5000"}
        labels = {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux"} | (labels or {})
        status = {
            "capacity": room,
            "allocatable": room,
            "conditions": [{"type": "Ready", "status": "True"}],
        }
        node = {"kind": "Node", "metadata": {"name": name, "labels": labels}, "status": status}
        self._api.create(node | {"spec": {"taints": list(taints)}})

    def stop(self):
        self._stopped.set()

    def _run(self):
        while not self._stopped.is_set():
            try:
                listed = self._api.call("GET", path_of("Pod"))
                for pod in listed["items"]:
                    self._tend(pod)
                for event in self._api.watch("Pod", listed["metadata"]["resourceVersion"]):
                    if event["type"] in ("ADDED", "MODIFIED"):
                        self._tend(event["object"])
            except (HTTPError, ApiError):
                self._stopped.wait(0.2)  # the API server is restarting

    def _tend(self, pod):
        meta = pod["metadata"]
        annotations = meta.get("annotations", {})
        address = ("Pod", meta["namespace"], meta["name"])
        if "deletionTimestamp" in meta:
            if meta["deletionGracePeriodSeconds"]:
                _after(annotations.get(SHUT_DOWN), self._finish_stop, address, meta["uid"])
        elif pod["spec"].get("nodeName") and not is_settled(pod):
            state = annotations.get(STATE, "ready")
            if START_UP not in annotations:
                self._report(address, state)
            elif meta["uid"] not in self._started:
                self._started.add(meta["uid"])
                _after(annotations[START_UP], self._finish_start, address, meta["uid"])

    def _finish_stop(self, address, uid):
        if self._stopped.is_set():
            return
        with suppress(HTTPError):  # The API server is down, and the next list tries again.
            self._api.delete(*address, gracePeriodSeconds=0, preconditions={"uid": uid})

    def _finish_start(self, address, uid):
        if self._stopped.is_set():
            return
        try:
            if pod := self._api.get(*address):
                self._report(address, pod["metadata"]["annotations"].get(STATE, "ready"))
        except (HTTPError, ApiError):
            self._started.discard(uid)  # the API server is restarting; the next list tries again

    def _report(self, address, state):
        now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        ready = {"type": "Ready", "status": str(state == "ready"), "lastTransitionTime": now}
        status = {"phase": _PHASES.get(state, state.capitalize()), "conditions": [ready]}
        if not self._stopped.is_set():
            self._api.patch(*address, {"status": status}, "/status", tolerate=[404, 422])
