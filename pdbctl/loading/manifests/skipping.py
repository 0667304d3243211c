"""Which of the objects that pdbctl doesn't read are worth a word."""

import difflib
from functools import lru_cache

LONGEST_KIND = 100  # as much of a user's `kind` as is shown
_WORKLOADS = ("Deployment", "DeploymentConfig", "StatefulSet", "DaemonSet")
_SIMILAR_ENOUGH = 0.8
_OFTEN_MISSPELT = (*_WORKLOADS, "PodDisruptionBudget", "HorizontalPodAutoscaler")
_GROUPS_READ = ("apps", "autoscaling", "batch", "policy")
# These are the kinds in those groups that are known to make no pods.
_HARMLESS_THERE = ("ControllerRevision", "Ingress", "NetworkPolicy", "PodSecurityPolicy")


@lru_cache(maxsize=256)
def may_hide_a_workload(group: str, kind: str) -> bool:
    """Whether the kind is a custom resource, or may be a misspelling of one that is read."""
    is_built_in = "." not in group or group.endswith(".k8s.io")
    if not is_built_in:
        return True
    if group in _GROUPS_READ and kind not in _HARMLESS_THERE:
        return True
    spellings = [spelling.lower() for spelling in _OFTEN_MISSPELT]
    return bool(difflib.get_close_matches(kind.lower(), spellings, cutoff=_SIMILAR_ENOUGH))
