"""The kinds that are read only from files, such as CronJobs, PriorityClasses and ScaledObjects.

Both objects.py and dump.py meet them, so their shapes and the tests for them are here.
"""

from contextlib import suppress
from typing import Any, TypeVar

import msgspec

from pdbctl.kube.decoding import pods, wire
from pdbctl.loading import autoscalers
from pdbctl.loading.manifests.complaints import located
from pdbctl.loading.manifests.documents import Document

W = TypeVar("W")


class PodControllerSpec(wire.Wire, frozen=True):
    replicas: wire.Count = 1
    template: wire.Template | None = None
    job_template: "_JobTemplate | None" = None


class _JobTemplate(wire.Wire, frozen=True):
    spec: PodControllerSpec


class PodController(wire.Wire, frozen=True):
    metadata: wire.Metadata
    spec: PodControllerSpec = PodControllerSpec()


class PriorityClass(wire.MetadataOnly, frozen=True):
    value: int = 0


class _PodPriority(wire.Wire, frozen=True):
    priority_class_name: str
    priority: int


class AdmittedPod(wire.Wire, frozen=True):
    spec: _PodPriority


PRIORITY_CLASS = ("scheduling.k8s.io", "PriorityClass")
HPA = ("autoscaling", "HorizontalPodAutoscaler")
_KEDA = ("keda.sh", autoscalers.SCALED_OBJECT)
POD_CONTROLLERS = {
    "apps": ("DaemonSet", "ReplicaSet"),
    "batch": ("CronJob", "Job"),
    "": ("ReplicationController", "Pod"),
}


def is_a_scaled_object(document: Document) -> bool:
    """Whether it is KEDA's ScaledObject. One that cannot be read counts as another resource."""
    is_from_keda = (document.group, document.kind) == _KEDA
    return is_from_keda and try_convert(document, wire.Autoscaler) is not None


def makes_other_pods(group: str, kind: str) -> bool:
    return kind != "Pod" and kind in POD_CONTROLLERS.get(group, ())


def lasting_pods(document: Document) -> tuple[int, dict[str, Any]]:
    """How many pods a Job, a DaemonSet or the like stands for, and their template."""
    try:
        source = msgspec.convert(document.value, PodController)
    except msgspec.ValidationError as error:
        raise located(document, error) from None
    spec = source.spec
    body = document.value.get("spec", {})
    if spec.job_template:
        spec = spec.job_template.spec
        body = body["jobTemplate"]["spec"]
    if spec.template is None or is_a_passing_hook(source.metadata, document.kind):
        return 0, {}
    return spec.replicas, body["template"]


def is_a_passing_hook(metadata: wire.Metadata, kind: str) -> bool:
    """Whether it is a Helm hook that runs only for a moment, so that no drain would meet it."""
    policy = (metadata.annotations or {}).get("helm.sh/hook-delete-policy", "")
    is_a_hook = pods.pod(pods.WirePod(metadata)).is_helm_hook
    return is_a_hook and (kind == "Pod" or "hook-succeeded" in policy)


def try_convert(document: Document, shape: type[W]) -> W | None:
    with suppress(msgspec.ValidationError):
        return msgspec.convert(document.value | {"status": {}}, shape)
    return None
