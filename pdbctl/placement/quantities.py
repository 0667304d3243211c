"""Kubernetes' quantities, such as 500m or 2Gi, as whole thousandths of their unit.

The only well-kept parser is part of the official client, which would be a second one of 7 MB.
"""

import math
import re
from fractions import Fraction
from functools import lru_cache

_QUANTITY = re.compile(
    r"\+?([0-9]{1,30}\.?[0-9]{0,30}|\.[0-9]{1,30})([eE][-+]?[0-9]{1,2})?(\w{0,2})"
)
_UNITS = {unit.strip(): Fraction(1000) ** power for power, unit in enumerate("num kMGTPE", -3)}
_UNITS |= {f"{unit}i": Fraction(1024) ** power for power, unit in enumerate("KMGTPE", 1)}
_IN_BYTES = ("memory", "ephemeral-storage", "hugepages-")
ONE = 1000


@lru_cache(maxsize=256)
def parse_quantity(text: str) -> int:
    if not (found := _QUANTITY.fullmatch(text)) or found[3] not in _UNITS:
        raise ValueError(f"expected a quantity such as 500m or 2Gi, and not {text[:40]!r}")
    return math.ceil(Fraction(found[1] + (found[2] or "")) * _UNITS[found[3]] * ONE)


def describe(resource: str, amount: int) -> str:
    """Such as "2 CPU" or "512Mi of memory"."""
    if not resource.startswith(_IN_BYTES):
        return f"{amount / ONE:g} {'CPU' if resource == 'cpu' else resource}"
    mebibytes = math.ceil(amount / ONE / 2**20)
    return f"{f'{mebibytes}Mi' if mebibytes % 1024 else f'{mebibytes // 1024}Gi'} of {resource}"
