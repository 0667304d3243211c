"""From documents to the model's objects, as they would be once applied and ready.

This is for manifests that come with no dump; dump.py takes those that do. They may still include
live objects, and a manifest overrides the live object of its name, whichever is read first.
No status is read. A kind that is not read is counted in `skipped`, if it may hide a workload.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from pdbctl.drain.snapshot import Place
from pdbctl.errors import UserError
from pdbctl.kube.decoding import convert, deployments, pods, services, wire
from pdbctl.loading import autoscalers
from pdbctl.loading.manifests import documents
from pdbctl.loading.manifests.complaints import located
from pdbctl.loading.manifests.definitions import Definitions, Name, is_live, place_of
from pdbctl.loading.manifests.documents import Document
from pdbctl.loading.manifests.files import Text
from pdbctl.loading.manifests.kinds import (
    HPA,
    POD_CONTROLLERS,
    PRIORITY_CLASS,
    AdmittedPod,
    PodController,
    PodControllerSpec,
    PriorityClass,
    is_a_passing_hook,
    is_a_scaled_object,
    try_convert,
)
from pdbctl.loading.manifests.lists import objects_in
from pdbctl.loading.manifests.skipping import LONGEST_KIND, may_hide_a_workload
from pdbctl.model.objects import Budget, Kind, Namespace, Owner, Pod, Service, Workload, WorkloadKey
from pdbctl.model.pods import workload_of
from pdbctl.model.selectors import Selector
from pdbctl.policy.config import Config

W = TypeVar("W")


class Manifests:
    """The objects of some files. `conflicts` are those in scope that have two definitions."""

    def __init__(self, texts: list[Text], namespace: str | None, config: Config) -> None:
        self.namespace = namespace  # for objects that name none
        self.config = config
        self.namespaces: dict[str, Namespace] = {}
        self.budgets: dict[tuple[str, str], Budget] = {}
        # Each workload comes with whether its manifest states `replicas`.
        self._workloads: dict[WorkloadKey, tuple[Workload, bool]] = {}
        self._minimums: dict[tuple[str, str], autoscalers.Minimum | None] = {}  # by HPA
        self._other_pods: dict[tuple[str, str, str], tuple[Pod, Owner | None]] = {}
        self.claim_is_shared: dict[tuple[str, str], bool] = {}
        self._class_values: dict[str, int] = {}
        self._values_on_pods: dict[str, int] = {}
        self._services: dict[Name, Service | None] = {}
        self.skipped: Counter[str] = Counter()  # by kind
        self.places: dict[tuple[str, str], Place] = {}  # by namespace, and Kind/name
        self._definitions = Definitions[object]()
        self._from_manifests: set[tuple[str, Name]] = set()  # with its API group
        is_empty = True
        for text in texts:
            for document in documents.parse(text):
                is_empty = False
                for item in objects_in(document):
                    self._add(item)
        if is_empty:
            raise UserError(f"no Kubernetes objects in {', '.join(text.file for text in texts)}")
        self.conflicts = [
            conflict
            for conflict in self._definitions.conflicts()
            if self.is_in_scope(conflict.name.namespace)
        ]

    def is_in_scope(self, namespace: str) -> bool:
        return namespace == self.namespace or self.config.scope.covers(namespace)

    def workloads(self, *, at_minimum: bool) -> Iterator[Workload]:
        """Each workload, with all of its replicas ready.

        An autoscaler's minimum stands in for absent `replicas`. With `at_minimum`, it overrides
        stated ones too.
        """
        minimums = autoscalers.lowest(self._minimums.values())
        for key, (workload, states_replicas) in self._workloads.items():
            replicas = workload.replicas
            if at_minimum or not states_replicas:
                replicas = minimums.get(key, replicas)
            yield replace(workload, replicas=replicas, ready=replicas, status_is_current=True)

    def priorities(self) -> dict[str, int]:
        """The value of each PriorityClass. A live pod shows that of one which is not here."""
        return self._values_on_pods | self._class_values

    def services_by_hash(self) -> dict[str, list[Service]]:
        by_namespace: dict[str, list[Service]] = {}
        for service in self._services.values():
            if service:
                by_namespace.setdefault(service.namespace, []).append(service)
        return by_namespace

    def other_pods(self) -> list[Pod]:
        """The pods of Jobs, DaemonSets and the like.

        One whose owner is here too is left out, since the owner already stands for it.
        """
        made = self._other_pods.values()
        return [
            pod
            for pod, owner in made
            if pod.count and not (owner and self._has_the_owner(pod, owner))
        ]

    def _has_the_owner(self, pod: Pod, owner: Owner) -> bool:
        key = (pod.namespace, owner.kind, owner.name)
        is_workload = key in self._workloads or workload_of(pod) in self._workloads
        return is_workload or key in self._other_pods

    def _add(self, document: Document) -> None:
        # Old manifests have their workloads in the group `extensions`.
        group = document.group.replace("extensions", "apps")
        kind = document.kind
        name = self._name_of(document)
        if not is_live(document):
            self._from_manifests.add((group, name))
        elif (group, name) in self._from_manifests:
            return
        adders = {
            ("policy", "PodDisruptionBudget"): self._add_budget,
            ("", "PersistentVolumeClaim"): self._add_claim,
            ("", "Service"): self._add_service,
            ("", "Namespace"): self._add_namespace,
            PRIORITY_CLASS: self._add_priority_class,
            HPA: self._add_autoscaler,
        }
        # An `Owner` knows which kinds are workloads. It reads only the group of its apiVersion.
        if workload_kind := Owner(f"{group}/", kind).workload_kind:
            self._add_workload(document, name, workload_kind)
        elif (group, kind) in adders:
            adders[group, kind](document, name)
        elif is_a_scaled_object(document):
            self._add_autoscaler(document, name)
        elif kind in POD_CONTROLLERS.get(group, ()):
            self._add_pod_controller(document, kind)
        elif may_hide_a_workload(group, kind):
            self.skipped[kind[:LONGEST_KIND]] += 1

    def _add_workload(self, document: Document, name: Name, kind: Kind) -> None:
        workload = self._workload_in(document, kind)
        states_replicas = document.value.get("spec", {}).get("replicas") is not None
        self._workloads[workload.key] = workload, states_replicas
        self._definitions.add(name, self._workloads[workload.key], document)

    def _workload_in(self, document: Document, kind: Kind) -> Workload:
        """The workload. A Deployment that does not fit the whole shape gets a PDB but no surge."""
        if kind is Kind.DEPLOYMENT:
            with suppress(UserError):  # the narrow shape raises it again, if a PDB depends on it
                whole = self._typed(document, deployments.WholeWorkload)
                workload = convert.workload(whole, kind, self.config)
                return deployments.deployment(workload, whole, self.config)
        return convert.workload(self._typed(document, wire.Workload), kind, self.config)

    def _add_budget(self, document: Document, name: Name) -> None:
        budget = convert.budget(self._typed(document, wire.Budget))
        # An empty selector selects every pod in policy/v1, but none in the older version.
        if document.api_version == "policy/v1beta1" and budget.spec.selector == Selector():
            budget = replace(budget, spec=replace(budget.spec, selector=None))
        self.budgets[budget.key] = budget
        self._definitions.add(name, budget, document)

    def _add_claim(self, document: Document, name: Name) -> None:
        with suppress(UserError):  # one that can't be read counts as not shared
            claim = self._typed(document, wire.Claim)
            address = claim.metadata.namespace, claim.metadata.name
            self.claim_is_shared[address] = convert.is_shared(claim)

    def _add_service(self, document: Document, name: Name) -> None:
        if service := try_convert(document, services.WireService):
            metadata = replace(service.metadata, namespace=name.namespace)
            self._services[name] = services.if_by_hash(replace(service, metadata=metadata))

    def _add_namespace(self, document: Document, name: Name) -> None:
        namespace = convert.namespace(self._typed(document, wire.MetadataOnly), self.config)
        self.namespaces[namespace.name] = namespace

    def _add_priority_class(self, document: Document, name: Name) -> None:
        self._class_values[name.name] = self._typed(document, PriorityClass).value

    def _add_autoscaler(self, document: Document, name: Name) -> None:
        minimum = convert.min_replicas(self._typed(document, wire.Autoscaler))
        hpa = name.namespace, autoscalers.hpa_name(name.kind, name.name)
        if not is_live(document) or hpa not in self._minimums:
            self._minimums[hpa] = minimum
        self._definitions.add(name, minimum, document)

    def _add_pod_controller(self, document: Document, kind: str) -> None:
        """A Pod stands for itself. For any other kind, one pod stands for all that it makes."""
        source = self._typed(document, PodController)
        if is_a_passing_hook(source.metadata, kind):
            return
        itself = pods.pod(pods.WirePod(source.metadata))
        if kind == "Pod":
            pod = itself
            if admitted := try_convert(document, AdmittedPod):
                self._values_on_pods[admitted.spec.priority_class_name] = admitted.spec.priority
        else:
            spec = source.spec.job_template.spec if source.spec.job_template else source.spec
            if spec.template is None and is_live(document):
                return  # a dump leaves out a Job's template, so its pods stand for themselves
            pod = _pod_made_by(itself, kind, spec)
        pod = replace(pod, phase="Running", ready=True)
        self._other_pods[pod.namespace, kind, itself.name] = pod, itself.controller

    def _name_of(self, document: Document) -> Name:
        metadata = _metadata_of(document)
        name = metadata.get("name") or metadata.get("generateName")
        return Name(str(self._namespace_of(document)), document.kind, str(name))

    def _namespace_of(self, document: Document) -> object:
        given = _metadata_of(document).get("namespace") or self.namespace
        return document.text.namespace or given or "default"

    def _typed(self, document: Document, shape: type[W]) -> W:
        """Decodes the document without its status, and notes where it is for reports."""
        body = {key: value for key, value in document.value.items() if key != "status"}
        if isinstance(meta := body.get("metadata"), dict):
            given = meta.get("name") or meta.get("generateName")
            if not given:
                raise document.error(("metadata",), "metadata.name is missing")
            body["metadata"] = meta | {"name": given, "namespace": self._namespace_of(document)}
            self._note_the_place(document, self._name_of(document))
        try:
            return msgspec.convert(body, shape)
        except msgspec.ValidationError as error:
            raise located(document, error) from None

    def _note_the_place(self, document: Document, name: Name) -> None:
        key = name.namespace, str(name)
        earlier = self.places.get(key)
        if earlier and document.text.is_unbuilt and earlier.file != document.text.file:
            cause = f"{name} is also in {earlier.file}; use -k, which picks or renames them"
            raise document.error((), cause)
        self.places[key] = place_of(document)


def _pod_made_by(maker: Pod, kind: str, spec: PodControllerSpec) -> Pod:
    labels = None
    if spec.template and spec.template.metadata:
        labels = spec.template.metadata.labels
    pod = pods.pod(pods.WirePod(wire.Metadata(f"{maker.name}-*", maker.namespace, labels=labels)))
    return replace(pod, controller=Owner(kind=kind, name=maker.name), count=spec.replicas)


def _metadata_of(document: Document) -> dict[str, object]:
    metadata = document.value.get("metadata")
    return metadata if isinstance(metadata, dict) else {}
