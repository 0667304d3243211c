"""From tables of TOML or JSON to rules. An error names the rule and the key."""

import json
import math
import reprlib
import time
import zoneinfo
from collections.abc import Callable
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any

from cronsim import CronSim, CronSimError

from pdbctl.model import values
from pdbctl.model.objects import KIND_WORDS, BudgetSpec, Kind
from pdbctl.model.ownership import PREFIX
from pdbctl.model.selector_syntax import parse_selector
from pdbctl.policy import annotations
from pdbctl.policy.rules import Rule
from pdbctl.policy.windows import Window
from pdbctl.settings import parsers

_Parser = Callable[[object], Any]
_LONGEST_WINDOW = timedelta(days=366).total_seconds()
_LONGEST_QUOTE = 100  # characters of what the user wrote, in an error


def _text(parse: Callable[[str], Any]) -> _Parser:
    return lambda value: parse(parsers.single_value(value))


def _some(parse: Callable[[object], tuple[str, ...]]) -> Callable[[object], tuple[str, ...]]:
    """Makes a parser of lists refuse an empty one, which could mean all or none."""

    def parse_some(value: object) -> tuple[str, ...]:
        words = tuple(word.lower() for word in parse(value))
        if not words:
            raise ValueError("expected at least one; leave the key out to match all")
        return words

    return parse_some


def _kinds(value: object) -> tuple[Kind, ...]:
    words = _some(parsers.globs)(value)
    if not set(words) <= KIND_WORDS.keys():
        raise ValueError(f"expected any of {', '.join(Kind)}")
    return tuple(KIND_WORDS[word] for word in words)


def _count(text: str) -> int:
    if (count := values.whole_number(text)) is None:
        raise ValueError("expected a whole number")
    return count


def _max_unavailable(text: str) -> BudgetSpec:
    return BudgetSpec(max_unavailable=parsers.positive_amount(text))


def _schedule(text: str) -> str:
    try:
        CronSim(text, datetime.now(UTC))
    except CronSimError as error:
        raise ValueError(
            f"{str(error).lower()}; expected a cron line such as 0 22 * * sat"
        ) from None
    return text


def _duration(text: str) -> float:
    if (seconds := values.parse_timeout(text)) > _LONGEST_WINDOW:
        raise ValueError("expected a year at most")
    return seconds


def _time_zone(text: str) -> tzinfo:
    try:
        return zoneinfo.ZoneInfo(text)
    except (LookupError, ValueError, OSError):
        closest = parsers.nearest(text[:_LONGEST_QUOTE], sorted(zoneinfo.available_timezones()))
        raise ValueError(f"expected an IANA time zone; the nearest is {closest}") from None


_CONDITIONS: dict[str, _Parser] = {
    "namespaces": _some(parsers.namespace_globs),
    "names": _some(parsers.globs),
    "namespace_selector": _text(parse_selector),
    "selector": _text(parse_selector),
    "kinds": _kinds,
    "owner_kinds": _some(parsers.globs),
    "min_replicas": _text(_count),
    "max_replicas": _text(_count),
}
_WINDOW = {
    "schedule": _text(_schedule),
    "duration": _text(_duration),
    "time_zone": _text(_time_zone),
}
_VALUES: dict[str, _Parser] = {
    "enabled": _text(parsers.switch),
    "max_unavailable": _text(_max_unavailable),
    "min_available": _text(annotations.PARSERS[annotations.MIN_AVAILABLE]),
    "unhealthy_pod_eviction_policy": _text(values.parse_eviction_policy),
    "non_ready_ttl": _text(values.parse_duration),
    "surge": _text(parsers.switch),
    "surge_timeout": _text(values.parse_timeout),
}
KEYS: dict[str, _Parser] = {"name": _text(str), **_CONDITIONS, **_WINDOW, **_VALUES}


def parse_rules(value: object) -> tuple[Rule, ...]:
    rules: dict[str, Rule] = {}
    for number, table in enumerate(_tables(value), 1):
        name = _name_in(table)
        try:
            if not name:
                raise ValueError("name: it is required")
            if name in rules:
                raise ValueError("name: an earlier rule has it too")
            rules[name] = _rule(_parsed(table))
        except ValueError as error:
            which = repr(name[:_LONGEST_QUOTE]) if name else number
            raise ValueError(f"rule {which}: {error}") from None
    return tuple(rules.values())


def _name_in(table: dict[str, object]) -> str:
    """The rule's name, read ahead of its other keys so that an error in one can name the rule."""
    for key, value in table.items():
        if parsers.key_of(key) == "name":
            return str(value).strip() if isinstance(value, str | int) else ""
    return ""


def _tables(value: object) -> list[dict[str, object]]:
    """The rules as tables. A variable gives one JSON text, and each flag gives another."""
    tables: list[Any] = []
    items = value if isinstance(value, list | tuple) else [value]
    for item in items:
        try:
            decoded = json.loads(item.strip() or "[]") if isinstance(item, str) else item
        except (ValueError, RecursionError) as error:
            raise ValueError(f"expected JSON: {error}") from None
        tables += decoded if isinstance(decoded, list) else [decoded]
    if not all(isinstance(table, dict) for table in tables):
        raise ValueError('expected a list of rules, such as [{"name": "all", "surge": true}]')
    return tables


def _parsed(table: dict[str, object]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for written, value in table.items():
        key = parsers.key_of(written)
        if key not in KEYS:
            closest = parsers.nearest(key[:_LONGEST_QUOTE], KEYS)
            raise ValueError(
                f"{written[:_LONGEST_QUOTE]}: a rule has no such key; the nearest is {closest}"
            )
        if key in fields:
            raise ValueError(f"{key}: it is set twice")
        try:
            fields[key] = KEYS[key](value)
        except ValueError as error:
            raise ValueError(f"{key}: bad value {reprlib.repr(value)}: {error}") from None
    return fields


def _rule(fields: dict[str, Any]) -> Rule:
    if not fields.keys() & _VALUES:
        raise ValueError(f"it sets nothing; expected any of {', '.join(_VALUES)}")
    if "max_unavailable" in fields and "min_available" in fields:
        raise ValueError("max_unavailable and min_available: set only one of them")
    if fields.get("min_replicas", 0) > fields.get("max_replicas", math.inf):
        raise ValueError("min_replicas: it is more than max_replicas")
    sets = tuple(
        (f"{PREFIX}{key.replace('_', '-')}", fields[key]) for key in _VALUES if key in fields
    )
    conditions = {key: fields[key] for key in _CONDITIONS if key in fields}
    return Rule(fields["name"], sets, window=_window(fields), **conditions)


def _window(fields: dict[str, Any]) -> Window | None:
    if not fields.keys() & _WINDOW:
        return None
    for key in ("schedule", "duration"):
        if key not in fields:
            raise ValueError(f"{key}: a window needs both schedule and duration")
    window = Window(fields["schedule"], fields["duration"], fields.get("time_zone", UTC))
    if window.next_edge(time.time()) == math.inf:
        raise ValueError("schedule: that time never comes")
    return window
