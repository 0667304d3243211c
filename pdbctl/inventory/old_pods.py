"""The pods of workloads that were in mid-rollout when they were first seen.

Their earlier templates were never seen, so only a look at the live pods shows which labels those
pods have. One look will do for the whole rollout, since each later template is seen.
"""

from pdbctl.model import pods
from pdbctl.model.index import LabelIndex
from pdbctl.model.limits import WorkLimit
from pdbctl.model.objects import Workload, WorkloadKey
from pdbctl.model.selectors import Selector, Terms


class OldPods:
    """Each such workload is either `unseen`, or indexed by every label that a pod of it has."""

    def __init__(self, limit: WorkLimit) -> None:
        self.unseen: set[WorkloadKey] = set()
        self._labels: dict[WorkloadKey, Terms] = {}
        self._by_labels: LabelIndex[WorkloadKey] = LabelIndex(limit)

    def follow(self, key: WorkloadKey, old: Workload | None, new: Workload | None) -> None:
        if new is None or new.rolled_out:
            self.unseen.discard(key)
            if key in self._labels:
                self._by_labels.discard(key, self._labels.pop(key))
        elif old is None and new.generation > 1:
            self.unseen.add(key)

    def saw(self, key: WorkloadKey, labels: Terms) -> None:
        if key in self.unseen:
            self.unseen.remove(key)
            self._labels[key] = labels
            self._by_labels.add(key, labels)

    def may_be_selected_by(self, selector: Selector) -> bool:
        """Whether it may select an old pod. Pooling a workload's labels errs towards yes."""
        if self.unseen:
            return True
        if not self._labels:
            return False
        wanted = pods.selector_terms(selector)
        for key in self._by_labels.containing(wanted):
            if _has_all(self._labels[key], wanted):
                return True
        return False


def _has_all(labels: Terms, wanted: Terms) -> bool:
    for label, values in wanted.items():
        if values is not pods.ANY and not any(value in labels[label] for value in values):
            return False
    return True
