"""The items of a List wait in a compact form, since as Python objects they take ten times more."""

import pickle
import zlib
from typing import Any


class Packed(bytes):
    __slots__ = ()


def pack(value: Any) -> Packed:
    return Packed(zlib.compress(pickle.dumps(value), level=1))


def unpack(value: Any) -> Any:
    """Only `pack` makes a `Packed`, so no bytes of a user's are ever unpickled."""
    return pickle.loads(zlib.decompress(value)) if isinstance(value, Packed) else value
