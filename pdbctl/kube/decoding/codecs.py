"""Decoding each kind of object. One that cannot be decoded is unknown, never absent."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from sys import intern
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec
import structlog

from pdbctl.kube.decoding import (
    convert,
    deployments,
    fields,
    jobs,
    pods,
    services,
    sharing,
    webhooks,
    wire,
)
from pdbctl.kube.transport import resources
from pdbctl.kube.transport.errors import UnreadableError
from pdbctl.kube.transport.resources import Resource
from pdbctl.model import objects
from pdbctl.model.objects import Budget, Kind, Node, ObjectKey, Pod, Workload, WorkloadKey
from pdbctl.model.selectors import Selector
from pdbctl.policy.config import Config

T = TypeVar("T")
W = TypeVar("W")
Json = bytes | bytearray | msgspec.Raw
_LARGEST_ECHO = 4096  # in bytes; it bounds the memory that the cache of echoes holds
_LONGEST_CAUSE = 300
NODES_PER_PAGE = 50  # a Node lists its images, which makes it far larger than other objects
UNDECODABLE = "it could not be decoded"

log = structlog.get_logger()


def parse(data: Json, shape: type[W]) -> W:
    try:
        return msgspec.json.decode(data, type=shape)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        cause = str(error)[:_LONGEST_CAUSE]
        raise UnreadableError(f"cannot decode the API server's answer: {cause}") from None


class Decoded(NamedTuple, Generic[T]):
    key: ObjectKey
    version: int  # the object's resourceVersion
    item: T


@dataclass(frozen=True, eq=False)
class Codec(Generic[T]):
    """Decodes one resource's JSON to `shape`, and converts that to the model's type."""

    resource: Resource
    shape: type[Any]
    convert: Callable[[Any], T]
    stand_in: Callable[[wire.Identity, Json], T]  # for an object that cannot be decoded
    refine: Callable[[T, Json], T] = lambda item, data: item  # a last step, which sees the JSON
    page_size: int = 200
    narrow_shape: type[Any] | None = None  # for an object that does not fit `shape`

    def decode_echo(self, data: Json) -> Decoded[T]:
        """As `decode`, but cached for PDBs, since a write comes back in a reply and a watch."""
        if self.resource is resources.BUDGETS and len(data) < _LARGEST_ECHO:
            return _decode_once(self, bytes(data).rstrip())
        return self.decode(data)

    def decode(self, data: Json) -> Decoded[T]:
        """Raises `UnreadableError` only if not even the object's name can be read."""
        try:
            source = self._parse(data)
            meta = source.metadata
            item = self.refine(self.convert(source), data)
        except UnreadableError as error:
            meta = parse(data, wire.Identified).metadata
            item = self.stand_in(meta, data)
            log.warning(
                "object_unreadable",
                kind=self.resource.kind,
                namespace=meta.namespace,
                name=meta.name,
                error=str(error),
            )
        key = ObjectKey(intern(meta.namespace), intern(meta.name))
        return Decoded(key, fields.version(meta), item)

    def _parse(self, data: Json) -> Any:
        try:
            return parse(data, self.shape)
        except UnreadableError:
            if self.narrow_shape is None:
                raise
        return parse(data, self.narrow_shape)


@lru_cache(maxsize=64)
def _decode_once(codec: Codec[T], data: bytes) -> Decoded[T]:
    return codec.decode(data)


def _unreadable_budget(meta: wire.Identity, data: Json) -> Budget:
    try:
        selector = sharing.wider_selector(parse(data, wire.WithSelector).spec.selector)
    except UnreadableError:
        selector = Selector()  # it may select anything
    spec = objects.BudgetSpec(selector)
    version = fields.version(meta)
    return Budget(meta.namespace, meta.name, spec, version=version, unreadable=UNDECODABLE)


def _unreadable_pod(meta: wire.Identity, _: Json) -> Pod:
    return Pod(meta.namespace, meta.name, unreadable=UNDECODABLE)


# Each has its resource, its shape, its conversion, and what stands in for an unreadable object.
BUDGETS = Codec(resources.BUDGETS, wire.Budget, convert.budget, _unreadable_budget)
PODS = Codec(resources.PODS, pods.WirePod, pods.pod, _unreadable_pod)
POD_METADATA = Codec(resources.PODS, wire.MetadataOnly, pods.metadata, _unreadable_pod)
MIN_REPLICAS = Codec(resources.AUTOSCALERS, wire.Autoscaler, convert.min_replicas, lambda *_: None)
CLAIM_IS_SHARED = Codec(resources.CLAIMS, wire.Claim, convert.is_shared, lambda *_: False)
NODES = Codec(
    resources.NODES,
    wire.Node,
    convert.node,
    lambda meta, _: Node(meta.name),
    page_size=NODES_PER_PAGE,
)
REPLICA_SETS = Codec(
    resources.REPLICA_SETS, deployments.WireDeployment, deployments.replica_set, lambda *_: None
)
EVICTION_WEBHOOKS = [
    Codec(
        resource,
        webhooks.Configuration,
        partial(webhooks.on_evictions, resource.kind),
        lambda *_: None,
    )
    for resource in resources.WEBHOOK_CONFIGURATIONS
]
HAS_READY_ENDPOINT = Codec(
    resources.ENDPOINT_SLICES, webhooks.EndpointSlice, webhooks.has_ready_endpoint, lambda *_: True
)
IS_EXTERNAL_NAME = Codec(
    resources.SERVICES, webhooks.Service, webhooks.is_external_name, lambda *_: True
)
SERVICES_BY_HASH = Codec(
    resources.SERVICES, services.WireService, services.if_by_hash, lambda *_: None
)
NAMESPACE_LABELS = Codec(
    resources.NAMESPACES,
    wire.MetadataOnly,
    lambda namespace: namespace.metadata.labels or {},
    lambda *_: {},
)
JOB_IS_ON_LAST_TRY = Codec(resources.JOBS, jobs.Job, jobs.is_on_last_try, lambda *_: False)


def namespaces(config: Config) -> Codec[objects.Namespace]:
    def unreadable(meta: wire.Identity, _: Json) -> objects.Namespace:
        return objects.Namespace(meta.name, unreadable=UNDECODABLE)

    converter = partial(convert.namespace, config=config)
    return Codec(resources.NAMESPACES, wire.MetadataOnly, converter, unreadable)


def workloads(kind: Kind, config: Config) -> Codec[Workload]:
    """The codec of one kind of workload.

    A workload whose strategy or volumes can't be read does not fit the whole shape. It is decoded
    to the narrow one instead, so it gets no surge, but keeps its PDB.
    """

    def converter(source: wire.Workload) -> Workload:
        workload = convert.workload(source, kind, config)
        if not isinstance(source, deployments.WholeWorkload):
            return workload
        workload = deployments.with_how_pods_are_made(workload, source)
        if kind is Kind.DEPLOYMENT:
            return deployments.deployment(workload, source, config)
        return workload

    def unreadable(meta: wire.Identity, _: Json) -> Workload:
        return Workload(WorkloadKey(meta.namespace, kind, meta.name), unreadable=UNDECODABLE)

    return Codec(
        resources.WORKLOADS[kind],
        shape=deployments.WholeWorkload,
        narrow_shape=wire.Workload,
        convert=converter,
        stand_in=unreadable,
    )
