"""Listing all that a dump holds."""

from typing import Any

import msgspec

from pdbctl.kube.decoding import codecs, wire
from pdbctl.kube.decoding.codecs import Codec, Json, parse
from pdbctl.kube.transport import errors, resources
from pdbctl.kube.transport.resources import Resource
from pdbctl.loading.dumping.contents import SHAPES
from pdbctl.loading.dumping.trimming import Outline
from pdbctl.loading.reads import Reads


async def trimmed_objects(reads: Reads) -> dict[Resource, list[bytes]]:
    """Every object as trimmed JSON. Only Karpenter's kinds may be refused, with a note."""
    by_resource: dict[Resource, list[bytes]] = {}
    for resource in SHAPES:
        try:
            by_resource[resource] = [encoded async for encoded in reads.each(_codec(resource))]
        except (errors.NotFoundError, errors.ForbiddenError):
            if resource in resources.CUSTOM and not await reads.source.is_served(resource):
                continue  # Its CRD is not installed, so there are none.
            if resource not in (resources.NODE_CLAIMS, resources.NODE_POOLS):
                raise
            reads.was_refused = True
            reads.note(f"{resource} may not be listed, so the dump leaves them out")
    return by_resource


def _codec(resource: Resource) -> Codec[bytes]:
    """A codec whose item is the object's trimmed JSON.

    Only `refine` and `stand_in` see the JSON, so they do the work, and `convert` gives a dummy.
    """
    outline = Outline.of(SHAPES[resource])
    heading = {"apiVersion": resource.api_version, "kind": resource.kind}

    def trimmed(_: object, data: Json) -> bytes:
        return msgspec.json.encode(heading | outline.trim(parse(data, dict[str, Any])))

    page_size = codecs.NODES_PER_PAGE if resource is resources.NODES else Codec.page_size
    return Codec(
        resource,
        shape=wire.Identified,
        convert=lambda identified: b"",
        stand_in=trimmed,
        refine=trimmed,
        page_size=page_size,
    )
