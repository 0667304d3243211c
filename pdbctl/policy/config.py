"""The settings that bear on a decision."""

import math

from msgspec import Struct
from msgspec.structs import replace

from pdbctl.model.objects import Kind
from pdbctl.model.ownership import NEVER_COPIED
from pdbctl.model.taints import CLUSTER_AUTOSCALER_TAINT, KARPENTER_TAINT
from pdbctl.model.values import Amount, EvictionPolicy
from pdbctl.policy.rules import Rule, matches_any
from pdbctl.policy.scope import Scope


class Config(Struct, frozen=True, cache_hash=True):
    max_unavailable: Amount = 1
    non_ready_ttl: float = 0
    eviction_policy: EvictionPolicy = EvictionPolicy.ALWAYS_ALLOW
    opt_in: bool = False
    suffix: str = "pdb-controller"
    use_parent_resource_hash: bool = False
    kinds: tuple[Kind, ...] = (Kind.DEPLOYMENT, Kind.STATEFUL_SET)
    copy_labels: tuple[str, ...] = ()
    managed: Scope = Scope()  # where the controller acts
    scope: Scope = Scope()  # what is read. Only a command may look further, or less far
    rules: tuple[Rule, ...] = ()
    open_windows: frozenset[str] = frozenset()  # by the names of their rules
    surge: bool = False
    surge_timeout: float = 600
    has_webhook: bool = False
    drain_taints: tuple[str, ...] = (KARPENTER_TAINT, CLUSTER_AUTOSCALER_TAINT)
    drain_patience: float = 120

    def looking_at(self, *namespaces: str) -> "Config":
        """The same config, reading these namespaces, or all if none is named."""
        return replace(self, scope=Scope(namespaces))

    def at(self, now: float) -> "Config":
        """The same config, with the rules' windows open or closed as they are at that time."""
        names = (rule.name for rule in self.rules if rule.window and rule.window.is_open(now))
        return replace(self, open_windows=frozenset(names))

    def next_window_edge(self, now: float) -> float:
        edges = (rule.window.next_edge(now) for rule in self.rules if rule.window)
        return min(edges, default=math.inf)

    def is_in_force(self, rule: Rule) -> bool:
        return rule.window is None or rule.name in self.open_windows

    def copies(self, label: str) -> bool:
        return matches_any(label, self.copy_labels) and label not in NEVER_COPIED
