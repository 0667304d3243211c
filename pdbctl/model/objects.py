"""The objects of a cluster, cut down to the fields that a decision needs.

A time is in seconds since the epoch, or None if the object has none.
"""

import math
from enum import StrEnum
from operator import attrgetter
from typing import Any, NamedTuple

from msgspec import Struct

from pdbctl.model.restarts import Restart
from pdbctl.model.selectors import Labels, Requirement, Selector
from pdbctl.model.surge import DETACHED_HASH, TEMPLATE_HASH, Detachment
from pdbctl.model.taints import Taint
from pdbctl.model.values import Amount, pods_in


class Kind(StrEnum):
    DEPLOYMENT = "Deployment"
    STATEFUL_SET = "StatefulSet"
    ROLLOUT = "Rollout"

    @property
    def api_version(self) -> str:
        return "argoproj.io/v1alpha1" if self is Kind.ROLLOUT else "apps/v1"


# These are keyed by API group and kind, so that an owner of any version matches.
_KINDS = {(kind.api_version.partition("/")[0], kind.value): kind for kind in Kind}
# As kubectl takes them, in lower case.
KIND_WORDS = {"deploy": Kind.DEPLOYMENT, "sts": Kind.STATEFUL_SET, "ro": Kind.ROLLOUT}
KIND_WORDS |= {kind.lower() + ending: kind for kind in Kind for ending in ("", "s")}


class WorkloadKey(NamedTuple):
    namespace: str
    kind: Kind
    name: str

    def __str__(self) -> str:
        return f"{self.kind}/{self.name}"


class ObjectKey(NamedTuple):
    namespace: str
    name: str


class Owner(Struct, frozen=True, gc=False, rename="camel"):
    api_version: str = ""
    kind: str = ""
    name: str = ""
    uid: str = ""
    controller: bool = False
    block_owner_deletion: bool = False

    @property
    def workload_kind(self) -> Kind | None:
        return _KINDS.get((self.api_version.partition("/")[0], self.kind))


class Namespace(Struct, frozen=True, gc=False):
    name: str
    annotations: Labels = {}
    uid: str = ""
    deleting: bool = False
    unreadable: str = ""  # why it could not be read, or empty if it could
    is_forbidden: bool = False  # so pdbctl does without its labels and annotations
    rule_labels: Labels = {}  # only those that a rule asks about
    misplaced_keys: tuple[str, ...] = ()  # `pdbctl/` keys that were written as labels


class Workload(Struct, frozen=True, gc=False):
    key: WorkloadKey
    uid: str = ""
    created: float = 0
    generation: int = 0
    deleting: bool = False
    labels: Labels = {}  # only those that `copy_labels` names
    rule_labels: Labels = {}  # only those that a rule asks about
    owner_kind: str = ""  # of its controller
    annotations: Labels = {}  # only pdbctl's and the peer's
    replicas: int = 1
    selector: Selector | None = None
    pod_labels: Labels = {}
    first_ordinal: int = 0
    template_from: WorkloadKey | None = None  # the Deployment that a Rollout's workloadRef names
    ready: int = 0
    running: int = 0  # only a Rollout's, since a canary runs extra pods
    status_is_current: bool = False
    rolled_out: bool = True  # no pod of an earlier template is left
    unreadable: str = ""  # why it could not be read, or empty if it could
    misplaced_keys: tuple[str, ...] = ()  # `pdbctl/` keys written where pdbctl ignores them
    waived_codes: tuple[str, ...] = ()  # from `pdbctl/ignore`, in lower case
    sets_node_name: bool = False
    is_ordered: bool = False  # a StatefulSet with OrderedReady, which is the default
    # Its PriorityClass, if it could be a placeholder: a Deployment with no port and no claim.
    placeholder_class: str = ""
    # The rest of a Deployment, which only surge and some fixes need. If it is of another kind, or
    # these could not be read, it keeps their defaults and still gets its PDB.
    supports_surge: bool = False  # these were read
    allows_an_extra_pod: bool = False  # its strategy is not Recreate, nor has a maxSurge of 0
    restarts_safely: bool = False  # `kubectl rollout restart` would start a pod before it stops one
    stays_on_node: bool = False  # a new pod could land on a node that is being drained
    claims: tuple[str, ...] = ()
    min_ready_seconds: int = 0
    paused: bool = False
    revision: int = 0  # of its newest ReplicaSet
    recreates: bool = False  # its strategy is Recreate
    max_unavailable: int = 0  # how many pods a rolling update may do without
    create_failure: str = ""  # why its ReplicaSet can't make a pod, such as a quota
    create_failing_since: float | None = None
    restart: Restart | None = None
    # Filled in by the inventory:
    former_pod_labels: tuple[Labels, ...] = ()
    selector_is_fixed: bool = False  # `use_parent_resource_hash`: nothing may be added to it

    @property
    def pod_count(self) -> int:
        """The total from which Kubernetes works out a PDB's numbers."""
        return max(self.replicas, self.running)

    @property
    def all_ready(self) -> bool:
        return self.ready >= self.pod_count


