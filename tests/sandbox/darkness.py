"""A watcher that records every moment at which a workload had no ready pod."""

import secrets
import threading
import time
from collections import Counter, defaultdict
from contextlib import suppress

from urllib3.exceptions import HTTPError

from tests.sandbox import objects
from tests.sandbox.api import ApiError, path_of
from tests.sandbox.kubelet import is_ready

_END = "end-of-watch"  # the name of a pod, or of an annotation, that ends the watch


def maker_of(pod):
    """The namespace and name of the pod's workload, or its own if it has no controller."""
    meta = pod["metadata"]
    controllers = (owner for owner in meta.get("ownerReferences", ()) if owner.get("controller"))
    name = next(controllers, meta)["name"]
    # A ReplicaSet's name is its Deployment's, followed by this hash.
    template_hash = meta.get("labels", {}).get("pod-template-hash")
    return meta["namespace"], name.removesuffix(f"-{template_hash}")


class Darkness:
    """A terminating pod is out of its Service, so it does not count as ready."""

    def __init__(self, api, namespace=None):
        self._api = api
        self._namespace = namespace
        self._ready = defaultdict(set)  # the uids of each workload's ready pods
        self._since = {}  # when each workload that is dark went dark
        self._seconds = Counter()
        self._has_ended = False
        self._token = secrets.token_hex(4)
        self.times = Counter()  # how often each went dark, by namespace and name
        self.outages = []  # each that has ended: the workload's name, and the seconds
        self.fewest = {}  # the lowest count of ready pods that each has had since the start
        listed = api.call("GET", path_of("Pod", namespace))
        for pod in listed["items"]:
            self._see("ADDED", pod)
        self.fewest = {maker: len(ready) for maker, ready in self._ready.items()}
        version = listed["metadata"]["resourceVersion"]
        self._thread = threading.Thread(target=self._follow, args=[version], daemon=True)
        self._thread.start()

    def seconds(self):
        """Ends the watch, once it has caught up. Gives the seconds dark, by namespace and name."""
        namespace = self._namespace or "default"
        self._mark_the_end(namespace)
        self._thread.join(60)
        assert self._has_ended
        self._api.delete("Pod", namespace, _END)
        still_dark = {maker: time.monotonic() - since for maker, since in self._since.items()}
        return dict(self._seconds + Counter(still_dark))

    def _mark_the_end(self, namespace):
        """Where a quota or a policy refuses a new pod, those that are there are annotated."""
        try:
            self._api.create(objects.pod(_END, {}), namespace)
        except ApiError:
            pods = self._api.list("Pod", namespace)
            if not pods:
                raise
            mark = {"metadata": {"annotations": {_END: self._token}}}
            for pod in pods:
                if self._api.patch("Pod", namespace, pod["metadata"]["name"], mark, tolerate=[404]):
                    return

    def _is_the_end(self, pod):
        meta = pod["metadata"]
        return meta["name"] == _END or meta.get("annotations", {}).get(_END) == self._token

    def _follow(self, version):
        # A watch that nobody ends outlives its test, and then fails or expires, which is harmless.
        # If that happens during the test, `seconds` fails, since `_has_ended` stays false.
        with suppress(HTTPError, ApiError):
            while True:
                watch = self._api.watch("Pod", version, self._namespace, allowWatchBookmarks="true")
                for event in watch:
                    if event["type"] == "ERROR":
                        return
                    version = event["object"]["metadata"]["resourceVersion"]
                    if event["type"] == "BOOKMARK":
                        continue
                    if self._is_the_end(event["object"]):
                        self._has_ended = True
                        return
                    self._see(event["type"], event["object"])

    def _see(self, change, pod):
        maker = maker_of(pod)
        meta = pod["metadata"]
        ready = self._ready[maker]
        had_a_ready_pod = bool(ready)
        is_leaving = change == "DELETED" or "deletionTimestamp" in meta
        if not is_leaving and is_ready(pod):
            ready.add(meta["uid"])
        else:
            ready.discard(meta["uid"])
        if maker in self.fewest:
            self.fewest[maker] = min(self.fewest[maker], len(ready))
        if had_a_ready_pod and not ready:
            self._since[maker] = time.monotonic()
            self.times[maker] += 1
        elif ready and maker in self._since:
            _namespace, name = maker
            seconds = time.monotonic() - self._since.pop(maker)
            self.outages.append((name, seconds))
            self._seconds[maker] += seconds
