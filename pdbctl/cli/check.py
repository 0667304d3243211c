"""`pdbctl check`."""

from collections import defaultdict
from enum import StrEnum
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer
from msgspec.structs import replace

from pdbctl.cli import inventory
from pdbctl.cli.check_report import Report
from pdbctl.cli.options import FilesOption, NamespaceOption
from pdbctl.core.config import Config
from pdbctl.core.drain import imagined
from pdbctl.core.drain.advice import Severity
from pdbctl.core.drain.check import DrainCheck
from pdbctl.core.errors import UserError
from pdbctl.core.model import Kind, Pod
from pdbctl.core.values import without_password
from pdbctl.settings.model import Settings

if TYPE_CHECKING:
    from pdbctl.cli.cluster import Cluster


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"


class Threshold(StrEnum):
    PERMANENT = Severity.PERMANENT
    TEMPORARY = Severity.TEMPORARY
    WARNING = Severity.WARNING
    NONE = "none"


def check(
    settings: Settings,
    namespace: NamespaceOption = None,
    node: Annotated[str | None, typer.Option(metavar="NAME", help="Only this node's pods.")] = None,
    files: FilesOption = None,
    output: Annotated[
        Format, typer.Option("--output", "-o", case_sensitive=False, help="How to print.")
    ] = Format.TABLE,
    fail_on: Annotated[
        Threshold,
        typer.Option(case_sensitive=False, help="Exit 1 on a finding this bad, or worse."),
    ] = Threshold.TEMPORARY,
) -> None:
    """Show which pods a drain cannot evict, why, and the fix. Read-only.

    \b
    Examples:
      pdbctl check
      pdbctl check --node node-1
      pdbctl check -f manifests/ --fail-on warning -o json
    """
    if node is not None and (files or not node):
        raise UserError("--node needs the name of a node in a cluster, so it can't go with -f")
    config = inventory.config_for(settings, namespace, from_files=bool(files))
    config = replace(config, kinds=tuple(Kind))  # a drain meets a Rollout's pods, managed or not
    if files:
        checks = _check_files(files, namespace, config)
    else:
        from pdbctl.cli.cluster import visit

        checks = visit(settings, config, namespace, partial(_check_cluster, node))
    report = Report(checks, node, kubectl=None if files else _kubectl(settings))
    report.print_json() if output is Format.JSON else report.print_table()
    if fail_on is not Threshold.NONE and report.reaches(Severity(fail_on)):
        raise typer.Exit(1)


async def _check_cluster(node: str | None, cluster: "Cluster") -> list[DrainCheck]:
    from pdbctl.kube import codecs

    await cluster.require(node=node)
    views = await cluster.views([], quiet_about_rollouts=True)
    for view in views.values():
        for budget in view.budgets.values():
            if budget.unreadable:
                raise UserError(f"cannot decode PDB {budget.namespace}/{budget.name}")
    checks = {
        name: DrainCheck(name, view.workloads, view.budgets.values(), node)
        for name, view in views.items()
    }
    async for pod in cluster.each(codecs.PODS):
        if pod.namespace in checks:
            checks[pod.namespace].add(pod)
    return list(checks.values())


def _check_files(files: list[str], namespace: str | None, config: Config) -> list[DrainCheck]:
    views, manifests = inventory.read_files(files, namespace, config)
    pods: defaultdict[str, list[Pod]] = defaultdict(list)
    for pod in manifests.other_pods():
        pods[pod.namespace].append(pod)
    checks = []
    for name, view in views.items():
        pods[name] += [
            pod for key in view.workloads for pod in imagined.pods_of(view.workloads[key])
        ]
        budgets = imagined.with_statuses(view.budgets.values(), pods[name])
        checks.append(DrainCheck(name, view.workloads, budgets))
        for pod in pods[name]:
            checks[-1].add(pod)
    return checks


def _kubectl(settings: Settings) -> list[str]:
    """A suggested command must reach the cluster that was checked."""
    flags = {
        "kubeconfig": settings.kubeconfig,
        "context": settings.context,
        "server": without_password(settings.apiserver),
    }
    return ["kubectl", *(f"--{flag}={value}" for flag, value in flags.items() if value)]
