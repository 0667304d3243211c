"""Deleting pdbctl's PDBs, or handing them back. One that fails stops no other."""

from typing import NamedTuple

import anyio

from pdbctl.budgets import manifest
from pdbctl.cli import terminal
from pdbctl.cli.cluster import ClusterReads
from pdbctl.kube.budgets import BudgetWriter
from pdbctl.kube.decoding import codecs
from pdbctl.kube.transport.errors import KubeError, if_transient
from pdbctl.model import ownership
from pdbctl.model.objects import Budget
from pdbctl.runtime.backoff import Backoff
from pdbctl.settings.model import Settings

DELETED = "deleted"
HANDED_BACK = "handed back"

_ATTEMPTS = 6
_BACKOFF = Backoff(first=0.05, longest=2, jitter=0.2)


class BudgetResult(NamedTuple):
    budget: Budget
    state: str
    error: str | None = None


class Removal(NamedTuple):
    results: list[BudgetResult]
    outside: list[Budget]  # out of scope, so they may be another release's
    unread: list[str]  # the errors of namespaces that could not be listed


async def find(cluster: ClusterReads) -> Removal:
    """What there is to remove, with every PDB still kept."""
    removal = Removal(results=[], outside=[], unread=[])
    for namespace in cluster.read_in:
        budgets = cluster.each(codecs.BUDGETS, within=namespace)
        try:
            managed = [budget async for budget in budgets if ownership.is_managed(budget)]
        except KubeError as error:
            if len(cluster.read_in) == 1:
                raise
            removal.unread.append(str(error))
            continue
        for budget in managed:
            if cluster.config.scope.covers(budget.namespace):
                removal.results.append(BudgetResult(budget, "kept"))
            else:
                removal.outside.append(budget)
    return removal


async def remove_all(
    settings: Settings, cluster: ClusterReads, removal: Removal, *, hand_back: bool
) -> Removal:
    writer = BudgetWriter(cluster.client)
    waiting = iter(removal.results)  # the workers share it, so each PDB is taken once
    results = []
    with terminal.progress("Handing back" if hand_back else "Deleting") as advance:

        async def work() -> None:
            for kept in waiting:
                results.append(await _remove(writer, kept.budget, hand_back))
                advance()

        async with anyio.create_task_group() as tasks:
            for _ in range(settings.workers):
                tasks.start_soon(work)
    return removal._replace(results=results)


async def _remove(writer: BudgetWriter, budget: Budget, hand_back: bool) -> BudgetResult:
    seen = budget

    async def attempt() -> str:
        nonlocal seen
        if hand_back:
            written, current, _ = await writer.update(
                seen, ownership.is_managed, manifest.hand_back
            )
        else:
            written, current, _ = await writer.delete(seen)
        if current is None or current.deleting:
            return DELETED
        was_handed_back_already = hand_back and ownership.has_peer_label(current)
        if written or was_handed_back_already:
            return HANDED_BACK
        if not ownership.is_managed(current):
            return "taken over"
        seen = current  # it changed since it was read, so the next attempt starts from there
        raise KubeError("it kept changing")

    try:
        return BudgetResult(budget, await _BACKOFF.retry(attempt, if_transient, _ATTEMPTS))
    except KubeError as error:
        return BudgetResult(budget, "failed", str(error))
