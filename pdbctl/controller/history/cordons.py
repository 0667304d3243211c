"""When each node began and ceased to drain. A standby notes it too, for the day that it leads."""

import math
from contextlib import suppress
from dataclasses import dataclass, field

import anyio

from pdbctl.kube.client import Client
from pdbctl.kube.decoding import codecs
from pdbctl.kube.reader import Reader
from pdbctl.kube.transport.errors import KubeError
from pdbctl.model.objects import Node, ObjectKey
from pdbctl.model.values import Clock
from pdbctl.runtime.feed import Feed
from pdbctl.runtime.informer import Informer

_KEPT_FOR = 300.0  # after its end; the API server keeps old versions of pods for about as long

Blocks = list[tuple[str, str | None, str]]


@dataclass(eq=False)
class Cordon:
    """One stretch of time in which a node is draining. A version is a resourceVersion."""

    node: str
    node_uid: str
    started: float
    started_at_version: int  # 0 if it was draining already when the nodes were listed
    ended: float | None = None  # None also if it is not known
    ended_at_version: float = math.inf
    has_ended: bool = False
    is_followed: bool = False
    blocks: Blocks = field(default_factory=list)  # that the drain loop found at its last look
    looked_at: float = 0  # when that was
    waiting: anyio.CancelScope | None = None  # it is cancelled at the end


class Cordons:
    def __init__(self, draining: Informer[ObjectKey, Node], clock: Clock) -> None:
        self._draining, self._clock = draining, clock
        self._ended: list[Cordon] = []
        self.present: dict[str, Cordon] = {}  # by the node's name
        self.began: Feed[[Cordon]] = Feed()
        draining.changes.subscribe(self._put)

    def recent(self) -> list[Cordon]:
        """The oldest comes first."""
        since = self._clock() - _KEPT_FOR
        self._ended = [each for each in self._ended if (each.ended or each.started) > since]
        return [*self._ended, *self.present.values()]

    def _put(self, key: ObjectKey, node: Node | None) -> None:
        old, now = self.present.get(key.name), self._clock()
        version = self._draining.version if self._draining.is_current else 0
        if old and (node is None or node.uid != old.node_uid):
            del self.present[key.name]
            old.has_ended = True
            if version:
                old.ended, old.ended_at_version = now, version
            if old.waiting:
                old.waiting.cancel()
            self._ended.append(old)
            self.recent()
        if node and key.name not in self.present:
            self.present[key.name] = Cordon(node.name, node.uid, now, version)
            self.began.publish(self.present[key.name])


async def why_it_ceased_to_drain(client: Client, name: str, uid: str) -> str:
    """The cache has only draining nodes, so it takes a read to tell why one has left it."""
    with suppress(KubeError):
        live = await Reader(client, codecs.NODES).get(ObjectKey("", name))
        return "cancelled" if live and live.uid == uid else "node_deleted"
    return "cancelled"
