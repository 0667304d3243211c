"""Decoding a pod: its metadata and its state."""

import math
import re
from contextlib import suppress
from sys import intern

from msgspec.structs import asdict

from pdbctl.kube.decoding import fields, sharing, wire
from pdbctl.model import surge
from pdbctl.model.limits import TooComplexError
from pdbctl.model.objects import CONTAINER_FAILURES, FailingContainer, Pod, PodMetadata
from pdbctl.model.selectors import Labels
from pdbctl.model.taints import CORDON, KARPENTER_TAINT, Taint, Toleration
from pdbctl.model.values import parse_duration
from pdbctl.platforms.autoscalers import EXPENDABLE_VOLUMES, SAFE_TO_EVICT

_MOST_FINALIZERS = 10
_LONGEST_CONTAINER_NAME = 63
# Two reasons of the condition DisruptionTarget.
_EVICTED = "EvictionByEvictionAPI"
_PREEMPTED = "PreemptionByScheduler"
_GO_DURATION = re.compile("[0-9.hmsnuµ]{2,64}")  # Go has no days or weeks, unlike pdbctl
_KARPENTERS_TAINT = Taint(KARPENTER_TAINT, effect="NoSchedule")
_SWITCHES = {"true": True, "false": False}


class ClaimReference(wire.Wire, frozen=True):
    claim_name: str


class _TemplateVolume(wire.Wire, frozen=True):
    persistent_volume_claim: ClaimReference | None = None


class TemplateSpec(wire.Wire, frozen=True):
    node_name: str = ""
    tolerations: tuple[Toleration, ...] = ()
    volumes: tuple[_TemplateVolume, ...] = ()


class _EmptyDir(wire.Wire, frozen=True):
    medium: str | None = None


class Volume(_TemplateVolume, frozen=True):
    name: str = ""
    empty_dir: _EmptyDir | None = None
    host_path: wire.Wire | None = None

    @property
    def is_on_the_nodes_disk(self) -> bool:
        if self.empty_dir is not None:
            return self.empty_dir.medium != "Memory"
        return self.host_path is not None


class Spec(TemplateSpec, frozen=True):
    volumes: tuple[Volume, ...] = ()
    termination_grace_period_seconds: int = 30
    priority_class_name: str = ""
    priority: int = 0


class _Waiting(wire.Wire, frozen=True):
    reason: str = ""  # its message is not read, since that may name an image or a Secret


class _ContainerState(wire.Wire, frozen=True):
    waiting: _Waiting | None = None


class _ContainerStatus(wire.Wire, frozen=True):
    name: str = ""
    state: _ContainerState | None = None
    restart_count: int = 0


class Status(wire.Wire, frozen=True):
    phase: str = ""
    start_time: str | None = None
    conditions: tuple[wire.Condition, ...] | None = None
    init_container_statuses: tuple[_ContainerStatus, ...] | None = None
    container_statuses: tuple[_ContainerStatus, ...] | None = None


class WirePod(wire.MetadataOnly, frozen=True):
    spec: Spec = Spec()
    status: Status = Status()


def metadata(source: wire.MetadataOnly) -> PodMetadata:
    meta = source.metadata
    annotations = source.metadata.annotations or {}
    try:
        labels = sharing.shared_labels(meta.labels)
    except TooComplexError as error:
        return PodMetadata(meta.namespace, meta.name, unreadable=str(error))
    detachment = fields.record(annotations.get(surge.DETACHED, ""), surge.Detachment)
    holds_karpenter_for = _holds_karpenter_for(annotations, detachment)
    mark, seconds = _do_not_disrupt(annotations, holds_karpenter_for)
    return PodMetadata(
        namespace=intern(meta.namespace),
        name=meta.name,
        labels=labels,
        controller=fields.controller(meta),
        uid=meta.uid,
        deleting=meta.deletion_timestamp is not None,
        mirror="kubernetes.io/config.mirror" in annotations,
        is_helm_hook="helm.sh/hook" in annotations,
        do_not_disrupt=mark,
        do_not_disrupt_for=seconds,
        holds_karpenter_for=holds_karpenter_for,
        safe_to_evict=_SWITCHES.get(annotations.get(SAFE_TO_EVICT, "")),
        detachment=detachment,
        version=fields.version(meta),
    )


