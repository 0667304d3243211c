"""Every setting, with its default and its meaning."""

import re
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple, Self
from urllib.parse import urlsplit

from pydantic import Field, PlainValidator, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from pdbctl.model import values
from pdbctl.model.objects import Kind
from pdbctl.policy.config import Config

ENV_PREFIX = "PDBCTL_"


class Address(NamedTuple):
    host: str | None  # None is every interface
    port: int


def _text(value: object) -> str:
    if not isinstance(value, str | int | float):
        raise ValueError("expected a single value")
    return str(value).strip()


def _parsed(parse: Callable[[str], Any]) -> PlainValidator:
    """Flags, variables and TOML all go through the same text parser."""
    return PlainValidator(lambda value: parse(_text(value)))


def _switch(text: str) -> bool:
    synonyms = {"1": True, "yes": True, "on": True, "0": False, "no": False, "off": False}
    return synonyms[text.lower()] if text.lower() in synonyms else values.parse_switch(text)


def _positive_amount(text: str) -> values.Amount:
    amount = values.parse_amount(text)
    if amount in (0, "0%"):
        raise ValueError("expected at least 1 or 1%, since zero would block every drain")
    return amount


def _period(text: str) -> float:
    if (seconds := values.parse_duration(text)) < 0.01:
        raise ValueError("expected a duration of at least 10ms")
    return seconds


def _worker_count(text: str) -> int:
    if values.whole_number(text) not in range(1, 65):
        raise ValueError("expected a whole number from 1 to 64")
    return int(text)


def _one_of(*words: str, **synonyms: str) -> PlainValidator:
    def parse(text: str) -> str:
        if (word := synonyms.get(text.lower(), text.lower())) not in words:
            raise ValueError(f"expected one of {', '.join(words)}")
        return word

    return _parsed(parse)


def _name(text: str) -> str:
    if not re.fullmatch(r"[a-z0-9]([-.a-z0-9]{0,198}[a-z0-9])?", text.lower()):
        raise ValueError("expected up to 200 letters, digits, and inner dashes or dots")
    return text.lower()


def _optional_name(text: str) -> str:
    return text and _name(text)


def _globs(value: object) -> tuple[str, ...]:
    items = value if isinstance(value, list | tuple) else [value]
    parts = (part.strip() for item in items for part in _text(item).split(","))
    return tuple(filter(None, parts))


def _namespace_globs(value: object) -> tuple[str, ...]:
    globs = tuple(glob.lower() for glob in _globs(value))
    if not all(re.fullmatch(r"[-a-z0-9*?!\[\]]+", glob) for glob in globs):
        raise ValueError("expected namespace names or globs, separated by commas")
    return globs


def _url(text: str) -> str:
    if not text:
        return ""
    # As in client-go, a bare host and port means plain HTTP.
    url = urlsplit(text if re.fullmatch(r"[^/]+:[0-9]+", text) is None else f"http://{text}")
    if url.scheme not in ("http", "https") or not url.hostname or url.port == 0:
        raise ValueError("expected a URL such as http://127.0.0.1:8001")
    return url.geturl().rstrip("/")


def _address(text: str) -> Address | None:
    if not text:
        return None
    host, colon, port = text.rpartition(":")
    if not colon or values.whole_number(port) not in range(65536):
        raise ValueError("expected HOST:PORT or :PORT, or nothing to turn it off")
    return Address(host.strip("[]") or None, int(port))


Text = Annotated[str, _parsed(str)]
Switch = Annotated[bool, _parsed(_switch)]
Period = Annotated[float, _parsed(_period)]
NamespaceGlobs = Annotated[tuple[str, ...], NoDecode, PlainValidator(_namespace_globs)]


