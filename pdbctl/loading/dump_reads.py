"""Reading a dump as if it were the cluster."""

from collections.abc import AsyncIterator

from msgspec.structs import replace

from pdbctl.drain.snapshot import Snapshot
from pdbctl.kube.decoding import codecs
from pdbctl.kube.decoding.codecs import Codec, parse
from pdbctl.kube.decoding.wire import MetadataOnly
from pdbctl.kube.transport import resources
from pdbctl.kube.transport.errors import UnreadableError
from pdbctl.kube.transport.resources import Resource
from pdbctl.loading import amendments
from pdbctl.loading.dump import MUST_AGREE, Dump
from pdbctl.loading.files import without_namespaces
from pdbctl.loading.manifests.definitions import Name
from pdbctl.loading.reads import Reads, T
from pdbctl.loading.source import Keep
from pdbctl.model.objects import Kind, Namespace, ObjectKey
from pdbctl.model.phrases import first_few
from pdbctl.model.selectors import Selector
from pdbctl.policy.config import Config

# kubectl's dump can't show whether the cluster has none of a kind, or the kind was not asked for.
_WORTH_A_NOTE = {
    "no PDB holds a drain": [resources.BUDGETS],
    "no namespace has labels or annotations": [resources.NAMESPACES],
    "no webhook is asked about evictions or new pods": resources.WEBHOOK_CONFIGURATIONS,
}


# Having none of these would mean something, such as that a webhook is down, so it is never assumed.
_UNKNOWN_IF_LEFT_OUT = (
    resources.ENDPOINT_SLICES,
    resources.QUOTAS,
    resources.CSI_NODES,
    resources.NODE_CLAIMS,
    resources.NODE_POOLS,
)


class DumpSource:
    def __init__(self, dump: Dump) -> None:
        self._dump = dump

    async def get(self, codec: Codec[T], key: ObjectKey) -> T | None:
        encoded = self._objects_of(codec.resource).get(key)
        is_a_config_map = codec.resource is resources.CONFIG_MAPS
        if encoded is None and is_a_config_map and not self._dump.lists(codec.resource):
            raise UnreadableError("the dump does not show whether there is such a ConfigMap")
        return codec.decode(encoded).item if encoded else None

    async def each(
        self, codec: Codec[T], namespace: str, selector: Selector | None, keep: Keep[T]
    ) -> AsyncIterator[T]:
        for key, encoded in sorted(self._objects_of(codec.resource).items()):
            if namespace in ("", key.namespace) and _matches(selector, encoded):
                item = codec.decode(encoded).item
                if item is not None and keep(key, item):
                    yield item

    async def is_served(self, resource: Resource) -> bool:
        return self._dump.covers(resource)

    def _objects_of(self, resource: Resource) -> dict[ObjectKey, bytes]:
        if resource in _UNKNOWN_IF_LEFT_OUT and not self._dump.covers(resource):
            raise UnreadableError(f"the dump has no {resource.plural}")
        return self._dump.of(resource)


class DumpReads(Reads):
    """Reads from a dump. Its notes begin with what the dump lacks and the manifests change."""

    def __init__(self, dump: Dump, config: Config, namespace: str | None = None) -> None:
        dump.require_nodes_and_pods()
        super().__init__(DumpSource(dump), config, namespace)
        self._dump = dump
        self.notes = [*_notes_on_gaps(dump), *_notes_on_amendments(dump)]
        self.conflicts = [
            conflict
            for conflict in dump.definitions.conflicts(self._decoded)
            if config.scope.covers(conflict.name.namespace)
        ]

    def finished(self, snapshot: Snapshot) -> Snapshot:
        """The snapshot with the effects of the manifests."""
        amended = self._dump.amended
        snapshot.saw_priorities(self._dump.priorities)
        snapshot = amendments.without_displaced_budgets(snapshot, amended)
        self.notes = list(snapshot.notes)
        amendments.recount(snapshot, {*amended, *self._dump.other_controllers})
        places = {
            (name.namespace, str(name)): manifests[0].place for name, manifests in amended.items()
        }
        snapshot = replace(snapshot, places=places, skipped_kinds=self._dump.skipped)
        return without_namespaces(snapshot, self.conflicts)

    async def namespaces(self) -> list[Namespace]:
        """The dump's Namespaces. If it has none, the one that -n names is taken to exist."""
        if not self._dump.covers(resources.NAMESPACES):
            return []
        return await super().namespaces()

    def _decoded(self, name: Name, encoded: bytes) -> object:
        if name.kind == resources.BUDGETS.kind:
            return codecs.BUDGETS.decode(encoded).item
        if MUST_AGREE[name.kind] is resources.AUTOSCALERS:
            return codecs.MIN_REPLICAS.decode(encoded).item
        return codecs.workloads(Kind(name.kind), self.config).decode(encoded).item


def _notes_on_gaps(dump: Dump) -> list[str]:
    notes = [
        f"the dump has no {kinds[0].plural}, so {meaning}"
        for meaning, kinds in _WORTH_A_NOTE.items()
        if not any(map(dump.covers, kinds))
    ]
    with_pods = {key.namespace for key in dump.of(resources.PODS)}
    has_several_namespaces = len(dump.of(resources.NAMESPACES)) > 1
    if len(with_pods) == 1 and has_several_namespaces and not dump.is_whole:
        notes.append(f"the dump has pods only in {min(with_pods)}: was it made with -A?")
    return notes


def _notes_on_amendments(dump: Dump) -> list[str]:
    replaced: list[str] = []
    added: list[str] = []
    for name in dump.amended:
        names = replaced if name in dump.definitions.live else added
        names.append(f"{name.namespace}/{name}")
    notes = []
    if replaced:
        notes.append(f"manifests override the dump's {first_few(sorted(replaced), 1)}")
    if added:
        notes.append(f"manifests add {first_few(sorted(added), 1)} to the dump")
    if any(name.kind in tuple(Kind) for name in dump.amended):
        notes.append("a manifest's pod template counts only for the replicas that it adds")
    if any(name.kind == "DaemonSet" for name in dump.other_controllers):
        notes.append("a DaemonSet that manifests add gets one pod, not one on each node")
    return notes


def _matches(selector: Selector | None, encoded: bytes) -> bool:
    return selector is None or selector.matches(parse(encoded, MetadataOnly).metadata.labels or {})
