"""What a workload's pods look like, known from its template alone.

A pod has its template's labels and a few that its controller adds. A Deployment's pods are all
alike, so one stands for them all. A StatefulSet's differ by ordinal, so only the ordinals that the
selectors in question can tell apart are tried, however many replicas there are.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache

from pdbctl.model.limits import TooComplexError, WorkLimit
from pdbctl.model.objects import Kind, Pod, PodMetadata, Workload, WorkloadKey
from pdbctl.model.selectors import Labels, Operator, Requirement, Selector, Terms
from pdbctl.model.values import whole_number

POD_NAME = "statefulset.kubernetes.io/pod-name"
POD_INDEX = "apps.kubernetes.io/pod-index"
REVISION_HASH = "controller-revision-hash"
KIND_LABELS = {
    Kind.DEPLOYMENT: "pod-template-hash",
    Kind.STATEFUL_SET: POD_NAME,
    Kind.ROLLOUT: "rollouts-pod-template-hash",
}
_REVISION_LABELS = (KIND_LABELS[Kind.DEPLOYMENT], KIND_LABELS[Kind.ROLLOUT], REVISION_HASH)
# Stands for a hash. It is no legal label value, so it equals none that a selector names.
UNKNOWN = "<unknown>"
ANY = ("*",)  # the term of a key that need only exist; no legal label value either

SET_BY_CONTROLLERS = frozenset({*KIND_LABELS.values(), POD_INDEX, REVISION_HASH})
_STEPS_FOR_A_MATCH = 5  # before those for the selector's requirements and values


def base_selector(workload: Workload) -> Selector | None:
    """The selector of the workload's PDB, before any other workload is kept out."""
    if workload.selector is None or workload.selector_is_fixed:
        return workload.selector
    return _with_kind_label(workload.selector, workload.key.kind)


@lru_cache(maxsize=256)
def _with_kind_label(selector: Selector, kind: Kind) -> Selector:
    return selector.plus(Requirement(KIND_LABELS[kind], Operator.EXISTS))


def templates(workload: Workload) -> tuple[Labels, ...]:
    """The labels of its template, and of earlier ones whose pods may still run."""
    return (workload.pod_labels, *workload.former_pod_labels)


def are_twins(one: Workload, other: Workload | None) -> bool:
    """Whether they are of one kind and have the same selector, so that they can share a PDB."""
    if other is None or one.key.kind is not other.key.kind:
        return False
    if one.selector is None or other.selector is None:
        return False
    return one.selector.same_as(other.selector)


def match_alike(old: Workload | None, new: Workload | None) -> bool:
    """Whether two versions of a workload have one selector, and pods with the same labels."""
    if old is None or new is None:
        return old is new
    if old.selector != new.selector or old.pod_labels != new.pod_labels:
        return False
    if old.former_pod_labels != new.former_pod_labels:
        return False
    if new.key.kind is not Kind.STATEFUL_SET:
        return True
    # A StatefulSet's pods are labelled with their ordinals.
    return old.first_ordinal == new.first_ordinal and old.replicas == new.replicas


def pod_labels(workload: Workload, template: Labels, ordinal: int | None = None) -> Labels:
    """The template's labels plus those that the controller adds."""
    if workload.key.kind is not Kind.STATEFUL_SET:
        return {KIND_LABELS[workload.key.kind]: UNKNOWN, **template}
    index = workload.first_ordinal if ordinal is None else ordinal
    identity = {POD_NAME: f"{workload.key.name}-{index}", POD_INDEX: str(index)}
    return {**template, REVISION_HASH: UNKNOWN, **identity}


def matches(limit: WorkLimit, selector: Selector, labels: Labels) -> bool:
    limit.spend(_steps(selector))
    return selector.matches(labels)


def may_share_a_pod(limit: WorkLimit, one: Selector, other: Selector) -> bool:
    limit.spend(_steps(one) + _steps(other))
    return one.agrees_with(other)


def selects(limit: WorkLimit, selector: Selector | None, workload: Workload) -> bool:
    """Whether it selects a pod of the workload's current template."""
    if selector is None:
        return False
    pods = _distinct_pods(limit, workload, workload.pod_labels, selector)
    return any(map(selector.matches, pods))


def surely_selects(limit: WorkLimit, selector: Selector | None, workload: Workload) -> bool:
    """As `selects`, but False where that is too much work."""
    with suppress(TooComplexError), limit:
        return selects(limit, selector, workload)
    return False


def all_pods(limit: WorkLimit, workload: Workload, *selectors: Selector) -> Iterator[Labels]:
    """One of each pod, old or new, that these selectors can tell apart."""
    for template in templates(workload):
        yield from _distinct_pods(limit, workload, template, *selectors)


def selects_any(limit: WorkLimit, selector: Selector | None, workload: Workload) -> bool:
    """Whether it selects a pod of the current template, or of an earlier one."""
    return selector is not None and any(map(selector.matches, all_pods(limit, workload, selector)))


