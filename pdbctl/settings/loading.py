"""A flag beats a variable, which beats the TOML file, which beats a release's ConfigMap."""

import json
import os
import re
import reprlib
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_settings import EnvSettingsSource

from pdbctl.errors import UserError
from pdbctl.model.values import without_password
from pdbctl.settings.model import ENV_PREFIX, Settings
from pdbctl.settings.parsers import key_of, nearest

CONFIG_VARIABLE = f"{ENV_PREFIX}CONFIG"
_LARGEST_FILE = 2**20  # as much as a ConfigMap holds
# What the chart publishes: the policy, and where the record is. None is a path or an address.
PUBLISHED = (
    "max_unavailable",
    "unhealthy_pod_eviction_policy",
    "non_ready_ttl",
    "pdb_name_suffix",
    "use_parent_resource_hash",
    "copy_labels",
    "enable_rollouts",
    "opt_in",
    "namespaces",
    "exclude_namespaces",
    "namespaced",
    "rules",
    "surge",
    "surge_timeout",
    "drain_taints",
    "drain_patience",
    "drain_history",
    "lease_namespace",
)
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
    origins = dict.fromkeys(from_file, path)
    origins |= {name: variable_for(name) for name in from_environment}
    origins |= {name: flag_for(name) for name in flags}
    return _validated({**from_file, **from_environment, **flags}, origins)


def with_published(own: Settings, text: str, origin: str) -> Settings:
    """Takes a release's policy for whatever `own` leaves unset. Other keys are passed over."""
    table = _parse(text, origin)
    given = set(own.model_fields_set)
    if "namespaces" in given:
        given.add("namespaced")  # The release's `namespaced` is about its own list of namespaces.
    taken = {name: table[name] for name in PUBLISHED if name in table and name not in given}
    if table.get("webhook_address") and "webhook_address" not in given:
        taken["webhook_address"] = ":0"  # only whether the webhook is on, and never where
    theirs = _validated(taken, dict.fromkeys(taken, origin))
    return own.model_copy(update={name: getattr(theirs, name) for name in taken})


def published_lease(text: str, namespace: str, name: str) -> tuple[str, str]:
    """The Lease of the release whose ConfigMap this is. By default the two are named alike."""
    origin = f"ConfigMap {namespace}/{name}"
    table = _parse(text, origin)
    taken = {
        "lease_namespace": table.get("lease_namespace") or namespace,
        "lease_name": table.get("lease_name") or name,
    }
    theirs = _validated(taken, dict.fromkeys(taken, origin))
    return theirs.lease_namespace, theirs.lease_name


def _validated(values: Mapping[str, Any], origins: Mapping[str, str]) -> Settings:
    try:
        return Settings(**values)
    except ValidationError as errors:
        error = errors.errors()[0]
        allowed = error["msg"].removeprefix("Value error, ")
        if not error["loc"]:
            raise UserError(f"bad settings: {allowed}") from None
        name = str(error["loc"][0])
        value = without_password(_SHORT.repr(error["input"]))
        what = "rules" if name == "rules" else f"value {value} for {name}"
        raise UserError(f"bad {what} (from {origins[name]}): {allowed}") from None


def unknown_variables() -> dict[str, str]:
    """Each PDBCTL_ variable that is no setting, with the nearest one that is."""
    known = [CONFIG_VARIABLE, *map(variable_for, Settings.model_fields)]
    ours = (name for name in os.environ if name.startswith(ENV_PREFIX))
    unknown = (name for name in ours if name.upper() not in known)
    return {name: nearest(name, known) for name in unknown if not _SERVICE_LINK.fullmatch(name)}


def _read_file(path: str) -> dict[str, Any]:
    try:
        with Path(path).expanduser().open("rb") as file:
            data = file.read(_LARGEST_FILE + 1)
        if len(data) > _LARGEST_FILE:
            raise UserError(f"the config file {path} is past the limit of 1 MiB")
        table = _parse(data.decode(json.detect_encoding(data)), f"the config file {path}")
    except OSError as error:
        raise UserError(f"cannot read the config file {path}: {error.strerror}") from None
    except ValueError as error:
        raise UserError(f"the config file {path} is not valid TOML: {error}") from None
    for name in table:
        if name not in Settings.model_fields:
            closest = nearest(name, Settings.model_fields)
            raise UserError(f"unknown setting {name} in {path}; the nearest is {closest}")
    return table


def _parse(text: str, origin: str) -> dict[str, Any]:
    try:
        table = tomllib.loads(text)
    except RecursionError:
        raise UserError(f"{origin} is nested too deeply") from None
    except ValueError as error:
        raise UserError(f"{origin} is not valid TOML: {error}") from None
    by_name = {}
    for key, value in table.items():
        name = key_of(key)
        if name in by_name:
            raise UserError(f"{name} is set twice in {origin}")
        by_name[name] = value
    return by_name
