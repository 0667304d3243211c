"""A stuck drain's log lines, Events and metric."""

import shlex
from collections.abc import Collection, Iterator, Mapping

import anyio
import structlog

from pdbctl.controller.context import Context
from pdbctl.drain.patience import Block
from pdbctl.kube import resources
from pdbctl.kube.events import Event
from pdbctl.model.objects import ObjectKey

_REASON = "DrainBlocked"

log = structlog.get_logger()


class Teller:
    def __init__(self, context: Context) -> None:
        self._events = None if context.settings.dry_run else context.events
        # The words are kept, so that a repeat adds to an Event's count and makes no new one.
        self._told: dict[tuple[str, ObjectKey], tuple[Block, str, str]] = {}
        context.metrics.drain_blocked.series = self._series

    def blocked(
        self,
        node: str,
        node_uid: str,
        blocks: Mapping[ObjectKey, Block],
        new: Collection[ObjectKey],
        *,
        repeat: bool,
    ) -> None:
        for key, block in ((key, each) for key, each in blocks.items() if each.is_told):
            if key in new:
                _log(key, block)
            finding, (_, code, words) = block.hold.finding, self._told.get((node, key), (0, "", ""))
            if is_news := key in new or code != finding.code:
                words = (
                    f"PDB {key.namespace}/{key.name} holds up the drain of {node} "
                    f"({finding.code}). {finding.message} {finding.fix}"
                )
            self._told[node, key] = block, finding.code, words
            if self._events and (is_news or repeat):
                self._events.emit(Event(resources.NODES, "", node, node_uid, _REASON, words, True))
                uid = block.hold.budget_uid
                self._events.emit(Event(resources.BUDGETS, *key, uid, _REASON, words, True))

    def ended(self, node: str, blocks: Mapping[ObjectKey, Block]) -> None:
        for key, block in blocks.items():
            self._told.pop((node, key), None)
            seconds = round(anyio.current_time() - block.since, 1)
            log.info("drain_unblocked", namespace=key.namespace, pdb=key.name, seconds=seconds)

    def forget_all(self) -> None:
        self._told.clear()

    def _series(self) -> Iterator[tuple[tuple[str, ...], float]]:
        for (node, key), (block, code, _) in self._told.items():
            yield (node, *key, code), anyio.current_time() - block.since


def _log(key: ObjectKey, block: Block) -> None:
    finding = block.hold.finding
    log.warning(
        "drain_blocked",
        namespace=key.namespace,
        pdb=key.name,
        code=str(finding.code),
        severity=str(finding.severity),
        pods=list(finding.pods),
        message=finding.message,
        fix=finding.fix,
        commands=[shlex.join(("kubectl", "-n", key.namespace, *it)) for it in finding.commands],
    )
