"""From text to documents that can say on which line a field of theirs is.

JSON has a parser of its own, for speed, and its values are then made to match what YAML would give.
Values carry no lines. A `Document` keeps its text and its place there, and only an error parses the
text again to find a field's line. A List's items have their lines noted at once, for reports.
"""

import itertools
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import yaml

from pdbctl.loading.manifests import yaml_values
from pdbctl.loading.manifests.files import ManifestError, Text
from pdbctl.loading.manifests.lines import Path, item_lines, line_of

# Finding the lines of a JSON List's items takes a second, slower parse. In a List of more
# characters than this, each item is given the List's own line.
_WORTH_PARSING_TWICE = 4 * 2**20
_STARTS_LIKE_JSON = re.compile(rb'\s*\{\s*"')
_NOT_SPACE = re.compile(r"\S", re.ASCII)


@dataclass(frozen=True)
class Document:
    value: Any
    text: Text
    position: int  # its number in a YAML stream, or its offset in characters in a JSON one
    lines: Sequence[int]  # where it starts, then where each item of a List does, counted from 0
    is_json: bool = False
    kind: str = ""  # its own, or that which its List implies
    api_version: str = ""
    path: Path = ()  # of an item in a List

    @property
    def group(self) -> str:
        """Empty for the core group, whose `apiVersion` is only a version."""
        group, _, _ = self.api_version.rpartition("/")
        return group

    def item(self, number: int) -> "Document":
        value = self.value["items"][number]
        has_its_line = number + 1 < len(self.lines)
        line = self.lines[number + 1] if has_its_line else self.lines[0]
        return replace(self, value=value, lines=[line], path=(*self.path, "items", number))

    def error(self, path: Path, cause: str) -> ManifestError:
        path = (*self.path, *path)
        if not self.is_json:
            return _error(self.text, 1 + line_of(self.text.content, self.position, path), cause)
        source = self.text.content.decode()
        first_line = 1 + source.count("\n", 0, self.position)
        as_yaml = _for_the_yaml_parser(source[self.position :])
        return _error(self.text, first_line + line_of(as_yaml, 0, path), cause)


def _for_the_yaml_parser(json_text: str) -> str:
    """The JSON without tabs, so that the YAML parser, which alone can tell lines, takes it."""
    return json_text.replace("\t", " ")


def parse(text: Text) -> Iterator[Document]:
    if not _STARTS_LIKE_JSON.match(text.content):
        yield from _yaml_stream(text)
        return
    try:
        yield from _json_stream(text)
        return
    except json.JSONDecodeError as error:
        complaint = _error(text, error.lineno, f"not valid JSON: {error.msg}")
    # It may be YAML that starts like JSON. If not, JSON's complaint is the useful one.
    # Documents that come twice do no harm, since equal copies count as one.
    try:
        yield from _yaml_stream(text)
    except ManifestError:
        raise complaint from None


def _yaml_stream(text: Text) -> Iterator[Document]:
    try:
        for number, (value, lines) in enumerate(yaml_values.documents(text.content)):
            if value is not None:
                yield Document(value, text, number, lines)
    except yaml.MarkedYAMLError as error:
        marks = [mark.line + 1 for mark in (error.problem_mark, error.context_mark) if mark]
        cause = " ".join(part for part in (error.problem, error.context) if part)
        if "maximum nesting" in cause:  # libyaml reads ahead, so may hit its own limit before ours
            cause = yaml_values.TOO_DEEP
        raise _error(text, marks[0], cause, began_on=marks[-1]) from None
    except yaml.reader.ReaderError as error:
        line = text.content.count(b"\n", 0, error.position) + 1
        raise _error(text, line, error.reason) from None


def _json_stream(text: Text) -> Iterator[Document]:
    source = text.content.decode()
    decoder = json.JSONDecoder()
    start = 0
    end = 0
    line = 0
    while first_character := _NOT_SPACE.search(source, end):
        line += source.count("\n", start, first_character.start())
        start = first_character.start()
        try:
            value, end = decoder.raw_decode(source, start)
            value = _normalised(value, depth=0)
        except json.JSONDecodeError:
            raise  # it is a ValueError too, but `parse` needs it as it is
        except RecursionError:
            raise ManifestError(text.file, line + 1, yaml_values.TOO_DEEP) from None
        except ValueError:
            raise ManifestError(text.file, line + 1, "a number is too long") from None
        lines = [line]
        is_a_list = isinstance(value, dict) and "items" in value
        if is_a_list and end - start < _WORTH_PARSING_TWICE:
            offsets = item_lines(_for_the_yaml_parser(source[start:end]))
            lines += (line + offset for offset in offsets)
        yield Document(value, text, start, lines, is_json=True)


def _normalised(value: Any, depth: int) -> Any:
    """Makes a JSON value what YAML would give: no null in a mapping, 2.0 as 2, and not too deep."""
    if isinstance(value, str):
        # An escape can give half of a surrogate pair, which could never be printed.
        return value if value.isascii() else value.encode(errors="replace").decode()
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if not isinstance(value, dict | list):
        return value
    if depth >= yaml_values.MAX_DEPTH:
        raise RecursionError  # as the JSON parser does at its own limit, so both get one message
    if isinstance(value, list):
        return [_normalised(item, depth + 1) for item in value]
    return {
        _normalised(key, depth): _normalised(item, depth + 1)
        for key, item in value.items()
        if item is not None
    }


def _error(text: Text, line: int, cause: str, began_on: int | None = None) -> ManifestError:
    """Gives the cause, unless the line shows a Helm template or a tab, which parsers explain badly.

    `began_on` is where the YAML parser began the thing that it could not finish.
    """
    suspects = {line, began_on or line}
    is_from_the_yaml_parser = began_on is not None  # in JSON, a tab is no mistake
    # Our limits name themselves in the cause. Deep nesting may look like a template's `{{`.
    is_past_a_limit = "limit" in cause
    all_lines = re.finditer(rb"^.*$", text.content, re.MULTILINE)
    for number, match in enumerate(itertools.islice(all_lines, max(suspects)), start=1):
        content = match[0]
        if number in suspects and b"{{" in content and not is_past_a_limit:
            cause = "this looks like an unrendered Helm template; pipe `helm template` into `-f -`"
            return ManifestError(text.file, number, cause)
        is_indented_by_a_tab = re.match(rb" *\t", content)
        if number == line and is_indented_by_a_tab and is_from_the_yaml_parser:
            return ManifestError(text.file, number, "a tab in the indentation; YAML needs spaces")
    return ManifestError(text.file, line, cause)
