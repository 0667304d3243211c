"""Decoding the admission webhooks that are asked about evictions, and the Services behind them."""

from pdbctl.kube.decoding import sharing, wire
from pdbctl.model.limits import TooComplexError
from pdbctl.model.objects import EvictionWebhook, ObjectKey
from pdbctl.model.selectors import Selector

_OURS = "surge.evictions.pdbctl"  # its name in the chart
_EVICTIONS = {"pods/eviction", "pods/*", "*/eviction", "*/*"}  # "*" leaves subresources out


class _Rule(wire.Wire, frozen=True):
    api_groups: frozenset[str] = frozenset()
    api_versions: frozenset[str] = frozenset()
    operations: frozenset[str] = frozenset()
    resources: frozenset[str] = frozenset()
    scope: str = "*"

    def covers_creating(self, spellings: set[str]) -> bool:
        """`spellings` are the ways to name one namespaced resource of the core group."""
        is_core = bool(self.api_groups & {"", "*"} and self.api_versions & {"v1", "*"})
        is_created = bool(self.operations & {"CREATE", "*"} and self.resources & spellings)
        return is_core and is_created and self.scope != "Cluster"


class _ClientConfig(wire.Wire, frozen=True):
    service: wire.Identity | None = None


class _Webhook(wire.Wire, frozen=True):
    name: str = ""
    client_config: _ClientConfig = _ClientConfig()
    rules: tuple[_Rule, ...] | None = None
    failure_policy: str = "Fail"
    namespace_selector: wire.Selector | None = None
    object_selector: wire.Selector | None = None
    match_conditions: tuple[wire.Wire, ...] | None = None


class Configuration(wire.MetadataOnly, frozen=True):
    webhooks: tuple[_Webhook, ...] | None = None


class _EndpointConditions(wire.Wire, frozen=True):
    ready: bool | None = None  # unset counts as ready


class _Endpoint(wire.Wire, frozen=True):
    conditions: _EndpointConditions = _EndpointConditions()


class EndpointSlice(wire.MetadataOnly, frozen=True):
    endpoints: tuple[_Endpoint, ...] | None = None


class _ServiceSpec(wire.Wire, frozen=True):
    type: str = ""


class Service(wire.MetadataOnly, frozen=True):
    spec: _ServiceSpec = _ServiceSpec()


def on_evictions(kind: str, source: Configuration) -> list[EvictionWebhook]:
    """The webhooks, other than pdbctl's own, that the API server asks about an eviction."""
    eviction_webhooks = []
    for webhook in source.webhooks or ():
        if webhook.name == _OURS or not _is_asked_about_evictions(webhook):
            continue
        service = webhook.client_config.service
        eviction_webhooks.append(
            EvictionWebhook(
                name=webhook.name,
                configuration=f"{kind.lower()}/{source.metadata.name}",
                namespaces=selector_of(webhook.namespace_selector),
                service=ObjectKey(service.namespace, service.name) if service else None,
                fails_closed=webhook.failure_policy == "Fail",
                has_match_conditions=bool(webhook.match_conditions),
            )
        )
    return eviction_webhooks


def _is_asked_about_evictions(webhook: _Webhook) -> bool:
    """Whether a rule covers evictions, and the `objectSelector` lets them through.

    That selector is matched against the Eviction, which has none of its pod's labels.
    """
    has_a_rule = any(rule.covers_creating(_EVICTIONS) for rule in webhook.rules or ())
    return has_a_rule and selector_of(webhook.object_selector).matches({})


def has_ready_endpoint(source: EndpointSlice) -> bool:
    return any(endpoint.conditions.ready is not False for endpoint in source.endpoints or ())


def is_external_name(source: Service) -> bool:
    return source.spec.type == "ExternalName"


def selector_of(source: wire.Selector | None) -> Selector:
    try:
        return sharing.selector(source) or Selector()
    except TooComplexError:
        return sharing.wider_selector(source)
