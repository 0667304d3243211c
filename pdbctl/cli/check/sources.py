"""What `check` is asked to look at, and reading that from manifests."""

import time
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from pdbctl.cli import terminal
from pdbctl.cli.inputs import NamespaceFlags
from pdbctl.drain.snapshot import Snapshot
from pdbctl.loading import files
from pdbctl.loading.manifests.files import Text
from pdbctl.loading.manifests.objects import Manifests
from pdbctl.model.objects import Kind
from pdbctl.platforms.rows import Platform
from pdbctl.policy.config import Config
from pdbctl.settings.model import Settings


class LoadedForCheck(NamedTuple):
    snapshot: Snapshot
    not_checked: list[str]
    settings_from: str | None
    kubectl: list[str] | None  # None for manifests, where the fix is an edit


@dataclass(frozen=True)
class CheckRequest:
    settings: Settings
    namespace: str | None
    everywhere: bool
    node: str | None
    platform: Platform | None
    autoscaled: bool | None
    asks_admission: bool
    now: float = field(default_factory=time.time)

    def scope(self, *, from_files: bool) -> NamespaceFlags:
        """The namespaces to check. A drain meets them all, so `--node` without -n means -A."""
        is_a_drain = bool(self.node) and self.namespace is None
        return NamespaceFlags(self.namespace, self.everywhere or is_a_drain, from_files)

    def config(self, adopted: Settings, scope: NamespaceFlags) -> Config:
        """The release's policy with the user's own scope, so that a release hides no namespace."""
        config = replace(
            adopted.config(self.now),
            scope=self.settings.scope,
            kinds=tuple(Kind),  # a drain meets a Rollout's pods, whether or not pdbctl manages it
        )
        return scope.applied_to(config)


def read_manifests(
    request: CheckRequest, scope: NamespaceFlags, texts: list[Text], *, with_controller: bool
) -> LoadedForCheck:
    manifests = Manifests(texts, request.namespace, request.config(request.settings, scope))
    managed_kinds = request.settings.config(request.now).kinds if with_controller else ()
    snapshot = files.for_check(manifests, managed_kinds, request.now)
    terminal.notes(snapshot.notes)
    conflicts = [str(conflict) for conflict in manifests.conflicts]
    return LoadedForCheck(snapshot, not_checked=conflicts, settings_from=None, kubectl=None)
