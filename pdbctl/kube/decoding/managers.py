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
    *("argocd-controller", "argocd-application-controller", "kapp-controller", ownership.PEER),
    *("helm-controller", "helm-operator", "kustomize-controller", "flux-operator"),
}
_OURS = Manager(ownership.MANAGER)


def manager_of(meta: wire.BudgetMetadata) -> Manager | None:
    labels, annotations = meta.labels or {}, meta.annotations or {}
    managed_by = labels.get(ownership.MANAGED_BY, "")
    if managed_by == ownership.MANAGER and annotations.get(ownership.MANAGED_NAME) == meta.name:
        return _OURS
    if labels.get(ownership.HERITAGE) == ownership.PEER:
        return Manager(ownership.PEER)
    for owner in sorted(meta.owner_references or (), key=lambda each: not each.controller):
        return Manager(f"{owner.kind}/{owner.name}"[:300], is_operator=True)
    # This comes before the deploy tools' labels, which an operator may copy from its resource.
    for each in filter(_is_an_operator, meta.writers):
        return Manager(each.manager, is_operator=True)
    for label, kind in _FLUX.items():
        if label in labels:
            return Manager(f"Flux {kind} {labels[label]}")
    for key in _ARGO:
        if application := annotations.get(key) or labels.get(key):
            return Manager(f"Argo CD application {application.partition(':')[0][:300]}")
    if any("argocd" in each.manager for each in meta.writers):
        return Manager("Argo CD")
    if release := annotations.get("meta.helm.sh/release-name"):
        return Manager(f"Helm release {release[:300]}")
    for each in (each for each in meta.writers if each.operation == "Apply"):
        by_hand = each.manager == "kubectl"
        return Manager("kubectl apply --server-side" if by_hand else each.manager)
    if _APPLIED in annotations:
        return Manager("kubectl apply", tolerates_a_patch=True)
    # A copy of one of ours still has our label.
    if managed_by and managed_by != ownership.MANAGER:
        return Manager(managed_by, is_operator=managed_by.endswith(("operator", "controller")))
    return None


def _is_an_operator(writer: wire.FieldManager) -> bool:
    """Longhorn and Zalando's Postgres operator set no owner, so only this name gives them away."""
    name, wrote_spec = writer.manager.lower(), bool(writer.fields_v1 and writer.fields_v1.spec)
    is_named_so = name.endswith(("operator", "manager", "controller"))
    return wrote_spec and is_named_so and name not in _DEPLOY_TOOLS
