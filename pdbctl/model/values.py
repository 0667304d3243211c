"""The small languages of settings and annotations. A bad value's error says what is allowed."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from enum import StrEnum

# A pod count, or a percentage such as "25%".
Amount = int | str
# Gives seconds since the epoch. Timeouts use anyio's monotonic time instead.
Clock = Callable[[], float]

_MOST_DIGITS = 20  # of a 64-bit number
_MAX_INT32 = 2**31 - 1
_MAX_GO_SECONDS = 2**63 / 1e9
# Go takes both the micro sign and the Greek mu, which look the same.
_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_SECONDS |= {"d": 86_400, "w": 7 * 86_400}
# The look-behind and the ++ keep a long run of digits from taking quadratic time.
_DURATION_PART = re.compile(rf"(?<![0-9])([0-9]++(?:\.[0-9]*)?|\.[0-9]+)({'|'.join(_SECONDS)})")


class EvictionPolicy(StrEnum):
    ALWAYS_ALLOW = "AlwaysAllow"
    IF_HEALTHY_BUDGET = "IfHealthyBudget"


def parse_eviction_policy(text: str) -> EvictionPolicy:
    by_word = {policy.lower(): policy for policy in EvictionPolicy}
    if (policy := by_word.get(text.strip().lower())) is None:
        raise ValueError("expected AlwaysAllow or IfHealthyBudget")
    return policy


def parse_switch(text: str) -> bool:
    word = text.strip().lower()
    if word not in ("true", "false"):
        raise ValueError("expected true or false")
    return word == "true"


def whole_number(text: str) -> int | None:
    """The number that the text spells, or None if it spells none or has too many digits."""
    return int(text) if text.isdecimal() and len(text) <= _MOST_DIGITS else None


def parse_amount(text: str) -> Amount:
    if match := re.fullmatch(r"(?P<number>[0-9]{1,10})\s*(?P<percent>%?)", text.strip()):
        number = int(match["number"])
        is_percentage = bool(match["percent"])
        most = 100 if is_percentage else _MAX_INT32
        if number <= most:
            return f"{number}%" if is_percentage else number
    raise ValueError("expected a whole number such as 2, or a percentage up to 100%")


def pods_in(amount: Amount, total: int) -> int:
    """How many pods the amount is, out of `total`. Percentages round up, as in Kubernetes."""
    if isinstance(amount, int):
        return amount
    percent = int(amount[:-1])
    pods, remainder = divmod(percent * total, 100)
    return pods + 1 if remainder else pods


def parse_duration(text: str) -> float:
    """Seconds in a Go duration that is not negative. Days and weeks are units too."""
    body = text.strip().lower().removeprefix("+")
    if body == "0":
        return 0.0
    seconds = sum(float(number) * _SECONDS[unit] for number, unit in _DURATION_PART.findall(body))
    is_well_formed = bool(body) and not _DURATION_PART.sub("", body)
    if not is_well_formed or seconds > _MAX_GO_SECONDS:
        raise ValueError("expected a duration with a unit, such as 90s or 1h30m")
    return seconds


def parse_timeout(text: str) -> float:
    if (seconds := parse_duration(text)) < 1:
        raise ValueError("expected a duration of at least 1s")
    return seconds


def format_duration(seconds: float) -> str:
    whole_minutes, rest = divmod(seconds, 60)
    hours, minutes = divmod(whole_minutes, 60)
    parts = [(hours, "h"), (minutes, "m"), (rest, "s")]
    return "".join(f"{number:.10g}{unit}" for number, unit in parts if number) or "0s"


def parse_time(text: str) -> float | None:
    """An RFC 3339 time in seconds since the epoch, or None if it is not one."""
    try:
        moment = datetime.fromisoformat(text.strip().upper())
    except ValueError:
        return None
    return moment.timestamp() if moment.tzinfo else None


def format_time(seconds: float) -> str:
    moment = datetime.fromtimestamp(seconds, UTC)
    return moment.isoformat(timespec="seconds").replace("+00:00", "Z")


def without_password(text: str) -> str:
    """The text with the user and password taken out of any URL in it."""
    return re.sub(r"//[^/\s]*@", "//", text)


def counted(count: int, noun: str) -> str:
    ending = "" if count == 1 else "s"
    return f"{count:,} {noun}{ending}"
