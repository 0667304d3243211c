"""From what a user types to a setting's value. A bad value's error says what is allowed."""

import difflib
import re
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from pydantic import PlainValidator

from pdbctl.model import values

_SHORTEST_PERIOD = 0.01  # seconds
_WORKER_COUNTS = range(1, 65)
_PORTS = range(65536)


class Address(NamedTuple):
    host: str | None  # None is every interface
    port: int


def single_value(value: object) -> str:
    if not isinstance(value, str | int | float):
        raise ValueError("expected a single value")
    return str(value).strip()


def parsed(parse: Callable[[str], Any]) -> PlainValidator:
    """A validator that gives a flag, a variable or a TOML value to `parse`, as text."""
    return PlainValidator(lambda value: parse(single_value(value)))


def switch(text: str) -> bool:
    synonyms = {"1": True, "yes": True, "on": True, "0": False, "no": False, "off": False}
    return synonyms[text.lower()] if text.lower() in synonyms else values.parse_switch(text)


def positive_amount(text: str) -> values.Amount:
    amount = values.parse_amount(text)
    if amount in (0, "0%"):
        raise ValueError("expected at least 1 or 1%, since zero would block every drain")
    return amount


def period(text: str) -> float:
    seconds = values.parse_duration(text)
    if seconds < _SHORTEST_PERIOD:
        raise ValueError("expected a duration of at least 10ms")
    return seconds


def worker_count(text: str) -> int:
    if values.whole_number(text) not in _WORKER_COUNTS:
        raise ValueError("expected a whole number from 1 to 64")
    return int(text)


def byte_count(text: str) -> int:
    count = values.whole_number(text)
    if count is None:
        raise ValueError("expected a whole number of bytes, such as 536870912, or 0 for no limit")
    return count


def one_of(*words: str, **synonyms: str) -> PlainValidator:
    def parse(text: str) -> str:
        word = synonyms.get(text.lower(), text.lower())
        if word not in words:
            raise ValueError(f"expected one of {', '.join(words)}")
        return word

    return parsed(parse)


def dns_name(text: str) -> str:
    if not re.fullmatch(r"[a-z0-9]([-.a-z0-9]{0,198}[a-z0-9])?", text.lower()):
        raise ValueError("expected up to 200 letters, digits, and inner dashes or dots")
    return text.lower()


def optional_name(text: str) -> str:
    return dns_name(text) if text else ""


def globs(value: object) -> tuple[str, ...]:
    items = value if isinstance(value, list | tuple) else [value]
    parts = (part.strip() for item in items for part in single_value(item).split(","))
    return tuple(part for part in parts if part)


def namespace_globs(value: object) -> tuple[str, ...]:
    patterns = tuple(glob.lower() for glob in globs(value))
    if not all(re.fullmatch(r"[-a-z0-9*?!\[\]]+", glob) for glob in patterns):
        raise ValueError("expected namespace names or globs, separated by commas")
    return patterns


def server_url(text: str) -> str:
    if not text:
        return ""
    # As in client-go, a bare host and port means plain HTTP.
    is_bare = re.fullmatch(r"[^/]+:[0-9]+", text) is not None
    url = urlsplit(f"http://{text}" if is_bare else text)
    names_a_web_server = url.scheme in ("http", "https") and bool(url.hostname)
    if not names_a_web_server or url.port == 0:
        raise ValueError("expected a URL such as http://127.0.0.1:8001")
    return url.geturl().rstrip("/")


def address(text: str) -> Address | None:
    if not text:
        return None
    host, colon, port = text.rpartition(":")
    if not colon or values.whole_number(port) not in _PORTS:
        raise ValueError("expected HOST:PORT or :PORT, or nothing to turn it off")
    return Address(host.strip("[]") or None, int(port))


def object_name(text: str) -> tuple[str, str] | None:
    if not text:
        return None
    namespace, slash, name = text.partition("/")
    if not slash:
        raise ValueError("expected NAMESPACE/NAME, or nothing for none")
    return dns_name(namespace), dns_name(name)


def key_of(written: str) -> str:
    return written.strip().lower().replace("-", "_")


def nearest(name: str, known: Iterable[str]) -> str:
    return difflib.get_close_matches(name, list(known), n=1, cutoff=0)[0]
