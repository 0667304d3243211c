"""A drain in each round, with a change in mid-surge, and surge's promises.

No eligible lone replica goes dark while pdbctl is up and there is room, no surge outlives its
deadline, and no detached pod is left once things settle. Whatever the faults, pdbctl removes no
pod before its replacement is ready.
"""

import json
import threading
import time
from contextlib import ExitStack, suppress
from datetime import datetime

from urllib3.exceptions import HTTPError

from tests.sandbox.api import ApiError
from tests.sandbox.darkness import Darkness
from tests.sandbox.kubelet import is_ready
from tests.sandbox.pool import Pool
from tests.sandbox.process import pdbctl
from tests.sandbox.space import DETACHED, Space
from tests.sandbox.waiting import until
from tests.sandbox.webhook import evictions_go_to, wait_until_called
from tests.soak.patience import (
    NotSettledError,
    StuckControlPlaneError,
    asking_only_kubernetes,
    until_right,
)
from tests.soak.removals import Removals

LONE = "lone"
_NOT_DETACHED = DETACHED.replace("=", "!=")
JUDGED = "drain judged never to go dark"
_ON_TIME = "surge with no room judged to end at its deadline"
_TOO_SLOW = "drain not judged, as the control plane was too slow"
_CLOSING_TIME = 15  # past a deadline: for a leader to finish, and a standby to take over
_RECOVERY_TIME = 30  # after a round that took pdbctl down
_MID_SURGE = (
    "nothing",
    "release",
    "scale up",
    "pause",
    "cancel",
    "scale to zero",
    "delete",
    "orphan",
    "clean up",
)
# After the last two, nothing would hold the pod.
_DRAINER_GIVES_UP = ("cancel", "orphan", "clean up")
_HAS_ROOM_IN_ROUND = {1: True, 3: False}  # pdbctl is up in both, so each promise is judged


