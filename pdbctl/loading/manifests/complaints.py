"""From the decoder's complaint about a field to its line, and plain words."""

import re
from typing import Any

from msgspec import ValidationError

from pdbctl.loading.manifests.documents import Document
from pdbctl.loading.manifests.files import ManifestError


def located(document: Document, error: ValidationError) -> ManifestError:
    """The decoder's complaint as an error with a line.

    The decoder says, for example: Expected `int`, got `str` - at `$.spec.replicas`.
    """
    cause, _, where = str(error).partition(" - at `$")
    steps = re.findall(r"\.(\w+)|\[(\d+)\]", where)
    path: list[str | int] = [field or int(index) for field, index in steps]
    cause = cause.replace(" | null", "").replace("`", "")
    if "[...]" in where:  # it is some value in a map of strings, and the decoder won't say which
        path.append(_key_of_a_value_that_is_no_string(document, path))
        cause += "; put the value in quotes"
    elif "regex" in cause:
        cause = "expected a whole number without quotes, or a percentage up to 100%"
    message = cause[0].lower() + cause[1:]
    if path:
        message = f"{'.'.join(map(str, path))}: {message}"
    return document.error(tuple(path), message)


def _key_of_a_value_that_is_no_string(document: Document, path: list[str | int]) -> str:
    mapping: Any = document.value
    for step in path:
        mapping = mapping[step]
    return next(str(key) for key, value in mapping.items() if not isinstance(value, str))
