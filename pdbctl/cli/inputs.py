"""What `plan` and `check` look at, from a cluster or from files."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from pdbctl.cli import terminal
from pdbctl.errors import UserError
from pdbctl.inventory.store import NamespaceStore
from pdbctl.manifests.objects import Manifests
from pdbctl.model.objects import Budget, Namespace, Workload
from pdbctl.policy.config import Config
from pdbctl.policy.rules import NAME_LABEL, asked_by

Stores = dict[str, NamespaceStore]


@dataclass(frozen=True)
class Scope:
    """What -n and -A ask for."""

    namespace: str | None
    everywhere: bool = False
    from_files: bool = False

    def __post_init__(self) -> None:
        if (name := self.namespace) is None:
            return
        if self.everywhere and not self.from_files:
            raise UserError("give only one of --namespace and --all-namespaces")
        if not re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", name):
            raise UserError(f"bad value {name!r} for --namespace: expected one namespace's name")

    def applied_to(self, config: Config) -> Config:
        """The settings' scope, the one namespace that -n names, or with -A, all of them."""
        if self.everywhere:
            config = config.looking_at()
        if self.namespace is None:
            return config
        if not config.covers(self.namespace):
            terminal.note(f"note: {self.namespace} is outside the scope of these settings")
        return config if self.from_files else config.looking_at(self.namespace)


def build_stores(
    config: Config,
    namespaces: Iterable[Namespace],
    workloads: Iterable[Workload],
    budgets: Iterable[Budget],
) -> Stores:
    described = {namespace.name: namespace for namespace in namespaces}
    stores: Stores = {}

    def store(name: str) -> NamespaceStore:
        if name not in stores:
            stores[name] = NamespaceStore(config)
            stores[name].put_namespace(described.get(name, Namespace(name)))
        return stores[name]

    for workload in workloads:
        store(workload.key.namespace).put_workload(workload.key, workload)
    for budget in budgets:
        store(budget.namespace).put_budget(budget.name, budget)
    return dict(sorted(stores.items()))


def read_files(
    paths: list[str] | None,
    kustomizations: list[str] | None,
    namespace: str | None,
    config: Config,
    *,
    at_minimum: bool = False,
) -> tuple[Stores, Manifests, list[str]]:
    """Also returns notes of what was left out, which it has printed."""
    notes = []
    manifests = Manifests(paths or [], kustomizations or [], namespace or "default", config)
    workloads = list(manifests.workloads(at_minimum=at_minimum))
    managed = [workload for workload in workloads if workload.key.kind in config.kinds]
    if count := len(workloads) - len(managed):
        notes.append(f"skipped {terminal.counted(count, 'Rollout')}; see --enable-rollouts")
    built = build_stores(config, manifests.namespaces.values(), managed, manifests.budgets.values())
    wanted = {name: built[name] for name in built if name == namespace or config.covers(name)}
    if left_out := built.keys() - wanted.keys():
        notes.append(f"left out, as out of scope: {', '.join(sorted(left_out))}; see -A")
    unseen = [name for name in wanted if name not in manifests.namespaces]
    if unseen and asked_by(config.rules).namespace_labels - {NAME_LABEL}:
        names = ", ".join(unseen[:10])
        notes.append(f"no Namespace in these files for {names}, so rules see no labels on it")
    for each in notes:
        terminal.note(f"note: {each}")
    return wanted, manifests, notes


def describe_skipped(skipped: Mapping[str, int]) -> str:
    counts = ", ".join(f"{count:,} {kind}" for kind, count in sorted(skipped.items()))
    return (
        f"{counts}. pdbctl cannot see the workloads that these may hold: correct a misspelt kind, "
        "and check the others' rendered manifests, or the cluster."
    )
