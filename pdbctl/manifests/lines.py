"""Finding the line of a field by parsing again, so that good input pays nothing for it."""

from collections.abc import Iterator
from typing import Any

import yaml

from pdbctl.manifests.yaml_values import Loader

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


def _child(events: Iterator[Any], parent: Any, step: str | int) -> Any:
    if not isinstance(parent, yaml.CollectionStartEvent):
        return None
    for number, event in enumerate(events):
        if isinstance(event, yaml.CollectionEndEvent):
            break
        name = number
        if isinstance(parent, yaml.MappingStartEvent):
            name, event = getattr(event, "value", -1), next(events)
        if name == step:
            return event
        depth = int(isinstance(event, yaml.CollectionStartEvent))
        while depth:
            inner = next(events)
            depth += isinstance(inner, yaml.CollectionStartEvent)
            depth -= isinstance(inner, yaml.CollectionEndEvent)
    return None
