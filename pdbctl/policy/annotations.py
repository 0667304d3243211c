"""A workload's policy: its annotations, then its namespace's, then the rules, then the settings."""

from collections.abc import Callable, Iterable, Mapping
from enum import StrEnum
from functools import lru_cache
from typing import Any, Generic, NamedTuple, TypeVar

from msgspec import Struct
from msgspec.structs import asdict

from pdbctl.model import restarts, values
from pdbctl.model.limits import LONGEST_VALUE
from pdbctl.model.objects import BudgetSpec, Namespace, Workload
from pdbctl.model.ownership import PREFIX
from pdbctl.model.selectors import Labels
from pdbctl.policy.config import Config
from pdbctl.policy.rules import Rule

ENABLED = "pdbctl/enabled"
MAX_UNAVAILABLE = "pdbctl/max-unavailable"
MIN_AVAILABLE = "pdbctl/min-available"
EVICTION_POLICY = "pdbctl/unhealthy-pod-eviction-policy"
NON_READY_TTL = "pdbctl/non-ready-ttl"
IGNORE = "pdbctl/ignore"  # no policy: it waives findings of `check`
SURGE = "pdbctl/surge"
SURGE_TIMEOUT = "pdbctl/surge-timeout"
PEER_NON_READY_TTL = "pdb-controller.zalando.org/non-ready-ttl"

# The peer polls once a minute, so a shorter TTL written for it never meant less than this.
_PEER_SHORTEST_TTL = 60.0
_UNKNOWN_KEYS_NAMED = 3
_MISPLACED_KEYS_NAMED = 20
# In characters. Anyone can write an annotation, so only so much of one is kept or quoted.
_LONGEST_QUOTED_KEY = 100
_LONGEST_QUOTED_VALUE = 60
_LONGEST_WAIVER = 1000

_RULE = "rule "

T = TypeVar("T")
_Pairs = tuple[tuple[str, str], ...]


class Source(StrEnum):
    WORKLOAD = "the workload's annotation"
    PEER = "the workload's pdb-controller annotation"
    NAMESPACE = "the namespace's annotation"
    SETTING = "the settings"


class Sourced(NamedTuple, Generic[T]):
    value: T
    source: str  # a `Source`, or a rule


class Policy(Struct, frozen=True):
    enabled: Sourced[bool]
    budget: Sourced[BudgetSpec]
    eviction_policy: Sourced[values.EvictionPolicy]
    non_ready_ttl: Sourced[float]
    surge: Sourced[bool]
    surge_timeout: Sourced[float]
    problems: list[Sourced[str]]

    def rules_behind(self) -> dict[str, str]:
        """For each value that a rule has set, that rule's name."""
        return {
            name: field.source.removeprefix(_RULE)
            for name, field in asdict(self).items()
            if isinstance(field, Sourced) and not isinstance(field.source, Source)
        }


def _parse_peer_ttl(text: str) -> float:
    seconds = values.parse_duration(text.strip().removeprefix("-"))
    is_negative = "-" in text
    return _PEER_SHORTEST_TTL if is_negative else max(seconds, _PEER_SHORTEST_TTL)


PARSERS: dict[str, Callable[[str], Any]] = {
    ENABLED: values.parse_switch,
    MAX_UNAVAILABLE: lambda text: BudgetSpec(max_unavailable=values.parse_amount(text)),
    MIN_AVAILABLE: lambda text: BudgetSpec(min_available=values.parse_amount(text)),
    EVICTION_POLICY: values.parse_eviction_policy,
    NON_READY_TTL: values.parse_duration,
    SURGE: values.parse_switch,
    SURGE_TIMEOUT: values.parse_timeout,
    PEER_NON_READY_TTL: _parse_peer_ttl,
}


def relevant(annotations: Labels) -> dict[str, str]:
    """What `resolve` needs of an object's annotations: a few short ones, however many it has."""
    known: dict[str, str] = {}
    unknown: list[str] = []
    for written in annotations:
        key = written.lower()
        if key in PARSERS:
            known[key] = written
        elif key.startswith(PREFIX) and key != IGNORE and not restarts.is_the_record(key):
            if len(unknown) <= _UNKNOWN_KEYS_NAMED:
                unknown.append(written[:LONGEST_VALUE])
    # One character and one unknown key too many are kept, so that `_read` can tell there were more.
    kept = {written: annotations[written][: LONGEST_VALUE + 1] for written in known.values()}
    return kept | dict.fromkeys(unknown, "")


def misplaced(places: Mapping[str, Iterable[str] | None]) -> tuple[str, ...]:
    """The first few `pdbctl/` keys among these, each with the name of its place."""
    descriptions = [
        f"{key[:_LONGEST_QUOTED_KEY]} is {place}"
        for place, keys in places.items()
        if keys
        for key in keys
        if str(key)[: len(PREFIX)].lower() == PREFIX and not restarts.is_the_stamp(key)
    ]
    return tuple(descriptions[:_MISPLACED_KEYS_NAMED])


