"""Decoding what bears on the making of a pod: quotas, webhooks, and a workload's whole template."""

from functools import partial
from typing import Any, NamedTuple

from msgspec import Raw

from pdbctl.creation.quotas import Limit, Quota
from pdbctl.creation.webhooks import PodWebhook
from pdbctl.kube.decoding import amounts, services, webhooks, wire
from pdbctl.kube.decoding.codecs import Codec
from pdbctl.kube.transport import resources
from pdbctl.model.objects import Kind, ObjectKey, WorkloadKey
from pdbctl.model.selectors import Selector
from pdbctl.placement.objects import NodeRequirement

_PODS = {"pods", "pods/*", "*", "*/*"}


class _Scope(wire.Wire, frozen=True):
    scope_name: str
    operator: str = "Exists"
    values: tuple[str, ...] | None = None


class _ScopeSelector(wire.Wire, frozen=True):
    match_expressions: tuple[_Scope, ...] | None = None


class _QuotaSpec(wire.Wire, frozen=True):
    hard: amounts.Quantities | None = None
    scopes: tuple[str, ...] | None = None
    scope_selector: _ScopeSelector | None = None

    def __post_init__(self) -> None:
        """A malformed quantity raises here, which makes the object unreadable."""
        amounts.parsed(self.hard)


class _Quota(wire.MetadataOnly, frozen=True):
    spec: _QuotaSpec = _QuotaSpec()


class _Named(wire.Wire, frozen=True):
    metadata: wire.Identity = wire.Identity()


class _TemplateSpec(wire.Wire, frozen=True):
    template: Raw = Raw(b"null")
    volume_claim_templates: tuple[_Named, ...] | None = None


class _WithTemplate(wire.Identified, frozen=True):
    spec: _TemplateSpec = _TemplateSpec()


class WholeTemplate(NamedTuple):
    workload: WorkloadKey
    encoded: Raw  # its JSON, which is decoded only for the few that are needed
    claims: tuple[str, ...]  # the names of a StatefulSet's volumeClaimTemplates


def _quota(source: _Quota) -> Quota:
    spec = source.spec
    scopes = [NodeRequirement(name, "Exists") for name in spec.scopes or ()]
    if spec.scope_selector:
        for scope in spec.scope_selector.match_expressions or ():
            scopes.append(NodeRequirement(scope.scope_name, scope.operator, scope.values or ()))
    limits = (Limit.of(name, hard) for name, hard in sorted(amounts.parsed(spec.hard).items()))
    return Quota(source.metadata.namespace, source.metadata.name, tuple(limits), tuple(scopes))


def _on_new_pods(kind: str, source: webhooks.Configuration) -> list[PodWebhook]:
    """The webhooks that are asked about new pods, and fail closed.

    One at a URL is left out, since no pod is known to serve it.
    """
    pod_webhooks = []
    for webhook in source.webhooks or ():
        service = webhook.client_config.service
        is_asked = any(rule.covers_creating(_PODS) for rule in webhook.rules or ())
        if service and is_asked and webhook.failure_policy == "Fail":
            pod_webhooks.append(
                PodWebhook(
                    name=webhook.name,
                    configuration=f"{kind.lower()}/{source.metadata.name}",
                    namespaces=webhooks.selector_of(webhook.namespace_selector),
                    objects=webhooks.selector_of(webhook.object_selector),
                    service=ObjectKey(service.namespace, service.name),
                    has_match_conditions=bool(webhook.match_conditions),
                )
            )
    return pod_webhooks


def _selector(source: services.WireService) -> Selector | None:
    return Selector.of(source.spec.selector) if source.spec.selector else None


def _template(kind: Kind, source: _WithTemplate) -> WholeTemplate:
    key = WorkloadKey(source.metadata.namespace, kind, source.metadata.name)
    claims = tuple(claim.metadata.name for claim in source.spec.volume_claim_templates or ())
    return WholeTemplate(key, source.spec.template, claims)


def templates(kind: Kind) -> Codec[WholeTemplate | None]:
    """The codec of a kind's whole pod templates. No dump has them, as they hold the environment."""
    return Codec(
        resources.WORKLOADS[kind], _WithTemplate, partial(_template, kind), lambda *_: None
    )


QUOTAS = Codec(
    resources.QUOTAS,
    _Quota,
    _quota,
    stand_in=lambda meta, _: Quota(meta.namespace, meta.name, is_unreadable=True),
)
# Each gives a configuration's webhooks on new pods, or only its name if it cannot be decoded.
POD_WEBHOOKS: list[Codec[Any]] = [
    Codec(
        resource,
        webhooks.Configuration,
        partial(_on_new_pods, resource.kind),
        stand_in=lambda meta, _: meta.name,
    )
    for resource in resources.WEBHOOK_CONFIGURATIONS
]
SERVICE_SELECTOR = Codec(resources.SERVICES, services.WireService, _selector, lambda *_: None)
