"""Kubernetes' quantities, such as 500m or 2Gi, as whole thousandths of their unit.

The only well-kept parser is part of the official client, which would be a second one of 7 MB.
"""

import math
import re
from fractions import Fraction
from functools import lru_cache

_QUANTITY = re.compile(
    r"\+?(?P<digits>[0-9]{1,30}\.?[0-9]{0,30}|\.[0-9]{1,30})"
    r"(?P<exponent>[eE][-+]?[0-9]{1,2})?"
    r"(?P<unit>\w{0,2})"
)
_DECIMAL = {"n": -3, "u": -2, "m": -1, "": 0, "k": 1, "M": 2, "G": 3, "T": 4, "P": 5, "E": 6}
_BINARY = {"Ki": 1, "Mi": 2, "Gi": 3, "Ti": 4, "Pi": 5, "Ei": 6}
_UNITS = {unit: Fraction(1000) ** power for unit, power in _DECIMAL.items()}
_UNITS |= {unit: Fraction(1024) ** power for unit, power in _BINARY.items()}
_IN_BYTES = ("memory", "ephemeral-storage", "hugepages-")
_BYTES_IN_A_MEBIBYTE = 2**20
_MEBIBYTES_IN_A_GIBIBYTE = 1024
ONE = 1000  # a whole unit, in thousandths


@lru_cache(maxsize=256)
def parse_quantity(text: str) -> int:
    match = _QUANTITY.fullmatch(text)
    if not match or match["unit"] not in _UNITS:
        raise ValueError(f"expected a quantity such as 500m or 2Gi, and not {text[:40]!r}")
    number = Fraction(match["digits"] + (match["exponent"] or ""))
    return math.ceil(number * _UNITS[match["unit"]] * ONE)


def describe(resource: str, amount: int) -> str:
    """The amount in words, such as "2 CPU" or "512Mi of memory"."""
    if not resource.startswith(_IN_BYTES):
        return f"{amount / ONE:g} {'CPU' if resource == 'cpu' else resource}"
    mebibytes = math.ceil(amount / ONE / _BYTES_IN_A_MEBIBYTE)
    gibibytes, rest = divmod(mebibytes, _MEBIBYTES_IN_A_GIBIBYTE)
    size = f"{mebibytes}Mi" if rest else f"{gibibytes}Gi"
    return f"{size} of {resource}"


def as_written(resource: str, amount: int) -> str:
    """As Kubernetes prints it, such as "1500m" or "512Mi".

    `resource` may be a quota's name for it.
    """
    if amount % ONE:
        return f"{amount}m"
    whole = amount // ONE
    is_in_bytes = any(name in resource for name in _IN_BYTES)
    if whole and is_in_bytes:
        for unit in reversed(_BINARY):
            if whole % _UNITS[unit] == 0:
                return f"{whole // _UNITS[unit]}{unit}"
    return str(whole)
