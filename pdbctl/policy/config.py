"""The settings that bear on a decision."""

import math

from msgspec import Struct
from msgspec.structs import replace

from pdbctl.model.objects import Kind
from pdbctl.model.ownership import NEVER_COPIED
from pdbctl.model.values import Amount, EvictionPolicy
from pdbctl.policy.rules import Rule, matches_any

KARPENTER_TAINT = "karpenter.sh/disrupted"


class Config(Struct, frozen=True, cache_hash=True):
    max_unavailable: Amount = 1
    non_ready_ttl: float = 0
    eviction_policy: EvictionPolicy = EvictionPolicy.ALWAYS_ALLOW
    opt_in: bool = False
    suffix: str = "pdb-controller"
    use_parent_resource_hash: bool = False
    kinds: tuple[Kind, ...] = (Kind.DEPLOYMENT, Kind.STATEFUL_SET)
    copy_labels: tuple[str, ...] = ()
    namespaces: tuple[str, ...] = ()
    exclude_namespaces: tuple[str, ...] = ()
    namespaced: bool = False  # `namespaces` are plain names, and nothing outside them is read
    rules: tuple[Rule, ...] = ()
    open_windows: frozenset[str] = frozenset()  # by the names of their rules
    surge: bool = False
    surge_timeout: float = 600
    has_webhook: bool = False
    drain_taints: tuple[str, ...] = (KARPENTER_TAINT, "ToBeDeletedByClusterAutoscaler")
    drain_patience: float = 120
    scope_of_run: "Config | None" = None  # when a command looks at other namespaces than `run`

    def looking_at(self, *namespaces: str) -> "Config":
        """With no names, at all of them."""
        run = self.scope_of_run or self
        scope = replace(self, namespaces=namespaces, exclude_namespaces=(), namespaced=False)
        return replace(scope, scope_of_run=run)

    def at(self, now: float) -> "Config":
        names = (it.name for it in self.rules if it.window and it.window.is_open(now))
        return replace(self, open_windows=frozenset(names))

    def next_window_edge(self, now: float) -> float:
        return min((it.window.next_edge(now) for it in self.rules if it.window), default=math.inf)

    def is_in_force(self, rule: Rule) -> bool:
        return rule.window is None or rule.name in self.open_windows

    @property
    def read_in(self) -> list[str]:
        """The namespaces to send lists and watches to. An empty name is the whole cluster."""
        return sorted(filter(self.covers, set(self.namespaces))) if self.namespaced else [""]

    def scope_of(self, namespace: str) -> str:
        """The one of `read_in` that has this namespace's objects."""
        return namespace if self.namespaced else ""

    def manages(self, namespace: str) -> bool:
        return (self.scope_of_run or self).covers(namespace)

    def copies(self, label: str) -> bool:
        return matches_any(label, self.copy_labels) and label not in NEVER_COPIED

    def covers(self, namespace: str) -> bool:
        if self.exclude_namespaces and matches_any(namespace, self.exclude_namespaces):
            return False
        return not self.namespaces or matches_any(namespace, self.namespaces)
