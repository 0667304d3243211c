"""A dump of a cluster, from `pdbctl dump` or kubectl, with any manifests that come with it.

An object is *live* if it came from a cluster, and otherwise it is a manifest. A manifest overrides
the live object of its name, whichever is read first, except for a claim. Two workloads, PDBs or
autoscalers of one name must otherwise agree, so those wait in `definitions` until all is read.

Then amendments.py applies the manifests, and dump_reads.py serves the result as a cluster would.
"""

import re
from collections import Counter, defaultdict

import msgspec

from pdbctl.errors import UserError
from pdbctl.kube.decoding.codecs import parse
from pdbctl.kube.decoding.wire import Identified, MetadataOnly
from pdbctl.kube.transport import resources
from pdbctl.kube.transport.errors import UnreadableError
from pdbctl.kube.transport.resources import Resource
from pdbctl.loading import amendments, autoscalers
from pdbctl.loading.dumping import contents
from pdbctl.loading.manifests import documents
from pdbctl.loading.manifests.definitions import Definitions, Name, is_live
from pdbctl.loading.manifests.documents import Document
from pdbctl.loading.manifests.files import Text
from pdbctl.loading.manifests.kinds import (
    PRIORITY_CLASS,
    PriorityClass,
    is_a_scaled_object,
    lasting_pods,
    makes_other_pods,
)
from pdbctl.loading.manifests.lists import objects_in
from pdbctl.loading.manifests.skipping import LONGEST_KIND, may_hide_a_workload
from pdbctl.loading.rights import CLUSTER_SCOPED
from pdbctl.model.objects import ObjectKey
from pdbctl.model.values import parse_time

_RESOURCES = {
    (resource.api_version.rpartition("/")[0], resource.kind): resource
    for resource in (*contents.SHAPES, resources.CONFIG_MAPS)
}
# The kinds for which two different definitions are a conflict, each with where it is stored.
MUST_AGREE = {
    resource.kind: resource
    for resource in (*resources.WORKLOADS.values(), resources.BUDGETS, resources.AUTOSCALERS)
}
MUST_AGREE[autoscalers.SCALED_OBJECT] = resources.AUTOSCALERS

# These times show when the dump was made. A deletionTimestamp does not: it may lie in the future.
_PAST_TIME = re.compile(rb'"(?:creationTimestamp|last(?:Transition|Heartbeat)Time)":"([^"]+)"')


