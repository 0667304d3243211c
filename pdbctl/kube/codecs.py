"""Decoding each kind of object. One that cannot be decoded is unknown, never absent."""

import dataclasses
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from sys import intern
from typing import Any, Generic, TypeVar

import msgspec
import structlog

from pdbctl.kube import convert, details, resources, wire
from pdbctl.kube.errors import UnreadableError
from pdbctl.kube.resources import Resource
from pdbctl.model import objects
from pdbctl.model.objects import Budget, BudgetSpec, Kind, ObjectKey, Pod, Workload, WorkloadKey
from pdbctl.model.selectors import Selector
from pdbctl.policy.config import Config

T = TypeVar("T")
W = TypeVar("W")
Json = bytes | bytearray | msgspec.Raw
_LARGEST_ECHO = 4096
_UNDECODABLE = "it could not be decoded"

log = structlog.get_logger()


def parse(data: Json, shape: type[W]) -> W:
    try:
        return msgspec.json.decode(data, type=shape)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise UnreadableError(
            f"cannot decode the API server's answer: {str(error)[:300]}"
        ) from None


def _try_parse(data: Json, shape: type[W]) -> W | None:
    with suppress(UnreadableError):
        return parse(data, shape)
    return None


@dataclass(frozen=True, eq=False)
class Codec(Generic[T]):
    resource: Resource
    shape: type[Any]
    from_wire: Callable[[Any], T]
    stand_in: Callable[[wire.Identity, Json], T]  # for an object that cannot be decoded
    look_again: Callable[[T, wire.Metadata, details.Load], T] | None = None
    page_size: int = 200

    def decode_echo(self, data: Json) -> tuple[ObjectKey, int, T]:
        """What we write comes back twice, in the reply and on the watch, and is decoded once."""
        if self.resource is resources.BUDGETS and len(data) < _LARGEST_ECHO:
            return _decode_once(self, bytes(data).rstrip())
        return self.decode(data)

    def decode(self, data: Json) -> tuple[ObjectKey, int, T]:
        """The object's key, its version, and the object."""
        try:
            decoded = parse(data, self.shape)
            meta, item = decoded.metadata, self.from_wire(decoded)
            item = (
                self.look_again(item, meta, partial(_try_parse, data)) if self.look_again else item
            )
        except UnreadableError as error:
            meta = parse(data, wire.Identified).metadata
            item = self.stand_in(meta, data)
            about = {"kind": self.resource.kind, "namespace": meta.namespace, "name": meta.name}
            log.warning("object_unreadable", **about, error=str(error))
        return ObjectKey(intern(meta.namespace), intern(meta.name)), convert.version(meta), item


@lru_cache(maxsize=64)
def _decode_once(codec: Codec[T], data: bytes) -> tuple[ObjectKey, int, T]:
    return codec.decode(data)


def _unreadable_budget(meta: wire.Identity, data: Json) -> Budget:
    try:
        selector = convert.wider_selector(parse(data, wire.WithSelector).spec.selector)
    except UnreadableError:
        selector = Selector()  # it may select anything
    version = convert.version(meta)
    return Budget(
        meta.namespace, meta.name, BudgetSpec(selector), version=version, unreadable=_UNDECODABLE
    )


def _unreadable_namespace(meta: wire.Identity, _: Json) -> objects.Namespace:
    return objects.Namespace(meta.name, unreadable=_UNDECODABLE)


BUDGETS = Codec(resources.BUDGETS, wire.Budget, convert.budget, _unreadable_budget)
PODS = Codec(
    resources.PODS,
    wire.Pod,
    convert.pod,
    lambda meta, _: Pod(meta.namespace, meta.name, unreadable=_UNDECODABLE),
)
DETAILED_BUDGETS = dataclasses.replace(BUDGETS, look_again=details.of_budget)
MINIMUMS = Codec(resources.AUTOSCALERS, wire.Autoscaler, convert.minimum, lambda *_: None)
CLAIM_IS_SHARED = Codec(resources.CLAIMS, wire.Claim, convert.is_shared, lambda *_: False)
NODES = Codec(resources.NODES, wire.Node, convert.node, lambda meta, _: objects.Node(meta.name))


def namespaces(config: Config) -> Codec[objects.Namespace]:
    from_wire = partial(convert.namespace, config=config)
    return Codec(resources.NAMESPACES, wire.Namespace, from_wire, _unreadable_namespace)


def workloads(kind: Kind, config: Config) -> Codec[Workload]:
    return Codec(
        resources.WORKLOADS[kind],
        wire.Workload,
        lambda source: convert.workload(source, kind, config),
        lambda meta, _: Workload(
            WorkloadKey(meta.namespace, kind, meta.name), unreadable=_UNDECODABLE
        ),
        partial(details.of_workload, config=config) if config.reads_rolling else None,
    )
