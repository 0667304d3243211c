"""A dump of a cluster, from `kubectl get -o yaml`, which answers reads as the cluster would."""

import re
from collections import defaultdict
from collections.abc import AsyncIterator, Callable

import msgspec

from pdbctl.errors import UserError
from pdbctl.kube.decoding.codecs import Codec, parse
from pdbctl.kube.decoding.wire import Identified, MetadataOnly
from pdbctl.kube.transport import resources
from pdbctl.kube.transport.errors import UnreadableError
from pdbctl.kube.transport.resources import Resource
from pdbctl.loading.manifests import documents, files, memory
from pdbctl.loading.manifests.documents import Document
from pdbctl.loading.manifests.lists import objects_in
from pdbctl.loading.reads import Reads, T
from pdbctl.model.objects import ObjectKey
from pdbctl.model.selectors import Selector
from pdbctl.model.values import parse_time
from pdbctl.policy.config import Config

# A dump can't show whether the cluster has none of a kind, or the kind was not asked for.
_WORTH_A_NOTE = {
    "no PDB holds a drain": [resources.BUDGETS],
    "no namespace has labels or annotations": [resources.NAMESPACES],
    "no webhook is asked about evictions": resources.WEBHOOK_CONFIGURATIONS,
}

# A deletionTimestamp lies in the future, and so says nothing of when the dump was made.
_PAST_TIME = re.compile(rb'"(?:creationTimestamp|last(?:Transition|Heartbeat)Time)":"([^"]+)"')


class Dump:
    """Each object waits as JSON, so that it is decoded just as the API server's answer is."""

    def __init__(self, paths: list[str]) -> None:
        self._objects = defaultdict[tuple[str, str], dict[ObjectKey, bytes]](dict)
        self._latest_time = b""
        for text in (text for argument in paths for text in files.read(argument)):
            with memory.limited_for(text):
                for document in documents.parse(text):
                    for each in objects_in(document):
                        self._add(each)
        for needed in (each for each in (resources.NODES, resources.PODS) if not self.of(each)):
            raise UserError(
                f"there are no {needed.plural} in {', '.join(paths)}; "
                "`pdbctl rehearse --help` gives the command that makes a dump"
            )

    @property
    def made_at(self) -> float | None:
        """The latest time in it. A kubelet renews its node's at least every 5 minutes."""
        return parse_time(self._latest_time.decode())

    def of(self, resource: Resource) -> dict[ObjectKey, bytes]:
        return self._objects[resource.api_version.rpartition("/")[0], resource.kind]

    def _add(self, document: Document) -> None:
        meta = document.value.get("metadata")
        if isinstance(meta, dict) and document.kind != resources.BUDGETS.kind:
            meta.pop("managedFields", None)  # it is large, and only a PDB's is read
        encoded = msgspec.json.encode(document.value)
        try:
            identity = parse(encoded, Identified).metadata
        except UnreadableError as error:
            raise document.error(("metadata",), str(error).partition(": ")[2]) from None
        self._latest_time = max([self._latest_time, *_PAST_TIME.findall(encoded)])
        group = document.api_version.rpartition("/")[0]
        self._objects[group, document.kind][ObjectKey(identity.namespace, identity.name)] = encoded


class DumpReads(Reads):
    """It has no client, so every request must go through `get` or `list_in`."""

    def __init__(self, dump: Dump, config: Config) -> None:
        self._dump, self.config, self.namespace, self.read_in = dump, config, "", [""]
        self.notes = [
            f"the dump has no {kinds[0].plural}, so {meaning}"
            for meaning, kinds in _WORTH_A_NOTE.items()
            if not any(map(dump.of, kinds))
        ]
        with_pods = {key.namespace for key in dump.of(resources.PODS)}
        if len(with_pods) == 1 < len(dump.of(resources.NAMESPACES)):
            self.notes.append(f"the dump has pods only in {min(with_pods)}: was it made with -A?")

    async def get(self, codec: Codec[T], namespace: str, name: str) -> T | None:
        found = self._kind(codec.resource).get(ObjectKey(namespace, name))
        return codec.decode(found)[2] if found else None

    async def list_in(
        self,
        namespace: str,
        codec: Codec[T],
        selector: Selector | None = None,
        keep: Callable[[ObjectKey, T], bool] = lambda key, item: True,
    ) -> AsyncIterator[T]:
        for key, found in sorted(self._kind(codec.resource).items()):
            if namespace in ("", key.namespace) and _matches(selector, found):
                item = codec.decode(found)[2]
                if item is not None and keep(key, item):
                    yield item

    def _kind(self, resource: Resource) -> dict[ObjectKey, bytes]:
        """A webhook must not be called down merely because the dump leaves out its endpoints."""
        if resource is resources.ENDPOINT_SLICES and not self._dump.of(resource):
            raise UnreadableError(f"the dump has no {resource.plural}")
        return self._dump.of(resource)


def _matches(selector: Selector | None, found: bytes) -> bool:
    return selector is None or selector.matches(parse(found, MetadataOnly).metadata.labels or {})
