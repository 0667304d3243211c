"""A second look at an object, for what the controller's main job does without."""

from typing import Any, Protocol, TypeVar

from msgspec.structs import replace

from pdbctl.kube import rolling, wire
from pdbctl.model import ownership
from pdbctl.model.objects import Budget, Manager, Workload
from pdbctl.policy.annotations import IGNORE, misplaced
from pdbctl.policy.config import Config

W = TypeVar("W")

_ARGO = ("argocd.argoproj.io/tracking-id", "argocd.argoproj.io/instance")
_FLUX = {
    "kustomize.toolkit.fluxcd.io/name": "Kustomization",
    "helm.toolkit.fluxcd.io/name": "HelmRelease",
}
_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


class Load(Protocol):
    def __call__(self, shape: type[W]) -> W | None:
        """The same object in another shape, or None if it does not fit that one."""


class _Metadata(wire.Wire, frozen=True):
    labels: dict[str, Any] | None = None
    annotations: dict[str, Any] | None = None


class _Template(wire.Wire, frozen=True):
    metadata: _Metadata = _Metadata()


class _Spec(wire.Wire, frozen=True):
    template: _Template = _Template()


class _WithTemplate(wire.Wire, frozen=True):
    spec: _Spec = _Spec()


class _FieldOwner(wire.Wire, frozen=True):
    manager: str = ""
    operation: str = ""
    subresource: str = ""
    time: str = ""


class _FieldOwners(wire.Wire, frozen=True):
    managed_fields: tuple[_FieldOwner, ...] = ()


class _WithFieldOwners(wire.Wire, frozen=True):
    metadata: _FieldOwners


def of_workload(workload: Workload, meta: wire.Metadata, load: Load, config: Config) -> Workload:
    # Surge leaves alone a Deployment that doesn't fit, but its PDB is unaffected.
    if rolling.is_needed(workload, meta, config) and (source := load(rolling.Deployment)):
        workload = replace(workload, rolling=rolling.convert(source, meta, config))
    if not config.reads_details:
        return workload
    template = (load(_WithTemplate) or _WithTemplate()).spec.template.metadata
    places = {
        "a label": meta.labels,
        "a label of the pod template": template.labels,
        "an annotation of the pod template": template.annotations,
    }
    return replace(workload, misplaced_keys=misplaced(places), waives=_waived(meta))


def of_budget(budget: Budget, meta: wire.Metadata, load: Load) -> Budget:
    found = load(_WithFieldOwners)
    writers = [it for it in found.metadata.managed_fields if not it.subresource] if found else []
    edits = [each.time for each in writers] if budget.generation > 1 else []
    manager, written = _manager(budget, meta, writers), max([budget.created, *edits])
    return replace(budget, manager=manager, written=written, waives=_waived(meta))


def _manager(budget: Budget, meta: wire.Metadata, writers: list[_FieldOwner]) -> Manager | None:
    labels, annotations = meta.labels or {}, meta.annotations or {}
    managed_by = labels.get(ownership.MANAGED_BY, "")
    if ownership.is_managed(budget) or ownership.has_peer_label(budget):
        return Manager(ownership.MANAGER if ownership.is_managed(budget) else ownership.PEER)
    for owner in sorted(meta.owner_references or (), key=lambda each: not each.controller):
        return Manager(f"{owner.kind}/{owner.name}"[:300], is_operator=True)
    for label, kind in _FLUX.items():
        if label in labels:
            return Manager(f"Flux {kind} {labels[label]}")
    for key in _ARGO:
        if application := annotations.get(key) or labels.get(key):
            return Manager(f"Argo CD application {application.partition(':')[0][:300]}")
    if any("argocd" in each.manager for each in writers):
        return Manager("Argo CD")
    if release := annotations.get("meta.helm.sh/release-name"):
        return Manager(f"Helm release {release[:300]}")
    for each in (each for each in writers if each.operation == "Apply"):
        by_hand = each.manager == "kubectl"
        return Manager("kubectl apply --server-side" if by_hand else each.manager)
    if _APPLIED in annotations:
        return Manager("kubectl apply", survives_a_patch=True)
    # A copy of one of ours still has our label.
    if managed_by and managed_by != ownership.MANAGER:
        return Manager(managed_by, is_operator=managed_by.endswith(("operator", "controller")))
    return None


def _waived(meta: wire.Metadata) -> tuple[str, ...]:
    listed = (text for key, text in (meta.annotations or {}).items() if key.lower() == IGNORE)
    codes = next(listed, "")[:1000].split(",")
    return tuple(filter(None, (code.strip().lower() for code in codes)))