def _setting(default: object, meaning: str) -> Any:
    """The default is written as a user would write it."""
    return Field(default=default, description=meaning)


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=ENV_PREFIX, frozen=True)

    max_unavailable: Annotated[values.Amount, _parsed(_positive_amount)] = _setting(
        1, "How many pods may be down at once: a number or a percentage."
    )
    unhealthy_pod_eviction_policy: Annotated[
        values.EvictionPolicy, _parsed(values.parse_eviction_policy)
    ] = _setting("AlwaysAllow", "AlwaysAllow or IfHealthyBudget.")
    non_ready_ttl: Annotated[float, _parsed(values.parse_duration)] = _setting(
        "0s", "Delete the PDB of a workload that has had no headroom for this long. 0s is off."
    )
    pdb_name_suffix: Annotated[str, _parsed(_optional_name)] = _setting(
        "pdb-controller", "A new PDB is named NAME-SUFFIX. May be empty."
    )
    use_parent_resource_hash: Switch = _setting(
        False, "Select pods by their parent-resource-hash label alone."
    )
    copy_labels: Annotated[tuple[str, ...], NoDecode, PlainValidator(_globs)] = _setting(
        [], "Globs of workload labels to copy to the PDB."
    )
    enable_rollouts: Switch = _setting(False, "Manage Argo Rollouts too.")
    opt_in: Switch = _setting(
        False, "Manage only workloads or namespaces with pdbctl/enabled: true."
    )
    namespaces: NamespaceGlobs = _setting([], "Globs of namespaces to manage. Empty is all.")
    exclude_namespaces: NamespaceGlobs = _setting([], "Globs of namespaces to leave alone.")
    dry_run: Switch = _setting(False, "Log each action once and write nothing.")

    surge: Switch = _setting(False, "Start a replacement before a lone replica is evicted.")
    surge_timeout: Annotated[float, _parsed(values.parse_timeout)] = _setting(
        "10m", "How long an eviction is held for the replacement."
    )
    webhook_address: Annotated[Address | None, NoDecode, _parsed(_address)] = _setting(
        "", "Where surge's eviction webhook is served. Empty is off."
    )
    webhook_cert_dir: Text = _setting(
        "", "The folder that holds the webhook's tls.crt and tls.key."
    )

    watch_drains: Switch = _setting(True, "Watch nodes, and tell when a PDB holds up a drain.")
    drain_taints: Annotated[tuple[str, ...], NoDecode, PlainValidator(_globs)] = _setting(
        list(Config().drain_taints), "Taint keys that mean a drain, as a cordon does."
    )
    drain_patience: Annotated[float, _parsed(values.parse_duration)] = _setting(
        "2m", "How long a temporary block may let no pod go before it is told."
    )

    kubeconfig: Text = _setting("", "The kubeconfig file. Empty is what kubectl would use.")
    context: Text = _setting("", "The kubeconfig context. Empty is the current one.")
    apiserver: Annotated[str, _parsed(_url)] = _setting(
        "", "A URL to use without credentials, such as kubectl proxy's."
    )

    interval: Period = _setting("10m", "How often every workload is checked again, from the cache.")
    workers: Annotated[int, _parsed(_worker_count)] = _setting(
        8, "How many passes each loop runs at once."
    )
    leader_election: Switch = _setting(False, "Write only while holding the Lease.")
    lease_name: Annotated[str, _parsed(_name)] = _setting("pdbctl", "The Lease's name.")
    lease_namespace: Annotated[str, _parsed(_optional_name)] = _setting(
        "", "The Lease's namespace. Empty is the pod's own, or the context's."
    )
    lease_duration: Period = _setting("15s", "How long a standby waits for a silent leader.")
    lease_renew_deadline: Period = _setting("10s", "A leader that can't renew stops after this.")
    lease_retry_period: Period = _setting("2s", "How often the Lease is renewed or tried.")
    http_address: Annotated[Address | None, NoDecode, _parsed(_address)] = _setting(
        ":8080", "Where /healthz, /readyz and /metrics are served. Empty is off."
    )
    log_level: Annotated[str, _one_of("debug", "info", "warning", "error", warn="warning")] = (
        _setting("info", "debug, info, warning or error.")
    )
    log_format: Annotated[str, _one_of("auto", "json", "console")] = _setting(
        "auto", "json, console, or auto: console on a terminal."
    )
    debug: Switch = _setting(False, "The same as log_level=debug.")

    @model_validator(mode="after")
    def _lease_times_are_in_order(self) -> Self:
        if not self.lease_retry_period < self.lease_renew_deadline < self.lease_duration:
            raise ValueError("expected lease_retry_period < lease_renew_deadline < lease_duration")
        return self

    @property
    def level(self) -> str:
        return "debug" if self.debug else self.log_level

    def config(self) -> Config:
        return Config(
            max_unavailable=self.max_unavailable,
            non_ready_ttl=self.non_ready_ttl,
            eviction_policy=self.unhealthy_pod_eviction_policy,
            opt_in=self.opt_in,
            suffix=self.pdb_name_suffix,
            use_parent_resource_hash=self.use_parent_resource_hash,
            kinds=tuple(kind for kind in Kind if self.enable_rollouts or kind is not Kind.ROLLOUT),
            copy_labels=self.copy_labels,
            namespaces=self.namespaces,
            exclude_namespaces=self.exclude_namespaces,
            surge=self.surge,
            surge_timeout=self.surge_timeout,
            drain_taints=self.drain_taints,
            has_webhook=self.webhook_address is not None,
            reads_rolling=self.webhook_address is not None,
        )