class ReplicaSet(Struct, frozen=True, gc=False):
    """The defaults stand for one that has gone."""

    uid: str = ""
    replicas: int = 0
    revision: int = 0
    create_failure: str = ""
    create_failing_since: float | None = None
    owner_uid: str = ""


class Service(Struct, frozen=True, gc=False):
    namespace: str
    name: str
    selector: Selector


class Count(NamedTuple):
    """The numbers that Kubernetes' disruption controller works out for a PDB."""

    expected: int  # the total that a percentage or `maxUnavailable` is taken from
    healthy: int
    required: int

    @property
    def allowed(self) -> int:
        return max(self.healthy - self.required, 0) if self.expected else 0


class BudgetSpec(Struct, frozen=True, gc=False):
    selector: Selector | None = None
    max_unavailable: Amount | None = None
    min_available: Amount | None = None
    eviction_policy: str | None = None

    def required(self, replicas: int) -> int:
        """How many of `replicas` pods must stay healthy."""
        if self.max_unavailable is not None:
            return max(0, replicas - pods_in(self.max_unavailable, replicas))
        return pods_in(self.min_available or 0, replicas)

    def count(self, healthy: int, scale: int) -> Count:
        """For `healthy` pods, all ready, whose controllers ask for `scale` replicas in all."""
        if self.needs_scale:
            expected = scale
        elif self.min_available is not None:
            expected = healthy
        else:
            expected = 0
        return Count(expected, healthy, self.required(expected))

    @property
    def needs_scale(self) -> bool:
        """Whether Kubernetes reads its pods' controllers. An integer `minAvailable` counts pods."""
        return self.max_unavailable is not None or isinstance(self.min_available, str)

    @property
    def forbids_any_move(self) -> bool:
        """Whether it allows no eviction at any number of replicas, as `maxUnavailable: 0` does."""
        if isinstance(self.min_available, int):
            return False
        replicas = 100  # With this many, even 1% is a whole pod.
        return self.required(replicas) == replicas

    def describe(self) -> str:
        if self.max_unavailable is not None:
            return f"maxUnavailable: {self.max_unavailable}"
        if self.min_available is not None:
            return f"minAvailable: {self.min_available}"
        return "neither minAvailable nor maxUnavailable"

    def to_json(self) -> dict[str, Any]:
        fields = {
            "maxUnavailable": self.max_unavailable,
            "minAvailable": self.min_available,
            "unhealthyPodEvictionPolicy": self.eviction_policy,
            "selector": self.selector.to_json() if self.selector else None,
        }
        return {name: value for name, value in fields.items() if value is not None}


class BudgetStatus(Struct, frozen=True, gc=False):
    observed_generation: int = 0
    expected_pods: int = 0
    current_healthy: int = 0
    desired_healthy: int = 0
    disruptions_allowed: int = 0
    being_evicted: int = 0
    sync_failure: str | None = None
    blocking_since: float | None = None

    @property
    def has_pods(self) -> bool:
        return bool(self.expected_pods or self.current_healthy) or self.sync_failure is not None