def may_select_later(limit: WorkLimit, selector: Selector, workload: Workload) -> bool:
    """Whether it shares a label with the pods, and only lacks some that can be set at run time."""
    requirements = selector.requirements
    for labels in _distinct_pods(limit, workload, workload.pod_labels, selector):
        shares_a_label = any(
            requirement.requires_a_value and requirement.matches(labels)
            for requirement in requirements
        )
        if shares_a_label and all(_may_be_met(requirement, labels) for requirement in requirements):
            return True
    return False


def _may_be_met(requirement: Requirement, labels: Labels) -> bool:
    """Whether these labels, a hash not yet known, or a label added at run time could meet it."""
    if requirement.matches(labels):
        return True
    if requirement.key in labels:
        return labels[requirement.key] == UNKNOWN and requirement.requires_a_value
    return requirement.key not in SET_BY_CONTROLLERS


def workload_of(pod: PodMetadata) -> WorkloadKey | None:
    """The workload that made a live pod. A ReplicaSet is named WORKLOAD-HASH."""
    if (owner := pod.controller) is None:
        return None
    if kind := owner.workload_kind:
        return WorkloadKey(pod.namespace, kind, owner.name)
    if owner.kind == "ReplicaSet":
        for kind in (Kind.ROLLOUT, Kind.DEPLOYMENT):
            revision = pod.labels.get(KIND_LABELS[kind])
            if revision and owner.name.endswith(f"-{revision}"):
                return WorkloadKey(pod.namespace, kind, owner.name.removesuffix(f"-{revision}"))
    return None


@lru_cache(maxsize=256)  # a pass asks many times over
def selector_terms(selector: Selector) -> Terms:
    """The selector as *terms* for `model.index`: label keys, each with its allowed values."""
    terms: dict[str, tuple[str, ...]] = {}
    for requirement in selector.requirements:
        if requirement.requires_a_value:
            terms[requirement.key] = requirement.values
        elif requirement.operator is Operator.EXISTS and requirement.key not in SET_BY_CONTROLLERS:
            terms.setdefault(requirement.key, ANY)
    return terms if SET_BY_CONTROLLERS.isdisjoint(terms) else _indexable(terms)


def label_terms(labels: Labels) -> Terms:
    """A pod's labels as terms, without those that differ from pod to pod."""
    if POD_NAME in labels:
        return _indexable({key: (value,) for key, value in labels.items()})
    return {key: (value,) for key, value in labels.items() if key not in SET_BY_CONTROLLERS}


def pod_terms(workload: Workload) -> list[Terms]:
    return [label_terms(pod_labels(workload, template)) for template in templates(workload)]


def _indexable(terms: dict[str, tuple[str, ...]]) -> Terms:
    """Without what differs from pod to pod. A pod's name is filed under its StatefulSet's."""
    shared = {key: values for key, values in terms.items() if key not in SET_BY_CONTROLLERS}
    if POD_NAME in terms:
        shared[POD_NAME] = tuple(name.rpartition("-")[0] for name in terms[POD_NAME])
    return shared


def named_ordinals(*selectors: Selector) -> set[int]:
    """The StatefulSet ordinals that these selectors pick out, by pod name or by index."""
    ordinals = set()
    for selector in selectors:
        for requirement in selector.requirements:
            if requirement.key not in (POD_NAME, POD_INDEX):
                continue
            for value in requirement.values:
                _, _, digits = value.rpartition("-")
                if (ordinal := whole_number(digits)) is not None:
                    ordinals.add(ordinal)
    return ordinals


def _distinct_pods(
    limit: WorkLimit, workload: Workload, template: Labels, *selectors: Selector
) -> Iterator[Labels]:
    steps = len(template) + sum(map(_steps, selectors))
    if workload.key.kind is not Kind.STATEFUL_SET:
        limit.spend(steps)
        yield pod_labels(workload, template)
        return
    for ordinal in _distinct_ordinals(workload, selectors):
        limit.spend(steps)
        yield pod_labels(workload, template, ordinal)


def _distinct_ordinals(workload: Workload, selectors: tuple[Selector, ...]) -> set[int]:
    """Those that a selector names, and enough of the rest to include one that none does."""
    ordinals = range(workload.first_ordinal, workload.first_ordinal + max(workload.replicas, 1))
    named = named_ordinals(*selectors)
    return {*ordinals[: len(named) + 1], *(ordinal for ordinal in named if ordinal in ordinals)}


@lru_cache(maxsize=256)
def _steps(selector: Selector) -> int:
    """What one match of this selector is charged to the work limit."""
    values = sum(len(requirement.values) for requirement in selector.requirements)
    return _STEPS_FOR_A_MATCH + len(selector.requirements) + values


def revision_of(pod: Pod) -> str:
    return next((pod.labels[key] for key in _REVISION_LABELS if key in pod.labels), "")
