"""Every setting, with its default and its meaning."""

import re
from typing import Annotated, Any, Self

from pydantic import Field, PlainValidator, model_validator
from pydantic_settings import BaseSettings, NoDecode, PydanticBaseSettingsSource, SettingsConfigDict

from pdbctl.model import values
from pdbctl.model.objects import Kind
from pdbctl.policy.config import Config
from pdbctl.policy.rules import Rule
from pdbctl.policy.scope import Scope
from pdbctl.settings import parsers
from pdbctl.settings.parsers import Address, parsed
from pdbctl.settings.rules import parse_rules

ENV_PREFIX = "PDBCTL_"


Text = Annotated[str, parsed(str)]
Switch = Annotated[bool, parsed(parsers.switch)]
Period = Annotated[float, parsed(parsers.period)]
NamespaceGlobs = Annotated[tuple[str, ...], NoDecode, PlainValidator(parsers.namespace_globs)]


def _setting(default: object, meaning: str) -> Any:
    """The default is written as a user would write it."""
    return Field(default=default, description=meaning)


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=ENV_PREFIX, frozen=True)

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        """Only the arguments count. `loading` reads the variables, to say where a value is from."""
        return (init_settings,)

    max_unavailable: Annotated[values.Amount, parsed(parsers.positive_amount)] = _setting(
        1, "How many pods may be down at once: a number or a percentage."
    )
    unhealthy_pod_eviction_policy: Annotated[
        values.EvictionPolicy, parsed(values.parse_eviction_policy)
    ] = _setting("AlwaysAllow", "AlwaysAllow or IfHealthyBudget.")
    non_ready_ttl: Annotated[float, parsed(values.parse_duration)] = _setting(
        "0s", "Delete the PDB of a workload that has had no headroom for this long. 0s is off."
    )
    pdb_name_suffix: Annotated[str, parsed(parsers.optional_name)] = _setting(
        "pdb-controller", "A new PDB is named NAME-SUFFIX. May be empty."
    )
    use_parent_resource_hash: Switch = _setting(
        default=False, meaning="Select pods by their parent-resource-hash label alone."
    )
    copy_labels: Annotated[tuple[str, ...], NoDecode, PlainValidator(parsers.globs)] = _setting(
        [], "Globs of workload labels to copy to the PDB."
    )
    enable_rollouts: Switch = _setting(default=False, meaning="Manage Argo Rollouts too.")
    opt_in: Switch = _setting(
        default=False, meaning="Manage only workloads or namespaces with pdbctl/enabled: true."
    )
    namespaces: NamespaceGlobs = _setting([], "Globs of namespaces to manage. Empty is all.")
    exclude_namespaces: NamespaceGlobs = _setting([], "Globs of namespaces to leave alone.")
    namespaced: Switch = _setting(
        default=False,
        meaning="Read only inside the plain names in namespaces, so that Roles will do.",
    )
    rules: Annotated[tuple[Rule, ...], NoDecode, PlainValidator(parse_rules)] = _setting(
        [], "Policy by label, namespace, kind, owner, size and time. JSON, outside a file."
    )
    dry_run: Switch = _setting(default=False, meaning="Log each action once and write nothing.")

    surge: Switch = _setting(
        default=False, meaning="Start a replacement before a pod that can't be spared is evicted."
    )
    surge_timeout: Annotated[float, parsed(values.parse_timeout)] = _setting(
        "10m", "How long an eviction is held for the replacement."
    )
    webhook_address: Annotated[Address | None, NoDecode, parsed(parsers.address)] = _setting(
        "", "Where surge's eviction webhook is served. Empty is off."
    )
    webhook_cert_dir: Text = _setting(
        "", "The folder that holds the webhook's tls.crt and tls.key."
    )

    watch_drains: Switch = _setting(
        default=True, meaning="Watch nodes, follow drains and report what holds one up."
    )
    drain_taints: Annotated[tuple[str, ...], NoDecode, PlainValidator(parsers.globs)] = _setting(
        list(Config().drain_taints), "Taint keys that mean a drain, as a cordon does."
    )
    drain_patience: Annotated[float, parsed(values.parse_duration)] = _setting(
        "2m", "How long a temporary block may let no pod go before it is told."
    )
    drain_history: Annotated[str, parsed(parsers.optional_name)] = _setting(
        "pdbctl-drains",
        "The ConfigMap, in the Lease's namespace, that records drains. Empty is none.",
    )

    kubeconfig: Text = _setting("", "The kubeconfig file. Empty is what kubectl would use.")
    context: Text = _setting("", "The kubeconfig context. Empty is the current one.")
    apiserver: Annotated[str, parsed(parsers.server_url)] = _setting(
        "", "A URL to use without credentials, such as kubectl proxy's."
    )
    settings_from: Annotated[tuple[str, str] | None, NoDecode, parsed(parsers.object_name)] = (
        _setting(
            "pdbctl/pdbctl",
            "A release's ConfigMap, where commands find its policy and its Lease. Empty is none.",
        )
    )

    interval: Period = _setting("10m", "How often every workload is checked again, from the cache.")
    workers: Annotated[int, parsed(parsers.worker_count)] = _setting(
        8, "How many passes each loop runs at once."
    )
    memory_limit: Annotated[int, parsed(parsers.byte_count)] = _setting(
        0, "The process's limit in bytes. At 80% of it, the cache of pods is dropped. 0 is none."
    )
    leader_election: Switch = _setting(default=False, meaning="Write only while holding the Lease.")
    lease_name: Annotated[str, parsed(parsers.dns_name)] = _setting("pdbctl", "The Lease's name.")
    lease_namespace: Annotated[str, parsed(parsers.optional_name)] = _setting(
        "", "The Lease's namespace. Empty is the pod's own, or the context's."
    )
    lease_duration: Period = _setting("15s", "How long a standby waits for a silent leader.")
    lease_renew_deadline: Period = _setting("10s", "A leader that can't renew stops after this.")
    lease_retry_period: Period = _setting("2s", "How often the Lease is renewed or tried.")
    http_address: Annotated[Address | None, NoDecode, parsed(parsers.address)] = _setting(
        ":8080", "Where /healthz, /readyz and /metrics are served. Empty is off."
    )
    log_level: Annotated[
        str, parsers.one_of("debug", "info", "warning", "error", warn="warning")
    ] = _setting("info", "debug, info, warning or error.")
    log_format: Annotated[str, parsers.one_of("auto", "json", "console")] = _setting(
        "auto", "json, console, or auto: console on a terminal."
    )
    debug: Switch = _setting(default=False, meaning="The same as log_level=debug.")

    @model_validator(mode="after")
    def _lease_times_are_in_order(self) -> Self:
        if not self.lease_retry_period < self.lease_renew_deadline < self.lease_duration:
            raise ValueError("expected lease_retry_period < lease_renew_deadline < lease_duration")
        return self

    @model_validator(mode="after")
    def _namespaced_has_plain_names(self) -> Self:
        has_globs = re.search(r"[*?!\[\]]", "".join(self.namespaces)) is not None
        are_plain = bool(self.namespaces) and not has_globs
        if self.namespaced and not are_plain:
            raise ValueError("with namespaced, expected namespaces to list names, and no globs")
        if self.namespaced and not self.scope.read_in:
            raise ValueError("with namespaced, expected exclude_namespaces to leave a namespace")
        return self

    @property
    def level(self) -> str:
        return "debug" if self.debug else self.log_level

    @property
    def scope(self) -> Scope:
        return Scope(self.namespaces, self.exclude_namespaces, self.namespaced)

    @property
    def follows_drains(self) -> bool:
        """Whether drains are followed. With `namespaced` they can't be: no Role covers nodes."""
        return self.watch_drains and not self.namespaced

    def release(self, own_namespace: str) -> str:
        """What tells this installation of pdbctl from another: its Lease's namespace and name."""
        return f"{self.lease_namespace or own_namespace}/{self.lease_name}"

    def config(self, now: float) -> Config:
        config = Config(
            max_unavailable=self.max_unavailable,
            non_ready_ttl=self.non_ready_ttl,
            eviction_policy=self.unhealthy_pod_eviction_policy,
            opt_in=self.opt_in,
            suffix=self.pdb_name_suffix,
            use_parent_resource_hash=self.use_parent_resource_hash,
            kinds=tuple(kind for kind in Kind if self.enable_rollouts or kind is not Kind.ROLLOUT),
            copy_labels=self.copy_labels,
            managed=self.scope,
            scope=self.scope,
            rules=self.rules,
            surge=self.surge,
            surge_timeout=self.surge_timeout,
            drain_taints=self.drain_taints,
            drain_patience=self.drain_patience,
            has_webhook=self.webhook_address is not None,
        )
        return config.at(now)
