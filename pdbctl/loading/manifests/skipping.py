"""Which of the objects that pdbctl doesn't read are worth a word."""

import difflib
from functools import lru_cache

_WORKLOADS = ("Deployment", "DeploymentConfig", "StatefulSet", "DaemonSet")
_TELLING = (*_WORKLOADS, "PodDisruptionBudget", "HorizontalPodAutoscaler")
_GROUPS_READ = ("apps", "autoscaling", "batch", "policy")
_HARMLESS_THERE = ("ControllerRevision", "Ingress", "NetworkPolicy", "PodSecurityPolicy")


@lru_cache(maxsize=256)
def may_hide_a_workload(group: str, kind: str) -> bool:
    """Any custom resource can, and so can a misspelling of a kind that is read."""
    is_built_in = "." not in group or group.endswith(".k8s.io")
    is_near_miss = difflib.get_close_matches(
        kind.lower(), [each.lower() for each in _TELLING], cutoff=0.8
    )
    return (
        not is_built_in
        or bool(is_near_miss)
        or (group in _GROUPS_READ and kind not in _HARMLESS_THERE)
    )
