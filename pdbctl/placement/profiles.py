"""A pod as the scheduler sees it, with each of its selectors matched once and for all.

A *query* is the pod selectors of one affinity, anti-affinity or spread rule. Each profile lists the
queries that find its pod, so the cluster can count pods by query without matching labels again.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from itertools import chain

from msgspec.structs import replace

from pdbctl.model import pods
from pdbctl.model.objects import ObjectKey, Owner, WorkloadKey
from pdbctl.model.phrases import first_few
from pdbctl.model.selectors import Labels
from pdbctl.placement.objects import (
    AffinityTerm,
    Layout,
    PlacedPod,
    Placement,
    PodSelector,
    Volume,
)

Query = tuple[PodSelector, ...]  # it finds the pods that match all of these


ControllerKey = WorkloadKey | Owner | ObjectKey  # a bare pod is its own controller
# A cluster counts a pod under the queries that find it, its anti-affinity terms and its controller.
CountKey = Query | AffinityTerm | ControllerKey


@dataclass(eq=False, slots=True)
class Profile:
    """What decides where a pod fits. A pod's replacement has the same profile."""

    placement: Placement
    volumes: tuple[Volume, ...]
    controller: ControllerKey
    found_by: list[Query]  # those of anyone's affinity, anti-affinity or spread
    repelled_by: list[AffinityTerm]  # anyone's anti-affinity
    neighbours: list[CountKey]  # the queries and terms whose counts decide where it fits


def affinity_query(placement: Placement) -> Query:
    """The query of the pod's affinity. The scheduler counts a pod only if every term matches."""
    return tuple(term.pods for term in placement.affinity)


def _queries_of(placement: Placement) -> list[Query]:
    queries: list[Query] = [affinity_query(placement)] if placement.affinity else []
    queries += [(term.pods,) for term in placement.anti_affinity]
    queries += [(spread.pods,) for spread in placement.spread]
    return queries


class Profiles:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._allocatable = {node.name: node.allocatable for node in layout.nodes}
        # The key is all that a profile is made from, so replicas share one and are matched once.
        self._shared: dict[Hashable, Profile] = {}
        # By the one namespace that a query is about, or by None if it is about several.
        self._queries = defaultdict[str | None, dict[Query, None]](dict)
        self._repelling = defaultdict[Query, dict[AffinityTerm, None]](dict)
        for placement in dict.fromkeys(pod.placement for pod in layout.pods):
            for term in placement.anti_affinity:
                self._repelling[(term.pods,)][term] = None
            for query in _queries_of(placement):
                first = query[0]
                is_local = len(first.namespaces) == 1 and first.namespace_labels is None
                self._queries[first.namespaces[0] if is_local else None][query] = None

    def of(self, pod: PlacedPod) -> Profile:
        controller = pods.workload_of(pod) or pod.controller or pod.key
        placement = self._without_unlisted_resources(pod)
        key = controller, placement, pod.claims, pod.ephemeral_claims, tuple(pod.labels.items())
        if key not in self._shared:
            queries = chain(self._queries[pod.namespace], self._queries[None])
            found_by = [query for query in queries if self._finds(query, pod.namespace, pod.labels)]
            repelled_by = [term for query in found_by for term in self._repelling.get(query, ())]
            neighbours: list[CountKey] = [*_queries_of(placement), *repelled_by]
            self._shared[key] = Profile(
                placement, self._volumes_of(pod), controller, found_by, repelled_by, neighbours
            )
        return self._shared[key]

    def unmodelled_notes(self, moving: Iterable[PlacedPod]) -> list[str]:
        """A note for each thing that the model leaves out, and that one of these pods has."""
        pods_with: dict[str, list[str]] = {}
        for pod in moving:
            for what in self._without_unlisted_resources(pod).unmodelled:
                pods_with.setdefault(what, []).append("/".join(pod.key))
        return [
            f"placement does not model {what}, which may bear on {first_few(sorted(names), 1)}"
            for what, names in sorted(pods_with.items())
        ]

    def _without_unlisted_resources(self, pod: PlacedPod) -> Placement:
        """The pod's placement, without the extended resources that its own node does not list.

        An extender may allow a pod to run there, so each such resource counts as unmodelled.
        """
        placement = pod.placement
        listed = self._allocatable.get(pod.node)
        if not listed:
            return placement
        unlisted = [name for name, _ in placement.requests if "/" in name and not listed.get(name)]
        if not unlisted:
            return placement
        requests = tuple(
            (name, amount) for name, amount in placement.requests if name not in unlisted
        )
        unknown = (f"the resource {name} (its own node does not list it)" for name in unlisted)
        return replace(placement, requests=requests, unmodelled=(*placement.unmodelled, *unknown))

    def _volumes_of(self, pod: PlacedPod) -> tuple[Volume, ...]:
        volumes = []
        for claim in (*pod.claims, *pod.ephemeral_claims):
            volume = self._layout.volumes.get(ObjectKey(pod.namespace, claim))
            if volume and claim in pod.ephemeral_claims:
                volumes.append(Volume(volume.name, volume.driver))
            elif volume:
                volumes.append(volume)
        return tuple(volumes)

    def _finds(self, query: Query, namespace: str, labels: Labels) -> bool:
        for selector in query:
            if selector.labels is None or not selector.labels.matches(labels):
                return False
            if not self._looks_in(selector, namespace):
                return False
        return True

    def _looks_in(self, selector: PodSelector, namespace: str) -> bool:
        if namespace in selector.namespaces:
            return True
        if selector.namespace_labels is None:
            return False
        return selector.namespace_labels.matches(self._layout.labels_of(namespace))
