"""The settings that bear on a decision."""

from fnmatch import fnmatchcase

from msgspec import Struct
from msgspec.structs import replace

from pdbctl.model.objects import Kind
from pdbctl.model.ownership import NEVER_COPIED
from pdbctl.model.values import Amount, EvictionPolicy

AUTOSCALER_TAINT = "ToBeDeletedByClusterAutoscaler"


def matches_any(name: str, globs: tuple[str, ...]) -> bool:
    return bool(globs) and any(fnmatchcase(name, glob) for glob in globs)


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
    surge: bool = False
    surge_timeout: float = 600
    has_webhook: bool = False
    reads_rolling: bool = False  # whether to decode what surge needs
    reads_details: bool = False  # and what only `check` needs
    drain_taints: tuple[str, ...] = ("karpenter.sh/disrupted", AUTOSCALER_TAINT)
    scope_of_run: "Config | None" = None  # when a command looks at other namespaces than `run`

    def looking_at(self, *namespaces: str) -> "Config":
        """With no names, at all of them."""
        run = self.scope_of_run or self
        return replace(self, namespaces=namespaces, exclude_namespaces=(), scope_of_run=run)

    def manages(self, namespace: str) -> bool:
        return (self.scope_of_run or self).covers(namespace)

    def copies(self, label: str) -> bool:
        return matches_any(label, self.copy_labels) and label not in NEVER_COPIED

    def covers(self, namespace: str) -> bool:
        included = not self.namespaces or matches_any(namespace, self.namespaces)
        return included and not matches_any(namespace, self.exclude_namespaces)
