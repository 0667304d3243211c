"""Finding the line of a field by parsing again, so that good input pays nothing for it."""

from collections.abc import Iterator
from typing import Any

import yaml

from pdbctl.loading.manifests.yaml_values import Loader

Path = tuple[str | int, ...]


def line_of(source: str | bytes, document: int, path: Path) -> int:
    """The path's line, counted from 0, or else the line of its last step that exists."""
    events = yaml.parse(source, Loader)
    line = 0
    try:
        for _ in range(document + 1):
            _skip_to(yaml.DocumentStartEvent, events)
        node: Any = next(events)
        line = node.start_mark.line
        for step in path:
            node = _child(events, node, step)
            if node is None:
                break
            line = node.start_mark.line
    except yaml.YAMLError:
        pass  # Some JSON is not YAML, and then the line so far has to do.
    return line


def item_lines(source: str) -> list[int]:
    """The line of each item of the first document, which is a List. They are counted from 0."""
    events = yaml.parse(source, Loader)
    try:
        root = _skip_to(yaml.CollectionStartEvent, events)
        items = _child(events, root, "items")
        return [item.start_mark.line for _, item in _children(events, items)]
    except yaml.YAMLError:
        return []


def _skip_to(kind: type, events: Iterator[Any]) -> Any:
    return next(event for event in events if isinstance(event, kind))


def _child(events: Iterator[Any], parent: Any, step: str | int) -> Any:
    return next((event for name, event in _children(events, parent) if name == step), None)


def _children(events: Iterator[Any], parent: Any) -> Iterator[tuple[str | int | None, Any]]:
    """Yields each child's key or index, and its first event.

    The events are one shared stream. A caller that stops at a child can read on into it, and
    otherwise the rest of that child is skipped.
    """
    if not isinstance(parent, yaml.CollectionStartEvent):
        return
    for number, event in enumerate(events):
        if isinstance(event, yaml.CollectionEndEvent):
            return
        if isinstance(parent, yaml.MappingStartEvent):
            child = next(events)
            yield getattr(event, "value", None), child  # a key that is an alias has no value
        else:
            child = event
            yield number, child
        if isinstance(child, yaml.CollectionStartEvent):
            _skip_the_collection(events)


def _skip_the_collection(events: Iterator[Any]) -> None:
    depth = 1
    while depth:
        event = next(events)
        if isinstance(event, yaml.CollectionStartEvent):
            depth += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            depth -= 1
