"""What a new PDB is called."""

import hashlib
import itertools
from collections.abc import Iterator

from pdbctl.model.objects import WorkloadKey

MAX_NAME_LENGTH = 253
_DIGEST_LENGTH = 8


def plain_name(workload_name: str, suffix: str) -> str:
    return f"{workload_name}-{suffix}" if suffix else workload_name


def workload_name_in(pdb_name: str, suffix: str) -> str | None:
    """The inverse of `plain_name`."""
    stem = pdb_name.removesuffix(f"-{suffix}") if suffix else pdb_name
    return stem if plain_name(stem, suffix) == pdb_name else None


def candidate_names(key: WorkloadKey, suffix: str) -> Iterator[str]:
    """Names to try until one is free: the plain one, one with the kind, then ones with a digest."""
    for stem in (key.name, f"{key.name}-{key.kind.lower()}"):
        name = plain_name(stem, suffix)
        if len(name) <= MAX_NAME_LENGTH:
            yield name
    for attempt in itertools.count():
        digest = hashlib.sha256(f"{key}/{attempt}".encode()).hexdigest()[:_DIGEST_LENGTH]
        tail = f"-{plain_name(digest, suffix)}"
        head = key.name[: MAX_NAME_LENGTH - len(tail)].rstrip(".-")
        yield head + tail
