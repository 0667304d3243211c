"""Events, on any object. Sending them never holds up a PDB write.

`emit` only puts an Event in a backlog, and a loop of its own sends it when the PDB writes pause.
An Event that happens again raises the count of the one already sent, as client-go's recorder does.
The backlog is bounded, but each namespace has a share of it that no other can take.
"""

import itertools
import math
import random
from collections import Counter, OrderedDict
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import anyio
import structlog

from pdbctl.kube.client import Client
from pdbctl.kube.transport import errors
from pdbctl.kube.transport.resources import EVENTS, WORKLOADS, Resource
from pdbctl.model.objects import Workload
from pdbctl.model.values import Clock, format_time
from pdbctl.runtime.loop import Done, Loop, Result, Retry
from pdbctl.runtime.queue import QueueObserver

MOST_WAITING = 10_000
FAIR_SHARE = 100  # how many a namespace may have waiting even when the backlog is full
_AT_ONCE = 8
_MOST_REMEMBERED = 1_000
_LONGEST_REPEAT = 900.0  # well over the longest time between two looks at a drain
_LONGEST_DEFERRAL = 1.0  # how long an Event gives way to PDB writes
_LOOKS = 20  # how often in that time it looks whether they have ended
_LONGEST_NAME_PREFIX = 200
_LONGEST_MESSAGE = 1024
_PAUSE_AFTER_FAILURE = 0.2

log = structlog.get_logger()


class Event(NamedTuple):
    resource: Resource  # with the next three, the object that it is about
    namespace: str
    name: str
    uid: str
    reason: str
    message: str
    warning: bool = False
    repeats: bool = False  # it will be sent again for as long as its cause lasts


class _Sent(NamedTuple):
    name: str
    times: int
    at: float


def about(workload: Workload, reason: str, message: str, *, warning: bool = False) -> Event:
    namespace, kind, name = workload.key
    return Event(WORKLOADS[kind], namespace, name, workload.uid, reason, message, warning)


class EventSender(Loop[str]):
    """An Event waits until the server has taken it, or refused it for good.

    The keys are namespaces, so one that floods or takes no Events holds up no other.
    """

    def __init__(
        self,
        client: Client,
        clock: Clock,
        observer: QueueObserver,
        is_busy: Callable[[], bool] = lambda: False,
        *,
        leader_only: bool = True,
    ) -> None:
        super().__init__(observer, workers=1, resync_period=math.inf)
        self._request = partial(client.request, leader_only=leader_only)
        self._clock = clock
        self._is_busy = is_busy
        self._waiting: dict[str, Counter[Event]] = {}  # with how often each happened
        self._backlog = 0
        self._sent: OrderedDict[Event, _Sent] = OrderedDict()  # only the newest
        self._repeating: OrderedDict[Event, _Sent] = OrderedDict()  # all, until they stop
        self._closing = False
        self._failing = False

    def emit(self, event: Event) -> bool:
        """Queues the Event. False if the backlog is full, and its namespace has its share."""
        waiting = self._waiting.setdefault(event.namespace, Counter())
        if event not in waiting:
            if self._backlog >= MOST_WAITING and len(waiting) >= FAIR_SHARE:
                return False
            self._backlog += 1
        waiting[event] += 1
        self.queue.add(event.namespace)
        return True

    def close(self) -> None:
        """Makes `run` return once nothing is left to send."""
        self._closing = True
        if not self._waiting:
            self.stop()

    def all_keys(self) -> list[str]:
        return list(self._waiting)

    async def reconcile(self, namespace: str) -> Result:
        waiting = self._waiting.get(namespace)
        if waiting is None:
            return Done()
        is_quiet = await self._give_way()
        retries: list[Retry] = []

        async def deliver(event: Event, times: int) -> None:
            if retry := await self._deliver(event, times):
                waiting[event] = waiting.pop(event)  # to the back, in case this one is the trouble
                retries.append(retry)
            elif waiting[event] > times:  # it happened again while it was being sent
                waiting[event] -= times
            else:
                del waiting[event]
                self._backlog -= 1

        # They are sent together, since waking up for each answer costs more than the request does.
        at_once = _AT_ONCE if is_quiet and not self._failing else 1
        async with anyio.create_task_group() as tasks:
            for event, times in list(itertools.islice(waiting.items(), at_once)):
                tasks.start_soon(deliver, event, times)
        if retries:
            return max(retries)
        if not waiting:
            self._waiting.pop(namespace, None)
        if self._closing:
            self.close()
        return Done(again_in=0) if waiting else Done()

    async def _give_way(self) -> bool:
        """Waits a moment for the PDB writes to end, and returns whether they did."""
        for _ in range(_LOOKS):
            if self._closing or not self._is_busy():
                return True
            await anyio.sleep(_LONGEST_DEFERRAL / _LOOKS)
        return False

    async def _deliver(self, event: Event, times: int) -> Retry | None:
        try:
            await self._send(event, times)
            self._failing = False
        except (errors.NamespaceTerminatingError, errors.NotFoundError):
            pass  # its namespace is going or gone
        except errors.KubeError as error:
            if self._failing:  # one warning is enough for as long as Events fail
                log.debug("event_not_sent", error=str(error))
            else:
                log.warning("event_not_sent", error=str(error))
            self._failing = True
            await anyio.sleep(_PAUSE_AFTER_FAILURE)
            return None if error.is_refusal else Retry(hold_for=max(error.retry_after, 1))
        return None

    async def _send(self, event: Event, times: int) -> None:
        namespace = event.namespace or "default"
        now = format_time(self._clock())
        if sent := self._memory_for(event).get(event):
            count = sent.times + times
            patch = {"count": count, "lastTimestamp": now}
            try:
                await self._request("patch", EVENTS, namespace, sent.name, body=patch)
                self._remember(event, sent.name, count)
                return
            except errors.NotFoundError:
                pass  # it has expired, or never arrived
        name = f"{event.name[:_LONGEST_NAME_PREFIX].rstrip('.-')}.{random.getrandbits(64):016x}"
        self._remember(event, name, 0)  # if the reply is lost, the next attempt has this name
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
            "message": event.message[:_LONGEST_MESSAGE],
            "source": {"component": "pdbctl"},
            "reportingComponent": "pdbctl",
            "count": times,
            "firstTimestamp": now,
            "lastTimestamp": now,
        }
        await self._request("create", EVENTS, namespace, body=body)
        self._remember(event, name, times)

    def _memory_for(self, event: Event) -> OrderedDict[Event, _Sent]:
        return self._repeating if event.repeats else self._sent

    def _remember(self, event: Event, name: str, times: int) -> None:
        memory = self._memory_for(event)
        now = anyio.current_time()
        memory[event] = _Sent(name, times, now)
        memory.move_to_end(event)
        if len(self._sent) > _MOST_REMEMBERED:
            self._sent.popitem(last=False)
        while self._repeating:
            oldest = next(iter(self._repeating.values()))
            if oldest.at >= now - _LONGEST_REPEAT:
                break
            self._repeating.popitem(last=False)
