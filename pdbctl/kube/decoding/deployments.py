"""Decoding what only surge needs of a Deployment."""

from contextlib import suppress
from typing import Annotated

import msgspec
from msgspec.structs import asdict

from pdbctl.kube.decoding import convert, pods, wire
from pdbctl.model import surge
from pdbctl.model.objects import Deployment, Workload
from pdbctl.model.placement import CORDON, Taint
from pdbctl.model.surge import Record, Rolling
from pdbctl.model.values import pods_in, whole_number
from pdbctl.policy.config import Config

_REVISION = "deployment.kubernetes.io/revision"
_LONGEST_NAME, _LONGEST_TEXT, _MOST_VOLUMES = 253, 1024, 200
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
    template: _Template = _Template()
    strategy: _Strategy = _Strategy()
    paused: bool = False


class _Status(wire.Wire, frozen=True):
    replicas: int = 0
    updated_replicas: int = 0
    available_replicas: int = 0
    conditions: tuple[wire.Condition, ...] = ()


class WireDeployment(wire.MetadataOnly, frozen=True):
    spec: _Spec = _Spec()
    status: _Status = _Status()


def with_rolling(workload: Workload, source: WireDeployment | None, config: Config) -> Workload:
    """One that can't be read as a `Deployment` gets no surge, but keeps its PDB."""
    if not source or workload.unreadable or len(source.spec.template.spec.volumes) > _MOST_VOLUMES:
        return workload
    return Deployment(**asdict(workload), rolling=_rolling(source, config))


def _rolling(source: WireDeployment, config: Config) -> Rolling:
    metadata, spec, status = source.metadata, source.spec, source.status
    pod, annotations = spec.template.spec, metadata.annotations or {}
    restarted_at = convert.template_annotations(spec.template).get(surge.RESTARTED_AT)
    taints = [CORDON, *(Taint(key, effect="NoSchedule") for key in config.drain_taints)]
    tolerates_a_drain = any(each.applies_to(taint) for each in pod.tolerations for taint in taints)
    claims = (each.persistent_volume_claim for each in pod.volumes)
    failures = (it.message for it in status.conditions if it.type == "ReplicaFailure")
    return Rolling(
        starts_before_stopping=_starts_before_stopping(spec.strategy),
        paused=spec.paused,
        has_controller=any(owner.controller for owner in metadata.owner_references or ()),
        stays_on_node=bool(pod.node_name) or tolerates_a_drain,
        claims=tuple(each.claim_name[:_LONGEST_NAME] for each in claims if each),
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
