"""A watcher that records every moment at which a workload had no ready pod."""

import threading
import time
from collections import Counter, defaultdict
from contextlib import suppress

from urllib3.exceptions import HTTPError

from tests.sandbox import objects
from tests.sandbox.api import ApiError, path_of
from tests.sandbox.kubelet import is_ready

_END = "end-of-watch"


def maker_of(pod):
    meta = pod["metadata"]
    owner = next((it for it in meta.get("ownerReferences", ()) if it.get("controller")), meta)
    return meta["namespace"], owner["name"].removesuffix(
        f"-{meta.get('labels', {}).get('pod-template-hash')}"
    )


class Darkness:
    """A terminating pod is out of its Service, so it does not count as ready."""

    def __init__(self, api, namespace=None):
        self._api, self._namespace = api, namespace
        self._ready, self._since, self._seconds = defaultdict(set), {}, Counter()
        self._has_ended = False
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
        self._api.create(objects.pod(_END, {}), namespace)
        self._thread.join(60)
        assert self._has_ended
        self._api.delete("Pod", namespace, _END)
        still_dark = {maker: time.monotonic() - since for maker, since in self._since.items()}
        return dict(self._seconds + Counter(still_dark))

    def _follow(self, version):
        with suppress(HTTPError, ApiError):  # the control plane has gone; `seconds` would say so
            while True:
                for event in self._api.watch(
                    "Pod", version, self._namespace, allowWatchBookmarks="true"
                ):
                    if event["type"] == "ERROR":  # its test is long over; else `seconds` says so
                        return
                    version = event["object"]["metadata"]["resourceVersion"]
                    if event["type"] == "BOOKMARK":
                        continue
                    if event["object"]["metadata"]["name"] == _END:
                        self._has_ended = True
                        return
                    self._see(event["type"], event["object"])

    def _see(self, change, pod):
        maker, meta = maker_of(pod), pod["metadata"]
        ready = self._ready[maker]
        was_lit = bool(ready)
        serves = change != "DELETED" and "deletionTimestamp" not in meta and is_ready(pod)
        (ready.add if serves else ready.discard)(meta["uid"])
        if maker in self.fewest:
            self.fewest[maker] = min(self.fewest[maker], len(ready))
        if was_lit and not ready:
            self._since[maker] = time.monotonic()
            self.times[maker] += 1
        elif ready and maker in self._since:
            self.outages.append((maker[1], seconds := time.monotonic() - self._since.pop(maker)))
            self._seconds[maker] += seconds
