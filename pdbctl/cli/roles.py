"""Telling someone which rights they lack, and how an administrator can grant them."""

import hashlib
import shlex

from pdbctl.loading.rights import Right


def for_rights(command: str, lacking: list[Right]) -> list[str]:
    if not lacking:
        return []
    resources = ",".join(sorted({str(right.resource) for right in lacking}))
    role = _role_name(command, resources)
    return [
        f"`pdbctl {command}` lacks these rights: {', '.join(map(str, lacking))}.",
        "An administrator can grant them, with your name for USER:",
        f"  kubectl create clusterrole {role} --verb=get,list --resource={resources}",
        f"  kubectl create clusterrolebinding {role}-USER --clusterrole={role} --user=USER",
    ]


def _role_name(purpose: str, granted: str) -> str:
    """A name with a digest of what is granted, so that two roles of one name grant the same."""
    digest = hashlib.sha256(granted.encode()).hexdigest()[:6]
    return f"pdbctl-{purpose}-reader-{digest}"


def for_config_map(namespace: str, name: str) -> list[str]:
    """How to grant a read of one ConfigMap. It takes a Role: a ClusterRole would open them all."""
    role = _role_name("settings", name)
    create = f"kubectl -n {shlex.quote(namespace)} create"
    only = f"--resource=configmaps --resource-name={shlex.quote(name)}"
    return [
        "An administrator can grant the right to that ConfigMap, with your name for USER:",
        f"  {create} role {role} --verb=get {only}",
        f"  {create} rolebinding {role}-USER --role={role} --user=USER",
    ]
