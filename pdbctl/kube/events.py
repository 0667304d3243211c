"""Events on workloads. Sending them is best effort, and never holds up a PDB write."""

import time
import uuid
from collections import OrderedDict
from collections.abc import Callable
from typing import NamedTuple

import anyio
import structlog

from pdbctl.core.model import WorkloadKey
from pdbctl.core.values import format_time
from pdbctl.kube import errors
from pdbctl.kube.client import Client
from pdbctl.kube.resources import EVENTS

_MOST_WAITING = 10_000
_MOST_REMEMBERED = 1_000
_LONGEST_DEFERRAL = 1.0
_PAUSE_AFTER_FAILURE = 0.2

log = structlog.get_logger()


class Event(NamedTuple):
    workload: WorkloadKey
    uid: str
    reason: str
    message: str
    warning: bool = False


class EventSender:
    def __init__(self, client: Client, is_busy: Callable[[], bool]) -> None:
        self._client = client
        self._is_busy = is_busy
        self._waiting: OrderedDict[Event, int] = OrderedDict()  # with how often it happened
        self._sent: OrderedDict[Event, tuple[str, int]] = OrderedDict()  # with its name and count
        self._arrived = anyio.Event()
        self._closing = False
        self._failing = False

    def emit(self, event: Event) -> None:
        if event in self._waiting or len(self._waiting) < _MOST_WAITING:
            self._waiting[event] = self._waiting.get(event, 0) + 1
            self._arrived.set()

    def close(self) -> None:
        """`run` returns once nothing is waiting."""
        self._closing = True
        self._arrived.set()

    async def run(self) -> None:
        while self._waiting or not self._closing:
            if not self._waiting:
                self._arrived = anyio.Event()
                await self._arrived.wait()
                continue
            with anyio.move_on_after(_LONGEST_DEFERRAL):
                while self._is_busy() and not self._closing:
                    await anyio.sleep(_LONGEST_DEFERRAL / 20)
            await self._deliver(*self._waiting.popitem(last=False))

    async def _deliver(self, event: Event, times: int) -> None:
        try:
            await self._send(event, times)
            self._failing = False
        except (errors.NamespaceTerminatingError, errors.NotFoundError):
            pass  # its namespace is going or gone
        except errors.KubeError as error:
            (log.debug if self._failing else log.warning)("event_not_sent", error=str(error))
            self._failing = True
            if error.retry_after:
                self.emit(event)
            await anyio.sleep(max(error.retry_after, _PAUSE_AFTER_FAILURE))

    async def _send(self, event: Event, times: int) -> None:
        namespace, kind, workload = event.workload
        now = format_time(time.time())
        if event in self._sent:
            name, count = self._sent.pop(event)
            patch = {"count": count + times, "lastTimestamp": now}
            try:
                await self._client.request("patch", EVENTS, namespace, name, body=patch)
                self._sent[event] = name, count + times
                return
            except errors.NotFoundError:
                pass  # Events expire
        name = f"{workload[:200].rstrip('.-')}.{uuid.uuid4().hex[:16]}"
        body = {
            "metadata": {"name": name},
            "involvedObject": {
                "apiVersion": kind.api_version,
                "kind": kind,
                "namespace": namespace,
                "name": workload,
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
        if len(self._sent) > _MOST_REMEMBERED:
            self._sent.popitem(last=False)
