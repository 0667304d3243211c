"""Decoding what the scheduler reads of a pod. Only the commands import this."""

from functools import lru_cache

import msgspec
from msgspec import field
from msgspec.structs import asdict

from pdbctl.kube.decoding import amounts, codecs, fields, pods, sharing, wire
from pdbctl.kube.decoding.codecs import Codec
from pdbctl.kube.transport import resources
from pdbctl.model.limits import TooComplexError
from pdbctl.model.objects import Pod
from pdbctl.model.selectors import Labels, Selector
from pdbctl.model.surge import TEMPLATE_HASH
from pdbctl.model.taints import Toleration
from pdbctl.placement import objects
from pdbctl.placement.objects import NodeChoice, NodeTerms, PlacedPod, Placement, PodSelector
from pdbctl.placement.quantities import ONE

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_LARGEST_PLACEMENT = 16_000  # bytes
# GKE's differs from the default only in which of the fitting nodes it prefers.
_DEFAULT_SCHEDULERS = ("default-scheduler", "gke.io/optimize-utilization-scheduler")
_ANYWHERE = NodeChoice(tolerations=(Toleration(operator="Exists"),))


class NodeSelector(wire.Wire, frozen=True):
    node_selector_terms: NodeTerms = ()


class _NodeAffinity(wire.Wire, frozen=True):
    required: NodeSelector | None = field(default=None, name=_REQUIRED)


class _PodTerm(wire.Wire, frozen=True):
    """The API server has already merged its matchLabelKeys into its selector."""

    topology_key: str = ""
    label_selector: wire.Selector | None = None
    namespaces: tuple[str, ...] = ()
    namespace_selector: wire.Selector | None = None


class _PodAffinity(wire.Wire, frozen=True):
    required: tuple[_PodTerm, ...] = field(default=(), name=_REQUIRED)


class _Affinity(wire.Wire, frozen=True):
    node_affinity: _NodeAffinity = _NodeAffinity()
    pod_affinity: _PodAffinity = _PodAffinity()
    pod_anti_affinity: _PodAffinity = _PodAffinity()


class _Spread(wire.Wire, frozen=True):
    topology_key: str = ""
    max_skew: int = 1
    when_unsatisfiable: str = "DoNotSchedule"
    label_selector: wire.Selector | None = None
    match_label_keys: tuple[str, ...] = ()
    min_domains: int = 1
    node_affinity_policy: str = "Honor"
    node_taints_policy: str = "Ignore"


class _Port(wire.Wire, frozen=True):
    host_port: int = 0
    protocol: str = "TCP"
    host_ip: str = field(default="", name="hostIP")


class _Container(amounts.Container, frozen=True):
    ports: tuple[_Port, ...] = ()


class _PodVolume(pods.Volume, frozen=True):
    ephemeral: wire.Wire | None = None


class _Spec(amounts.Spec, frozen=True):
    node_selector: dict[str, str] | None = None
    affinity: _Affinity = _Affinity()
    topology_spread_constraints: tuple[_Spread, ...] = ()
    containers: tuple[_Container, ...] = ()
    init_containers: tuple[_Container, ...] = ()
    volumes: tuple[_PodVolume, ...] = ()
    scheduler_name: str = _DEFAULT_SCHEDULERS[0]
    preemption_policy: str = ""
    resource_claims: tuple[wire.Wire, ...] = ()


class _Pod(pods.WirePod, frozen=True):
    spec: _Spec = _Spec()


def _pod(source: _Pod) -> PlacedPod:
    pod = pods.pod(source)
    spec = source.spec
    references = (volume.persistent_volume_claim for volume in spec.volumes)
    claims = tuple(reference.claim_name for reference in references if reference)
    labels = pod.labels
    if pod.is_detached and pod.detachment:  # the scheduler placed it under its former hash
        labels = {**labels, TEMPLATE_HASH: pod.detachment.hash}
    requested = amounts.requests(spec)
    requests = (*sorted(requested.items()), ("pods", ONE))
    try:
        placement = _placement(spec, pod.namespace, labels, requests)
    except TooComplexError:
        placement = Placement(
            _ANYWHERE, requests, priority=spec.priority, unmodelled=("rules of this size",)
        )
    terms = (*spec.affinity.pod_affinity.required, *spec.affinity.pod_anti_affinity.required)
    looks_at_other_namespaces = any(term.namespaces or term.namespace_selector for term in terms)
    ephemeral = (volume.name for volume in spec.volumes if volume.ephemeral)
    containers = source.status.container_statuses or ()
    has_restarted = any(container.restart_count for container in containers)
    return PlacedPod(
        **asdict(pod),
        placement=_shared(placement),
        usage=amounts.usage(spec, requested, looks_at_other_namespaces=looks_at_other_namespaces),
        claims=claims,
        ephemeral_claims=tuple(f"{pod.name}-{name}" for name in ephemeral),
        # After a restart, the time at which it turned ready says nothing of its first start.
        start_up=None if has_restarted else _start_up(source, pod),
        has_restarted=has_restarted,
        was_ready=_was_ready(source),
    )


