"""The settings that bear on a decision."""

from fnmatch import fnmatchcase

from msgspec import Struct

from pdbctl.core.model import Kind
from pdbctl.core.values import Amount, EvictionPolicy


def matches_any(name: str, globs: tuple[str, ...]) -> bool:
    return any(fnmatchcase(name, glob) for glob in globs)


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

    def covers(self, namespace: str) -> bool:
        if self.exclude_namespaces and matches_any(namespace, self.exclude_namespaces):
            return False
        return not self.namespaces or matches_any(namespace, self.namespaces)