class Manager(NamedTuple):
    """The tool that a PDB comes from, and so where it must be changed."""

    name: str
    is_operator: bool = False
    # Client-side `kubectl apply` overwrites a patch. The others would fail on it, or fight it.
    tolerates_a_patch: bool = False


class Budget(Struct, frozen=True, gc=False):
    """A PodDisruptionBudget, anyone's."""

    namespace: str
    name: str
    spec: BudgetSpec
    uid: str = ""
    version: int = 0  # the resourceVersion
    generation: int = 0
    created: float = 0
    deleting: bool = False
    labels: Labels = {}
    annotations: Labels = {}  # only pdbctl's and the peer's
    owners: tuple[Owner, ...] = ()
    status: BudgetStatus = BudgetStatus()
    manager: Manager | None = None
    spec_changed_at: float | None = None
    waived_codes: tuple[str, ...] = ()
    unreadable: str = ""  # why; then its selector is a guess that errs on the wide side

    @property
    def key(self) -> ObjectKey:
        return ObjectKey(self.namespace, self.name)

    @property
    def status_is_current(self) -> bool:
        return self.status.observed_generation >= self.generation

    @property
    def counts_no_pods(self) -> bool:
        """Whether Kubernetes has counted the PDB's pods, and found none."""
        looked = self.status_is_current and self.status.observed_generation > 0
        return looked and not self.status.has_pods

    def counts_like(self, other: "Budget") -> bool:
        """Whether the two have one spec, and count as many pods."""
        counts = attrgetter("expected_pods", "current_healthy", "sync_failure")
        return self.spec == other.spec and counts(self.status) == counts(other.status)

    @property
    def is_blocking(self) -> bool:
        return self.status.has_pods and self.status.disruptions_allowed <= 0


class PodMetadata(Struct, frozen=True, gc=False):
    """What a metadata-only list gives of a pod."""

    namespace: str
    name: str
    labels: Labels = {}
    controller: Owner | None = None
    uid: str = ""
    deleting: bool = False
    mirror: bool = False
    is_helm_hook: bool = False
    do_not_disrupt: str = ""  # the annotation that asks an autoscaler to leave its node alone
    do_not_disrupt_for: float = math.inf  # in seconds from the pod's start
    holds_karpenter_for: float = 0  # the same, for Karpenter's annotation alone
    safe_to_evict: bool | None = None  # cluster-autoscaler's annotation, if it has that
    detachment: Detachment | None = None  # it stays on a pod that has been put back
    version: int = 0  # the resourceVersion
    unreadable: str = ""  # why it could not be read, or empty if it could

    @property
    def key(self) -> ObjectKey:
        return ObjectKey(self.namespace, self.name)

    @property
    def is_detached(self) -> bool:
        """Whether it has the label. Anyone who may edit the pod could have set that."""
        return self.labels.get(TEMPLATE_HASH) == DETACHED_HASH


# By the reason for which a kubelet keeps a container waiting. Any other is a normal start.
CONTAINER_FAILURES = {
    "CrashLoopBackOff": "is in a crash loop",
    "ErrImagePull": "cannot pull its image",
    "ImagePullBackOff": "cannot pull its image",
    "ErrImageNeverPull": "cannot pull its image",
    "InvalidImageName": "cannot pull its image",
    "CreateContainerConfigError": "cannot be created",
    "CreateContainerError": "cannot be created",
    "RunContainerError": "cannot be started",
}


class FailingContainer(NamedTuple):
    name: str
    reason: str  # a key of `CONTAINER_FAILURES`

    def describe(self) -> str:
        return f"{CONTAINER_FAILURES[self.reason]} ({self.reason})"


