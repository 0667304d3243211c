"""A pod as the scheduler sees it, with each of its selectors matched once and for all."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass
from itertools import chain

from pdbctl.model import pods
from pdbctl.model.objects import ObjectKey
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


@dataclass(eq=False, slots=True)
class Profile:
    """A pod's replacement has the same one."""

    placement: Placement
    volumes: tuple[Volume, ...]
    controller: Hashable
    found_by: list[Query]  # those of anyone's affinity, anti-affinity or spread
    repelled_by: list[AffinityTerm]  # anyone's anti-affinity
    neighbours: list[Hashable]  # the queries and terms whose counts decide where it fits


def affinity_query(placement: Placement) -> Query:
    """The scheduler counts a pod only if it matches every term of the affinity."""
    return tuple(each.pods for each in placement.affinity)


def _queries_of(placement: Placement) -> list[Query]:
    own = [(it.pods,) for it in placement.anti_affinity] + [(it.pods,) for it in placement.spread]
    return list(filter(None, [affinity_query(placement), *own]))


class Profiles:
    def __init__(self, layout: Layout) -> None:
        self._layout, self._known = layout, dict[Hashable, Profile]()
        # By the one namespace that a query is about, or by None if it is about several.
        self._queries = defaultdict[str | None, dict[Query, None]](dict)
        self._repelling = defaultdict[Query, dict[AffinityTerm, None]](dict)
        for each in dict.fromkeys(pod.placement for pod in layout.pods):
            for term in each.anti_affinity:
                self._repelling[term.pods,][term] = None
            for query in _queries_of(each):
                first = query[0]
                is_local = len(first.namespaces) == 1 and first.namespace_labels is None
                self._queries[first.namespaces[0] if is_local else None][query] = None

    def of(self, pod: PlacedPod) -> Profile:
        controller = pods.workload_of(pod) or pod.controller or pod.key
        key = controller, pod.placement, pod.claims, tuple(pod.labels.items())
        if key not in self._known:
            claims = (ObjectKey(pod.namespace, each) for each in pod.claims)
            volumes = tuple(filter(None, map(self._layout.volumes.get, claims)))
            queries = chain(self._queries[pod.namespace], self._queries[None])
            found_by = [query for query in queries if self._finds(query, pod.namespace, pod.labels)]
            repelled_by = [term for query in found_by for term in self._repelling.get(query, ())]
            neighbours = [*_queries_of(pod.placement), *repelled_by]
            self._known[key] = Profile(
                pod.placement, volumes, controller, found_by, repelled_by, neighbours
            )
        return self._known[key]

    def _finds(self, query: Query, namespace: str, labels: Labels) -> bool:
        for each in query:
            if each.labels is None or not each.labels.matches(labels):
                return False
            if namespace not in each.namespaces:
                described = self._layout.namespace_labels.get(namespace, {})
                described = {"kubernetes.io/metadata.name": namespace, **described}
                if each.namespace_labels is None or not each.namespace_labels.matches(described):
                    return False
        return True
