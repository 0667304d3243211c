"""One namespace's workloads, found by selector or by pod label."""

import hashlib
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from pdbctl.core import pods
from pdbctl.core.config import Config
from pdbctl.core.index import LabelIndex
from pdbctl.core.model import Kind, Workload, WorkloadKey
from pdbctl.core.selectors import Labels, Pins, Selector

PARENT_RESOURCE_HASH = "parent-resource-hash"

Change = tuple[Workload | None, Workload | None]


def pod_shape(workload: Workload | None) -> object:
    """What the matching of selectors depends on."""
    if workload is None:
        return None
    named_pods = workload.replicas if workload.key.kind is Kind.STATEFUL_SET else None
    return workload.selector, pods.templates(workload), workload.first_ordinal, named_pods


class Workloads:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._resolved: dict[WorkloadKey, Workload] = {}
        self._by_pods: LabelIndex[WorkloadKey] = LabelIndex()
        self._by_selector: LabelIndex[WorkloadKey] = LabelIndex()
        # Rollouts with a workloadRef, as they were written, under the Deployment that it names.
        self._borrowers: dict[str, dict[WorkloadKey, Workload]] = {}
        self._lenders: dict[WorkloadKey, Workload] = {}

    def __iter__(self) -> Iterator[WorkloadKey]:
        return iter(self._resolved)

    def __getitem__(self, key: WorkloadKey) -> Workload:
        return self._resolved[key]

    def get(self, key: WorkloadKey) -> Workload | None:
        return self._resolved.get(key)

    def put(self, key: WorkloadKey, workload: Workload | None) -> Iterator[Change]:
        """Stores or removes a workload, yielding each change as it is made."""
        old = self.get(key)
        if workload and workload.unreadable and old:
            # Its pods are still there, and its neighbours must go on avoiding them.
            yield self._store(key, replace(old, unreadable=True, status_is_current=False))
            return
        if old and old.template_from:
            del self._borrowers[old.template_from][key]
            if not self._borrowers[old.template_from]:
                del self._borrowers[old.template_from]
        if workload and workload.template_from:
            self._borrowers.setdefault(workload.template_from, {})[key] = workload
        yield self._store(key, workload and self._resolve(workload))
        if key.kind is Kind.DEPLOYMENT:
            self._lenders.pop(key, None)
            if workload:
                self._lenders[key] = workload
            for rollout in self._borrowers.get(key.name, {}).values():
                if not self[rollout.key].unreadable:
                    yield self._store(rollout.key, self._resolve(rollout))

    def selected_by(self, selector: Selector | None) -> list[Workload]:
        """Those with a pod, old or new, that the selector selects."""
        if selector is None:
            return []
        found = self._sorted(self._by_pods.containing(pods.selector_pins(selector)))
        return [each for each in found if pods.selects_old_or_new(selector, each)]

    def selecting(self, workload: Workload) -> list[Workload]:
        """Those whose PDB would select a pod of this one, unless narrowed."""
        keys = {
            key for pins in pods.workload_pins(workload) for key in self._by_selector.within(pins)
        }
        found = self._sorted(keys)
        return [
            each for each in found if pods.selects_old_or_new(pods.base_selector(each), workload)
        ]

    def selecting_pod(self, labels: Labels) -> list[Workload]:
        found = self._sorted(self._by_selector.within(pods.label_pins(labels)))
        return [each for each in found if (own := pods.base_selector(each)) and own.matches(labels)]

    def selectable_later(self, selector: Selector) -> list[Workload]:
        found = self._sorted(self._by_pods.agreeing(pods.selector_pins(selector)))
        return [each for each in found if pods.may_select_later(selector, each)]

    def with_selector_agreeing(self, pins: Pins) -> list[Workload]:
        return self._sorted(self._by_selector.agreeing(pins))

    def _sorted(self, keys: Iterable[WorkloadKey]) -> list[Workload]:
        return [self._resolved[key] for key in sorted(keys)]

    def _resolve(self, workload: Workload) -> Workload:
        key = workload.key
        if workload.template_from:
            lender = self._lenders.get(
                WorkloadKey(key.namespace, Kind.DEPLOYMENT, workload.template_from)
            )
            selector = workload.selector or (lender.selector if lender else None)
            labels = lender.pod_labels if lender else {}
            if selector and not selector.matches(labels):
                labels = {**labels, **selector.sample()}
            workload = replace(workload, selector=selector, pod_labels=labels)
        if self._config.use_parent_resource_hash and workload.selector:
            digest = hashlib.sha1(f"{key.kind}-{key.name}".encode(), usedforsecurity=False)
            label = {PARENT_RESOURCE_HASH: digest.hexdigest()}
            workload = replace(
                workload,
                selector=Selector.of(label),
                selector_is_fixed=True,
                pod_labels={**label, **workload.pod_labels},
            )
        old = self.get(key)
        if old and old.uid == workload.uid and not workload.rolled_out:
            former = tuple(each for each in pods.templates(old) if each != workload.pod_labels)
            workload = replace(workload, former_pod_labels=former) if former else workload
        return workload

    def _store(self, key: WorkloadKey, new: Workload | None) -> Change:
        old = self._resolved.get(key)
        if new:
            self._resolved[key] = new
        else:
            self._resolved.pop(key, None)
        if pod_shape(old) != pod_shape(new):
            for index, pins in self._entries(old):
                index.discard(key, pins)
            for index, pins in self._entries(new):
                index.add(key, pins)
        return old, new

    def _entries(self, workload: Workload | None) -> Iterator[tuple[LabelIndex[WorkloadKey], Pins]]:
        if workload and workload.selector:
            yield self._by_selector, pods.selector_pins(workload.selector)
            for pins in pods.workload_pins(workload):
                yield self._by_pods, pins
