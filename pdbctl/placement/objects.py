"""What the scheduler reads of pods, nodes and volumes. The controller has no use for any of it."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from pdbctl.model.objects import Node, ObjectKey, Pod
from pdbctl.model.selectors import Labels, Selector
from pdbctl.model.taints import Toleration
from pdbctl.model.values import whole_number

HOSTNAME = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
ANY_ADDRESS = "0.0.0.0"


class NodeRequirement(Struct, frozen=True, gc=False):
    key: str
    operator: str
    values: tuple[str, ...] = ()

    def matches(self, labels: Labels) -> bool:
        value = labels.get(self.key)
        if self.operator == "In":
            return value in self.values
        if self.operator == "NotIn":
            return value not in self.values
        if self.operator in ("Gt", "Lt"):
            number = whole_number(value or "")
            bound = whole_number(self.values[0] if self.values else "")
            if number is None or bound is None:
                return False
            return number > bound if self.operator == "Gt" else number < bound
        if self.operator == "Exists":
            return value is not None
        return value is None  # The only other operator is DoesNotExist.


class NodeTerm(Struct, frozen=True, gc=False, rename="camel"):
    match_expressions: tuple[NodeRequirement, ...] = ()
    match_fields: tuple[NodeRequirement, ...] = ()

    def matches(self, node: Node) -> bool:
        """An empty term matches no node."""
        if not (self.match_fields or self.match_expressions):
            return False
        by_name = all(field.matches({"metadata.name": node.name}) for field in self.match_fields)
        by_label = all(expression.matches(node.labels) for expression in self.match_expressions)
        return by_name and by_label


NodeTerms = tuple[NodeTerm, ...]  # a node must match any one of them


class PodSelector(Struct, frozen=True, gc=False, cache_hash=True):
    """The pods of the namespaces that it names, and of those that it picks by their labels."""

    labels: Selector | None  # None selects no pod
    namespaces: tuple[str, ...]
    namespace_labels: Selector | None = None


class AffinityTerm(Struct, frozen=True, gc=False, cache_hash=True):
    pods: PodSelector
    topology_key: str


class Spread(Struct, frozen=True, gc=False):
    """A topology spread constraint with `DoNotSchedule`."""

    pods: PodSelector
    topology_key: str
    max_skew: int
    min_domains: int
    honors_affinity: bool
    honors_taints: bool


class HostPort(Struct, frozen=True, gc=False):
    number: int
    protocol: str
    address: str


class NodeChoice(Struct, frozen=True, gc=False, cache_hash=True):
    """What a pod asks of a node's own labels and taints. Many workloads ask the same."""

    selector: tuple[tuple[str, str], ...] = ()
    affinity: NodeTerms | None = None
    tolerations: tuple[Toleration, ...] = ()


Requests = tuple[tuple[str, int], ...]  # in thousandths, with the pod itself as "pods"


class Placement(Struct, frozen=True, gc=False, cache_hash=True):
    nodes: NodeChoice = NodeChoice()
    requests: Requests = ()
    host_ports: tuple[HostPort, ...] = ()
    affinity: tuple[AffinityTerm, ...] = ()
    anti_affinity: tuple[AffinityTerm, ...] = ()
    spread: tuple[Spread, ...] = ()
    priority: int = 0
    may_preempt: bool = True
    unmodelled: tuple[str, ...] = ()  # what else bears on its placement, in words for the user


class QuotaUsage(Struct, frozen=True, gc=False, cache_hash=True):
    """What a ResourceQuota sees of a pod. Resources have a quota's names, such as limits.cpu."""

    amounts: tuple[tuple[str, int], ...] = ()
    # These are the scopes that the pod is in, each with its value. Only PriorityClass has one.
    scopes: tuple[tuple[str, str], ...] = ()
    unstated: frozenset[str] = frozenset()  # the CPU and memory that some container gives none of


class PlacedPod(Pod, frozen=True):
    placement: Placement = Placement()
    usage: QuotaUsage = QuotaUsage()
    claims: tuple[str, ...] = ()
    ephemeral_claims: tuple[str, ...] = ()  # its replacement gets new ones, which may be anywhere
    start_up: float | None = None  # the seconds from getting its node to being ready, if they show
    has_restarted: bool = False
    was_ready: bool = False  # it is unready, but has been ready


class SizedNode(Node, frozen=True):
    allocatable: Mapping[str, int] = {}
    attach_limits: Mapping[str, int] = {}  # the most volumes that it takes, by CSI driver


class Volume(Struct, frozen=True, gc=False):
    """A PersistentVolume, and the nodes that can mount it."""

    name: str = ""
    driver: str = ""  # the CSI driver that attaches it, if one does
    affinity: NodeTerms | None = None
    zones: tuple[NodeRequirement, ...] = ()  # from its labels, as older volumes say it
    is_unreadable: bool = False


class Layout(Struct, frozen=True):
    """A cluster's nodes, and all that runs or waits to run on them."""

    nodes: Sequence[SizedNode]
    pods: Sequence[PlacedPod]
    volumes: Mapping[ObjectKey, Volume] = {}  # by the claim that is bound to each
    namespace_labels: Mapping[str, Labels] = {}
    drain_taints: tuple[str, ...] = ()  # which a copy of a node does not have

    def labels_of(self, namespace: str) -> Labels:
        """A namespace's labels. The API server adds its name as one, so that is always known."""
        return {
            "kubernetes.io/metadata.name": namespace,
            **self.namespace_labels.get(namespace, {}),
        }
