"""From a document to the Kubernetes objects in it, since it may be a List of them."""

import dataclasses
from collections.abc import Iterator

from pdbctl.loading.manifests.documents import Document


def objects_in(document: Document, implied: dict[str, str] | None = None) -> Iterator[Document]:
    """The document's objects, each with its `kind` and `api_version`, which a List may imply."""
    if not isinstance(document.value, dict):
        raise document.error((), "expected a Kubernetes object, with apiVersion and kind")
    body = (implied or {}) | document.value
    for field in ("kind", "apiVersion"):
        if not (isinstance(body.get(field), str) and body[field]):
            raise document.error((field,), f"expected a Kubernetes object: {field} is missing")
    kind = body["kind"]
    api_version = body["apiVersion"]
    document = dataclasses.replace(document, kind=kind, api_version=api_version)
    if not _is_a_list(kind, body):
        yield document
        return
    items = body.get("items", [])
    if not isinstance(items, list):
        raise document.error(("items",), "items: expected a list")
    implied = {"apiVersion": api_version, "kind": kind.removesuffix("List")}
    for number in range(len(items)):
        yield from objects_in(document.item(number), implied)


def _is_a_list(kind: str, body: dict[str, object]) -> bool:
    """Whether it is a List, which may lack `items`, and not a resource such as an AccessList."""
    if not kind.endswith("List"):
        return False
    metadata = body.get("metadata")
    is_named = isinstance(metadata, dict) and ("name" in metadata or "generateName" in metadata)
    return kind == "List" or "items" in body or not (is_named or "spec" in body)
