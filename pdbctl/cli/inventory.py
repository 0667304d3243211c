"""What `plan` and `check` look at, from a cluster or from files."""

import re
from collections.abc import Iterable

from msgspec.structs import replace

from pdbctl.cli import terminal
from pdbctl.cli.manifests.objects import Manifests
from pdbctl.core.config import Config
from pdbctl.core.errors import UserError
from pdbctl.core.model import Budget, Namespace, Workload
from pdbctl.core.view import NamespaceView
from pdbctl.settings import loading
from pdbctl.settings.model import Settings

Views = dict[str, NamespaceView]


def config_for(settings: Settings, namespace: str | None, *, from_files: bool = False) -> Config:
    """The settings' scope, or the one namespace that -n names."""
    for name, nearest in loading.unknown_variables().items():
        terminal.note(f"warning: {name} is not a setting; the nearest is {nearest}")
    config = settings.config()
    if namespace is None:
        return config
    if not re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", namespace):
        raise UserError(f"bad value {namespace!r} for --namespace: expected one namespace's name")
    if not config.covers(namespace):
        terminal.note(f"note: {namespace} is outside the scope of these settings")
    return config if from_files else replace(config, namespaces=(namespace,), exclude_namespaces=())


def build_views(
    config: Config,
    namespaces: Iterable[Namespace],
    workloads: Iterable[Workload],
    budgets: Iterable[Budget],
) -> Views:
    described = {namespace.name: namespace for namespace in namespaces}
    views: Views = {}

    def view(name: str) -> NamespaceView:
        if name not in views:
            views[name] = NamespaceView(config)
            views[name].put_namespace(described.get(name, Namespace(name)))
        return views[name]

    for workload in workloads:
        view(workload.key.namespace).put_workload(workload.key, workload)
    for budget in budgets:
        view(budget.namespace).put_budget(budget.name, budget)
    return dict(sorted(views.items()))


def read_files(files: list[str], namespace: str | None, config: Config) -> tuple[Views, Manifests]:
    manifests = Manifests(files, namespace or "default", config)
    workloads = manifests.workloads()
    managed = [workload for workload in workloads if workload.key.kind in config.kinds]
    if skipped := len(workloads) - len(managed):
        terminal.note(
            f"note: skipped {terminal.counted(skipped, 'Rollout')}; see --enable-rollouts"
        )
    views = build_views(config, manifests.namespaces.values(), managed, manifests.budgets.values())
    return {
        name: view for name, view in views.items() if name == namespace or config.covers(name)
    }, manifests