class Drains:
    """Each round has a Deployment of its own, since a round may delete it."""

    def __init__(self, dice, plane, service, journal):
        self._dice = dice
        self._service = service
        self._journal = journal
        self._space = Space(plane.api, LONE)
        self._rounds = 0
        self._pool = Pool(plane, self._space, size=3)
        self._stopped = threading.Event()
        self._stack = ExitStack()
        self._stack.enter_context(evictions_go_to(plane, service.port, LONE))
        self._removals = self._stack.enter_context(Removals(plane.api, LONE))
        self._judged = set()
        self._next = self._add_an_app()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._stopped.set()
        with suppress(HTTPError, ApiError):
            self._stack.close()

    def wait_until_ready(self, replicas):
        for replica in replicas:
            replica.wait_until_current()
            wait_until_called(self._pool.api, LONE, replica.controller)
        until_right(lambda: self._pod_of(self._next[0]), 0)

    def begin(self, stays_up):
        """Gives the drainer, to run beside the round's changes and faults."""
        with asking_only_kubernetes():
            self._app, has_room = self._next
            self._next = self._add_an_app()
            change = self._dice.choice(_MID_SURGE) if self._rounds > 4 else "nothing"
            self._change = change
            is_judged = stays_up and has_room and change not in ("scale to zero", "delete")
            self._darkness = Darkness(self._pool.api, LONE) if is_judged else None
        moves = self._dice.choice([1, 2])
        walks_away = self._dice.random() < 0.25
        self._timed_out = set()  # the pods whose eviction outlasted the webhook's time
        self._journal.note("drain with room" if has_room else "drain with no room", app=self._app)
        self._journal.note(f"in mid-surge: {change}")

        def drain():
            may_move_again = has_room and not walks_away and change == "nothing"
            for _ in range(moves if may_move_again else 1):
                pod = self._drain(has_room, walks_away)
            if stays_up:  # so its lateness is counted from the deadline, not from the round's end
                until_right(self._surge_has_ended, _CLOSING_TIME)
                if not has_room and pod in self._service.deadlines:
                    self._journal.note(_ON_TIME)

        return drain

    def judge_at_rest(self, replicas):
        for replica in replicas:
            replica.wait_until_current()
        until_right(self._surge_has_ended, _RECOVERY_TIME)
        assert not self._service.faults, self._service.faults
        self._cordon(self._pool.nodes, False)
        until_right(self._none_is_detached, _RECOVERY_TIME)
        until_right(lambda: self._pod_of(self._next[0]), 0)
        self._judge_the_removals(replicas)
        if self._darkness:
            with asking_only_kubernetes():
                went_dark = (LONE, self._app) in self._darkness.seconds()
            if went_dark and self._timed_out - self._service.let_go:
                self._journal.note(_TOO_SLOW)
            else:
                assert not went_dark, f"{self._app} went dark"
                self._journal.note(JUDGED)
        with asking_only_kubernetes():
            self._space.delete("Deployment", self._app)
            for replica_set in self._space.list("ReplicaSet", labelSelector=f"app={self._app}"):
                self._space.delete("ReplicaSet", replica_set["metadata"]["name"])

    def judge_the_record(self):
        counts = self._journal.counts
        if counts[_TOO_SLOW] >= counts[JUDGED]:
            raise StuckControlPlaneError("it was too slow for most drains to be judged")
        if self._rounds > max(_HAS_ROOM_IN_ROUND) and not counts[_ON_TIME]:
            raise StuckControlPlaneError("no surge was held until its deadline")

    def _add_an_app(self):
        """A round ahead, so that both replicas know of it. A rule turns its surge on."""
        self._rounds += 1
        name = f"lone-{self._rounds}"
        has_room = _HAS_ROOM_IN_ROUND.get(self._rounds, self._dice.random() < 0.7)
        annotations = {} if has_room else {"pdbctl/surge-timeout": "5s"}
        self._space.create(self._pool.app(name, metadata={"annotations": annotations}))
        self._service.timeouts[name] = 600 if has_room else 5
        return name, has_room

    def _drain(self, has_room, walks_away):
        api = self._pool.api
        pod = until_right(lambda: self._pod_of(self._app), 0)
        name = pod["metadata"]["name"]
        nodes = [pod["spec"]["nodeName"]] if has_room else self._pool.nodes
        self._cordon(nodes, True)

        changes = [self._change]

        def is_done():
            with suppress(HTTPError, ApiError):
                started = time.monotonic()
                self._service.sent_at[name] = started
                status = api.really_evict(LONE, name).status
                if status == 201 and time.monotonic() - started >= 4:
                    self._timed_out.add(name)
                if status == 429 and changes and self._space.detached():
                    self._make(changes[0], nodes)
                    if changes.pop() in _DRAINER_GIVES_UP:
                        return True
                return status in (201, 404) or walks_away or self._stopped.is_set()

        until(is_done, timeout=900, every=0.3)
        if has_room and not walks_away:
            self._cordon(nodes, False)
        return name

    def _make(self, change, nodes):
        if change == "release":
            self._space.retemplate(self._app)
        elif change.startswith("scale"):
            self._space.scale(self._app, 2 if change == "scale up" else 0)
        elif change == "pause":
            self._space.patch("Deployment", self._app, {"spec": {"paused": True}})
        elif change == "cancel":
            self._cordon(nodes, False)
        elif change == "clean up":  # as the chart's hook does at an uninstall
            plane = self._pool.plane
            flags = ("--detached", "--yes", "-n", LONE)
            done = pdbctl(plane.folder, "cleanup", *flags, "--kubeconfig", plane.kubeconfig)
            assert "Traceback" not in done.stderr, done.stderr
        elif change in ("delete", "orphan"):
            policy = "Orphan" if change == "orphan" else "Background"
            self._space.delete("Deployment", self._app, propagationPolicy=policy)

    def _cordon(self, nodes, on):
        for node in nodes:
            patch = {"spec": {"unschedulable": on}}
            until_right(lambda name=node, to=patch: self._pool.api.patch("Node", None, name, to), 0)

    def _pod_of(self, app):
        pods = self._space.list("Pod", labelSelector=f"app={app}")
        if len(pods) != 1 or not is_ready(pods[0]) or "deletionTimestamp" in pods[0]["metadata"]:
            raise NotSettledError(f"{app} has not come to one ready pod")
        return pods[0]

    def _surge_has_ended(self):
        require_no_surge(self._records(), self._require_kubernetes_is_done)

    def _none_is_detached(self):
        if records := self._records():
            self._require_kubernetes_is_done()
        assert not records, f"still detached: {records}"

    def _require_kubernetes_is_done(self):
        deployment = self._space.get("Deployment", self._app)
        own = self._space.list("Pod", labelSelector=f"app={self._app},{_NOT_DETACHED}")
        if deployment is None:
            orphans = self._space.list("Pod", labelSelector=DETACHED)
            if any(orphan["metadata"].get("ownerReferences") for orphan in orphans):
                raise NotSettledError("the garbage collector is behind")
        elif "deletionTimestamp" in deployment["metadata"]:
            raise NotSettledError(f"{self._app} is being deleted")
        elif deployment["spec"]["replicas"]:
            is_replaced = any(map(is_ready, own)) and deployment["status"].get("readyReplicas")
            if not is_replaced:
                raise NotSettledError(f"{self._app} has no replacement yet")

    def _records(self):
        found = (pod["metadata"] for pod in self._space.list("Pod", labelSelector=DETACHED))
        staying = (meta for meta in found if "deletionTimestamp" not in meta)
        return {
            meta["name"]: json.loads(meta["annotations"]["pdbctl/detached"]) for meta in staying
        }

    def _judge_the_removals(self, replicas):
        """By the proxies' record of whom pdbctl evicted, and the order of changes in the watch."""
        sent = (
            request
            for replica in replicas
            for request in replica.proxy.seen(("create", "delete"), "pods", LONE)
        )
        removed = {request.name for request in sent if request.status in (200, 201)}
        for name in removed - self._judged:
            self._judged.add(name)
            if (beside := self._removals.ready_beside(name)) is not None:
                assert beside or self._change == "delete", f"{name} was removed with no replacement"
                self._journal.note("removal judged to have had a replacement")


def require_no_surge(records, require_kubernetes_is_done):
    for name, record in records.items():
        if time.time() < datetime.fromisoformat(record["deadline"]).timestamp():
            require_kubernetes_is_done()
        assert record.get("failed"), f"the surge of {name} has not ended: {record}"
