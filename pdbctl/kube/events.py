"""Events, on any object. Sending them never holds up a PDB write."""

import time
import uuid
from collections import OrderedDict
from collections.abc import Callable
from typing import NamedTuple

import anyio
import structlog

from pdbctl.kube import errors
from pdbctl.kube.client import Client
from pdbctl.kube.resources import EVENTS, Resource
from pdbctl.model.values import format_time
from pdbctl.runtime.backoff import Backoff

MOST_WAITING = 10_000
_MOST_REMEMBERED = 1_000
_LONGEST_DEFERRAL = 1.0
_PAUSE_AFTER_FAILURE = 0.2
_RESEND = Backoff(first=0.5, longest=30, jitter=0.2)

log = structlog.get_logger()


class Event(NamedTuple):
    resource: Resource  # with the next three, the object that it is about
    namespace: str
    name: str
    uid: str
    reason: str
    message: str
    warning: bool = False


class EventSender:
    """An Event is in `_waiting` or `_failed` until the server has taken it, or refused it for good.

    Failed ones go last, so that a namespace which takes no Events holds up no other.
    """

    def __init__(self, client: Client, is_busy: Callable[[], bool]) -> None:
        self._client = client
        self._is_busy = is_busy
        self._waiting: OrderedDict[Event, int] = OrderedDict()  # with how often it happened
        self._failed: OrderedDict[Event, int] = OrderedDict()
        self._sent: OrderedDict[Event, tuple[str, int]] = OrderedDict()  # with its name and count
        self._arrived = anyio.Event()
        self._closing = False
        self._failures = 0  # since the last success

    def emit(self, event: Event) -> bool:
        """False if the backlog is full."""
        times = self._failed.pop(event, 0) + self._waiting.get(event, 0)
        if not times and len(self._waiting) + len(self._failed) >= MOST_WAITING:
            if not self._failed:
                return False
            self._failed.popitem(last=False)
        self._waiting[event] = times + 1
        self._arrived.set()
        return True

    def close(self) -> None:
        """`run` returns once nothing is left to send."""
        self._closing = True
        self._arrived.set()

    async def run(self) -> None:
        while self._waiting or self._failed or not self._closing:
            if not self._waiting and (self._failures or not self._failed):
                self._arrived = anyio.Event()
                with anyio.move_on_after(_RESEND.delay(self._failures) if self._failed else None):
                    await self._arrived.wait()
            with anyio.move_on_after(_LONGEST_DEFERRAL):
                while self._is_busy() and not self._closing:
                    await anyio.sleep(_LONGEST_DEFERRAL / 20)
            if lane := self._waiting or self._failed:
                await self._deliver(*lane.popitem(last=False))

    async def _deliver(self, event: Event, times: int) -> None:
        try:
            await self._send(event, times)
            self._failures = 0
        except (errors.NamespaceTerminatingError, errors.NotFoundError):
            pass  # its namespace is going or gone
        except errors.KubeError as error:
            (log.debug if self._failures else log.warning)("event_not_sent", error=str(error))
            self._failures += 1
            if error.is_transient:
                self._failed[event] = times + self._waiting.pop(event, 0)
            await anyio.sleep(max(error.retry_after, _PAUSE_AFTER_FAILURE))

    async def _send(self, event: Event, times: int) -> None:
        namespace, now = event.namespace or "default", format_time(time.time())
        if event in self._sent:
            self._sent.move_to_end(event)
            name, count = self._sent[event]
            patch = {"count": count + times, "lastTimestamp": now}
            try:
                await self._client.request("patch", EVENTS, namespace, name, body=patch)
                self._sent[event] = name, count + times
                return
            except errors.NotFoundError:
                pass  # it has expired, or never arrived
        name = f"{event.name[:200].rstrip('.-')}.{uuid.uuid4().hex[:16]}"
        self._sent[event] = name, 0  # if the reply is lost, the next attempt finds it by this name
        if len(self._sent) > _MOST_REMEMBERED:
            self._sent.popitem(last=False)
        body = {
            "metadata": {"name": name},
            "involvedObject": {
                "apiVersion": event.resource.api_version,
                "kind": event.resource.kind,
                "namespace": event.namespace,
                "name": event.name,
                "uid": event.uid,
            },
            "type": "Warning" if event.warning else "Normal",
            "reason": event.reason,
            "message": event.message[:1024],
            "source": {"component": "pdbctl"},
            "reportingComponent": "pdbctl",
            "count": times,
            "firstTimestamp": now,
            "lastTimestamp": now,
        }
        await self._client.request("create", EVENTS, namespace, body=body)
        self._sent[event] = name, times
