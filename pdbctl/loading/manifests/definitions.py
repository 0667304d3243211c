"""Which of several objects of one name counts, and when none of them can."""

from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

from pdbctl.drain.snapshot import Place
from pdbctl.loading.manifests.documents import Document

V = TypeVar("V")


class Name(NamedTuple):
    namespace: str
    kind: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind}/{self.name}"


class Conflict(NamedTuple):
    name: Name
    first: Place
    second: Place

    def __str__(self) -> str:
        return (
            f"namespace {self.name.namespace}: {self.name} differs between "
            f"{self.first.file}:{self.first.line} and {self.second.file}:{self.second.line}; "
            "check each environment by itself"
        )


class Definition(NamedTuple, Generic[V]):
    value: V
    place: Place


def is_live(document: Document) -> bool:
    """Whether it came from a cluster, since only the API server gives an object a uid."""
    metadata = document.value.get("metadata")
    return isinstance(metadata, dict) and bool(metadata.get("uid"))


def place_of(document: Document) -> Place:
    if document.text.built_from:  # its lines are in no file
        return Place(document.text.built_from, 1)
    return Place(document.text.file, document.lines[0] + 1)


class Definitions(Generic[V]):
    """Objects by name. A manifest overrides a live one, and any other two must agree."""

    def __init__(self) -> None:
        self.live: dict[Name, list[Definition[V]]] = {}
        self.manifests: dict[Name, list[Definition[V]]] = {}

    def add(self, name: Name, value: V, document: Document) -> None:
        peers = self.live if is_live(document) else self.manifests
        definitions = peers.setdefault(name, [])
        if not definitions or definitions[-1].value != value:
            definitions.append(Definition(value, place_of(document)))

    def winners(self) -> dict[Name, Definition[V]]:
        return {name: definitions[0] for name, definitions in (self.live | self.manifests).items()}

    def conflicts(
        self, meaning: Callable[[Name, V], object] = lambda name, value: value
    ) -> list[Conflict]:
        """The names whose values differ in `meaning`, which is what pdbctl reads of them."""
        conflicts = []
        for name, (first, *others) in sorted((self.live | self.manifests).items()):
            for other in others:
                if meaning(name, other.value) != meaning(name, first.value):
                    conflicts.append(Conflict(name, first.place, other.place))
                    break
        return conflicts
