"""A flag beats a variable, which beats the TOML file."""

import difflib
import json
import os
import re
import reprlib
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_settings import EnvSettingsSource

from pdbctl.errors import UserError
from pdbctl.model.values import without_password
from pdbctl.settings.model import ENV_PREFIX, Settings

CONFIG_VARIABLE = f"{ENV_PREFIX}CONFIG"
# What Kubernetes gives a pod for a Service named pdbctl, or pdbctl-something.
_SERVICE_LINK = re.compile(
    rf"{ENV_PREFIX}(\w+_)?(SERVICE_HOST|SERVICE_PORT(_\w+)?|PORT(_\d+_(TCP|UDP|SCTP)(_\w+)?)?)"
)
_SHORT = reprlib.Repr()  # a value can be any size, and nested to any depth
_SHORT.maxstring = 2000


def flag_for(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def variable_for(name: str) -> str:
    return f"{ENV_PREFIX}{name.upper()}"


def load(flags: Mapping[str, Any], config_file: str | None = None) -> Settings:
    path = (config_file or os.environ.get(CONFIG_VARIABLE, "")).strip()
    from_file = _read_file(path) if path else {}
    from_environment = EnvSettingsSource(Settings)()
    try:
        return Settings(**{**from_file, **from_environment, **flags})
    except ValidationError as errors:
        error = errors.errors()[0]
        allowed = error["msg"].removeprefix("Value error, ")
        if not error["loc"]:
            raise UserError(f"bad settings: {allowed}") from None
        name = str(error["loc"][0])
        origin = variable_for(name) if name in from_environment else path
        origin = flag_for(name) if name in flags else origin
        value = without_password(_SHORT.repr(error["input"]))
        raise UserError(f"bad value {value} for {name} (from {origin}): {allowed}") from None


def unknown_variables() -> dict[str, str]:
    """Each PDBCTL_ variable that is no setting, with the nearest one that is."""
    known = [CONFIG_VARIABLE, *map(variable_for, Settings.model_fields)]
    ours = (name for name in os.environ if name.startswith(ENV_PREFIX))
    unknown = (name for name in ours if name.upper() not in known)
    return {name: _nearest(name, known) for name in unknown if not _SERVICE_LINK.fullmatch(name)}


def _read_file(path: str) -> dict[str, Any]:
    try:
        data = Path(path).expanduser().read_bytes()
        table = tomllib.loads(data.decode(json.detect_encoding(data)))
    except OSError as error:
        raise UserError(f"cannot read the config file {path}: {error.strerror}") from None
    except RecursionError:
        raise UserError(f"the config file {path} is nested too deeply") from None
    except ValueError as error:
        raise UserError(f"the config file {path} is not valid TOML: {error}") from None
    found = {}
    for key, value in table.items():
        name = key.strip().lower().replace("-", "_")
        if name not in Settings.model_fields:
            nearest = _nearest(name, Settings.model_fields)
            raise UserError(f"unknown setting {key} in {path}; the nearest is {nearest}")
        if name in found:
            raise UserError(f"{name} is set twice in {path}")
        found[name] = value
    return found


def _nearest(name: str, known: Iterable[str]) -> str:
    return difflib.get_close_matches(name, list(known), n=1, cutoff=0)[0]