class Dump:
    """A dump's objects, kept as JSON so that they are decoded just as the API server's are.

    Manifests that come with it count as applied. `namespace` is for those that name none.
    """

    def __init__(self, texts: list[Text], namespace: str | None = None) -> None:
        self._files = ", ".join(text.file for text in texts)
        self._namespace = namespace or "default"
        self._objects = defaultdict[Resource, dict[ObjectKey, bytes]](dict)
        self._from_manifests: set[tuple[Resource, ObjectKey]] = set()
        self._with_live_objects: set[Resource] = set()
        self._latest_time = b""
        self._listed: set[str] = set()  # the resources that `pdbctl dump` says it listed
        self.definitions = Definitions[bytes]()
        self.other_controllers: dict[Name, Document] = {}  # manifests of Jobs and the like
        self.settings_from: ObjectKey | None = None
        self.priorities: dict[str, int] = {}  # of its PriorityClasses, by name
        self.skipped: Counter[str] = Counter()  # manifests, by kind
        for text in texts:
            for document in documents.parse(text):
                for item in objects_in(document):
                    self._add(item)
                self._read_heading(document)
        for name, definition in self.definitions.winners().items():
            self._put(name, definition.value)
        self.amended = self.definitions.manifests if self.is_of_a_cluster else {}
        if not self.is_of_a_cluster:
            self.other_controllers.clear()
        self._apply_manifests()

    @property
    def is_of_a_cluster(self) -> bool:
        return {resources.NODES, resources.PODS} <= self._with_live_objects

    @property
    def is_whole(self) -> bool:
        """Whether `pdbctl dump` made it, which leaves out no kind and no namespace."""
        return bool(self._listed)

    @property
    def made_at(self) -> float | None:
        """The latest time in the dump, which is close since a kubelet reports every 5 minutes."""
        return parse_time(self._latest_time.decode())

    def of(self, resource: Resource) -> dict[ObjectKey, bytes]:
        return self._objects[resource]

    def covers(self, resource: Resource) -> bool:
        """Whether it has objects of that resource, or shows that the cluster had none."""
        return bool(self.of(resource)) or str(resource) in self._listed

    def lists(self, resource: Resource) -> bool:
        """Whether `pdbctl dump` looked for all that pdbctl reads of that resource."""
        return str(resource) in self._listed

    def require_nodes_and_pods(self) -> None:
        for resource in (resources.NODES, resources.PODS):
            if not self.covers(resource):
                raise UserError(
                    f"there are no {resource.plural} in {self._files}; `pdbctl dump` makes a dump"
                )

    def _read_heading(self, document: Document) -> None:
        """Reads what `pdbctl dump` says of its List, in the List's annotations."""
        metadata = document.value.get("metadata")
        try:
            heading = msgspec.convert({"metadata": metadata}, MetadataOnly).metadata
        except msgspec.ValidationError:
            return
        annotations = heading.annotations or {}
        if contents.LISTED not in annotations:
            return
        self._listed.update(annotations[contents.LISTED].split(","))
        self._with_live_objects.update((resources.NODES, resources.PODS))
        self._latest_time = max(self._latest_time, (heading.creation_timestamp or "").encode())
        namespace, _, name = annotations.get(contents.SETTINGS_FROM, "").partition("/")
        if name:
            self.settings_from = ObjectKey(namespace, name)

    def _add(self, document: Document) -> None:
        group = document.group
        kind = document.kind
        if (group, kind) == PRIORITY_CLASS:
            self._add_priority_class(document)
        is_a_manifest = not is_live(document)
        is_another_controller = is_a_manifest and makes_other_pods(group, kind)
        if is_another_controller:
            key, _ = self._encoded(document, resources.PODS)
            self.other_controllers[Name(key.namespace, kind, key.name)] = document
        if is_a_scaled_object(document):
            self._keep(document, resources.AUTOSCALERS)
        elif (group, kind) in _RESOURCES:
            self._keep(document, _RESOURCES[group, kind])
        elif is_a_manifest and not is_another_controller and may_hide_a_workload(group, kind):
            self.skipped[kind[:LONGEST_KIND]] += 1

    def _keep(self, document: Document, resource: Resource) -> None:
        key, encoded = self._encoded(document, resource)
        self._latest_time = max([self._latest_time, *_PAST_TIME.findall(encoded)])
        if resource.kind in MUST_AGREE:
            if not key.name:
                raise document.error(("metadata",), "metadata.name is missing")
            self.definitions.add(Name(key.namespace, document.kind, key.name), encoded, document)
        elif is_live(document):
            self._with_live_objects.add(resource)
            if (resource, key) not in self._from_manifests:
                self._objects[resource][key] = encoded
        elif resource is resources.CLAIMS:
            # A live claim wins over its manifest, since only the live one names its volume.
            self._objects[resource].setdefault(key, encoded)
        else:
            self._from_manifests.add((resource, key))
            self._objects[resource][key] = encoded

    def _add_priority_class(self, document: Document) -> None:
        try:
            priority_class = msgspec.convert(document.value, PriorityClass)
        except msgspec.ValidationError as error:
            raise document.error((), str(error)) from None
        self.priorities[priority_class.metadata.name] = priority_class.value

    def _encoded(self, document: Document, resource: Resource) -> tuple[ObjectKey, bytes]:
        """The object's key and JSON. It first fills in the namespace, in the document itself."""
        metadata = document.value.get("metadata")
        if isinstance(metadata, dict):
            if resource not in (resources.BUDGETS, resources.NODES):
                metadata.pop("managedFields", None)  # it is large, and is not read
            if resource not in CLUSTER_SCOPED:
                given = metadata.get("namespace") or self._namespace
                metadata["namespace"] = document.text.namespace or given
        encoded = msgspec.json.encode(document.value)
        try:
            identity = parse(encoded, Identified).metadata
        except UnreadableError as error:
            _, _, cause = str(error).partition(": ")
            raise document.error(("metadata",), cause) from None
        return ObjectKey(identity.namespace, identity.name), encoded

    def _put(self, name: Name, encoded: bytes) -> None:
        key = ObjectKey(name.namespace, autoscalers.hpa_name(name.kind, name.name))
        self._objects[MUST_AGREE[name.kind]][key] = encoded

    def _apply_manifests(self) -> None:
        namespaces = {name.namespace for name in (*self.amended, *self.other_controllers)}
        amender = amendments.Amender(self.of(resources.PODS), namespaces)
        for name, manifests in self.amended.items():
            live = self.definitions.live.get(name)
            before = live[0].value if live else None
            self._put(name, amender.applied(name, manifests[0].value, before))
        for name, document in self.other_controllers.items():
            amender.add_other_pods(name, document.api_version, *lasting_pods(document))
        amender.start_added_pods(self.of(resources.NODES).values(), self.priorities)
