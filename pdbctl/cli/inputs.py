"""Which namespaces and kinds a command looks at, in a cluster or in files."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from msgspec.structs import replace

from pdbctl.cli import terminal
from pdbctl.drain.snapshot import Snapshot
from pdbctl.errors import UserError
from pdbctl.model.objects import Kind
from pdbctl.policy.config import Config

_NAMESPACE_NAME = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")


@dataclass(frozen=True)
class NamespaceFlags:
    """What -n and -A ask for. With files, -n only gives a namespace to objects that have none."""

    namespace: str | None
    everywhere: bool = False
    from_files: bool = False

    def __post_init__(self) -> None:
        name = self.namespace
        if name is None:
            return
        if self.everywhere and not self.from_files:
            raise UserError("give only one of --namespace and --all-namespaces")
        if not _NAMESPACE_NAME.fullmatch(name):
            raise UserError(f"bad value {name!r} for --namespace: expected one namespace's name")

    def applied_to(self, config: Config) -> Config:
        """The settings' scope, the one namespace that -n names, or with -A, all of them."""
        if self.everywhere:
            config = config.looking_at()
        if self.namespace is None:
            return config
        if not config.scope.covers(self.namespace):
            terminal.tell(f"note: {self.namespace} is outside the scope of these settings")
        return config if self.from_files else config.looking_at(self.namespace)


def require_namespace(name: str | None, snapshot: Snapshot) -> None:
    """Raises if -n names no namespace of the snapshot, or a typo would look all clear."""
    NamespaceFlags(name)  # This raises if the name is malformed.
    if name is not None and name not in snapshot.stores:
        raise UserError(f"there is no namespace {name} with a pod, a workload or a PDB")


def looking_at_everything(config: Config) -> Config:
    """Widens the config to every namespace and kind, since a drain meets the pods of them all."""
    return replace(config.looking_at(), kinds=tuple(Kind))


def describe_skipped(skipped: Mapping[str, int]) -> str:
    counts = ", ".join(f"{count:,} {kind}" for kind, count in sorted(skipped.items()))
    return (
        f"{counts}. pdbctl cannot see the workloads that these may hold: correct a misspelt kind, "
        "and check the others' rendered manifests, or the cluster."
    )
