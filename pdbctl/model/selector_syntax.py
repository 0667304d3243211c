"""Selectors as they are typed after `kubectl get -l`."""

import re

from pdbctl.model.selectors import Operator, Requirement, Selector

_VALUE = r"[A-Za-z0-9](?:[-.\w]{0,61}[A-Za-z0-9])?"
_KEY = rf"(?:[a-z0-9](?:[-.a-z0-9]{{0,251}}[a-z0-9])?/)?{_VALUE}"
_PRESENCE = re.compile(rf"(!?) ?({_KEY})", re.ASCII)
_EQUALITY = re.compile(rf"({_KEY}) ?(==?|!=) ?({_VALUE}|)", re.ASCII)
_MEMBERSHIP = re.compile(rf"({_KEY}) (in|notin) ?\((.*)\)", re.ASCII)
_COMMA_OUTSIDE_BRACKETS = re.compile(r",(?![^()]*\))")


def parse_selector(text: str) -> Selector:
    """An empty text selects everything."""
    spaced = " ".join(text.split())
    parts = _COMMA_OUTSIDE_BRACKETS.split(spaced) if spaced else []
    return Selector(tuple(_requirement(part.strip()) for part in parts))


def _requirement(text: str) -> Requirement:
    if found := _PRESENCE.fullmatch(text):
        return Requirement(found[2], Operator.DOES_NOT_EXIST if found[1] else Operator.EXISTS)
    if found := _EQUALITY.fullmatch(text):
        operator = Operator.NOT_IN if found[2] == "!=" else Operator.EQUALS
        return Requirement(found[1], operator, (found[3],))
    if found := _MEMBERSHIP.fullmatch(text):
        values = tuple(each.strip() for each in found[3].split(","))
        if all(re.fullmatch(f"{_VALUE}|", each, re.ASCII) for each in values):
            return Requirement(
                found[1], Operator.IN if found[2] == "in" else Operator.NOT_IN, values
            )
    forms = "key=value, key!=value, key in (a,b), key notin (a,b), key or !key"
    raise ValueError(f"expected {forms}, separated by commas, and not {text[:60]!r}")
