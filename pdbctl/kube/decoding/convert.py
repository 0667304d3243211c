"""From the API's shapes to the model's, kind by kind.

What is kept of an object is small however large the object is, and strings that repeat are shared.
One that is past a limit comes out `unreadable`, with the cause. The fields that all kinds have are
read in `fields`, and labels and selectors in `sharing`.
"""

from collections.abc import Mapping
from functools import lru_cache
from itertools import islice
from sys import intern

from msgspec.structs import replace

from pdbctl.kube.decoding import fields, managers, sharing, wire
from pdbctl.kube.decoding.sharing import NO_LABELS
from pdbctl.model import limits, objects, ownership
from pdbctl.model.limits import TooComplexError
from pdbctl.model.objects import Kind, WorkloadKey
from pdbctl.model.selectors import Labels
from pdbctl.model.taints import CORDON
from pdbctl.model.values import Amount, whole_number
from pdbctl.platforms.autoscalers import NODE_ANNOTATIONS
from pdbctl.policy import annotations
from pdbctl.policy.config import Config
from pdbctl.policy.rules import asked_by

_LONGEST_MARK = 17_000  # a list of copied labels can be as long as the labels are
_MOST_OWNERS = 10  # of one PDB
_PERCENT_DIGITS = slice(-4, -1)  # the three characters before the % sign


def workload(source: wire.Workload, kind: Kind, config: Config) -> objects.Workload:
    meta = source.metadata
    spec = source.spec
    status = source.status
    key = WorkloadKey(intern(meta.namespace), kind, intern(meta.name))
    reference = spec.workload_ref if kind is Kind.ROLLOUT else None
    current = _is_current(kind, status.observed_generation, meta.generation)
    replicas = 1 if spec.replicas is None else spec.replicas
    try:
        own_selector = sharing.selector(spec.selector)
        pod_labels = sharing.template_labels(spec.template)
        copied = _labels_to_copy(meta.labels, config)
    except TooComplexError as error:
        return objects.Workload(key, intern(meta.uid), replicas=replicas, unreadable=str(error))
    owner = fields.controller(meta)
    rule_labels = NO_LABELS
    if config.rules:
        rule_labels = sharing.only(asked_by(config.rules).workload_labels, meta.labels)
    borrows_its_template = reference is not None and not pod_labels
    if borrows_its_template and own_selector:
        pod_labels = own_selector.sample()
    places = {
        "a label": meta.labels,
        "a label of the pod template": pod_labels,
        "an annotation of the pod template": _template_annotations(spec.template),
    }
    return objects.Workload(
        key=key,
        uid=intern(meta.uid),
        created=fields.time(meta.creation_timestamp) or 0,
        generation=meta.generation,
        deleting=meta.deletion_timestamp is not None,
        labels=copied,
        rule_labels=rule_labels,
        owner_kind=owner.kind if owner else "",
        annotations=_relevant(meta.annotations),
        replicas=replicas,
        selector=own_selector if own_selector and own_selector.requirements else None,
        pod_labels=pod_labels,
        first_ordinal=spec.ordinals.start if spec.ordinals else 0,
        template_from=_referenced_deployment(meta.namespace, reference),
        ready=status.ready_replicas,
        running=status.replicas if kind is Kind.ROLLOUT else 0,
        status_is_current=current,
        rolled_out=current and _all_are_updated(status),
        misplaced_keys=annotations.misplaced(places),
        waived_codes=annotations.waived_codes(meta.annotations),
        placeholder_class=_placeholder_class(kind, spec.template),
    )


def with_counts(deployment: objects.Workload, source: wire.Workload) -> objects.Workload:
    """The same Deployment, with what `workload` would read from this status."""
    status = source.status
    current = _is_current(Kind.DEPLOYMENT, status.observed_generation, deployment.generation)
    return replace(
        deployment,
        ready=status.ready_replicas,
        status_is_current=current,
        rolled_out=current and _all_are_updated(status),
    )


def _all_are_updated(status: wire.WorkloadStatus) -> bool:
    return status.updated_replicas >= status.replicas


