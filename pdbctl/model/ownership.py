"""The labels, annotations and owner reference that say whose a PDB is.

The *peer* is pdb-controller, whose PDBs pdbctl adopts.
"""

import re
from collections.abc import Iterable

from pdbctl.model.objects import Budget, Kind, WorkloadKey
from pdbctl.model.selectors import Operator, Requirement

PREFIX = "pdbctl/"
MANAGED_BY = "app.kubernetes.io/managed-by"
MANAGER = "pdbctl"
MANAGED_NAME = "pdbctl/managed-name"
WORKLOAD = "pdbctl/workload"
COPIED_LABELS = "pdbctl/copied-labels"
KEPT_OUT = "pdbctl/kept-out"
NON_READY_SINCE = "pdbctl/non-ready-since"

HERITAGE = "heritage"
PEER = "pdb-controller"
PEER_NON_READY_SINCE = "pdb-controller.zalando.org/non-ready-since"

_CLOCKS = (NON_READY_SINCE, PEER_NON_READY_SINCE)
ANNOTATIONS = (MANAGED_NAME, WORKLOAD, COPIED_LABELS, KEPT_OUT, *_CLOCKS)
NEVER_COPIED = (MANAGED_BY, HERITAGE)
_KEPT_OUT_ENTRY = re.compile(r"([-./\w]+)(?:=([-.\w]*))?", re.ASCII)


_KINDS = frozenset(Kind)


def is_managed(budget: Budget) -> bool:
    """Whether pdbctl wrote it. The name is checked so that a user's copy of it is theirs."""
    has_label = budget.labels.get(MANAGED_BY) == MANAGER
    return has_label and budget.annotations.get(MANAGED_NAME) == budget.name


def has_peer_label(budget: Budget) -> bool:
    return budget.labels.get(HERITAGE) == PEER


def is_from_a_later_release(budget: Budget) -> bool:
    """Whether it is pdbctl's, for a kind of workload that this release doesn't know."""
    kind, _, name = budget.annotations.get(WORKLOAD, "").partition("/")
    if kind in _KINDS or not is_managed(budget):
        return False
    looks_like_a_kind = kind[:1].isupper()
    return looks_like_a_kind and bool(name)


def named_workload(budget: Budget) -> WorkloadKey | None:
    """The workload that the PDB's annotation, or else an owner reference, says it is for."""
    kind_name, _, name = budget.annotations.get(WORKLOAD, "").partition("/")
    names_a_workload = bool(name) and kind_name in _KINDS
    if names_a_workload and is_managed(budget):
        return WorkloadKey(budget.namespace, Kind(kind_name), name)
    for owner in budget.owners:
        if kind := owner.workload_kind:
            return WorkloadKey(budget.namespace, kind, owner.name)
    return None


def stored_clock(budget: Budget) -> str | None:
    """Since when the PDB's workload has not been ready, as pdbctl or the peer has noted it."""
    return budget.annotations.get(NON_READY_SINCE) or budget.annotations.get(PEER_NON_READY_SINCE)


def kept_out(budget: Budget) -> list[Requirement]:
    """The exclusions that the PDB's annotation records.

    It lists `key=value` for a label that is left out, and `key` for any value of a label.
    """
    exclusions = []
    for text in budget.annotations.get(KEPT_OUT, "").split(","):
        if entry := _KEPT_OUT_ENTRY.fullmatch(text):
            key, value = entry.groups()
            if value is None:
                exclusions.append(Requirement(key, Operator.DOES_NOT_EXIST))
            else:
                exclusions.append(Requirement(key, Operator.NOT_IN, (value,)))
    return exclusions


def format_kept_out(exclusions: Iterable[Requirement]) -> str:
    return ",".join("=".join((exclusion.key, *exclusion.values)) for exclusion in exclusions)
