"""The labels, annotations and owner reference that say whose a PDB is.

The *peer* is pdb-controller, whose PDBs pdbctl adopts.
"""

from pdbctl.model.objects import Budget, Kind, WorkloadKey

PREFIX = "pdbctl/"
MANAGED_BY = "app.kubernetes.io/managed-by"
MANAGER = "pdbctl"
MANAGED_NAME = "pdbctl/managed-name"
WORKLOAD = "pdbctl/workload"
COPIED_LABELS = "pdbctl/copied-labels"
NON_READY_SINCE = "pdbctl/non-ready-since"

PEER_PREFIX = "pdb-controller.zalando.org/"
HERITAGE = "heritage"
PEER = "pdb-controller"
PEER_NON_READY_SINCE = "pdb-controller.zalando.org/non-ready-since"

ANNOTATIONS = (MANAGED_NAME, WORKLOAD, COPIED_LABELS, NON_READY_SINCE, PEER_NON_READY_SINCE)
NEVER_COPIED = (MANAGED_BY, HERITAGE)


def is_managed(budget: Budget) -> bool:
    """Whether pdbctl wrote it. The name is checked so that a user's copy of it is theirs."""
    has_label = budget.labels.get(MANAGED_BY) == MANAGER
    return has_label and budget.annotations.get(MANAGED_NAME) == budget.name


def has_peer_label(budget: Budget) -> bool:
    return budget.labels.get(HERITAGE) == PEER


def named_workload(budget: Budget) -> WorkloadKey | None:
    """The workload that the PDB's annotation, or else an owner reference, says it is for."""
    kind_name, _, name = budget.annotations.get(WORKLOAD, "").partition("/")
    if is_managed(budget) and name and kind_name in list(Kind):
        return WorkloadKey(budget.namespace, Kind(kind_name), name)
    for owner in budget.owners:
        if kind := owner.workload_kind:
            return WorkloadKey(budget.namespace, kind, owner.name)
    return None


def stored_clock(budget: Budget) -> str | None:
    return budget.annotations.get(NON_READY_SINCE) or budget.annotations.get(PEER_NON_READY_SINCE)