def _labels_to_copy(labels: Labels | None, config: Config) -> Labels:
    if not labels or not config.copy_labels:
        return NO_LABELS
    copied = {key: value for key, value in labels.items() if config.copies(key)}
    return sharing.shared_labels(copied)


def _referenced_deployment(namespace: str, reference: wire.Reference | None) -> WorkloadKey | None:
    """The Deployment from which a Rollout takes its pod template."""
    if reference is None or not reference.name:
        return None
    if reference.kind != Kind.DEPLOYMENT:
        return None
    return WorkloadKey(namespace, Kind.DEPLOYMENT, reference.name[: fields.LONGEST_NAME])


def _placeholder_class(kind: Kind, template: wire.WorkloadTemplate | None) -> str:
    """The priority class of a Deployment whose pods may only be holding room, or else "".

    A pod with a port may serve, and one with a claim keeps data, whatever its priority.
    """
    if kind is not Kind.DEPLOYMENT or template is None:
        return ""
    pod = template.spec
    if pod is None or not pod.priority_class_name:
        return ""
    for container in (*(pod.containers or ()), *(pod.init_containers or ())):
        if container.ports:
            return ""
    for volume in pod.volumes or ():
        if volume.persistent_volume_claim or volume.ephemeral:
            return ""
    return intern(pod.priority_class_name[: fields.LONGEST_NAME])


def budget(source: wire.Budget) -> objects.Budget:
    meta = source.metadata
    spec = source.spec
    policy = spec.unhealthy_pod_eviction_policy
    unreadable = ""
    try:
        selects = sharing.selector(spec.selector)
    except TooComplexError as error:
        selects = sharing.wider_selector(spec.selector)
        unreadable = str(error)
    all_annotations = meta.annotations or NO_LABELS
    our_keys = (key for key in ownership.ANNOTATIONS if key in all_annotations)
    marks = {key: all_annotations[key][:_LONGEST_MARK] for key in our_keys}
    owners = (
        owner for owner in meta.owner_references or () if owner.controller or owner.workload_kind
    )
    return objects.Budget(
        namespace=intern(meta.namespace),
        name=intern(meta.name),
        spec=objects.BudgetSpec(
            selector=selects,
            max_unavailable=_amount(spec.max_unavailable),
            min_available=_amount(spec.min_available),
            eviction_policy=None if policy is None else intern(policy),
        ),
        uid=meta.uid,
        version=fields.version(meta),
        generation=meta.generation,
        created=fields.time(meta.creation_timestamp) or 0,
        deleting=meta.deletion_timestamp is not None,
        labels=_labels_of_ours(meta.labels or NO_LABELS, marks.get(ownership.COPIED_LABELS, "")),
        annotations=sharing.interned(marks),
        owners=tuple(map(fields.trimmed_owner, islice(owners, _MOST_OWNERS))),
        manager=managers.manager_of(meta),
        spec_changed_at=_spec_changed_at(meta),
        waived_codes=annotations.waived_codes(all_annotations),
        unreadable=unreadable,
        status=_budget_status(source.status),
    )


def _spec_changed_at(meta: wire.BudgetMetadata) -> float | None:
    """The latest time at which the spec may have changed. These timestamps sort as text."""
    stamps = [meta.creation_timestamp or ""]
    if meta.generation > 1:
        stamps += [writer.time or "" for writer in meta.writers]
    return fields.time(max(stamps))


def _budget_status(status: wire.BudgetStatus) -> objects.BudgetStatus:
    sync_failure = None
    blocking_since = None
    for condition in status.conditions or ():
        if condition.reason == "SyncFailed":
            sync_failure = condition.message[: fields.LONGEST_MESSAGE]
        if condition.status == "False":
            blocking_since = condition.last_transition_time
    return _shared_status(
        observed_generation=status.observed_generation,
        expected_pods=status.expected_pods,
        current_healthy=status.current_healthy,
        desired_healthy=status.desired_healthy,
        disruptions_allowed=status.disruptions_allowed,
        being_evicted=len(status.disrupted_pods or ()),
        sync_failure=sync_failure,
        blocking_since=fields.time(blocking_since),
    )


