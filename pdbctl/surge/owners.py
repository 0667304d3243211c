"""Which Deployment a pod belongs to."""

from collections.abc import Iterator

from pdbctl.inventory.view import NamespaceView
from pdbctl.model import pods
from pdbctl.model.objects import Kind, Pod, Workload, WorkloadKey

LONGEST_WHOLE_NAME = 240  # a Deployment's longer name is cut short in its ReplicaSets' names
# A generated name is cut to this length before it gets its five random characters.
_POD_NAME_STEM = 58
_LONGEST_POD_NAME = 63


def by_pod_name(view: NamespaceView, namespace: str, pod_name: str) -> Iterator[Workload]:
    """The Deployments that a pod of this name could belong to: it is DEPLOYMENT-HASH-RANDOM."""
    names = {pod_name.rsplit("-", 2)[0]}
    if len(pod_name) == _LONGEST_POD_NAME:
        stem = pod_name[:_POD_NAME_STEM]
        names.add(stem.rpartition("-")[0])
        names.update(key.name for key in view.workloads if key.name.startswith(stem))
    keys = (WorkloadKey(namespace, Kind.DEPLOYMENT, name) for name in sorted(names))
    candidates = map(view.workloads.get, keys)
    return (deployment for deployment in candidates if deployment and deployment.supports_surge)


def is_replica_of(pod: Pod, deployment: Workload) -> bool:
    """Whether one of the Deployment's ReplicaSets controls it."""
    if pod.controller is None or pod.controller.kind != "ReplicaSet":
        return False
    owner = pods.workload_of(pod)
    if owner is None or owner.kind is not Kind.DEPLOYMENT:
        return False
    if pod.is_detached:
        return False
    was_cut = len(owner.name) > LONGEST_WHOLE_NAME and deployment.key.name.startswith(owner.name)
    return (owner == deployment.key or was_cut) and _selects(deployment, pod)


def is_detached_from(pod: Pod, deployment: Workload) -> bool:
    """Whether surge detached the pod from it. A tenant can set the label, so the UID must agree."""
    is_owned = pod.controller is not None and pod.controller.uid == deployment.uid
    return pod.is_detached and is_owned and _selects(deployment, pod)


def _selects(deployment: Workload, pod: Pod) -> bool:
    return deployment.selector is not None and deployment.selector.matches(pod.labels)
