"""Decoding what surge needs of a Deployment, beyond what its PDB needs.

`wire.Workload` is what a PDB needs, and `WireDeployment` is what surge needs. `WholeWorkload` has
the fields of both, so that one pass over the JSON is enough. An object fits it exactly when it fits
both of the others, so a field that is added to `WireDeployment` must be added there too.
"""

from typing import Annotated

import msgspec
from msgspec.structs import replace

from pdbctl.kube.decoding import fields, pods, wire
from pdbctl.model import restarts
from pdbctl.model.objects import Kind, ReplicaSet, Workload
from pdbctl.model.taints import CORDON, Taint, Toleration
from pdbctl.model.values import pods_in, whole_number
from pdbctl.policy.config import Config

_MOST_VOLUMES = 200
REVISION = "deployment.kubernetes.io/revision"  # on a Deployment and on its ReplicaSets
_Percent = Annotated[str, msgspec.Meta(pattern=r"^[0-9]{1,9}%\Z")]


class _Template(wire.Template, frozen=True):
    spec: pods.TemplateSpec = pods.TemplateSpec()


class _RollingUpdate(wire.Wire, frozen=True):
    max_surge: int | _Percent = "25%"
    max_unavailable: int | _Percent = "25%"


class _Strategy(wire.Wire, frozen=True):
    type: str = ""
    rolling_update: _RollingUpdate = _RollingUpdate()


class _Spec(wire.Wire, frozen=True):
    replicas: wire.Count = 1
    template: _Template = _Template()
    strategy: _Strategy = _Strategy()
    paused: bool = False
    min_ready_seconds: int = 0
    pod_management_policy: str = "OrderedReady"  # only a StatefulSet has one


class _Status(wire.Wire, frozen=True):
    conditions: tuple[wire.Condition, ...] = ()


class WireDeployment(wire.MetadataOnly, frozen=True):
    spec: _Spec = _Spec()
    status: _Status = _Status()


class _WholeVolume(wire.ClaimVolume, frozen=True):
    persistent_volume_claim: pods.ClaimReference | None = None


class _WholePodSpec(wire.PlaceholderSpec, frozen=True):
    node_name: str = ""
    tolerations: tuple[Toleration, ...] = ()
    volumes: tuple[_WholeVolume, ...] = ()


class _WholeTemplate(wire.WorkloadTemplate, frozen=True):
    spec: _WholePodSpec = _WholePodSpec()


class _WholeSpec(wire.WorkloadSpec, frozen=True):
    replicas: wire.Count = 1
    template: _WholeTemplate = _WholeTemplate()
    strategy: _Strategy = _Strategy()
    paused: bool = False
    min_ready_seconds: int = 0
    pod_management_policy: str = "OrderedReady"  # only a StatefulSet has one


class _WholeStatus(wire.WorkloadStatus, frozen=True):
    conditions: tuple[wire.Condition, ...] = ()


class WholeWorkload(wire.Workload, frozen=True):
    spec: _WholeSpec = _WholeSpec()
    status: _WholeStatus = _WholeStatus()


def deployment(workload: Workload, source: WholeWorkload, config: Config) -> Workload:
    """Adds what surge needs. One with too many volumes gets no surge, but keeps its PDB."""
    if workload.unreadable:
        return workload
    meta = source.metadata
    spec = source.spec
    pod = spec.template.spec
    if len(pod.volumes) > _MOST_VOLUMES:
        return workload
    claims = [volume.persistent_volume_claim for volume in pod.volumes]
    failure, failing_since = replica_failure(source.status.conditions)
    rolling_update = spec.strategy.rolling_update
    recreates = spec.strategy.type == "Recreate"
    allows_an_extra_pod = not recreates and pods_in(rolling_update.max_surge, 1) > 0
    may_stop_first = _max_unavailable(rolling_update, replicas=1) > 0
    # A paused Deployment ignores a restart, and an operator that owns it would undo one.
    would_roll = not (spec.paused or fields.controller(meta))
    return replace(
        workload,
        supports_surge=True,
        allows_an_extra_pod=allows_an_extra_pod,
        restarts_safely=allows_an_extra_pod and would_roll and not may_stop_first,
        stays_on_node=bool(pod.node_name) or _tolerates_a_drain(pod.tolerations, config),
        claims=tuple(claim.claim_name[: fields.LONGEST_NAME] for claim in claims if claim),
        min_ready_seconds=spec.min_ready_seconds,
        paused=spec.paused,
        revision=_revision(meta),
        recreates=recreates,
        max_unavailable=_max_unavailable(rolling_update, spec.replicas),
        create_failure=failure,
        create_failing_since=failing_since,
        restart=fields.record(restarts.text_in(meta.annotations or {}), restarts.Restart),
    )


def _tolerates_a_drain(tolerations: tuple[Toleration, ...], config: Config) -> bool:
    taints = [CORDON, *(Taint(key, effect="NoSchedule") for key in config.drain_taints)]
    return any(toleration.applies_to(taint) for toleration in tolerations for taint in taints)


def replica_failure(conditions: tuple[wire.Condition, ...]) -> tuple[str, float | None]:
    """Why a pod can't be made, and since when."""
    for condition in conditions:
        if condition.type == "ReplicaFailure":
            since = fields.time(condition.last_transition_time)
            return condition.message[: fields.LONGEST_MESSAGE], since
    return "", None


def _max_unavailable(rolling_update: _RollingUpdate, replicas: int) -> int:
    """How many pods a rolling update may do without.

    Kubernetes rounds this percentage down, but lets one pod go if it may add none either.
    """
    amount = rolling_update.max_unavailable
    count = amount if isinstance(amount, int) else int(amount[:-1]) * replicas // 100
    if count == 0 and pods_in(rolling_update.max_surge, replicas) == 0:
        count = 1
    return min(count, replicas)


def _revision(meta: wire.Metadata) -> int:
    return whole_number((meta.annotations or {}).get(REVISION, "")) or 0


def with_how_pods_are_made(workload: Workload, source: WholeWorkload) -> Workload:
    """Adds whether the template sets a nodeName, and whether pods are made in order."""
    spec = source.spec
    is_a_stateful_set = workload.key.kind is Kind.STATEFUL_SET
    return replace(
        workload,
        sets_node_name=bool(spec.template.spec.node_name),
        is_ordered=is_a_stateful_set and spec.pod_management_policy != "Parallel",
    )


def replica_set(source: WireDeployment) -> ReplicaSet:
    """Converts a ReplicaSet. These fields are where a Deployment's are, so it shares the shape."""
    if source.metadata.deletion_timestamp:
        return ReplicaSet()
    failure, failing_since = replica_failure(source.status.conditions)
    owner = fields.controller(source.metadata)
    return ReplicaSet(
        uid=source.metadata.uid,
        owner_uid=owner.uid if owner else "",
        replicas=source.spec.replicas,
        revision=_revision(source.metadata),
        create_failure=failure,
        create_failing_since=failing_since,
    )
