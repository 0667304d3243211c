"""A drain in each round, and surge's two promises.

No eligible lone replica goes dark while pdbctl is up and there is room, and no surge outlives its
deadline.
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
from tests.sandbox.space import Space
from tests.sandbox.waiting import until
from tests.sandbox.webhook import evictions_go_to, wait_until_called
from tests.soak.patience import (
    NotSettledError,
    StuckControlPlaneError,
    asking_only_kubernetes,
    until_right,
)

LONE = "lone"
JUDGED = "drain judged never to go dark"
_ON_TIME = "surge with no room judged to end at its deadline"
_TOO_SLOW = "drain not judged, as the control plane was too slow"
_CLOSING_TIME = 15  # past a deadline: for a leader to finish, and a standby to take over
_RECOVERY_TIME = 30  # after a round that took pdbctl down
_HAS_ROOM_IN_ROUND = {1: True, 3: False}  # pdbctl is up in both, so each promise is judged


class Drains:
    """Each round has a Deployment of its own, since pdbctl limits how often it restarts one."""

    def __init__(self, dice, plane, service, journal):
        self._dice, self._service, self._journal = dice, service, journal
        self._space, self._rounds = Space(plane.api, LONE), 0
        self._pool, self._stopped = Pool(plane, self._space, size=3), threading.Event()
        self._stack = ExitStack()
        self._stack.enter_context(evictions_go_to(plane, service.port, LONE))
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
            (self._app, self._has_room), self._next = self._next, self._add_an_app()
            has_room = self._has_room
            self._darkness = Darkness(self._pool.api, LONE) if stays_up and has_room else None
        moves, walks_away = self._dice.choice([1, 2]), self._dice.random() < 0.25
        self._timed_out = set()  # the pods whose eviction outlasted the webhook's time
        self._journal.note("drain with room" if has_room else "drain with no room", app=self._app)

        def drain():
            for _ in range(moves if has_room and not walks_away else 1):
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
        for app in (self._app, self._next[0]):
            until_right(lambda app=app: self._pod_of(app), 0)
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
        api, pod = self._pool.api, until_right(lambda: self._pod_of(self._app), 0)
        name = pod["metadata"]["name"]
        nodes = [pod["spec"]["nodeName"]] if has_room else self._pool.nodes
        self._cordon(nodes, True)

        def is_done():
            with suppress(HTTPError):
                started = self._service.sent_at[name] = time.monotonic()
                status = api.really_evict(LONE, name).status
                if status == 201 and time.monotonic() - started >= 4:
                    self._timed_out.add(name)
                return status in (201, 404) or walks_away or self._stopped.is_set()

        until(is_done, timeout=900, every=0.3)
        if has_room and not walks_away:
            self._cordon(nodes, False)
        return name

    def _cordon(self, nodes, on):
        for node in nodes:
            patch = {"spec": {"unschedulable": on}}
            until_right(lambda it=node, to=patch: self._pool.api.patch("Node", None, it, to), 0)

    def _pod_of(self, app):
        pods = self._space.list("Pod", labelSelector=f"app={app}")
        if len(pods) != 1 or not is_ready(pods[0]) or "deletionTimestamp" in pods[0]["metadata"]:
            raise NotSettledError(f"{app} has not come to one ready pod")
        return pods[0]

    def _surge_has_ended(self):
        require_no_surge(self._space.get("Deployment", self._app), self._has_room)


def require_no_surge(deployment, has_room):
    meta, status = deployment["metadata"], deployment["status"]
    record = json.loads(meta["annotations"].get("pdbctl/surge-state", "null"))
    if status["observedGeneration"] < meta["generation"]:
        raise NotSettledError(f"the status of {meta['name']} is behind")
    if record and not record.get("failed"):
        is_early = time.time() < datetime.fromisoformat(record["deadline"]).timestamp()
        if is_early and status["replicas"] > 1:
            raise NotSettledError(f"{meta['name']} is still rolling")
        raise AssertionError(f"the surge of {meta['name']} has not ended: {record}")
    # The record of a failure goes with the evicted pod.
    has_failed = record or (not has_room and status.get("unavailableReplicas"))
    annotations = deployment["spec"]["template"]["metadata"]["annotations"]
    assert not (has_failed and "pdbctl/restarted-at" in annotations), "its restart was not undone"
