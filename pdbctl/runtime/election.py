"""Leader election on a shared record.

Clocks of different machines are never compared. A standby counts the lease's duration from when
it last saw the record change; the leader counts its shorter renew deadline from before it sent
its last good renewal. So the leader has stopped before anyone can take over.
"""

import math
from collections.abc import Awaitable, Callable
from typing import NamedTuple, Protocol

import anyio
import structlog

log = structlog.get_logger()

_RELEASE_DEADLINE = 2.0
_RELEASED_DURATION = 1  # a Lease must have one, even with no holder


class LeaseRecord(NamedTuple):
    holder: str  # empty when released
    duration: float
    revision: object  # differs after each renewal


class Lock(Protocol):
    async def read(self) -> LeaseRecord | None: ...

    async def write(self, holder: str, duration: float) -> bool:
        """Replaces the record last read or written. False if someone else got there first."""
        ...


class Timing(NamedTuple):
    duration: float
    renew_deadline: float
    retry_period: float


async def renewer(lock: Lock, seen: LeaseRecord, seconds: float, *, every: float) -> str | None:
    """Whoever renews or takes the lease within that time. It only reads.

    A release does not end the wait, since a standby may be about to take over.
    """
    deadline = anyio.current_time() + seconds
    while anyio.current_time() < deadline:
        await anyio.sleep_until(min(anyio.current_time() + every, deadline))
        record = await lock.read()
        if record is None or record == seen:
            continue
        if record.holder:
            return record.holder
    return None


class Elector:
    def __init__(
        self, lock: Lock, identity: str, timing: Timing, on_failure: Callable[[Exception], object]
    ) -> None:
        self._lock = lock
        self._identity = identity
        self._timing = timing
        self._on_failure = on_failure
        self._seen: LeaseRecord | None = None
        self._seen_at = -math.inf
        self._leads_until = -math.inf
        self._has_written = False

    def is_leading(self) -> bool:
        """Asked before each write: a process that was frozen may run before its timers do."""
        return anyio.current_time() < self._leads_until

    async def run(self, lead: Callable[[], Awaitable[None]]) -> None:
        """Runs `lead` whenever it holds the lease, until `lead` returns."""
        try:
            while True:
                log.info("standing_by", lease=str(self._lock))
                while not await self._try_to_hold():
                    await anyio.sleep(self._standby_pause())
                log.info("leadership_acquired", identity=self._identity)
                if await self._lead_while_held(lead):
                    return
                log.warning("leadership_lost", identity=self._identity)
        finally:
            self._leads_until = -math.inf
            with anyio.move_on_after(_RELEASE_DEADLINE, shield=True):
                await self._release()

    async def wait_until_vacant(self) -> None:
        """Until the lease is released or has expired. It only reads."""
        while not await self._is_open_to_us():
            await anyio.sleep(self._standby_pause())

    async def _lead_while_held(self, lead: Callable[[], Awaitable[None]]) -> bool:
        """True if `lead` returned, and False if it was cancelled because the lease ran out."""
        finished = False
        async with anyio.create_task_group() as term:
            term.cancel_scope.deadline = self._leads_until
            term.start_soon(self._renew, term.cancel_scope)
            await lead()
            finished = True
            term.cancel_scope.cancel()
        self._leads_until = -math.inf
        return finished

    async def _renew(self, term: anyio.CancelScope) -> None:
        while True:
            await anyio.sleep(self._timing.retry_period)
            await self._try_to_hold()
            term.deadline = self._leads_until

    async def _try_to_hold(self) -> bool:
        started = anyio.current_time()
        try:
            # Short enough that one hung request leaves time for another.
            with anyio.fail_after(self._timing.renew_deadline / 2):
                held = await self._renew_or_acquire()
        except Exception as error:
            self._on_failure(error)
            return False
        if held:
            self._leads_until = started + self._timing.renew_deadline
        return held

    async def _renew_or_acquire(self) -> bool:
        # The leader saves a read: its write fails anyway if the record has changed.
        if self.is_leading() and await self._claim():
            return True
        if not await self._is_open_to_us():
            return False
        return await self._claim()

    async def _claim(self) -> bool:
        self._has_written = True
        return await self._lock.write(self._identity, self._timing.duration)

    async def _is_open_to_us(self) -> bool:
        record = await self._lock.read()
        now = anyio.current_time()
        is_missing_for_a_standby = record is None and not self.is_leading()
        if is_missing_for_a_standby and self._seen:
            # Its holder may have renewed it just before it vanished, so that counts as a renewal.
            record = self._seen._replace(revision=None)
        if record != self._seen:
            self._seen = record
            self._seen_at = now
        if record is None or record.holder in ("", self._identity):
            return True
        self._leads_until = -math.inf
        return now >= self._seen_at + record.duration

    def _standby_pause(self) -> float:
        """One retry period, or less if the lease expires sooner."""
        expires_at = self._seen_at + (self._seen.duration if self._seen else 0)
        left = expires_at - anyio.current_time()
        period = self._timing.retry_period
        return left if 0 < left < period else period

    async def _release(self) -> None:
        if not self._has_written:
            return
        try:
            record = await self._lock.read()
            if record is None or record.holder != self._identity:
                return
            if await self._lock.write("", _RELEASED_DURATION):
                log.info("leadership_released", identity=self._identity)
        except Exception as error:
            self._on_failure(error)