def waived_codes(annotations: Labels | None) -> tuple[str, ...]:
    if not annotations:
        return ()
    for key, text in annotations.items():
        if key.lower() == IGNORE:
            codes = (code.strip().lower() for code in text[:_LONGEST_WAIVER].split(","))
            return tuple(code for code in codes if code)
    return ()


def resolve(workload: Workload, namespace: Namespace, config: Config) -> Policy:
    rules: tuple[Rule, ...] = ()
    if config.rules:
        in_force = filter(config.is_in_force, config.rules)
        rules = tuple(rule for rule in in_force if rule.matches(workload, namespace))
    # Most workloads of a namespace ask for the same, so the work is cached by what they ask for.
    on_workload = tuple(workload.annotations.items())
    on_namespace = tuple(namespace.annotations.items())
    return _resolve(on_workload, on_namespace, namespace.name, rules, config)


def longest_surge_timeout(policy: Policy, config: Config) -> float:
    """The longest that a surge under way may have begun with, since rules can stop matching."""
    from_rules = (dict(rule.values).get(SURGE_TIMEOUT, 0) for rule in config.rules)
    usual = config.surge_timeout if config.rules else 0
    return max(policy.surge_timeout.value, usual, *from_rules)


def problems_of(namespace: Namespace) -> list[str]:
    _, problems = _read(tuple(namespace.annotations.items()))
    return _on_namespace(namespace.name, problems)


def _on_namespace(name: str, problems: list[str]) -> list[str]:
    return [f"On namespace {name}, ignoring {text}." for text in problems]


@lru_cache(maxsize=256)
def _resolve(
    on_workload: _Pairs,
    on_namespace: _Pairs,
    namespace: str,
    rules: tuple[Rule, ...],
    config: Config,
) -> Policy:
    own, own_problems = _read(on_workload)
    inherited, inherited_problems = _read(on_namespace)
    levels: list[tuple[dict[str, Any], str]] = [
        (own, Source.WORKLOAD),
        (inherited, Source.NAMESPACE),
    ]
    levels += ((dict(rule.values), _RULE + rule.name) for rule in rules)

    def pick(default: T, *keys: str) -> Sourced[T]:
        for level, source in levels:
            for key in keys:
                if key in level:
                    return Sourced(level[key], source)
        return Sourced(default, Source.SETTING)

    ttl = pick(config.non_ready_ttl, NON_READY_TTL)
    if ttl.source is not Source.WORKLOAD and PEER_NON_READY_TTL in own:
        ttl = Sourced(own[PEER_NON_READY_TTL], Source.PEER)
    default_budget = BudgetSpec(max_unavailable=config.max_unavailable)
    problems = [Sourced(f"Ignoring {text}.", Source.WORKLOAD) for text in own_problems]
    for text in _on_namespace(namespace, inherited_problems):
        problems.append(Sourced(text, Source.NAMESPACE))
    return Policy(
        enabled=pick(not config.opt_in, ENABLED),
        budget=pick(default_budget, MAX_UNAVAILABLE, MIN_AVAILABLE),
        eviction_policy=pick(config.eviction_policy, EVICTION_POLICY),
        non_ready_ttl=ttl,
        surge=pick(config.surge, SURGE),
        surge_timeout=pick(config.surge_timeout, SURGE_TIMEOUT),
        problems=problems,
    )


def _read(annotations: _Pairs) -> tuple[dict[str, Any], list[str]]:
    """The parsed values by their keys in lower case, and what is wrong with the rest."""
    parsed: dict[str, Any] = {}
    problems = []
    for written, text in annotations:
        if (key := written.lower()) in PARSERS:
            try:
                if len(text) > LONGEST_VALUE:
                    raise ValueError(f"expected at most {LONGEST_VALUE} characters")
                parsed[key] = PARSERS[key](text)
            except ValueError as error:
                problems.append(f"{written}: {text[:_LONGEST_QUOTED_VALUE]!r}: {error}")
                if key == SURGE:  # a singleton's mistyped opt-out must not run two copies
                    parsed[key] = False
    if unknown := [written for written, _ in annotations if written.lower() not in PARSERS]:
        more = " and more" if len(unknown) > _UNKNOWN_KEYS_NAMED else ""
        known = ", ".join(name for name in PARSERS if name.startswith(PREFIX))
        named = ", ".join(unknown[:_UNKNOWN_KEYS_NAMED])
        problems.append(f"{named}{more}: the known annotations are {known}")
    if MAX_UNAVAILABLE in parsed and MIN_AVAILABLE in parsed:
        del parsed[MAX_UNAVAILABLE], parsed[MIN_AVAILABLE]
        problems.append(f"{MAX_UNAVAILABLE} and {MIN_AVAILABLE}: set only one of them")
    return parsed, problems
