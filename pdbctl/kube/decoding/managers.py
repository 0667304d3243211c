"""Telling which tool a PDB comes from, by the marks that each tool leaves on it."""

from pdbctl.kube.decoding import wire
from pdbctl.model import ownership
from pdbctl.model.objects import Manager

_ARGO = ("argocd.argoproj.io/tracking-id", "argocd.argoproj.io/instance")
_FLUX = {
    "kustomize.toolkit.fluxcd.io/name": "Kustomization",
    "helm.toolkit.fluxcd.io/name": "HelmRelease",
}
_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
# These field managers are named like operators, but guard no leader and no disk.
_DEPLOY_TOOLS = {
    "argocd-controller",
    "argocd-application-controller",
    "kapp-controller",
    ownership.PEER,
    "helm-controller",
    "helm-operator",
    "kustomize-controller",
    "flux-operator",
}
_LONGEST_NAME = 300
_OURS = Manager(ownership.MANAGER)


def manager_of(meta: wire.BudgetMetadata) -> Manager | None:
    """The tool that the PDB comes from. Of several tools' marks, the first below decides."""
    return (
        _pdb_controller(meta)
        # An operator comes before the deploy tools, whose labels it may copy from its resource.
        or _operator(meta)
        or _deploy_tool(meta)
        or _applier(meta)
        or _named_by_label(meta)
    )


def _pdb_controller(meta: wire.BudgetMetadata) -> Manager | None:
    labels = meta.labels or {}
    annotations = meta.annotations or {}
    has_our_label = labels.get(ownership.MANAGED_BY) == ownership.MANAGER
    if has_our_label and annotations.get(ownership.MANAGED_NAME) == meta.name:
        return _OURS
    if labels.get(ownership.HERITAGE) == ownership.PEER:
        return Manager(ownership.PEER)
    return None


def _operator(meta: wire.BudgetMetadata) -> Manager | None:
    if owners := meta.owner_references:
        owner = next((owner for owner in owners if owner.controller), owners[0])
        return Manager(f"{owner.kind}/{owner.name}"[:_LONGEST_NAME], is_operator=True)
    for writer in meta.writers:
        if _is_an_operator(writer):
            return Manager(writer.manager, is_operator=True)
    return None


def _is_an_operator(writer: wire.FieldManager) -> bool:
    """Whether a field manager wrote the spec, and is named like an operator.

    Longhorn and Zalando's Postgres operator set no owner, so only this name gives them away.
    """
    name = writer.manager.lower()
    wrote_spec = bool(writer.fields_v1 and writer.fields_v1.spec)
    is_named_so = name.endswith(("operator", "manager", "controller"))
    return wrote_spec and is_named_so and name not in _DEPLOY_TOOLS


def _deploy_tool(meta: wire.BudgetMetadata) -> Manager | None:
    labels = meta.labels or {}
    annotations = meta.annotations or {}
    for label, kind in _FLUX.items():
        if label in labels:
            return Manager(f"Flux {kind} {labels[label]}")
    for key in _ARGO:
        if tracking_id := annotations.get(key) or labels.get(key):
            application, _, _ = tracking_id.partition(":")
            return Manager(f"Argo CD application {application[:_LONGEST_NAME]}")
    if any("argocd" in writer.manager for writer in meta.writers):
        return Manager("Argo CD")
    if release := annotations.get("meta.helm.sh/release-name"):
        return Manager(f"Helm release {release[:_LONGEST_NAME]}")
    return None


def _applier(meta: wire.BudgetMetadata) -> Manager | None:
    for writer in meta.writers:
        if writer.operation == "Apply":
            by_hand = writer.manager == "kubectl"
            return Manager("kubectl apply --server-side" if by_hand else writer.manager)
    if _APPLIED in (meta.annotations or {}):
        return Manager("kubectl apply", tolerates_a_patch=True)
    return None


def _named_by_label(meta: wire.BudgetMetadata) -> Manager | None:
    managed_by = (meta.labels or {}).get(ownership.MANAGED_BY, "")
    # Someone's copy of one of our PDBs still has our label, but is not ours.
    if not managed_by or managed_by == ownership.MANAGER:
        return None
    return Manager(managed_by, is_operator=managed_by.endswith(("operator", "controller")))
