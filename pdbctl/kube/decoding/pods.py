"""Decoding a pod: its metadata, its state, and what it asks of a node."""

import math
import re
from contextlib import suppress
from functools import lru_cache
from sys import intern

import msgspec
from msgspec import field
from msgspec.structs import asdict

from pdbctl.kube.decoding import convert, wire
from pdbctl.model import surge
from pdbctl.model.limits import TooComplexError
from pdbctl.model.objects import Pod, PodMetadata
from pdbctl.model.placement import CORDON, AntiAffinity, NodeTerm, Placement, Toleration
from pdbctl.model.selectors import Labels
from pdbctl.model.values import parse_duration

_LARGEST_PLACEMENT = 16_000  # bytes
_ANYWHERE = Placement(tolerations=(Toleration(operator="Exists"),))
_unpack = lru_cache(maxsize=64)(msgspec.msgpack.Decoder(Placement).decode)
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_MOST_FINALIZERS = 10
_EVICTED = "EvictionByEvictionAPI"  # the reason of the pod's DisruptionTarget condition
_GO_DURATION = re.compile("[0-9.hmsnuµ]{2,64}")  # Go has no days or weeks, unlike pdbctl
_DO_NOT_DISRUPT = {
    surge.DO_NOT_DISRUPT: "true",
    "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
}


class _NodeTerms(wire.Wire, frozen=True):
    node_selector_terms: tuple[NodeTerm, ...] = ()


class _NodeAffinity(wire.Wire, frozen=True):
    required: _NodeTerms | None = field(default=None, name=_REQUIRED)


class _PodTerm(wire.Wire, frozen=True):
    topology_key: str = ""
    label_selector: wire.Selector | None = None
    namespaces: tuple[str, ...] = ()
    namespace_selector: wire.Selector | None = None


class _PodAntiAffinity(wire.Wire, frozen=True):
    required: tuple[_PodTerm, ...] = field(default=(), name=_REQUIRED)


class _Affinity(wire.Wire, frozen=True):
    node_affinity: _NodeAffinity = _NodeAffinity()
    pod_anti_affinity: _PodAntiAffinity = _PodAntiAffinity()


class _Claim(wire.Wire, frozen=True):
    claim_name: str


class _Volume(wire.Wire, frozen=True):
    empty_dir: object = None
    persistent_volume_claim: _Claim | None = None


class TemplateSpec(wire.Wire, frozen=True):
    node_name: str = ""
    tolerations: tuple[Toleration, ...] = ()
    volumes: tuple[_Volume, ...] = ()


class _Spec(TemplateSpec, frozen=True):
    termination_grace_period_seconds: int = 30
    node_selector: dict[str, str] | None = None
    affinity: _Affinity = _Affinity()


class _Status(wire.Wire, frozen=True):
    phase: str = ""
    start_time: str | None = None
    conditions: tuple[wire.Condition, ...] | None = None


class WirePod(wire.MetadataOnly, frozen=True):
    spec: _Spec = _Spec()
    status: _Status = _Status()


def metadata(source: wire.MetadataOnly) -> PodMetadata:
    meta, annotations = source.metadata, source.metadata.annotations or {}
    try:
        labels = convert.shared_labels(meta.labels)
    except TooComplexError as error:
        return PodMetadata(meta.namespace, meta.name, unreadable=str(error))
    detachment = convert.record(meta, surge.DETACHED, surge.Detachment)
    mark, seconds = _do_not_disrupt(annotations, detachment)
    return PodMetadata(
        namespace=intern(meta.namespace),
        name=meta.name,
        labels=labels,
        controller=convert.controller(meta),
        uid=meta.uid,
        deleting=meta.deletion_timestamp is not None,
        mirror="kubernetes.io/config.mirror" in annotations,
        is_helm_hook="helm.sh/hook" in annotations,
        do_not_disrupt=mark,
        do_not_disrupt_for=seconds,
        has_karpenter_annotation=surge.DO_NOT_DISRUPT in annotations,
        detachment=detachment,
        version=convert.version(meta),
    )


def _do_not_disrupt(annotations: Labels, record: surge.Detachment | None) -> tuple[str, float]:
    """The annotation, and for how long it holds. A duration that surge has set doesn't count."""
    for key in (key for key, value in _DO_NOT_DISRUPT.items() if annotations.get(key) == value):
        return key, math.inf
    text = annotations.get(surge.DO_NOT_DISRUPT, "")
    if _GO_DURATION.fullmatch(text) and not (record and record.holds_karpenter):
        with suppress(ValueError):
            return surge.DO_NOT_DISRUPT, parse_duration(text)
    return "", math.inf


def pod(source: WirePod) -> Pod:
    meta, given = source.metadata, source.metadata.deletion_grace_period_seconds
    spec, conditions = source.spec, source.status.conditions or ()
    stuck = next((each for each in conditions if each.reason == "Unschedulable"), None)
    true_since = {
        it.type: it.last_transition_time or "" for it in conditions if it.status == "True"
    }
    return Pod(
        **asdict(metadata(source)),
        node=intern(spec.node_name),
        phase=intern(source.status.phase),
        ready="Ready" in true_since,
        ready_since=intern(true_since.get("Ready", "")),
        scheduled_at=intern(true_since.get("PodScheduled", "")),
        started_at=intern(source.status.start_time or meta.creation_timestamp or ""),
        unschedulable=(stuck.message or stuck.reason)[: convert.LONGEST_MESSAGE] if stuck else "",
        unschedulable_since=(stuck.last_transition_time or "") if stuck else "",
        placement=_placement(spec, meta.namespace),
        has_local_storage=any(each.empty_dir is not None for each in spec.volumes),
        tolerates_a_cordon=any(each.tolerates(CORDON) for each in spec.tolerations),
        finalizers=tuple(map(intern, (meta.finalizers or ())[:_MOST_FINALIZERS])),
        grace_seconds=spec.termination_grace_period_seconds if given is None else given,
        grace_ends_at=meta.deletion_timestamp or "",
        was_evicted=any(it.reason == _EVICTED and it.status == "True" for it in conditions),
    )


def _placement(spec: _Spec, namespace: str) -> Placement:
    """Replicas share one copy. One that is too large to keep is taken to fit any node."""
    required, terms = spec.affinity.node_affinity.required, spec.affinity.pod_anti_affinity.required
    node_terms = required.node_selector_terms if required else None
    repelled = tuple(filter(None, (_anti_affinity(each, namespace) for each in terms)))
    placement = Placement(spec.node_selector or {}, node_terms, spec.tolerations, repelled)
    packed = msgspec.msgpack.encode(placement)
    return _unpack(packed) if len(packed) <= _LARGEST_PLACEMENT else _ANYWHERE


def _anti_affinity(term: _PodTerm, own_namespace: str) -> AntiAffinity | None:
    """Namespaces that are picked by label are left out, so it errs towards finding room."""
    try:
        selector = convert.selector(term.label_selector)
    except TooComplexError:
        return None
    namespaces: tuple[str, ...] | None = term.namespaces
    if term.namespace_selector == wire.Selector():
        namespaces = None
    elif term.namespace_selector is None:
        namespaces = term.namespaces or (own_namespace,)
    return AntiAffinity(selector, term.topology_key, namespaces) if selector else None
