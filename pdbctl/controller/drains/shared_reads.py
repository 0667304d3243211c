"""What several draining nodes need alike. It is read once for all of them."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any, cast

from msgspec.structs import replace

from pdbctl.drain.snapshot import MinReplicas, Snapshot
from pdbctl.inventory.store import NamespaceStore
from pdbctl.kube.transport.errors import ForbiddenError, KubeError
from pdbctl.loading import cluster, stalls
from pdbctl.loading.reads import Reads
from pdbctl.model.objects import Budget, EvictionWebhook, Pod, Workload, WorkloadKey
from pdbctl.runtime.recent import Recent

_Webhooks = tuple[list[EvictionWebhook], Sequence[str]]  # with the notes of what was not read


class _AboutBudgets(Reads):
    """Nodes with different workloads under the same PDBs still read each workload only once."""

    def __init__(
        self, reads: Reads, recent: Recent[Any], budgets: dict[Hashable, int], since: float
    ) -> None:
        super().__init__(reads.client, reads.config, reads.namespace)
        self._recent, self._budgets, self._since = recent, budgets, since

    async def workload(self, key: WorkloadKey) -> Workload | None:
        about, read = (frozenset(self._budgets), key), partial(super().workload, key)
        found: Workload | None = await self._recent.get(about, self._budgets, self._since, read)
        return found

    async def min_replicas(
        self, without: str, tolerating: type[KubeError] = ForbiddenError
    ) -> MinReplicas:
        async def read() -> tuple[MinReplicas, list[str]]:
            own = Reads(self.client, self.config, self.namespace)
            return await own.min_replicas(without, tolerating), own.notes

        found, notes = await self._recent.get(self.namespace, None, self._since, read)
        self.notes += notes
        return cast(MinReplicas, found)


class SharedReads:
    """`since` is always the time after which a read must have begun, to be fresh enough."""

    def __init__(self) -> None:
        self._pods: Recent[list[Pod]] = Recent()
        self._snapshots: Recent[Snapshot] = Recent()
        self._webhooks: Recent[_Webhooks] = Recent()
        self._others: Recent[Any] = Recent()

    def forget_before(self, time: float) -> None:
        for each in (self._pods, self._snapshots, self._webhooks, self._others):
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
        owners = cluster.workloads_of(blocked)
        versions: dict[Hashable, int] = {each.key: each.version for each in budgets}
        reads = _AboutBudgets(reads, self._others, versions, since)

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
