"""Decoding the admission webhooks that are asked about evictions, and the Services behind them."""

from pdbctl.kube.decoding import convert, wire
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

    @property
    def covers_evictions(self) -> bool:
        is_core = self.api_groups & {"", "*"} and self.api_versions & {"v1", "*"}
        is_an_eviction = self.operations & {"CREATE", "*"} and self.resources & _EVICTIONS
        return bool(is_core and is_an_eviction) and self.scope != "Cluster"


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
    """An `objectSelector` is matched against the Eviction, which has none of its pod's labels."""
    found = []
    for each in source.webhooks or ():
        is_asked = any(rule.covers_evictions for rule in each.rules or ())
        if is_asked and each.name != _OURS and _selector(each.object_selector).matches({}):
            service = each.client_config.service
            webhook = EvictionWebhook(
                name=each.name,
                configuration=f"{kind.lower()}/{source.metadata.name}",
                namespaces=_selector(each.namespace_selector),
                service=ObjectKey(service.namespace, service.name) if service else None,
                fails_closed=each.failure_policy == "Fail",
                has_match_conditions=bool(each.match_conditions),
            )
            found.append(webhook)
    return found


def has_ready_endpoint(source: EndpointSlice) -> bool:
    return any(each.conditions.ready is not False for each in source.endpoints or ())


def is_external_name(source: Service) -> bool:
    return source.spec.type == "ExternalName"


def _selector(source: wire.Selector | None) -> Selector:
    try:
        return convert.selector(source) or Selector()
    except TooComplexError:
        return convert.wider_selector(source)
