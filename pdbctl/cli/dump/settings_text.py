"""A release's config.toml, cut down to the settings that the commands take from it."""

import json
import tomllib
from datetime import date, time

from pdbctl.settings.loading import PUBLISHED
from pdbctl.settings.parsers import key_of


def only_published(text: str) -> str:
    lines = []
    for key, value in tomllib.loads(text).items():
        name = key_of(key)
        if name in PUBLISHED:
            lines.append(f"{name} = {_as_toml(value)}\n")
        elif name == "webhook_address" and value:
            lines.append(f'{name} = ":0"\n')  # only whether the webhook is on, and never where
    return "".join(lines)


def _as_toml(value: object) -> str:
    """Writes one value as TOML, which the standard library can only read."""
    if isinstance(value, dict):
        pairs = (f"{_as_toml(key)} = {_as_toml(item)}" for key, item in value.items())
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_as_toml, value))}]"
    if isinstance(value, date | time):
        return value.isoformat()
    return json.dumps(value, ensure_ascii=False)
