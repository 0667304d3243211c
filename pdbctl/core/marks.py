"""The labels, annotations and owner reference that say whose a PDB is."""

from typing import Any

from msgspec import Struct

from pdbctl.core.model import Budget, BudgetSpec, Kind, Owner, WorkloadKey
from pdbctl.core.selectors import Labels, Selector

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

NEVER_COPIED = (MANAGED_BY, HERITAGE)
_OUR_ANNOTATIONS = (MANAGED_NAME, WORKLOAD, COPIED_LABELS, NON_READY_SINCE, PEER_NON_READY_SINCE)


class Desired(Struct, frozen=True):
    """Everything on a PDB that is pdbctl's to set."""

    workload: WorkloadKey
    workload_uid: str
    spec: BudgetSpec
    copied_labels: Labels = {}
    non_ready_since: str | None = None

    @property
    def selector(self) -> Selector:
        assert self.spec.selector is not None
        return self.spec.selector

    @property
    def owner(self) -> Owner:
        _, kind, name = self.workload
        return Owner(kind.api_version, kind.value, name, self.workload_uid)


def has_our_marks(budget: Budget) -> bool:
    return (
        budget.labels.get(MANAGED_BY) == MANAGER
        and budget.annotations.get(MANAGED_NAME) == budget.name
    )


def has_peer_label(budget: Budget) -> bool:
    return budget.labels.get(HERITAGE) == PEER


def named_workload(budget: Budget) -> WorkloadKey | None:
    """The workload that the PDB's annotation, or else an owner reference, says it is for."""
    kind_name, _, name = budget.annotations.get(WORKLOAD, "").partition("/")
    if has_our_marks(budget) and name and kind_name in list(Kind):
        return WorkloadKey(budget.namespace, Kind(kind_name), name)
    for owner in budget.owners:
        if kind := owner.workload_kind:
            return WorkloadKey(budget.namespace, kind, owner.name)
    return None


def stored_clock(budget: Budget) -> str | None:
    return budget.annotations.get(NON_READY_SINCE) or budget.annotations.get(PEER_NON_READY_SINCE)


def stamp(
    name: str, desired: Desired, labels: Labels, annotations: Labels
) -> tuple[dict[str, str], dict[str, str]]:
    """The labels and annotations with ours set, and everyone else's kept."""
    once_copied = annotations.get(COPIED_LABELS, "").split(",")
    new_labels = {
        key: value
        for key, value in labels.items()
        if key not in once_copied and (key, value) != (HERITAGE, PEER)
    }
    new_labels |= {**desired.copied_labels, MANAGED_BY: MANAGER}
    ours = {
        MANAGED_NAME: name,
        WORKLOAD: str(desired.workload),
        COPIED_LABELS: ",".join(sorted(desired.copied_labels)),
        NON_READY_SINCE: desired.non_ready_since,
    }
    return new_labels, _theirs(annotations) | {key: value for key, value in ours.items() if value}


def differences(budget: Budget, desired: Desired) -> list[str]:
    """The fields that `overwrite` would change."""
    labels, annotations = stamp(budget.name, desired, budget.labels, budget.annotations)
    owners = [owner for owner in budget.owners if _refers_to(owner.kind, owner.name, desired)]
    have, want = budget.spec, desired.spec
    differs = {
        "metadata.labels": labels != budget.labels,
        "metadata.annotations": annotations != budget.annotations,
        # A workload read from a file has no UID to compare.
        "metadata.ownerReferences": bool(desired.workload_uid) and owners != [desired.owner],
        "spec.selector": have.selector != want.selector,
        "spec.maxUnavailable": have.max_unavailable != want.max_unavailable,
        "spec.minAvailable": have.min_available != want.min_available,
        "spec.unhealthyPodEvictionPolicy": have.eviction_policy != want.eviction_policy,
    }
    return [field for field, changed in differs.items() if changed]


def blank_manifest(namespace: str, name: str) -> dict[str, Any]:
    return {
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"name": name, "namespace": namespace},
    }


def overwrite(manifest: dict[str, Any], desired: Desired) -> dict[str, Any]:
    """A PDB's raw JSON with pdbctl's fields set. Fields that we don't know pass through."""
    meta = manifest["metadata"]
    labels, annotations = stamp(
        meta["name"], desired, meta.get("labels") or {}, meta.get("annotations") or {}
    )
    others = [
        owner
        for owner in meta.get("ownerReferences") or []
        if not _refers_to(owner["kind"], owner["name"], desired)
    ]
    ours = desired.owner
    owner = {"apiVersion": ours.api_version, "kind": ours.kind, "name": ours.name, "uid": ours.uid}
    marks = {"labels": labels, "annotations": annotations, "ownerReferences": [*others, owner]}
    return manifest | {"metadata": meta | marks, "spec": desired.spec.to_json()}


def hand_back(manifest: dict[str, Any]) -> dict[str, Any]:
    """A PDB's raw JSON with the peer's marks in place of ours."""
    meta = manifest["metadata"]
    labels = {key: value for key, value in meta["labels"].items() if key != MANAGED_BY}
    annotations = _theirs(meta["annotations"])
    if since := meta["annotations"].get(NON_READY_SINCE):
        annotations[PEER_NON_READY_SINCE] = since
    marks = {"labels": labels | {HERITAGE: PEER}, "annotations": annotations}
    return manifest | {"metadata": meta | marks}


def _theirs(annotations: Labels) -> dict[str, str]:
    return {key: value for key, value in annotations.items() if key not in _OUR_ANNOTATIONS}


def _refers_to(kind: str, name: str, desired: Desired) -> bool:
    return (kind, name) == (desired.workload.kind, desired.workload.name)
