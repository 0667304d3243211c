"""From -f arguments to text."""

import codecs
import json
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from pdbctl.errors import UserError
from pdbctl.loading.manifests import sources
from pdbctl.loading.manifests.sources import KUSTOMIZATIONS

MAX_BYTES = 256 * 2**20

_SUFFIXES = (".yaml", ".yml", ".json")


class ManifestError(UserError):
    def __init__(self, file: str, line: int, cause: str) -> None:
        super().__init__(f"{file}:{line}: {cause}")


class Text(NamedTuple):
    file: str
    content: bytes  # UTF-8, since one emoji would make a str take four bytes for each character
    is_unbuilt: bool = False  # it was found beside a kustomization
    namespace: str = ""  # of all its objects, if a kustomization that lists it sets one
    built_from: str = ""  # the kustomization's file, if this is the output of -k


def read_all(paths: list[str], kustomizations: list[str]) -> list[Text]:
    texts = [text for argument in paths for text in read(argument)]
    return texts + [build(folder) for folder in kustomizations]


def read(argument: str) -> Iterator[Text]:
    try:
        if argument == "-":
            yield _text("<stdin>", sys.stdin.buffer)
            return
        paths = _files_under(Path(argument)) if Path(argument).is_dir() else [Path(argument)]
        for path in paths:
            sources.refuse_if_unrendered(path)
        plain = [path for path in paths if not sources.is_kustomization(path)]
        if not plain:
            raise UserError(f"{paths[0]} is a kustomization; use `-k {paths[0].parent}`")
        kustomizations = set(paths) - set(plain)
        imposed = sources.namespaces_set_by(kustomizations)
        for path in plain:
            with path.open("rb") as stream:
                text = _text(str(path), stream)
            namespace = imposed.get(path.resolve(), "")
            yield text._replace(is_unbuilt=bool(kustomizations), namespace=namespace)
    except OSError as error:
        raise UserError(f"{error.filename or argument}: {error.strerror}") from None


def build(folder: str) -> Text:
    with tempfile.TemporaryFile() as output:
        source = sources.build(folder, output)
        return _text(f"<kustomize build {folder}>", output)._replace(built_from=str(source))


def _files_under(folder: Path) -> list[Path]:
    # Left to itself, os.walk would skip a folder that it can't read, and say nothing.
    def fail(error: OSError) -> None:
        raise error

    paths = []
    for parent, _, names in os.walk(folder, onerror=fail):
        for name in names:
            if name.lower().endswith(_SUFFIXES) or name in KUSTOMIZATIONS:
                paths.append(Path(parent, name))
    if not paths:
        raise UserError(f"{folder}: no {', '.join(_SUFFIXES)} files in this folder")
    return sorted(paths)


def _text(file: str, stream: BinaryIO) -> Text:
    """The stream's content as UTF-8. PowerShell saves UTF-16, which kubectl reads too."""
    saved = stream.read(MAX_BYTES + 1)
    if len(saved) > MAX_BYTES:
        raise UserError(f"{file}: larger than the limit of {MAX_BYTES // 2**20} MiB")
    encoding = json.detect_encoding(saved)
    try:
        content = saved.decode(encoding).encode()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ManifestError(file, line, f"not valid {encoding.upper()}; save it as UTF-8") from None
    # Files that were joined with `cat` keep their byte order marks.
    return Text(file, content.replace(b"\n" + codecs.BOM_UTF8, b"\n"))
