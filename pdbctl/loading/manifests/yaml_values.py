"""Plain values from libyaml's events, within limits.

PyYAML's own loader has no limit on depth or aliases, and it reads dates, `1:30` and `=` as types
that kubectl leaves as strings.
"""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml
from yaml.constructor import SafeConstructor

from pdbctl.loading.manifests.packed import pack

MAX_DEPTH = 100
MAX_ALIASED_VALUES = 1_000_000
TOO_DEEP = f"nested deeper than the limit of {MAX_DEPTH}"

Loader: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)

_LONGEST_NUMBER = 400  # kubectl also leaves a number that no float can hold as a string
_TAG = "tag:yaml.org,2002:"
_MAY_BE_TYPED = re.compile(r"[-+.0-9][^:\s]*|[a-zA-Z~]{0,5}")
_RESOLVER = yaml.resolver.Resolver()
_CONSTRUCTOR = SafeConstructor()


class _Value(NamedTuple):
    value: Any
    size: int = 1  # with aliases expanded; a long string counts for more
    height: int = 0


def documents(text: bytes) -> Iterator[tuple[Any, list[int]]]:
    """Each with its first line, and then its items' if it is a List, counted from 0.

    Nulls are left out of mappings, since to Kubernetes they mean "not set".
    """
    builder = _Builder(text)
    for event in builder.events:
        if isinstance(event, yaml.DocumentStartEvent):
            builder.anchors.clear()
            first: Any = next(builder.events)
            builder.lines = [first.start_mark.line]
            yield builder.build(first, depth=0).value, builder.lines


class _Builder:
    def __init__(self, text: bytes) -> None:
        self.events = yaml.parse(text, Loader)
        self.anchors: dict[str, _Value] = {}
        self.lines: list[int] = []
        self._aliased = 0

    def build(self, event: Any, depth: int, packs: bool = False) -> _Value:
        kind = type(event)
        if kind is yaml.ScalarEvent:
            built = _Value(_scalar(event), size=1 + len(event.value) // 100)
        elif kind is yaml.AliasEvent:
            return self._alias(event, depth)
        elif depth >= MAX_DEPTH:
            raise _error(event, TOO_DEEP)
        else:
            built = self._collection(kind is yaml.MappingStartEvent, depth + 1, packs)
        if event.anchor:
            self.anchors[event.anchor] = built
        return built

    def _alias(self, event: Any, depth: int) -> _Value:
        if (target := self.anchors.get(event.anchor)) is None:
            raise _error(event, f"*{event.anchor} names no finished anchor in this document")
        self._aliased += target.size
        if self._aliased > MAX_ALIASED_VALUES:
            raise _error(event, f"aliases expand past the limit of {MAX_ALIASED_VALUES:,} values")
        if depth + target.height > MAX_DEPTH:
            raise _error(event, TOO_DEEP)
        return target

    def _collection(self, is_mapping: bool, depth: int, packs: bool) -> _Value:
        mapping: dict[str, Any] = {}
        sequence = []
        size, height = 1, 0
        event: Any
        for event in self.events:
            if isinstance(event, yaml.CollectionEndEvent):
                break
            child = self.build(event, depth)
            if is_mapping:
                key = child.value
                child = self.build(next(self.events), depth, packs=(depth, key) == (1, "items"))
                _set(mapping, key, child.value, event)
            elif packs:
                sequence.append(pack(child.value))
                self.lines.append(event.start_mark.line)
            else:
                sequence.append(child.value)
            size += child.size
            height = max(height, child.height)
        return _Value(mapping if is_mapping else sequence, size, height + 1)


def _set(mapping: dict[str, Any], key: Any, value: Any, event: Any) -> None:
    if isinstance(key, dict | list):
        raise _error(event, "a key must be a plain value")
    if key == "<<":
        # As in kubectl, a merge overwrites the keys above it, and the first of several wins.
        for merged in reversed(value) if isinstance(value, list) else [value]:
            if not isinstance(merged, dict):
                raise _error(event, "<< takes a mapping, or a list of them")
            mapping.update(merged)
        return
    name = str(key).lower() if isinstance(key, bool) else str(key)
    if value is None:
        mapping.pop(name, None)
    else:
        mapping[name] = value


def _scalar(event: Any) -> Any:
    text, tag = event.value, event.tag
    if tag is None:
        if not (event.implicit[0] and _MAY_BE_TYPED.fullmatch(text)):
            return text
        tag = _RESOLVER.resolve(yaml.ScalarNode, text, event.implicit)  # type: ignore[no-untyped-call]
    if (
        tag.removeprefix(_TAG) not in ("null", "bool", "int", "float")
        or len(text) > _LONGEST_NUMBER
    ):
        return text
    try:
        value = SafeConstructor.yaml_constructors[tag](_CONSTRUCTOR, yaml.ScalarNode(tag, text))
    except (ValueError, LookupError):
        return text
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _error(event: Any, problem: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)
