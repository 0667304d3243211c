"""From documents to the model's objects, as they would be once applied and ready."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from pdbctl.drain.snapshot import Place
from pdbctl.errors import UserError
from pdbctl.kube.decoding import convert, deployments, pods, wire
from pdbctl.loading.manifests import documents, files, memory
from pdbctl.loading.manifests.documents import Document
from pdbctl.loading.manifests.lists import objects_in
from pdbctl.loading.manifests.skipping import may_hide_a_workload
from pdbctl.model.objects import Budget, Kind, Namespace, Owner, Pod, Workload, WorkloadKey
from pdbctl.model.pods import workload_of
from pdbctl.model.selectors import Selector
from pdbctl.policy.config import Config

W = TypeVar("W")


class _PodControllerSpec(wire.Wire, frozen=True):
    replicas: wire.Count = 1
    template: wire.Template | None = None
    job_template: "_JobTemplate | None" = None


class _JobTemplate(wire.Wire, frozen=True):
    spec: _PodControllerSpec


class _PodController(wire.Wire, frozen=True):
    metadata: wire.Metadata
    spec: _PodControllerSpec = _PodControllerSpec()


_HPA, _KEDA = ("autoscaling", "HorizontalPodAutoscaler"), ("keda.sh", "ScaledObject")
_POD_CONTROLLERS = {
    "apps": ("DaemonSet", "ReplicaSet"),
    "batch": ("CronJob", "Job"),
    "": ("ReplicationController", "Pod"),
}


class Manifests:
    """Of two objects with one name the later wins, as with `kubectl apply`."""

    def __init__(
        self, paths: list[str], kustomizations: list[str], namespace: str | None, config: Config
    ) -> None:
        self.namespace = namespace  # for objects that name none
        self.config = config
        self.namespaces: dict[str, Namespace] = {}
        self.budgets: dict[tuple[str, str], Budget] = {}
        self._workloads: dict[WorkloadKey, tuple[Workload, bool]] = {}  # and if it states replicas
        self._minimums: dict[WorkloadKey, int] = {}
        self._other_pods: dict[tuple[str, str, str], tuple[Pod, Owner | None]] = {}
        self.claim_is_shared: dict[tuple[str, str], bool] = {}
        self.skipped: Counter[str] = Counter()  # by kind
        self.places: dict[tuple[str, str], Place] = {}  # by namespace, and Kind/name
        is_empty = True
        texts = (text for argument in paths for text in files.read(argument))
        for text in chain(texts, map(files.build, kustomizations)):
            with memory.limited_for(text):
                for document in documents.parse(text):
                    is_empty = False
                    for each in objects_in(document):
                        self._add(each)
        if is_empty:
            raise UserError(f"no Kubernetes objects in {', '.join((*paths, *kustomizations))}")

    def workloads(self, *, at_minimum: bool) -> Iterator[Workload]:
        """An autoscaler's minimum stands in for absent `replicas`, or `at_minimum` for any."""
        for key, (workload, states_replicas) in self._workloads.items():
            replicas = workload.replicas
            if at_minimum or not states_replicas:
                replicas = self._minimums.get(key, replicas)
            yield replace(workload, replicas=replicas, ready=replicas, status_is_current=True)

    def other_pods(self) -> list[Pod]:
        """Those of Jobs, DaemonSets and the like. In a dump, an owner stands for what it made."""
        made = self._other_pods.values()
        return [pod for pod, owner in made if pod.count and not (owner and self._holds(pod, owner))]

    def _holds(self, pod: Pod, owner: Owner) -> bool:
        key = (pod.namespace, owner.kind, owner.name)
        is_workload = key in self._workloads or workload_of(pod) in self._workloads
        return is_workload or key in self._other_pods

    def _add(self, document: Document) -> None:
        kind, api_version = document.kind, document.api_version
        group = api_version.rpartition("/")[0].replace("extensions", "apps")
        if workload_kind := Owner(f"{group}/", kind).workload_kind:
            source = self._typed(document, wire.Workload)
            workload = convert.workload(source, workload_kind, self.config)
            if workload_kind is Kind.DEPLOYMENT:
                more = _try_convert(document, deployments.WireDeployment)
                workload = deployments.deployment(workload, more, self.config)
            self._workloads[workload.key] = workload, source.spec.replicas is not None
        elif (group, kind) == ("policy", "PodDisruptionBudget"):
            budget = convert.budget(self._typed(document, wire.Budget))
            if api_version == "policy/v1beta1" and budget.spec.selector == Selector():
                budget = replace(budget, spec=replace(budget.spec, selector=None))
            self.budgets[budget.key] = budget
        elif (group, kind) == ("", "PersistentVolumeClaim"):
            with suppress(UserError):  # then it counts as not shared
                claim = self._typed(document, wire.Claim)
                address = claim.metadata.namespace, claim.metadata.name
                self.claim_is_shared[address] = convert.is_shared(claim)
        elif (group, kind) == ("", "Namespace"):
            namespace = convert.namespace(self._typed(document, wire.MetadataOnly), self.config)
            self.namespaces[namespace.name] = namespace
        elif (group, kind) == _HPA or ((group, kind) == _KEDA and _is_readable(document)):
            minimum = convert.min_replicas(self._typed(document, wire.Autoscaler))
            self._minimums.update([minimum] if minimum else [])
        elif kind in _POD_CONTROLLERS.get(group, ()):
            self._add_pod_controller(document, kind)
        elif may_hide_a_workload(group, kind):
            self.skipped[kind[:100]] += 1

    def _add_pod_controller(self, document: Document, kind: str) -> None:
        source = self._typed(document, _PodController)
        pod = pods.pod(pods.WirePod(source.metadata))
        owner, name = pod.controller, pod.name
        hook_policy = (source.metadata.annotations or {}).get("helm.sh/hook-delete-policy", "")
        if pod.is_helm_hook and (kind == "Pod" or "hook-succeeded" in hook_policy):
            return  # it runs for a moment, around a release
        if kind != "Pod":
            spec = source.spec.job_template.spec if source.spec.job_template else source.spec
            meta = spec.template.metadata if spec.template else None
            template = wire.Metadata(
                f"{name}-*", pod.namespace, labels=meta.labels if meta else None
            )
            made = pods.pod(pods.WirePod(template))
            pod = replace(made, controller=Owner(kind=kind, name=name), count=spec.replicas)
        pod = replace(pod, phase="Running", ready=True)
        self._other_pods[pod.namespace, kind, name] = pod, owner

    def _typed(self, document: Document, shape: type[W]) -> W:
        body = {key: value for key, value in document.value.items() if key != "status"}
        if isinstance(meta := body.get("metadata"), dict):
            name = meta.get("name") or meta.get("generateName")
            if not name:
                raise document.error(("metadata",), "metadata.name is missing")
            given = meta.get("namespace") or self.namespace
            namespace = document.text.namespace or given or "default"
            body["metadata"] = meta | {"name": name, "namespace": namespace}
            self._place(document, (str(namespace), f"{document.kind}/{name}"))
        try:
            return msgspec.convert(body, shape)
        except msgspec.ValidationError as error:
            raise _located(document, str(error)) from None

    def _place(self, document: Document, named: tuple[str, str]) -> None:
        text, earlier = document.text, self.places.get(named)
        if earlier and text.is_unbuilt and earlier.file != text.file:
            cause = f"{named[1]} is also in {earlier.file}; use -k, which picks or renames them"
            raise document.error((), cause)
        is_built = bool(text.built_from)  # then its lines are in no file
        self.places[named] = Place(
            text.built_from or text.file, 1 if is_built else document.lines[0] + 1
        )


def _is_readable(autoscaler: Document) -> bool:
    return _try_convert(autoscaler, wire.Autoscaler) is not None


def _try_convert(document: Document, shape: type[W]) -> W | None:
    with suppress(msgspec.ValidationError):
        return msgspec.convert(document.value | {"status": {}}, shape)
    return None


def _located(document: Document, complaint: str) -> UserError:
    """From "Expected `int`, got `str` - at `$.spec.replicas`" to a line and plain words."""
    cause, _, where = complaint.partition(" - at `$")
    steps = re.findall(r"\.(\w+)|\[(\d+)\]", where)
    path: list[str | int] = [field or int(index) for field, index in steps]
    cause = cause.replace(" | null", "").replace("`", "")
    if "[...]" in where:  # a value of a map of strings
        mapping: Any = document.value
        for step in path:
            mapping = mapping[step]
        path.append(next(key for key, value in mapping.items() if not isinstance(value, str)))
        cause += "; put the value in quotes"
    elif "regex" in cause:
        cause = "expected a whole number without quotes, or a percentage up to 100%"
    field = ".".join(map(str, path))
    return document.error(tuple(path), f"{field}{': ' * bool(field)}{cause[0].lower()}{cause[1:]}")