def _holds_karpenter_for(annotations: Labels, record: surge.Detachment | None) -> float:
    """For how many seconds from its start the pod holds Karpenter off. Surge's own hold is 0."""
    text = annotations.get(surge.DO_NOT_DISRUPT, "")
    if text == "true":
        return math.inf
    is_surges_own = record is not None and record.holds_karpenter
    if _GO_DURATION.fullmatch(text) and not is_surges_own:
        with suppress(ValueError):
            return parse_duration(text)
    return 0


def _do_not_disrupt(annotations: Labels, holds_karpenter_for: float) -> tuple[str, float]:
    """The annotation that holds an autoscaler off for longest, and for how long."""
    if holds_karpenter_for < math.inf and annotations.get(SAFE_TO_EVICT) == "false":
        return SAFE_TO_EVICT, math.inf
    if holds_karpenter_for:
        return surge.DO_NOT_DISRUPT, holds_karpenter_for
    return "", math.inf


def _failing_container(status: Status) -> FailingContainer | None:
    for container in (*(status.init_container_statuses or ()), *(status.container_statuses or ())):
        waiting = container.state.waiting if container.state else None
        if waiting and waiting.reason in CONTAINER_FAILURES:
            name = container.name[:_LONGEST_CONTAINER_NAME]
            return FailingContainer(intern(name), intern(waiting.reason))
    return None


def _has_data_on_the_node(source: WirePod) -> bool:
    local = [volume.name for volume in source.spec.volumes if volume.is_on_the_nodes_disk]
    if not local:
        return False
    expendable = (source.metadata.annotations or {}).get(EXPENDABLE_VOLUMES)
    return expendable is None or not set(local) <= set(expendable.split(","))


def pod(source: WirePod) -> Pod:
    meta = source.metadata
    spec = source.spec
    conditions = source.status.conditions or ()
    grace_seconds = meta.deletion_grace_period_seconds  # set once the pod is being deleted
    if grace_seconds is None:
        grace_seconds = spec.termination_grace_period_seconds
    unschedulable = (condition for condition in conditions if condition.reason == "Unschedulable")
    stuck = next(unschedulable, None)
    true_since = {
        condition.type: condition.last_transition_time or ""
        for condition in conditions
        if condition.status == "True"
    }
    reasons = [condition.reason for condition in conditions if condition.status == "True"]
    return Pod(
        **asdict(metadata(source)),
        node=intern(spec.node_name),
        phase=intern(source.status.phase),
        ready="Ready" in true_since,
        ready_since=fields.time(true_since.get("Ready")),
        scheduled_at=fields.time(true_since.get("PodScheduled")),
        started_at=fields.time(source.status.start_time or meta.creation_timestamp),
        unschedulable=(stuck.message or stuck.reason)[: fields.LONGEST_MESSAGE] if stuck else "",
        unschedulable_since=fields.time(stuck.last_transition_time) if stuck else None,
        failing_container=None if "Ready" in true_since else _failing_container(source.status),
        has_local_storage=any(volume.empty_dir is not None for volume in spec.volumes),
        tolerates_a_cordon=any(toleration.tolerates(CORDON) for toleration in spec.tolerations),
        tolerates_karpenter=any(
            toleration.tolerates(_KARPENTERS_TAINT) for toleration in spec.tolerations
        ),
        has_data_on_the_node=_has_data_on_the_node(source),
        finalizers=tuple(map(intern, (meta.finalizers or ())[:_MOST_FINALIZERS])),
        grace_seconds=grace_seconds,
        grace_ends_at=fields.time(meta.deletion_timestamp),
        was_evicted=_EVICTED in reasons,
        was_preempted=_PREEMPTED in reasons,
        priority_class=intern(spec.priority_class_name),
        priority=spec.priority,
    )