def namespace(source: wire.MetadataOnly, config: Config) -> objects.Namespace:
    meta = source.metadata
    return objects.Namespace(
        name=intern(meta.name),
        annotations=_relevant(meta.annotations),
        uid=meta.uid,
        deleting=meta.deletion_timestamp is not None,
        rule_labels=sharing.only(asked_by(config.rules).namespace_labels, meta.labels),
        misplaced_keys=annotations.misplaced({"a label": meta.labels}),
    )


def node(source: wire.Node) -> objects.Node:
    meta = source.metadata
    annotations = meta.annotations or {}
    cordoned = source.spec.unschedulable
    taints = source.spec.taints or ()
    if cordoned:
        taints = (*taints, CORDON)
    conditions = {condition.type: condition.status for condition in source.status.conditions or ()}
    kept = {key: annotations[key] for key in NODE_ANNOTATIONS if key in annotations}
    node_claims = (owner.name for owner in meta.owner_references or () if owner.kind == "NodeClaim")
    return objects.Node(
        name=meta.name,
        labels=meta.labels or NO_LABELS,
        taints=taints,
        annotations=kept or NO_LABELS,
        node_claim=next(node_claims, ""),
        uid=meta.uid,
        cordoned=cordoned,
        drain_in_progress=conditions.get("DrainInProgress") == "True",
        kubelet_is_silent=conditions.get("Ready") == "Unknown",
        marked_at=_marked_at(source),
    )


def _marked_at(source: wire.Node) -> float:
    """When the node was last marked as draining, or 0 if that is not known.

    A cordon has no time of its own, but the API server notes when each writer last wrote.
    """
    times = []
    for writer in source.metadata.managed_fields or ():
        written = writer.fields_v1.spec
        if written.unschedulable or written.taints:
            times.append(writer.time)
    for condition in source.status.conditions or ():
        if condition.type == "DrainInProgress":
            times.append(condition.last_transition_time)
    return max((fields.time(stamp) or 0 for stamp in times), default=0)


def min_replicas(source: wire.Autoscaler) -> tuple[WorkloadKey, int] | None:
    """The workload that it scales, and the fewest replicas that it leaves running."""
    spec = source.spec
    target = spec.scale_target_ref
    kind = target.kind or Kind.DEPLOYMENT
    if kind not in list(Kind):
        return None
    fewest = spec.min_replicas if spec.min_replica_count is None else spec.min_replica_count
    return WorkloadKey(source.metadata.namespace, Kind(kind), target.name), max(fewest, 1)


def is_shared(claim: wire.Claim) -> bool:
    return not {"ReadWriteMany", "ReadOnlyMany"}.isdisjoint(claim.spec.access_modes)


def _template_annotations(template: wire.Template | None) -> Mapping[str, object]:
    written = template.metadata.annotations if template and template.metadata else None
    return written if isinstance(written, dict) else NO_LABELS


def _amount(amount: Amount | None) -> Amount | None:
    """Drops a percentage's leading zeros, of which the API server takes any number."""
    return f"{int(amount[_PERCENT_DIGITS])}%" if isinstance(amount, str) else amount


def _is_current(kind: Kind, observed: int | str | None, generation: int) -> bool:
    """Whether the status describes the present spec."""
    number = whole_number(observed) if isinstance(observed, str) else observed
    if number is None:
        return kind is Kind.ROLLOUT  # a Rollout may have a hash there, which tells nothing
    return number >= generation


_shared_status = lru_cache(maxsize=64)(objects.BudgetStatus)  # most PDBs count alike


def _labels_of_ours(labels: Labels, copied: str) -> Labels:
    """The labels that mark a PDB as ours or the peer's, and those that `copied` lists."""
    copied_keys = copied.split(",", limits.MOST_RELATED)
    return sharing.only((*ownership.NEVER_COPIED, *copied_keys), labels)


def _relevant(all_annotations: Labels | None) -> Labels:
    return sharing.interned(annotations.relevant(all_annotations)) if all_annotations else NO_LABELS
