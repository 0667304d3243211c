"""From the API's shapes to the model's. Strings that repeat are shared, to keep the cache small."""

from functools import lru_cache
from sys import intern

from msgspec.structs import replace

from pdbctl.kube import wire
from pdbctl.model import objects, ownership
from pdbctl.model.objects import Kind, Owner, WorkloadKey
from pdbctl.model.selectors import Labels, Operator, Requirement, Selector
from pdbctl.policy.config import Config

_NONE: Labels = {}
_MIRROR = "kubernetes.io/config.mirror"


def workload(source: wire.Workload, kind: Kind, config: Config) -> objects.Workload:
    meta, spec, status = source.metadata, source.spec, source.status
    own_selector = selector(spec.selector)
    reference = spec.workload_ref if kind is Kind.ROLLOUT else None
    current = _is_current(kind, status.observed_generation, meta.generation)
    labels = (meta.labels or _NONE).items() if config.copy_labels else ()
    copied = {key: value for key, value in labels if config.copies(key)}
    template_from = None
    if reference and reference.kind == Kind.DEPLOYMENT and reference.name:
        template_from = WorkloadKey(meta.namespace, Kind.DEPLOYMENT, reference.name)
    pod_labels = template_labels(spec.template)
    if reference and own_selector and not pod_labels:
        pod_labels = own_selector.sample()
    return objects.Workload(
        key=WorkloadKey(intern(meta.namespace), kind, intern(meta.name)),
        uid=intern(meta.uid),
        created=intern(meta.creation_timestamp or ""),
        generation=meta.generation,
        deleting=meta.deletion_timestamp is not None,
        labels=_shared(copied),
        annotations=_relevant(meta.annotations),
        replicas=1 if spec.replicas is None else spec.replicas,
        selector=own_selector if own_selector and own_selector.requirements else None,
        pod_labels=pod_labels,
        first_ordinal=spec.ordinals.start if spec.ordinals else 0,
        template_from=template_from,
        ready=status.ready_replicas,
        status_is_current=current,
        rolled_out=current and status.updated_replicas >= status.replicas,
    )


def budget(source: wire.Budget) -> objects.Budget:
    meta, spec, status = source.metadata, source.spec, source.status
    failures = (each.message for each in status.conditions or () if each.reason == "SyncFailed")
    policy, amounts = spec.unhealthy_pod_eviction_policy, (spec.max_unavailable, spec.min_available)
    return objects.Budget(
        namespace=intern(meta.namespace),
        name=intern(meta.name),
        spec=objects.BudgetSpec(selector(spec.selector), *amounts, policy and intern(policy)),
        uid=meta.uid,
        version=version(meta),
        generation=meta.generation,
        created=intern(meta.creation_timestamp or ""),
        deleting=meta.deletion_timestamp is not None,
        labels=_shared(meta.labels),
        annotations=_relevant(meta.annotations),
        owners=tuple(map(_owner, meta.owner_references or ())),
        status=objects.BudgetStatus(
            observed_generation=status.observed_generation,
            expected_pods=status.expected_pods,
            current_healthy=status.current_healthy,
            desired_healthy=status.desired_healthy,
            disruptions_allowed=status.disruptions_allowed,
            being_evicted=len(status.disrupted_pods or ()),
            sync_failure=next(failures, None),
        ),
    )


def namespace(source: wire.Namespace) -> objects.Namespace:
    meta, deleting = source.metadata, source.metadata.deletion_timestamp is not None
    return objects.Namespace(intern(meta.name), _relevant(meta.annotations), meta.uid, deleting)


def pod(source: wire.Pod) -> objects.Pod:
    meta, conditions = source.metadata, source.status.conditions or ()
    return objects.Pod(
        namespace=intern(meta.namespace),
        name=meta.name,
        labels=meta.labels or _NONE,
        controller=next((owner for owner in meta.owner_references or () if owner.controller), None),
        node=source.spec.node_name,
        phase=source.status.phase,
        ready=any((each.type, each.status) == ("Ready", "True") for each in conditions),
        deleting=meta.deletion_timestamp is not None,
        mirror=_MIRROR in (meta.annotations or _NONE),
    )


def selector(source: wire.Selector | None) -> Selector | None:
    if source is None:
        return None
    labels, expressions = sorted((source.match_labels or _NONE).items()), source.match_expressions
    found = [_requirement(key, Operator.EQUALS, (value,)) for key, value in labels]
    found += (_requirement(it.key, it.operator, it.values or ()) for it in expressions or ())
    return Selector(tuple(found))


def template_labels(template: wire.Template | None) -> Labels:
    return _shared(template.metadata.labels if template and template.metadata else None)


def version(metadata: wire.Identity) -> int:
    """A resourceVersion as a number, so that two of one resource can be compared."""
    return int(metadata.resource_version) if metadata.resource_version.isdecimal() else 0


def _is_current(kind: Kind, observed: int | str | None, generation: int) -> bool:
    if str(observed).isdecimal():
        return int(str(observed)) >= generation
    return kind is Kind.ROLLOUT


@lru_cache(maxsize=1024)
def _requirement(key: str, operator: str, values: tuple[str, ...]) -> Requirement:
    return Requirement(intern(key), Operator(operator), tuple(map(intern, values)))


def _owner(owner: Owner) -> Owner:
    strings = (owner.api_version, owner.kind, owner.name, owner.uid)
    api_version, kind, name, uid = map(intern, strings)
    return replace(owner, api_version=api_version, kind=kind, name=name, uid=uid)


def _shared(labels: Labels | None) -> Labels:
    return _labels(tuple(labels.items())) if labels else _NONE


@lru_cache(maxsize=64)
def _labels(pairs: tuple[tuple[str, str], ...]) -> Labels:
    return {intern(key): intern(value) for key, value in pairs}


def _relevant(annotations: Labels | None) -> Labels:
    prefixes = (ownership.PREFIX, ownership.PEER_PREFIX)
    pairs = (annotations or _NONE).items()
    return _shared({key: value for key, value in pairs if key.lower().startswith(prefixes)})
