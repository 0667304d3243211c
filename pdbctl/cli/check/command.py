"""`pdbctl check`."""

from collections import defaultdict
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from msgspec.structs import replace

from pdbctl.cli import inputs, terminal
from pdbctl.cli.check.report import Report
from pdbctl.cli.options import FilesOption, NamespaceOption
from pdbctl.drain import simulation
from pdbctl.drain.advice import Severity
from pdbctl.drain.check import DrainCheck
from pdbctl.errors import UserError
from pdbctl.model.limits import TooComplexError
from pdbctl.model.objects import Kind, Pod
from pdbctl.model.values import without_password
from pdbctl.policy.config import Config
from pdbctl.settings.model import Settings

if TYPE_CHECKING:
    from pdbctl.cli.cluster import Cluster


def check(
    settings: Settings,
    namespace: NamespaceOption = None,
    node: Annotated[str | None, typer.Option(metavar="NAME", help="Only this node's pods.")] = None,
    files: FilesOption = None,
    output: Annotated[
        Literal["table", "json"],
        typer.Option("--output", "-o", case_sensitive=False, help="How to print."),
    ] = "table",
    fail_on: Annotated[
        Literal["permanent", "temporary", "warning", "none"],
        typer.Option(case_sensitive=False, help="Exit 1 on a finding this bad, or worse."),
    ] = "temporary",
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
    config = inputs.config_for(settings, namespace, from_files=bool(files))
    config = replace(config, kinds=tuple(Kind))  # a drain meets a Rollout's pods, managed or not
    if files:
        checks = _check_files(files, namespace, config)
    else:
        from pdbctl.cli.cluster import visit

        checks = visit(settings, config, namespace, partial(_check_cluster, node))
    report = Report(checks, node, kubectl=None if files else _kubectl(settings))
    report.print_json() if output == "json" else report.print_table()
    for gap in report.gaps:
        terminal.note(f"error: not checked: {gap}")
    if report.gaps:
        raise typer.Exit(2)
    if fail_on != "none" and report.reaches(Severity(fail_on)):
        raise typer.Exit(1)


async def _check_cluster(node: str | None, cluster: "Cluster") -> list[DrainCheck]:
    from pdbctl.kube import codecs

    await cluster.require(node=node)
    stores = await cluster.stores([], quiet_about_rollouts=True)
    checks = {name: DrainCheck(store, name, node) for name, store in stores.items()}
    async for pod in cluster.each(codecs.PODS):
        if pod.namespace in checks:
            checks[pod.namespace].add(pod)
    return list(checks.values())


def _check_files(files: list[str], namespace: str | None, config: Config) -> list[DrainCheck]:
    stores, manifests = inputs.read_files(files, namespace, config)
    pods: defaultdict[str, list[Pod]] = defaultdict(list)
    for pod in manifests.other_pods():
        pods[pod.namespace].append(pod)
    keys = (key for store in stores.values() for key in store.workloads)
    most_named = simulation.names_for_each(sum(key.kind is Kind.STATEFUL_SET for key in keys))
    checks = []
    for name, store in stores.items():
        for key in store.workloads:
            pods[name] += simulation.pods_of(store, store.workloads[key], most_named)
        with suppress(TooComplexError):  # the check meets the same limit, and says so
            for budget in simulation.with_statuses(store, pods[name]):
                store.put_budget(budget.name, budget)
        checks.append(DrainCheck(store, name))
        for pod in pods.pop(name, ()):
            checks[-1].add(pod)
    return checks


def _kubectl(settings: Settings) -> list[str]:
    """A suggested command must reach the cluster that was checked."""
    server = without_password(settings.apiserver)
    flags = {"kubeconfig": settings.kubeconfig, "context": settings.context, "server": server}
    return ["kubectl", *(f"--{flag}={value}" for flag, value in flags.items() if value)]
