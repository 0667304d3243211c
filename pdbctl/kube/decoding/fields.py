"""The fields that objects of every kind have: times, versions, owners and JSON in annotations."""

from contextlib import suppress
from functools import lru_cache
from sys import intern
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from pdbctl.kube.decoding import wire
from pdbctl.model.objects import Owner
from pdbctl.model.values import parse_time, whole_number

R = TypeVar("R")

# Any longer text is cut, so that no object can take much memory.
LONGEST_NAME = 253
LONGEST_MESSAGE = 1024
_LONGEST_RECORD = 4096


def record(text: str, shape: type[R]) -> R | None:
    """Decodes the JSON of an annotation. One that is empty, too long or garbled gives None."""
    if 0 < len(text) <= _LONGEST_RECORD:
        with suppress(msgspec.DecodeError):
            return msgspec.json.decode(text, type=shape)
    return None


@lru_cache(maxsize=256)  # objects that are listed together often share their times
def time(stamp: str | None) -> float | None:
    return parse_time(stamp) if stamp else None


def version(metadata: wire.Identity) -> int:
    """A resourceVersion as a number, so that two of one resource can be compared."""
    return whole_number(metadata.resource_version) or 0


def trimmed_owner(owner: Owner) -> Owner:
    return replace(
        owner,
        api_version=intern(owner.api_version[:LONGEST_NAME]),
        kind=intern(owner.kind[:LONGEST_NAME]),
        name=intern(owner.name[:LONGEST_NAME]),
        uid=intern(owner.uid[:LONGEST_NAME]),
    )


def controller(meta: wire.Metadata) -> Owner | None:
    for owner in meta.owner_references or ():
        if owner.controller:
            return trimmed_owner(owner)
    return None
