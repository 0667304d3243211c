"""A second look at a Deployment, for what only surge needs. Most Deployments never get it."""

from contextlib import suppress
from typing import Annotated

import msgspec

from pdbctl.kube import wire
from pdbctl.model import surge
from pdbctl.model.objects import Kind, Workload
from pdbctl.model.placement import CORDON
from pdbctl.model.surge import Record, Rolling
from pdbctl.model.values import pods_in, whole_number
from pdbctl.policy.config import Config

_REVISION = "deployment.kubernetes.io/revision"
_LONGEST_TEXT = 1024
_Percent = Annotated[str, msgspec.Meta(pattern=r"^[0-9]{1,9}%\Z")]


class _Toleration(wire.Wire, frozen=True):
    key: str = ""
    effect: str = ""


class _Claim(wire.Wire, frozen=True):
    claim_name: Annotated[str, msgspec.Meta(max_length=253)]


class _Volume(wire.Wire, frozen=True):
    persistent_volume_claim: _Claim | None = None


class _PodSpec(wire.Wire, frozen=True):
    node_name: str = ""
    tolerations: tuple[_Toleration, ...] = ()
    volumes: Annotated[tuple[_Volume, ...], msgspec.Meta(max_length=200)] = ()


class _Annotated(wire.Wire, frozen=True):
    annotations: dict[str, object] = {}  # noqa: RUF012 (msgspec copies it)


class _Template(wire.Wire, frozen=True):
    metadata: _Annotated = _Annotated()
    spec: _PodSpec = _PodSpec()


class _RollingUpdate(wire.Wire, frozen=True):
    max_surge: int | _Percent = "25%"
    max_unavailable: int | _Percent = "25%"


class _Strategy(wire.Wire, frozen=True):
    type: str = ""
    rolling_update: _RollingUpdate = _RollingUpdate()


class _Spec(wire.Wire, frozen=True):
    template: _Template = _Template()
    strategy: _Strategy = _Strategy()
    paused: bool = False


class _Status(wire.Wire, frozen=True):
    replicas: int = 0
    updated_replicas: int = 0
    available_replicas: int = 0
    conditions: tuple[wire.Condition, ...] = ()


class Deployment(wire.Wire, frozen=True):
    spec: _Spec = _Spec()
    status: _Status = _Status()


def is_needed(workload: Workload, metadata: wire.Metadata, config: Config) -> bool:
    if not config.reads_rolling or workload.key.kind is not Kind.DEPLOYMENT or workload.unreadable:
        return False
    return (
        config.reads_details
        or workload.replicas == 1
        or surge.STATE in (metadata.annotations or ())
    )


def convert(source: Deployment, metadata: wire.Metadata, config: Config) -> Rolling:
    spec, status, annotations = source.spec, source.status, metadata.annotations or {}
    pod, restarted_at = (
        spec.template.spec,
        spec.template.metadata.annotations.get(surge.RESTARTED_AT),
    )
    tolerated = {each.key for each in pod.tolerations if each.effect in ("", "NoSchedule")}
    failures = (it.message for it in status.conditions if it.type == "ReplicaFailure")
    return Rolling(
        starts_before_stopping=_starts_before_stopping(spec.strategy),
        paused=spec.paused,
        has_controller=any(owner.controller for owner in metadata.owner_references or ()),
        # A toleration with no key tolerates every taint.
        stays_on_node=bool(pod.node_name or tolerated & {"", CORDON.key, *config.drain_taints}),
        claims=tuple(it.claim_name for each in pod.volumes if (it := each.persistent_volume_claim)),
        revision=whole_number(annotations.get(_REVISION, "")) or 0,
        restarted_at=None if restarted_at is None else str(restarted_at)[:256],
        record=_record(annotations.get(surge.STATE, "")),
        old_pods=status.replicas - status.updated_replicas,
        available=status.available_replicas,
        is_stuck=any(each.reason == "ProgressDeadlineExceeded" for each in status.conditions),
        cannot_create=next(failures, "")[:_LONGEST_TEXT],
    )


def _starts_before_stopping(strategy: _Strategy) -> bool:
    """At one replica. Kubernetes rounds a surge up, and what may be unavailable down."""
    extra, missing = strategy.rolling_update.max_surge, strategy.rolling_update.max_unavailable
    may_be_missing = missing if isinstance(missing, int) else int(missing[:-1]) // 100
    return strategy.type != "Recreate" and pods_in(extra, 1) > 0 and may_be_missing == 0


def _record(text: str) -> Record | None:
    """One that is garbled counts as none, and the next surge overwrites it."""
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(text, type=Record) if 0 < len(text) <= _LONGEST_TEXT else None
    return None
