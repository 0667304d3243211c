"""All that is remembered about a namespace, as opposed to seen in its objects.

A restart forgets it. Look-ups find the live pods again, and a list shows which writes landed. The
labels of former templates are lost for good.
"""

from collections.abc import Set
from typing import NamedTuple

from msgspec.structs import replace

from pdbctl.model import pods
from pdbctl.model.objects import Desired, Workload, WorkloadKey


class PendingWrite(NamedTuple):
    """A create or an update that may yet land: it is in flight, or its reply was lost."""

    name: str
    desired: Desired


class Memory:
    """`workloads_under` and `budgets_over` hold the same pairs, and no empty set."""

    def __init__(self) -> None:
        self.pending_writes: dict[WorkloadKey, PendingWrite] = {}
        # Users' PDBs that select a workload's live pods, though they don't match its template.
        self.workloads_under: dict[str, Set[WorkloadKey]] = {}
        self.budgets_over: dict[WorkloadKey, set[str]] = {}

    def set_workloads_under(self, name: str, keys: Set[WorkloadKey]) -> Set[WorkloadKey]:
        """Returns the workloads that were added or dropped."""
        changed = self.workloads_under.pop(name, frozenset()) ^ keys
        if keys:
            self.workloads_under[name] = keys
        for key in changed:
            if names := self.budgets_over.pop(key, set()) ^ {name}:
                self.budgets_over[key] = names
        return changed


def with_former_templates(old: Workload | None, new: Workload) -> Workload:
    """Pods of an earlier template keep its labels until the rolling update ends."""
    if old is None or old.selector is None or old.uid != new.uid or new.rolled_out:
        return new
    former = tuple(labels for labels in pods.templates(old) if labels != new.pod_labels)
    return replace(new, former_pod_labels=former) if former else new


def last_readable(old: Workload | None, new: Workload) -> Workload:
    """A workload that can't be decoded still has its pods, which other PDBs must go on avoiding."""
    return replace(old, unreadable=True, status_is_current=False) if old and new.unreadable else new
