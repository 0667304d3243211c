"""Selectors as they are typed after `kubectl get -l`."""

import re

from pdbctl.model.selectors import Operator, Requirement, Selector

_VALUE = r"[A-Za-z0-9](?:[-.\w]{0,61}[A-Za-z0-9])?"
_KEY = rf"(?:[a-z0-9](?:[-.a-z0-9]{{0,251}}[a-z0-9])?/)?{_VALUE}"
_PRESENCE = re.compile(rf"(?P<negated>!?) ?(?P<key>{_KEY})", re.ASCII)
_EQUALITY = re.compile(rf"(?P<key>{_KEY}) ?(?P<sign>==?|!=) ?(?P<value>{_VALUE}|)", re.ASCII)
_MEMBERSHIP = re.compile(rf"(?P<key>{_KEY}) (?P<word>in|notin) ?\((?P<values>.*)\)", re.ASCII)
_LONGEST_QUOTE = 60
_COMMA_OUTSIDE_BRACKETS = re.compile(r",(?![^()]*\))")


def parse_selector(text: str) -> Selector:
    """An empty text selects everything."""
    spaced = " ".join(text.split())
    parts = _COMMA_OUTSIDE_BRACKETS.split(spaced) if spaced else []
    return Selector(tuple(_requirement(part.strip()) for part in parts))


def _requirement(text: str) -> Requirement:
    if match := _PRESENCE.fullmatch(text):
        operator = Operator.DOES_NOT_EXIST if match["negated"] else Operator.EXISTS
        return Requirement(match["key"], operator)
    if match := _EQUALITY.fullmatch(text):
        operator = Operator.NOT_IN if match["sign"] == "!=" else Operator.EQUALS
        return Requirement(match["key"], operator, (match["value"],))
    if match := _MEMBERSHIP.fullmatch(text):
        values = tuple(value.strip() for value in match["values"].split(","))
        if all(re.fullmatch(f"{_VALUE}|", value, re.ASCII) for value in values):
            operator = Operator.IN if match["word"] == "in" else Operator.NOT_IN
            return Requirement(match["key"], operator, values)
    forms = "key=value, key!=value, key in (a,b), key notin (a,b), key or !key"
    raise ValueError(f"expected {forms}, separated by commas, and not {text[:_LONGEST_QUOTE]!r}")
