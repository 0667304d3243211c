"""Whether a node's drain is moving, and whether anyone has evicted a pod from it at all."""

import math
from collections import defaultdict
from contextlib import suppress

from pdbctl.kube.client import Client
from pdbctl.kube.decoding import codecs
from pdbctl.kube.reader import Reader
from pdbctl.kube.transport.errors import KubeError
from pdbctl.model.objects import ObjectKey, Pod
from pdbctl.runtime.informer import ExpiredError

_REPLAY_SECONDS = 1


class NodeProgress:
    def __init__(self, client: Client, node: str) -> None:
        self._reader = Reader(client, codecs.PODS, on_node=node)
        self._version = 0  # of the last list
        self._listed: dict[str, Pod] = {}  # by UID
        self.pods: dict[str, list[Pod]] = {}  # those that a drain would evict, by namespace
        self.moved_at = -math.inf  # when a pod last went, or began to terminate
        # The UIDs of the pods that a drainer has met here. It is None until an eviction is seen.
        self.met_by_drainer: set[str] | None = None

    async def list_pods(self, now: float) -> None:
        before, listed, version = self._listed, dict[str, Pod](), 0
        async for version, page in self._reader.list():  # noqa: B007 (the last page's is kept)
            listed |= {it.uid: it for _, it in page if it and it.is_drainable}
        states = {(uid, pod.deleting) for uid, pod in listed.items()}
        if any((uid, pod.deleting) not in states for uid, pod in before.items()):
            self.moved_at = now
        if self.met_by_drainer is None and listed:
            gone = {pod.key for uid, pod in before.items() if uid not in listed and pod.is_active}
            is_evident = any(pod.was_evicted for pod in listed.values())
            if is_evident or (gone and await self._was_one_evicted(gone)):
                self.met_by_drainer = set(before or listed)  # kubectl skips those that come later
        found: defaultdict[str, list[Pod]] = defaultdict(list)
        for pod in listed.values():
            found[pod.namespace].append(pod)
        self.pods, self._listed, self._version = dict(found), listed, version

    async def _was_one_evicted(self, gone: set[ObjectKey]) -> bool:
        """A release also takes pods off a node that is only cordoned, which must page nobody.

        So this replays the changes since the last list. If it can't, the answer is no.
        """
        with suppress(KubeError, ExpiredError):
            async with self._reader.watch(self._version, _REPLAY_SECONDS) as changes:
                async for _, changed in changes:
                    if any(pod and pod.was_evicted for _, pod in changed):
                        return True
                    if not (gone := gone - {key for key, pod in changed if pod is None}):
                        break
        return False
