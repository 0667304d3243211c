"""A pod with what `check --node` needs: where it can go, and what a drainer makes of it."""

from msgspec import field
from msgspec.structs import replace

from pdbctl.kube import codecs, convert, wire
from pdbctl.model.limits import TooComplexError
from pdbctl.model.objects import Pod
from pdbctl.model.placement import AntiAffinity, NodeTerm, Placement, Toleration

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_DO_NOT_DISRUPT = {
    "karpenter.sh/do-not-disrupt": "true",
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


class _Volume(wire.Wire, frozen=True):
    empty_dir: dict[str, object] | None = None


class _Spec(wire.PodSpec, frozen=True):
    node_selector: dict[str, str] | None = None
    affinity: _Affinity = _Affinity()
    tolerations: tuple[Toleration, ...] = ()
    volumes: tuple[_Volume, ...] = ()


class _Pod(wire.Pod, frozen=True):
    spec: _Spec = _Spec()


def _pod(source: _Pod) -> Pod:
    spec, annotations = source.spec, source.metadata.annotations or {}
    required, terms = spec.affinity.node_affinity.required, spec.affinity.pod_anti_affinity.required
    repelled = (_anti_affinity(each, source.metadata.namespace) for each in terms)
    placement = Placement(
        spec.node_selector or {},
        required.node_selector_terms if required else None,
        spec.tolerations,
        tuple(filter(None, repelled)),
    )
    marks = (key for key, value in _DO_NOT_DISRUPT.items() if annotations.get(key) == value)
    return replace(
        convert.pod(source),
        placement=placement,
        has_local_storage=any(each.empty_dir is not None for each in spec.volumes),
        do_not_disrupt=next(marks, ""),
    )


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


PODS = codecs.Codec(codecs.PODS.resource, _Pod, _pod, codecs.PODS.stand_in)
