"""One namespace's workloads, found by selector or by pod label."""

import hashlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from pdbctl.inventory import memory
from pdbctl.inventory.changes import WorkloadChanged
from pdbctl.model import pods
from pdbctl.model.index import LabelIndex
from pdbctl.model.limits import WorkLimit
from pdbctl.model.objects import Workload, WorkloadKey
from pdbctl.model.pods import base_selector
from pdbctl.model.selectors import Labels, Selector, Terms
from pdbctl.policy.config import Config

PARENT_RESOURCE_HASH = "parent-resource-hash"


class _Selection(NamedTuple):
    selector: Selector | None
    workloads: list[Workload]


_NOTHING = _Selection(None, [])


class Workloads:
    """Read-only. A workload with a selector is in both indexes, and answers are in key order."""

    def __init__(self, limit: WorkLimit) -> None:
        self.limit = limit
        self._all: dict[WorkloadKey, Workload] = {}
        self._by_pods: LabelIndex[WorkloadKey] = LabelIndex(limit)
        self._by_selector: LabelIndex[WorkloadKey] = LabelIndex(limit)
        # One decision asks `selected_by` the same several times. A change to a workload clears it.
        self._last_selected = _NOTHING

    def __iter__(self) -> Iterator[WorkloadKey]:
        return iter(self._all)

    def __getitem__(self, key: WorkloadKey) -> Workload:
        return self._all[key]

    def get(self, key: WorkloadKey) -> Workload | None:
        return self._all.get(key)

    def values(self) -> Iterable[Workload]:
        return self._all.values()

    def selected_by(self, selector: Selector | None) -> list[Workload]:
        """Those with a pod, old or new, that the selector selects."""
        if selector is None:
            return []
        if self._last_selected.selector != selector:
            candidates = self._sorted(self._by_pods.containing(pods.selector_terms(selector)))
            selected = [
                workload
                for workload in candidates
                if pods.selects_any(self.limit, selector, workload)
            ]
            self._last_selected = _Selection(selector, selected)
        return list(self._last_selected.workloads)

    def each_selected_by(self, selector: Selector) -> Iterator[Workload]:
        """Lazily and in no order, for a caller that can stop early."""
        seen = set()
        for key in self._by_pods.each_containing(pods.selector_terms(selector)):
            if key not in seen and pods.selects_any(self.limit, selector, self._all[key]):
                seen.add(key)
                yield self._all[key]

    def selectable_later(self, selector: Selector) -> list[Workload]:
        """Those whose pods the selector could come to select, through a label set at run time."""
        candidates = self._sorted(self._by_pods.agreeing(pods.selector_terms(selector)))
        return [
            workload
            for workload in candidates
            if pods.may_select_later(self.limit, selector, workload)
        ]

    def any_selectable_only_later(self, selector: Selector) -> bool:
        """Whether a label set at run time could add a workload that it doesn't select yet."""
        selected = {
            workload.key
            for workload in self.selected_by(selector)
            if not workload.former_pod_labels
        }
        for key in self._by_pods.each_agreeing(pods.selector_terms(selector)):
            if key in selected:
                continue
            workload = self._all[key]
            may_select_later = pods.may_select_later(self.limit, selector, workload)
            if may_select_later and not pods.selects(self.limit, selector, workload):
                return True
        return False

    def selecting(self, workload: Workload) -> list[Workload]:
        """Those whose PDB would select a pod of this one, unless narrowed."""
        keys: set[WorkloadKey] = set()
        for terms in pods.pod_terms(workload):
            keys |= self._by_selector.within(terms)
        candidates = self._sorted(keys)
        return [
            other
            for other in candidates
            if pods.selects_any(self.limit, base_selector(other), workload)
        ]

    def selecting_pod(self, labels: Labels) -> list[Workload]:
        selecting = []
        for workload in self._sorted(self._by_selector.within(pods.label_terms(labels))):
            selector = base_selector(workload)
            if selector and selector.matches(labels):
                selecting.append(workload)
        return selecting

    def with_selector_agreeing(self, terms: Terms) -> list[Workload]:
        return self._sorted(self._by_selector.agreeing(terms))

    def _sorted(self, keys: Iterable[WorkloadKey]) -> list[Workload]:
        return [self._all[key] for key in sorted(keys)]


class WorkloadStore(Workloads):
    """Keeps each workload as it was written, and serves it with its references resolved."""

    def __init__(self, limit: WorkLimit, config: Config) -> None:
        super().__init__(limit)
        self._use_parent_resource_hash = config.use_parent_resource_hash
        self.as_written: dict[WorkloadKey, Workload] = {}
        self._rollouts_using: dict[WorkloadKey, set[WorkloadKey]] = {}  # by workloadRef target

    def put(self, key: WorkloadKey, workload: Workload | None) -> list[WorkloadChanged]:
        old = self.as_written.pop(key, None)
        if old and old.template_from:
            self._rollouts_using[old.template_from].remove(key)
            if not self._rollouts_using[old.template_from]:
                del self._rollouts_using[old.template_from]
        if workload:
            workload = memory.last_readable(old, workload)
            self.as_written[key] = workload
            if workload.template_from:
                self._rollouts_using.setdefault(workload.template_from, set()).add(key)
        using = self._rollouts_using.get(key, ())
        affected = (key,) if not using or pods.match_alike(old, workload) else (key, *using)
        return list(map(self._refresh, affected))

    def _refresh(self, key: WorkloadKey) -> WorkloadChanged:
        self._last_selected = _NOTHING
        old = self._all.pop(key, None)
        new = None
        if written := self.as_written.get(key):
            new = memory.with_former_templates(old, self._resolve(written))
            self._all[key] = new
        if not pods.match_alike(old, new):
            for index, terms in self._entries(old):
                index.discard(key, terms)
            for index, terms in self._entries(new):
                index.add(key, terms)
        return WorkloadChanged(key, old, new)

    def _entries(
        self, workload: Workload | None
    ) -> Iterator[tuple[LabelIndex[WorkloadKey], Terms]]:
        """Each index that the workload is in, with the terms that it is filed under there."""
        if workload and workload.selector:
            yield self._by_selector, pods.selector_terms(workload.selector)
            for terms in pods.pod_terms(workload):
                yield self._by_pods, terms

    def _resolve(self, workload: Workload) -> Workload:
        """With what a workloadRef lends it, and with `use_parent_resource_hash` applied."""
        if workload.template_from:
            target = self.as_written.get(workload.template_from)
            selector = workload.selector or (target.selector if target else None)
            labels = target.pod_labels if target else {}
            if selector and not selector.matches(labels):
                labels = {**labels, **selector.sample()}
            workload = replace(workload, selector=selector, pod_labels=labels)
        if self._use_parent_resource_hash and workload.selector:
            parent = f"{workload.key.kind}-{workload.key.name}"
            digest = hashlib.sha1(parent.encode(), usedforsecurity=False)
            label = {PARENT_RESOURCE_HASH: digest.hexdigest()}
            workload = replace(workload, pod_labels={**label, **workload.pod_labels})
            return replace(workload, selector=Selector.of(label), selector_is_fixed=True)
        return workload
