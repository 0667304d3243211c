"""Everything that decides how a drain would go, as it was at one moment."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple, Self

from msgspec import Struct
from msgspec.structs import replace

from pdbctl.drain.groups import PodGroups
from pdbctl.inventory.store import NamespaceStore
from pdbctl.model.no_replacement import NoRoom, Refusal
from pdbctl.model.objects import (
    Budget,
    EvictionWebhook,
    Namespace,
    Node,
    ObjectKey,
    Pod,
    Service,
    Workload,
    WorkloadKey,
)
from pdbctl.model.pods import workload_of
from pdbctl.platforms.autoscalers import Autoscalers
from pdbctl.policy.config import Config

MinReplicas = Mapping[WorkloadKey, int]
Objects = list[Workload | Budget]


class Place(NamedTuple):
    file: str
    line: int


class Snapshot(Struct, frozen=True):
    """It may cover a whole cluster, a set of files, or just what bears on a few pods."""

    now: float
    stores: Mapping[str, NamespaceStore]  # the workloads and PDBs, by namespace
    pods: Mapping[str, PodGroups]  # for the same namespaces
    deployments: Mapping[WorkloadKey, Workload]  # the candidates for surge, eligible or not
    shared_claims: Collection[tuple[str, str]] = ()  # those that two nodes can mount at once
    min_replicas: MinReplicas = {}  # the fewest that an autoscaler would leave
    nodes: Sequence[Node] | None = None  # None if they were not read
    webhooks: Mapping[str, Sequence[EvictionWebhook]] = {}  # by the namespace of the evicted pod
    services_by_hash: Mapping[str, Sequence[Service]] = {}  # they select on pod-template-hash
    webhook_is_unreachable: bool = False  # only the controller's probe can tell
    jobs_on_last_try: Collection[tuple[str, str]] = ()  # by namespace and name
    # The pods of the drained node whose replacements would fit no node, and those whose
    # replacements would fit none while they themselves still run, as they do in a surge.
    no_room: Mapping[ObjectKey, NoRoom] = {}
    no_room_to_surge: Mapping[ObjectKey, NoRoom] = {}
    refusals: Mapping[ObjectKey, Refusal] = {}  # its pods whose replacements would not be made
    # By namespace and Kind/name: the workloads whose last ready pod its drain would have preempted,
    # each with the workload that needs the room.
    preemptors: Mapping[tuple[str, str], str] = {}
    # The words of each quota that has no room for a Deployment's extra pod. None if none was read.
    full_quotas: Mapping[WorkloadKey, str] | None = None
    autoscalers: Autoscalers | None = None  # None where a drain is taken to have begun
    notes: Sequence[str] = ()  # what the loader had to leave out, in words for the user
    is_simulated: bool = False  # its pods and statuses were worked out from manifests
    skipped_kinds: Mapping[str, int] = {}  # unread manifests, such as HelmReleases, by kind
    places: Mapping[tuple[str, str], Place] = {}  # of manifests, by namespace and Kind/name

    @classmethod
    def of(cls, config: Config, now: float, namespaces: list[Namespace], objects: Objects) -> Self:
        """A snapshot of each namespace that holds one of these workloads or PDBs, with no pods."""
        described = {namespace.name: namespace for namespace in namespaces}
        names = sorted({item.key.namespace for item in objects})
        stores = {name: NamespaceStore(config) for name in names}
        for name, store in stores.items():
            store.put_namespace(described.get(name, Namespace(name)))
        for item in objects:
            if isinstance(item, Budget):
                stores[item.namespace].put_budget(item.name, item)
            else:
                stores[item.key.namespace].put_workload(item.key, item)
        workloads = (workload for store in stores.values() for workload in store.workloads.values())
        deployments = {workload.key: workload for workload in workloads if workload.supports_surge}
        groups = {name: PodGroups(store) for name, store in stores.items()}
        return cls(now=now, stores=stores, pods=groups, deployments=deployments)

    @classmethod
    def of_cache(
        cls, cache: NamespaceStore, pods: Collection[Pod], now: float, fresh: Workload | None = None
    ) -> Self:
        """Some pods of one namespace, among the controller's cached objects.

        `fresh` is their Deployment as it was just read, which takes the place of the cached one.
        """
        (namespace,) = {pod.namespace for pod in pods}
        groups = PodGroups(cache)
        deployments = {}
        for pod in pods:
            groups.add(pod)
            key = workload_of(pod)
            owner = cache.workloads.get(key) if key else None
            if owner and owner.supports_surge:
                deployments[owner.key] = owner
        if fresh and fresh.supports_surge:
            deployments[fresh.key] = fresh
        return cls(now, {namespace: cache}, {namespace: groups}, deployments)

    def with_pods(self, config: Config, pods: Iterable[Pod]) -> Self:
        stores = dict(self.stores)
        groups = dict(self.pods)
        priorities = {}
        for pod in pods:
            if pod.namespace not in stores:  # it has only bare pods, or an operator's
                stores[pod.namespace] = NamespaceStore(config)
                groups[pod.namespace] = PodGroups(stores[pod.namespace])
            groups[pod.namespace].add(pod)
            priorities[pod.priority_class] = pod.priority
        self.saw_priorities(priorities)
        return replace(self, stores=stores, pods=groups)

    def saw_priorities(self, priorities: Mapping[str, int]) -> None:
        """Takes the values of PriorityClasses, by name. They hold in every namespace."""
        for store in self.stores.values():
            for workload in list(store.workloads.values()):
                name = workload.placeholder_class
                if name in priorities:
                    store.saw_priority(name, priorities[name])

    def all_pods(self) -> list[Pod]:
        return [pod for groups in self.pods.values() for group in groups for pod in group.pods]

    def unreadable(self, namespace: str) -> list[str]:
        """The workloads and pods there that could not be decoded, each with the cause."""
        workloads = [
            f"{workload.key} in {namespace}: {workload.unreadable}"
            for workload in self.stores[namespace].workloads.values()
            if workload.unreadable
        ]
        pods = self.pods[namespace].unreadable
        return workloads + [f"pod {namespace}/{pod.name}: {pod.unreadable}" for pod in pods]
