"""Cutting an object down to the fields that some shapes read. Nothing is kept unless it is named.

A *shape* is a type that some command decodes the object to. The shapes take every annotation and
every condition's message, and those may hold secrets, so the lists below say which of them stay.
"""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

from msgspec import inspect

from pdbctl.kube.decoding import codecs, node_claims
from pdbctl.kube.decoding.deployments import REVISION
from pdbctl.model import ownership, surge
from pdbctl.platforms import autoscalers
from pdbctl.policy.annotations import PEER_NON_READY_TTL

_VALUE_IS_READ = {
    PEER_NON_READY_TTL,
    ownership.PEER_NON_READY_SINCE,
    surge.DO_NOT_DISRUPT,
    autoscalers.SAFE_TO_EVICT,
    autoscalers.EXPENDABLE_VOLUMES,
    *(key.lower() for key in autoscalers.NODE_ANNOTATIONS),
    node_claims.DEADLINE,
    REVISION,
}
_VALUE_IS_READ_ON_A_PDB = _VALUE_IS_READ | {
    "meta.helm.sh/release-name",
    "argocd.argoproj.io/instance",
    "argocd.argoproj.io/tracking-id",
}
_ONLY_THE_KEY_IS_READ = {
    "kubectl.kubernetes.io/last-applied-configuration",
    "kubernetes.io/config.mirror",
    "helm.sh/hook",
}
_REASONS_WHOSE_MESSAGE_IS_READ = ("Unschedulable", "SyncFailed")
_WITHHELD = "(a dump leaves this message out)"


class Outline:
    """The fields that some shapes read at one place in an object, each with its own outline."""

    def __init__(self, types: Iterable[inspect.Type], read_annotations: set[str]) -> None:
        self._read_annotations = read_annotations
        self._keeps_a_scalar = False
        fields: dict[str, list[inspect.Type]] = {}
        items: list[inspect.Type] = []
        values: list[inspect.Type] = []
        for option in _alternatives(types):
            if isinstance(option, inspect.StructType):
                for field in option.fields:
                    fields.setdefault(field.encode_name, []).append(field.type)
            elif isinstance(option, inspect.CollectionType):
                items.append(option.item_type)
            elif isinstance(option, inspect.DictType):
                values.append(option.value_type)
            elif not isinstance(option, inspect.NoneType):
                self._keeps_a_scalar = True
        self._fields = {
            name: Outline(types_there, read_annotations) for name, types_there in fields.items()
        }
        self._items = Outline(items, read_annotations) if items else None
        self._values = Outline(values, read_annotations) if values else None

    @classmethod
    def of(cls, shapes: Collection[type]) -> "Outline":
        read = _VALUE_IS_READ_ON_A_PDB if codecs.BUDGETS.shape in shapes else _VALUE_IS_READ
        return cls(map(inspect.type_info, shapes), read)

    def trim(self, value: Any) -> Any:
        """The value with only what is read. One of the wrong type is emptied, and stays wrong."""
        if isinstance(value, dict):
            return self._trim_mapping(value)
        if isinstance(value, list):
            items = self._items or _NOTHING
            return [items.trim(item) for item in value]
        if isinstance(value, str) and not self._keeps_a_scalar:
            return ""
        return value

    def _trim_mapping(self, mapping: dict[str, Any]) -> dict[str, Any]:
        kept: dict[str, Any] = {}
        for key, value in mapping.items():
            outline = self._fields.get(key, self._values)
            if outline is None:
                continue
            if key == "annotations" and key in self._fields:
                kept[key] = _annotations(value, self._read_annotations)
            elif key == "message" and key in self._fields:
                kept[key] = _message(mapping)
            else:
                kept[key] = outline.trim(value)
        return kept


def _alternatives(types: Iterable[inspect.Type]) -> Iterator[inspect.Type]:
    """The plain types among these, with unions and annotated types unwrapped."""
    for option in types:
        if isinstance(option, inspect.UnionType):
            yield from _alternatives(option.types)
        elif isinstance(option, inspect.Metadata):
            yield from _alternatives([option.type])
        else:
            yield option


_NOTHING = Outline([], set())


def _annotations(annotations: object, read: set[str]) -> dict[str, object]:
    if not isinstance(annotations, dict):
        return {}
    kept = {}
    for key, value in annotations.items():
        if key.lower().startswith(ownership.PREFIX) or key.lower() in read:
            kept[key] = value
        elif key in _ONLY_THE_KEY_IS_READ:
            kept[key] = ""
    return kept


def _message(condition: dict[str, Any]) -> str:
    """The condition's message, if it is read.

    A ReplicaFailure's message may quote the pod's spec, so only a quota's refusal is kept.
    """
    message = str(condition["message"])
    if condition.get("reason") in _REASONS_WHOSE_MESSAGE_IS_READ:
        return message
    if condition.get("type") != "ReplicaFailure":
        return ""
    if "exceeded quota: " in message or "failed quota: " in message:
        return message
    return _WITHHELD  # An empty message would be read as no failure.
