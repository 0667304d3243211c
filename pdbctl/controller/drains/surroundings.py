"""Reading what a look at a draining node needs and no cache has, such as admission webhooks.

Each such read is a `Need`. One task makes them, once for all nodes, and repeats each as its answer
expires. A node is not looked at until all its needs have been read, and is woken then.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import anyio
import structlog
from msgspec.structs import replace

from pdbctl.controller.context import Context
from pdbctl.drain.snapshot import Snapshot
from pdbctl.kube.transport.errors import KubeError
from pdbctl.loading.surroundings import Need, all_webhooks, with_answers

_DEADLINE = 5.0  # of one read, so that a slow one holds up no report for long
_KEPT_FOR = 300.0
# A webhook comes back as fast as a pod starts, so it is read several times within the patience.
_WEBHOOK_READS_IN_THE_PATIENCE = 4
_WEBHOOKS_KEPT_AT_LEAST = 2.0
_WEBHOOKS_KEPT_AT_MOST = 30.0

log = structlog.get_logger()


class _Answer(NamedTuple):
    value: Any  # None if it could not be read
    notes: list[str]
    expires: float


class Surroundings:
    def __init__(self, context: Context, wake: Callable[[str], None]) -> None:
        self._context = context
        self._wake = wake
        self._needs: dict[str, set[Need]] = {}  # by node
        self._answers: dict[Need, _Answer] = {}
        self._needs_changed = anyio.Event()

    def added_to(self, snapshot: Snapshot, node: str) -> Snapshot | None:
        """The snapshot with the answers to the node's needs, or None if one is still unread."""
        needs: set[Need] = set()
        self._needs[node] = needs

        def ask(need: Need) -> Any:
            needs.add(need)
            return self._answers[need].value if need in self._answers else None

        snapshot = with_answers(snapshot, node, ask)
        if not needs <= self._answers.keys():
            self._needs_changed.set()
            return None
        notes = sorted({note for need in needs for note in self._answers[need].notes})
        is_unreachable = self._context.metrics.webhook_is_unreachable
        return replace(snapshot, notes=notes, webhook_is_unreachable=is_unreachable)

    def forget(self, node: str) -> None:
        if self._needs.pop(node, None):
            self._needs_changed.set()

    async def run(self) -> None:
        while True:
            self._needs_changed = anyio.Event()
            needed = set().union(*self._needs.values())
            self._answers = {need: self._answers[need] for need in needed & self._answers.keys()}
            for need in needed:
                if need not in self._answers or self._answers[need].expires <= anyio.current_time():
                    await self._refresh(need)
            expires = min((answer.expires for answer in self._answers.values()), default=math.inf)
            with anyio.CancelScope(deadline=expires):
                await self._needs_changed.wait()

    async def _refresh(self, need: Need) -> None:
        before = self._answers.get(need)
        reads = self._context.reads_in(need.namespace)
        value = None
        try:
            with anyio.fail_after(_DEADLINE):
                value = await need.read(reads, need.about)
        except (KubeError, TimeoutError) as error:
            reads.note(f"something was not read: {str(error) or 'no answer in time'}")
        except Exception:
            log.exception("pass_crashed", key=need.read.__name__)
        if before and reads.notes and before.value:
            value = before.value  # a failed read is no sign that a block has ended
        expires = anyio.current_time() + self._kept_for(need)
        self._answers[need] = _Answer(value, reads.notes, expires)
        if before is None or (before.value, before.notes) != (value, reads.notes):
            for node, needs in self._needs.items():
                if need in needs:
                    self._wake(node)

    def _kept_for(self, need: Need) -> float:
        if need.read is not all_webhooks:
            return _KEPT_FOR
        share = self._context.settings.drain_patience / _WEBHOOK_READS_IN_THE_PATIENCE
        return min(max(share, _WEBHOOKS_KEPT_AT_LEAST), _WEBHOOKS_KEPT_AT_MOST)
