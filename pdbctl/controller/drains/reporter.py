"""A stuck drain's log lines, Events and metric."""

import shlex
from collections.abc import Iterator
from typing import NamedTuple

import anyio
import structlog

from pdbctl.controller.context import Context
from pdbctl.controller.drains.idle import IdleReport
from pdbctl.controller.drains.timers import Block, BlockKey, Blocks
from pdbctl.kube.events import Event
from pdbctl.kube.transport.resources import BUDGETS, NODES
from pdbctl.model.objects import Node
from pdbctl.model.values import format_duration

_MOST_NAMED = 8

log = structlog.get_logger()


class _Reported(NamedTuple):
    block: Block
    code: str
    message: str  # kept as first sent, so that a repeat adds to the Event's count


class DrainReporter:
    def __init__(self, context: Context) -> None:
        self._events = None if context.settings.dry_run else context.events
        self._reported: dict[tuple[str, BlockKey], _Reported] = {}  # by node and block
        context.metrics.drain_blocked.series = self._series

    def blocked(self, node: Node, blocks: Blocks, due: Blocks, *, repeat: bool) -> None:
        """Logs the blocks that have just come due. With `repeat`, the others get an Event too."""
        for key, block in ((key, each) for key, each in blocks.items() if each.is_reported):
            finding, before = block.latest.finding, self._reported.get((node.name, key))
            if key in due:
                _log(key, block)
            if is_news := key in due or not before or before.code != finding.code:
                cause = f"PDB {key.namespace}/{key.pdb}" if key.pdb else f"A pod in {key.namespace}"
                lead = f"{cause} holds up the drain of {node.name} ({finding.code})."
                message = f"{lead} {finding.message} {finding.fix}"
                self._reported[node.name, key] = _Reported(block, finding.code, message)
            if self._events and (is_news or repeat):
                said = "DrainBlocked", self._reported[node.name, key].message, True, True
                self._events.emit(Event(NODES, "", node.name, node.uid, *said))
                if key.pdb:
                    uid = block.latest.budget_uid
                    self._events.emit(Event(BUDGETS, key.namespace, key.pdb, uid, *said))

    def ended(self, node: str, blocks: Blocks, outcome: str, current: Blocks) -> None:
        """A pod that has only gone from one stall to the next was not released."""
        stalled = {
            (key.namespace, pod)
            for key, it in current.items()
            if not key.pdb
            for pod in it.latest.finding.pods
        }
        for key, block in blocks.items():
            self._reported.pop((node, key), None)
            if not key.pdb and all(
                (key.namespace, it) in stalled for it in block.latest.finding.pods
            ):
                continue
            pdb, seconds = key.pdb or None, round(anyio.current_time() - block.since, 1)
            about = {"namespace": key.namespace, "pdb": pdb, "code": str(block.latest.finding.code)}
            log.info("drain_unblocked", **about, outcome=outcome, seconds=seconds)

    def idle(self, node: Node, left: IdleReport) -> None:
        """This has no series, since a node that is only cordoned must page nobody."""
        fields = ("code", "namespace", "pods", "message")
        notices = [{name: getattr(each, name) for name in fields} for each in left.notices]
        found = {"pods": left.pods, "notices": notices, "notes": left.notes}
        log.info("drain_idle", **found, seconds=round(left.seconds, 1))
        waited = format_duration(round(left.seconds))
        lead = f"{node.name} has lost no pod for {waited}, and no block"
        more = f" and {len(left.pods) - _MOST_NAMED} more" * (len(left.pods) > _MOST_NAMED)
        lead += f" explains why it still has {', '.join(left.pods[:_MOST_NAMED])}{more}."
        message = " ".join([lead, *(each.message for each in left.notices[:_MOST_NAMED])])
        if self._events:
            self._events.emit(Event(NODES, "", node.name, node.uid, "DrainIdle", message))

    def forget_all(self) -> None:
        self._reported.clear()

    def _series(self) -> Iterator[tuple[tuple[str, ...], float]]:
        for (node, key), (block, code, _) in self._reported.items():
            yield (node, key.namespace, key.pdb, code), anyio.current_time() - block.since


def _log(key: BlockKey, block: Block) -> None:
    finding = block.latest.finding
    log.warning(
        "drain_blocked",
        namespace=key.namespace,
        pdb=key.pdb or None,
        code=str(finding.code),
        severity=str(finding.severity),
        pods=list(finding.pods),
        message=finding.message,
        fix=finding.fix,
        commands=[shlex.join(("kubectl", "-n", key.namespace, *it)) for it in finding.commands],
        notes=list(block.latest.notes),
    )
