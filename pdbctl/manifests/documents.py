"""From text to documents that can say on which line a field of theirs is."""

import itertools
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import yaml

from pdbctl.manifests import yaml_values
from pdbctl.manifests.files import ManifestError, Text

Path = tuple[str | int, ...]

_NOT_SPACE = re.compile(r"\S")


@dataclass(frozen=True)
class Document:
    value: Any
    text: Text
    position: int  # its number in a YAML stream, or its offset in a JSON one
    json_end: int | None = None
    path: Path = ()  # of an item in a List

    def item(self, number: int) -> "Document":
        return replace(self, value=self.value["items"][number], path=(*self.path, "items", number))

    def error(self, path: Path, cause: str) -> ManifestError:
        return _error(self.text, self._line_of((*self.path, *path)), cause)

    def _line_of(self, path: Path) -> int:
        """Parses again, so that good input pays nothing for line numbers."""
        source, number, first_line = self.text.content, self.position, 1
        if self.json_end is not None:
            first_line += source.count("\n", 0, self.position)
            source, number = source[self.position : self.json_end].replace("\t", " "), 0
        try:
            nodes = yaml.compose_all(source, yaml_values.Loader)
            node = next(itertools.islice(nodes, number, None))
        except yaml.YAMLError:
            return first_line
        for step in path:
            if isinstance(node, yaml.MappingNode):
                node = {key.value: value for key, value in node.value}.get(step, node)
            elif isinstance(node, yaml.SequenceNode) and isinstance(step, int):
                node = node.value[step]
        return first_line + int(node.start_mark.line)


def parse(text: Text) -> Iterator[Document]:
    if re.match(r'\s*\{\s*"', text.content):
        try:
            yield from list(_json_stream(text))
            return
        except json.JSONDecodeError as error:
            # It may be YAML that starts like JSON. If not, JSON's complaint is the useful one.
            try:
                yield from list(_yaml_stream(text))
            except ManifestError:
                raise _error(text, error.lineno, f"not valid JSON: {error.msg}") from None
    else:
        yield from _yaml_stream(text)


def _yaml_stream(text: Text) -> Iterator[Document]:
    try:
        for number, value in enumerate(yaml_values.documents(text.content)):
            if value is not None:
                yield Document(value, text, number)
    except yaml.MarkedYAMLError as error:
        marks = [mark.line + 1 for mark in (error.problem_mark, error.context_mark) if mark]
        cause = " ".join(filter(None, (error.problem, error.context)))
        if "maximum nesting" in cause:  # libyaml's own, higher limit: its scanner runs ahead
            cause = yaml_values.TOO_DEEP
        raise _error(text, marks[0], cause, began_on=marks[-1]) from None
    except yaml.reader.ReaderError as error:
        line = text.content.encode().count(b"\n", 0, error.position) + 1
        raise _error(text, line, error.reason) from None


def _json_stream(text: Text) -> Iterator[Document]:
    decoder, end = json.JSONDecoder(), 0
    while found := _NOT_SPACE.search(text.content, end):
        try:
            value, end = decoder.raw_decode(text.content, found.start())
            value = _as_yaml_gives_it(value, depth=0)
        except json.JSONDecodeError:
            raise
        except (RecursionError, ValueError) as error:
            line = text.content.count("\n", 0, found.start()) + 1
            too_deep = isinstance(error, RecursionError)
            cause = yaml_values.TOO_DEEP if too_deep else "a number is too long"
            raise ManifestError(text.file, line, cause) from None
        yield Document(value, text, found.start(), end)


def _as_yaml_gives_it(value: Any, depth: int) -> Any:
    if isinstance(value, str):
        # Half of a surrogate pair is legal in JSON, but can't be printed.
        return value if value.isascii() else value.encode(errors="replace").decode()
    if not isinstance(value, dict | list):
        return int(value) if isinstance(value, float) and value.is_integer() else value
    if depth >= yaml_values.MAX_DEPTH:
        raise RecursionError
    if isinstance(value, list):
        return [_as_yaml_gives_it(item, depth + 1) for item in value]
    return {
        _as_yaml_gives_it(key, depth): _as_yaml_gives_it(item, depth + 1)
        for key, item in value.items()
        if item is not None
    }


def _error(text: Text, line: int, cause: str, began_on: int | None = None) -> ManifestError:
    """Names the two commonest mistakes, for which the parser's own words are no help."""
    wanted = {line, began_on or line}
    lines = itertools.islice(re.finditer(r"^.*$", text.content, re.MULTILINE), max(wanted))
    for number, match in enumerate(lines, 1):
        if number in wanted and "{{" in match[0] and "limit" not in cause:
            cause = "this looks like an unrendered Helm template; pipe `helm template` into `-f -`"
            return ManifestError(text.file, number, cause)
        if number == line and re.match(r" *\t", match[0]) and began_on is not None:
            return ManifestError(text.file, number, "a tab in the indentation; YAML needs spaces")
    return ManifestError(text.file, line, cause)
