"""Decoding a pod's requests and limits, as the scheduler and as a ResourceQuota add them up."""

from collections import Counter
from collections.abc import Callable
from functools import lru_cache
from operator import attrgetter

from pdbctl.creation.quotas import POD_OBJECTS
from pdbctl.kube.decoding import pods, wire
from pdbctl.placement.objects import QuotaUsage
from pdbctl.placement.quantities import ONE, parse_quantity

Quantities = dict[str, str | int | float]
# These decide a pod's QoS class, and each container must state them under a quota on them.
_COMPUTE_RESOURCES = ("cpu", "memory")


def parsed(given: Quantities | None) -> Counter[str]:
    return Counter({name: parse_quantity(str(amount)) for name, amount in (given or {}).items()})


class Resources(wire.Wire, frozen=True):
    requests: Quantities | None = None
    limits: Quantities | None = None

    def __post_init__(self) -> None:
        """A malformed quantity raises here, which makes the object unreadable."""
        parsed(self.requests)
        parsed(self.limits)


class Container(wire.Wire, frozen=True):
    resources: Resources = Resources()
    restart_policy: str = ""

    @property
    def is_sidecar(self) -> bool:
        return self.restart_policy == "Always"


class Spec(pods.Spec, frozen=True):
    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    resources: Resources = Resources()
    overhead: Quantities | None = None
    active_deadline_seconds: int | None = None

    def __post_init__(self) -> None:
        """A malformed quantity raises here, which makes the object unreadable."""
        parsed(self.overhead)


def requests(spec: Spec) -> Counter[str]:
    return _most_at_once(spec, attrgetter("requests")) + parsed(spec.overhead)


def usage(spec: Spec, requested: Counter[str], *, looks_at_other_namespaces: bool) -> QuotaUsage:
    limits = _most_at_once(spec, attrgetter("limits"))
    # The overhead counts only towards the limits that the pod has.
    overhead = {name: amount for name, amount in parsed(spec.overhead).items() if limits[name]}
    limits += Counter(overhead)
    amounts = {f"requests.{name}": amount for name, amount in requested.items()}
    amounts |= {f"limits.{name}": amount for name, amount in limits.items()}
    amounts |= {"pods": ONE, POD_OBJECTS: ONE}
    is_best_effort = not any(requested[name] or limits[name] for name in _COMPUTE_RESOURCES)
    scopes = {
        "BestEffort" if is_best_effort else "NotBestEffort": "",
        "NotTerminating" if spec.active_deadline_seconds is None else "Terminating": "",
    }
    if spec.priority_class_name:
        scopes["PriorityClass"] = spec.priority_class_name
    if looks_at_other_namespaces:
        scopes["CrossNamespacePodAffinity"] = ""
    return _shared(QuotaUsage(tuple(amounts.items()), tuple(scopes.items()), _unstated(spec)))


@lru_cache(maxsize=256)
def _shared(usage: QuotaUsage) -> QuotaUsage:
    """The first equal value that was seen, so that replicas share one copy."""
    return usage


def _most_at_once(spec: Spec, given_by: Callable[[Resources], Quantities | None]) -> Counter[str]:
    """The pod's peak amount of each resource. An init container runs beside earlier sidecars."""
    sidecars = Counter[str]()
    peak = Counter[str]()  # `|` takes the larger amount of each resource
    for container in spec.init_containers:
        running = sidecars + parsed(given_by(container.resources))
        peak = peak | running
        if container.is_sidecar:
            sidecars = running
    running = sidecars
    for container in spec.containers:
        running = running + parsed(given_by(container.resources))
    peak = peak | running
    # An amount for the pod as a whole replaces its containers' amounts of that resource.
    amounts = Counter({**peak, **parsed(given_by(spec.resources))})
    return +amounts  # A Counter's unary plus drops the zeros.


def _unstated(spec: Spec) -> frozenset[str]:
    """The requests and limits that a quota may require, and that some container does not state."""
    if spec.resources != Resources():  # A pod that states amounts as a whole need state no more.
        return frozenset()
    unstated = set()
    for container in (*spec.containers, *spec.init_containers):
        limits = container.resources.limits or {}
        requested = container.resources.requests or {}
        for name in _COMPUTE_RESOURCES:
            if name not in limits:
                unstated.add(f"limits.{name}")
                if name not in requested:  # A missing request is taken from the limit.
                    unstated.add(f"requests.{name}")
    return frozenset(unstated)
