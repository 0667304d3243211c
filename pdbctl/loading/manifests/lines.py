"""Finding the line of a field by parsing again, so that good input pays nothing for it."""

from collections.abc import Iterator
from typing import Any

import yaml

from pdbctl.loading.manifests.yaml_values import Loader

Path = tuple[str | int, ...]


def line_of(source: Any, document: int, path: Path) -> int:
    """Counted from 0. Where the path leads nowhere, it is the line of the last step that exists."""
    events, line = yaml.parse(source, Loader), 0
    try:
        starts = (each for each in events if isinstance(each, yaml.DocumentStartEvent))
        for _ in range(document + 1):
            next(starts)
        node: Any = next(events)
        for step in (*path, None):
            line = node.start_mark.line
            if step is None or (node := _child(events, node, step)) is None:
                break
    except yaml.YAMLError:
        pass  # JSON that is not YAML too
    return int(line)


def item_lines(source: Any) -> list[int]:
    """Of the items of the first document, which is a List."""
    events = yaml.parse(source, Loader)
    try:
        root = next(each for each in events if isinstance(each, yaml.CollectionStartEvent))
        return [it.start_mark.line for _, it in _children(events, _child(events, root, "items"))]
    except yaml.YAMLError:
        return []


def _child(events: Iterator[Any], parent: Any, step: str | int) -> Any:
    return next((event for name, event in _children(events, parent) if name == step), None)


def _children(events: Iterator[Any], parent: Any) -> Iterator[tuple[str | int, Any]]:
    """Each one's name or number, and its first event. Its other events are skipped afterwards."""
    for number, event in enumerate(events) if isinstance(parent, yaml.CollectionStartEvent) else ():
        if isinstance(event, yaml.CollectionEndEvent):
            return
        name = number
        if isinstance(parent, yaml.MappingStartEvent):
            name, event = getattr(event, "value", -1), next(events)
        yield name, event
        depth = int(isinstance(event, yaml.CollectionStartEvent))
        while depth:
            inner = next(events)
            depth += isinstance(inner, yaml.CollectionStartEvent)
            depth -= isinstance(inner, yaml.CollectionEndEvent)