class Pod(PodMetadata, frozen=True):
    node: str = ""
    phase: str = "Running"
    ready: bool = True
    ready_since: float | None = None
    scheduled_at: float | None = None
    started_at: float | None = None
    unschedulable: str = ""  # the scheduler's message, if it found no node
    unschedulable_since: float | None = None
    failing_container: FailingContainer | None = None
    has_local_storage: bool = False
    has_data_on_the_node: bool = False  # in a hostPath or an emptyDir on disk, and not expendable
    tolerates_a_cordon: bool = False
    tolerates_karpenter: bool = False  # its taint, so Karpenter never evicts the pod
    finalizers: tuple[str, ...] = ()
    grace_seconds: int = 0  # once it is terminating, what its deletion was given
    grace_ends_at: float | None = None  # the deletionTimestamp
    was_evicted: bool = False  # through the eviction API, and so not merely deleted
    was_preempted: bool = False
    priority_class: str = ""
    priority: int = 0
    count: int = 1  # a pod simulated from a manifest may stand for all of its replicas

    @property
    def is_finished(self) -> bool:
        return self.phase in ("Succeeded", "Failed")

    @property
    def is_active(self) -> bool:
        return not (self.deleting or self.is_finished)

    @property
    def terminating_since(self) -> float | None:
        """When the pod was deleted, by the API server's clock and cut to a whole second."""
        if self.grace_ends_at is None:
            return None
        return self.grace_ends_at - self.grace_seconds

    @property
    def is_critical(self) -> bool:
        return self.priority_class in ("system-cluster-critical", "system-node-critical")

    def holds_karpenter_until(self, now: float) -> float:
        """When its do-not-disrupt annotation ends. With no annotation, that is long past."""
        if not self.holds_karpenter_for:
            return -math.inf
        return (self.started_at or now) + self.holds_karpenter_for

    @property
    def is_drainable(self) -> bool:
        """Whether a drain evicts it. Drainers skip mirror pods and those of a DaemonSet."""
        is_of_a_daemon_set = self.controller is not None and self.controller.kind == "DaemonSet"
        return not self.mirror and not is_of_a_daemon_set


class Desired(Struct, frozen=True):
    """Everything on a PDB that is pdbctl's to set."""

    workload: WorkloadKey
    workload_uid: str
    spec: BudgetSpec
    copied_labels: Labels = {}
    non_ready_since: str | None = None  # as its annotation has it
    kept_out: tuple[Requirement, ...] = ()  # those in its selector that live pods called for

    @property
    def selector(self) -> Selector:
        assert self.spec.selector is not None
        return self.spec.selector

    @property
    def owner(self) -> Owner:
        kind = self.workload.kind
        return Owner(kind.api_version, kind.value, self.workload.name, self.workload_uid)


class Node(Struct, frozen=True, gc=False):
    name: str
    labels: Labels = {}
    taints: tuple[Taint, ...] = ()  # with a cordon's, which Kubernetes adds a moment later
    annotations: Labels = {}  # only those that some platform reads or writes
    node_claim: str = ""  # the name of Karpenter's NodeClaim that owns it
    uid: str = ""
    cordoned: bool = False
    drain_in_progress: bool = False  # it has that condition
    kubelet_is_silent: bool = False  # its Ready condition is Unknown
    marked_at: float = 0  # when it was last cordoned, tainted or given that condition; 0 if unknown

    def is_draining(self, drain_taints: tuple[str, ...]) -> bool:
        is_tainted = any(taint.key in drain_taints for taint in self.taints)
        return self.cordoned or self.drain_in_progress or is_tainted


class EvictionWebhook(Struct, frozen=True, gc=False):
    """An admission webhook, not pdbctl's, that the API server asks about evictions."""

    name: str
    configuration: str  # as kind/name, the way that kubectl takes it
    namespaces: Selector
    service: ObjectKey | None  # None if it is called by URL
    fails_closed: bool
    has_match_conditions: bool  # pdbctl can't evaluate them, so it may not be asked at all
    is_down: bool = False  # its Service is known to have no ready endpoint
