"""Plain values from libyaml's events, within limits.

PyYAML's own loader has no limit on depth or aliases, and it reads dates, `1:30` and `=` as types
that kubectl leaves as strings.

An alias shares its anchor's value, so a small file can stand for a huge one. Each value therefore
carries the size and height that it would have if written out, and the limits apply to those.
"""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml
from yaml.constructor import SafeConstructor

MAX_DEPTH = 100
MAX_ALIASED_VALUES = 1_000_000
TOO_DEEP = f"nested deeper than the limit of {MAX_DEPTH}"

Loader: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)

_LONGEST_NUMBER = 400  # kubectl also leaves a number that no float can hold as a string
_CHARACTERS_IN_A_VALUE = 100  # each so many of a string count as one more value towards the limit
_TYPES = ("null", "bool", "int", "float")
_TAG = "tag:yaml.org,2002:"
# Only what starts like a number and has no colon, or is a short word such as `false`, may be typed.
_MAY_BE_TYPED = re.compile(r"[-+.0-9][^:\s]*|[a-zA-Z~]{0,5}")
_RESOLVER = yaml.resolver.Resolver()
_CONSTRUCTOR = SafeConstructor()


class _Value(NamedTuple):
    value: Any
    size: int = 1  # with aliases expanded; a long string counts for more
    height: int = 0  # how many levels of collections it has


def documents(text: bytes) -> Iterator[tuple[Any, list[int]]]:
    """Yields each value with its lines, counted from 0: its first, then those of a List's items.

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
        self._aliased_values = 0

    def build(self, event: Any, depth: int, *, is_items: bool = False) -> _Value:
        """The value that begins at `event`. `is_items` keeps the lines of a List's items."""
        kind = type(event)
        if kind is yaml.ScalarEvent:
            built = _Value(_scalar(event), size=1 + len(event.value) // _CHARACTERS_IN_A_VALUE)
        elif kind is yaml.AliasEvent:
            return self._alias(event, depth)
        elif depth >= MAX_DEPTH:
            raise _error(event, TOO_DEEP)
        elif kind is yaml.MappingStartEvent:
            built = self._mapping(depth + 1)
        else:
            built = self._sequence(depth + 1, is_items=is_items)
        if event.anchor:
            self.anchors[event.anchor] = built
        return built

    def _alias(self, event: Any, depth: int) -> _Value:
        if (target := self.anchors.get(event.anchor)) is None:
            raise _error(event, f"*{event.anchor} names no finished anchor in this document")
        self._aliased_values += target.size
        if self._aliased_values > MAX_ALIASED_VALUES:
            raise _error(event, f"aliases expand past the limit of {MAX_ALIASED_VALUES:,} values")
        if depth + target.height > MAX_DEPTH:
            raise _error(event, TOO_DEEP)
        return target

    def _mapping(self, depth: int) -> _Value:
        mapping: dict[str, Any] = {}
        size = 1
        height = 0
        for event in self._until_the_end_of_the_collection():
            key = self.build(event, depth).value
            is_items = depth == 1 and key == "items"
            child = self.build(next(self.events), depth, is_items=is_items)
            _set(mapping, key, child.value, event)
            size += child.size
            height = max(height, child.height)
        return _Value(mapping, size, height + 1)

    def _sequence(self, depth: int, *, is_items: bool) -> _Value:
        sequence = []
        size = 1
        height = 0
        for event in self._until_the_end_of_the_collection():
            child = self.build(event, depth)
            sequence.append(child.value)
            if is_items:
                self.lines.append(event.start_mark.line)
            size += child.size
            height = max(height, child.height)
        return _Value(sequence, size, height + 1)

    def _until_the_end_of_the_collection(self) -> Iterator[Any]:
        for event in self.events:
            if isinstance(event, yaml.CollectionEndEvent):
                return
            yield event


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
    text = event.value
    tag = event.tag
    if tag is None:
        is_unquoted = event.implicit[0]
        if not (is_unquoted and _MAY_BE_TYPED.fullmatch(text)):
            return text
        tag = _RESOLVER.resolve(yaml.ScalarNode, text, event.implicit)  # type: ignore[no-untyped-call]
    if tag.removeprefix(_TAG) not in _TYPES or len(text) > _LONGEST_NUMBER:
        return text
    try:
        value = SafeConstructor.yaml_constructors[tag](_CONSTRUCTOR, yaml.ScalarNode(tag, text))
    except (ValueError, LookupError):
        return text
    # kubectl sends 2.0 as 2, so it is valid where an integer is wanted.
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _error(event: Any, problem: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)
