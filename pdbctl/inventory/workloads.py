"""One namespace's workloads, found by selector or by pod label."""

import hashlib
from collections.abc import Iterable, Iterator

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
_NOTHING: tuple[None, list[Workload]] = None, []


class Workloads:
    """Read-only. A workload with a selector is in both indexes, and answers are in key order."""

    def __init__(self, limit: WorkLimit) -> None:
        self.limit = limit
        self._all: dict[WorkloadKey, Workload] = {}
        self._by_pods: LabelIndex[WorkloadKey] = LabelIndex(limit)
        self._by_selector: LabelIndex[WorkloadKey] = LabelIndex(limit)
        # One decision asks this several times. Any change to a workload forgets it.
        self._last_selected: tuple[Selector | None, list[Workload]] = _NOTHING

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
        if self._last_selected[0] != selector:
            found = self._sorted(self._by_pods.containing(pods.selector_terms(selector)))
            selected = [each for each in found if pods.selects_any(self.limit, selector, each)]
            self._last_selected = selector, selected
        return list(self._last_selected[1])

    def each_selected_by(self, selector: Selector) -> Iterator[Workload]:
        """Lazily and in no order, for a caller that can stop early."""
        seen = set()
        for key in self._by_pods.each_containing(pods.selector_terms(selector)):
            if key not in seen and pods.selects_any(self.limit, selector, self._all[key]):
                seen.add(key)
                yield self._all[key]

    def selectable_later(self, selector: Selector) -> list[Workload]:
        """Those whose pods the selector could come to select, through a label set at run time."""
        found = self._sorted(self._by_pods.agreeing(pods.selector_terms(selector)))
        return [each for each in found if pods.may_select_later(self.limit, selector, each)]

    def any_selectable_only_later(self, selector: Selector) -> bool:
        selected = {each.key for each in self.selected_by(selector) if not each.former_pod_labels}
        for key in self._by_pods.each_agreeing(pods.selector_terms(selector)):
            each = self._all[key]
            if (
                key not in selected
                and pods.may_select_later(self.limit, selector, each)
                and not pods.selects(self.limit, selector, each)
            ):
                return True
        return False

    def selecting(self, workload: Workload) -> list[Workload]:
        """Those whose PDB would select a pod of this one, unless narrowed."""
        found = self._sorted(set().union(*map(self._by_selector.within, pods.pod_terms(workload))))
        return [it for it in found if pods.selects_any(self.limit, base_selector(it), workload)]

    def selecting_pod(self, labels: Labels) -> list[Workload]:
        found = self._sorted(self._by_selector.within(pods.label_terms(labels)))
        return [each for each in found if (own := base_selector(each)) and own.matches(labels)]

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
            workload = self.as_written[key] = memory.last_readable(old, workload)
            if workload.template_from:
                self._rollouts_using.setdefault(workload.template_from, set()).add(key)
        using = self._rollouts_using.get(key, ())
        affected = (key,) if not using or pods.match_alike(old, workload) else (key, *using)
        return list(map(self._refresh, affected))

    def _refresh(self, key: WorkloadKey) -> WorkloadChanged:
        old, new, self._last_selected = self._all.pop(key, None), None, _NOTHING
        if written := self.as_written.get(key):
            new = self._all[key] = memory.with_former_templates(old, self._resolve(written))
        if not pods.match_alike(old, new):
            for each, update in ((old, LabelIndex.discard), (new, LabelIndex.add)):
                if each and each.selector:
                    update(self._by_selector, key, pods.selector_terms(each.selector))
                    for terms in pods.pod_terms(each):
                        update(self._by_pods, key, terms)
        return WorkloadChanged(key, old, new)

    def _resolve(self, workload: Workload) -> Workload:
        _, kind, name = workload.key
        if workload.template_from:
            target = self.as_written.get(workload.template_from)
            selector = workload.selector or (target.selector if target else None)
            labels = target.pod_labels if target else {}
            if selector and not selector.matches(labels):
                labels = {**labels, **selector.sample()}
            workload = replace(workload, selector=selector, pod_labels=labels)
        if self._use_parent_resource_hash and workload.selector:
            digest = hashlib.sha1(f"{kind}-{name}".encode(), usedforsecurity=False)
            label = {PARENT_RESOURCE_HASH: digest.hexdigest()}
            workload = replace(workload, pod_labels={**label, **workload.pod_labels})
            return replace(workload, selector=Selector.of(label), selector_is_fixed=True)
        return workload