@lru_cache(maxsize=256)
def _shared(placement: Placement) -> Placement:
    """The first equal value that was seen, so that replicas share one copy."""
    return placement


def _placement(
    spec: _Spec, namespace: str, labels: Labels, requests: tuple[tuple[str, int], ...]
) -> Placement:
    affinity = spec.affinity
    selector = tuple(sorted((spec.node_selector or {}).items()))
    # A toleration's value may be of any type in a file.
    tolerations = tuple(
        Toleration(given.key, given.operator, str(given.value), given.effect)
        for given in spec.tolerations
    )
    unmodelled = {
        "resource claims": bool(spec.resource_claims),
        "other schedulers": spec.scheduler_name not in _DEFAULT_SCHEDULERS,
    }
    placement = Placement(
        nodes=NodeChoice(selector, terms_of(affinity.node_affinity.required), tolerations),
        requests=requests,
        host_ports=_host_ports(spec),
        affinity=tuple(_term(term, namespace) for term in affinity.pod_affinity.required),
        anti_affinity=tuple(_term(term, namespace) for term in affinity.pod_anti_affinity.required),
        spread=tuple(
            _spread(constraint, namespace, labels)
            for constraint in spec.topology_spread_constraints
            if constraint.when_unsatisfiable == "DoNotSchedule"
        ),
        priority=spec.priority,
        may_preempt=spec.preemption_policy != "Never",
        unmodelled=tuple(what for what, applies in unmodelled.items() if applies),
    )
    if len(msgspec.msgpack.encode((spec.affinity, selector, tolerations))) > _LARGEST_PLACEMENT:
        raise TooComplexError
    return placement


def _host_ports(spec: _Spec) -> tuple[objects.HostPort, ...]:
    """The host ports of the containers that run for as long as the pod does."""
    sidecars = (container for container in spec.init_containers if container.is_sidecar)
    return tuple(
        objects.HostPort(port.host_port, port.protocol, port.host_ip or objects.ANY_ADDRESS)
        for container in (*spec.containers, *sidecars)
        for port in container.ports
        if port.host_port
    )


def terms_of(selector: NodeSelector | None) -> NodeTerms | None:
    return selector.node_selector_terms if selector else None


def _term(term: _PodTerm, own_namespace: str) -> objects.AffinityTerm:
    by_labels = sharing.selector(term.namespace_selector)
    named = term.namespaces
    if not named and by_labels is None:
        named = (own_namespace,)
    selected = PodSelector(sharing.selector(term.label_selector), named, by_labels)
    return objects.AffinityTerm(selected, term.topology_key)


def _spread(source: _Spread, namespace: str, labels: Labels) -> objects.Spread:
    own = Selector.of({key: labels[key] for key in source.match_label_keys if key in labels})
    selector = sharing.selector(source.label_selector)
    if selector:
        selector = selector.plus(*own.requirements)
    return objects.Spread(
        pods=PodSelector(selector, (namespace,)),
        topology_key=source.topology_key,
        max_skew=source.max_skew,
        min_domains=max(source.min_domains, 1),
        honors_affinity=source.node_affinity_policy == "Honor",
        honors_taints=source.node_taints_policy == "Honor",
    )


def _was_ready(source: _Pod) -> bool:
    """Whether a pod that is not ready has been so before.

    A kubelet sets Ready to False as it takes the pod on, so a later False follows a True.
    """
    taken_on = fields.time(source.status.start_time)
    for condition in source.status.conditions or ():
        if taken_on and (condition.type, condition.status) == ("Ready", "False"):
            return (fields.time(condition.last_transition_time) or 0) > taken_on + 1
    return False


def _start_up(source: _Pod, pod: Pod) -> float | None:
    """The seconds that the pod took to turn ready, not counting its wait for a node."""
    began = pod.scheduled_at or fields.time(source.metadata.creation_timestamp)
    if began is None or pod.ready_since is None:
        return None
    return max(pod.ready_since - began, 0)


PODS = Codec(
    resources.PODS,
    _Pod,
    _pod,
    stand_in=lambda meta, _: PlacedPod(meta.namespace, meta.name, unreadable=codecs.UNDECODABLE),
)
