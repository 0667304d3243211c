"""What several draining nodes need alike. It is read once for all of them."""

from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from pdbctl.drain.snapshot import Snapshot
from pdbctl.inventory.store import NamespaceStore
from pdbctl.loading import cluster, stalls
from pdbctl.loading.reads import Reads
from pdbctl.model.objects import Budget, EvictionWebhook, Pod
from pdbctl.runtime.recent import Recent

_Webhooks = tuple[list[EvictionWebhook], Sequence[str]]  # with the notes of what was not read


class SharedReads:
    """`since` is always the time after which a read must have begun, to be fresh enough."""

    def __init__(self) -> None:
        self._pods: Recent[list[Pod]] = Recent()
        self._snapshots: Recent[Snapshot] = Recent()
        self._webhooks: Recent[_Webhooks] = Recent()

    def forget_before(self, time: float) -> None:
        for each in (self._pods, self._snapshots, self._webhooks):
            each.forget_before(time)

    async def explaining(
        self,
        reads: Reads,
        cache: NamespaceStore,
        blocked: list[Pod],
        budgets: list[Budget],
        since: float,
        now: float,
    ) -> Snapshot:
        """What shows why these PDBs of one namespace refuse these pods."""
        owners, versions = cluster.workloads_of(blocked), {it.key: it.version for it in budgets}

        async def load() -> Snapshot:
            selected = []
            for each in budgets:
                read = partial(cluster.pods_matching, reads, each.spec.selector)
                selected += await self._pods.get(each.key, each.version, since, read)
            return await cluster.for_blocked_pods(reads, cache, budgets, selected, owners, now)

        key = frozenset(versions), frozenset(owners)
        snapshot = await self._snapshots.get(key, (versions, reads.config), since, load)
        return replace(snapshot, now=now)

    async def webhooks(self, reads: Reads, since: float) -> _Webhooks:
        """Those that are asked about evictions in the namespace of `reads`."""

        async def everywhere() -> _Webhooks:
            own = Reads(reads.client, reads.config, None)
            return await stalls.eviction_webhooks(own), own.notes

        async def here() -> _Webhooks:
            found, notes = await self._webhooks.get("", None, since, everywhere)
            own = Reads(reads.client, reads.config, None)
            return await stalls.asked_about(own, found, reads.namespace), [*notes, *own.notes]

        return await self._webhooks.get(reads.namespace, None, since, here)
