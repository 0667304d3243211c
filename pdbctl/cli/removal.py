"""Deleting pdbctl's PDBs, or handing them back. One that fails stops no other."""

from typing import NamedTuple

import anyio

from pdbctl.cli import terminal
from pdbctl.cli.cluster import Cluster
from pdbctl.controller import leadership
from pdbctl.core import marks
from pdbctl.core.errors import UserError
from pdbctl.core.model import Budget
from pdbctl.kube import codecs
from pdbctl.kube.budgets import BudgetWriter
from pdbctl.kube.errors import KubeError
from pdbctl.runtime.backoff import Backoff
from pdbctl.settings.model import Settings

DELETED = "deleted"
HANDED_BACK = "handed back"

_LEASES_TO_WAIT = 4
_ATTEMPTS = 6
_BACKOFF = Backoff(first=0.05, longest=2, jitter=0.2)


class Result(NamedTuple):
    budget: Budget
    state: str
    error: str | None = None


async def remove_all(
    settings: Settings, cluster: Cluster, *, hand_back: bool, acts: bool, wait: bool
) -> list[Result]:
    await cluster.require()
    if wait:
        with anyio.move_on_after(settings.lease_duration * _LEASES_TO_WAIT) as patience:
            await leadership.elector(cluster.client, settings).wait_until_vacant()
        if patience.cancelled_caught:
            raise UserError(f"a controller still holds the Lease {settings.lease_name}; stop it")
    ours = [budget async for budget in cluster.each(codecs.BUDGETS) if marks.has_our_marks(budget)]
    if not acts:
        return [Result(budget, "kept") for budget in ours]
    writer, results, waiting = BudgetWriter(cluster.client), [], iter(ours)
    with terminal.progress("Handing back" if hand_back else "Deleting") as advance:

        async def work() -> None:
            for budget in waiting:
                results.append(await _remove(writer, budget, hand_back))
                advance()

        async with anyio.create_task_group() as tasks:
            for _ in range(settings.workers):
                tasks.start_soon(work)
    return results


async def _remove(writer: BudgetWriter, budget: Budget, hand_back: bool) -> Result:
    cause, seen = "it kept changing", budget
    for failures in range(_ATTEMPTS):
        try:
            if hand_back:
                outcome = await writer.update(seen, marks.has_our_marks, marks.hand_back)
            else:
                outcome = await writer.delete(seen)
        except KubeError as error:
            cause = str(error)
            if not error.is_transient:
                break
            await anyio.sleep(max(error.retry_after, _BACKOFF.delay(failures)))
            continue
        now = outcome.now
        if now is None or now.deleting:
            return Result(budget, DELETED)
        if outcome.written or (hand_back and marks.has_peer_label(now)):
            return Result(budget, HANDED_BACK)
        if not marks.has_our_marks(now):
            return Result(budget, "taken over")
        seen = now
    return Result(budget, "failed", cause)
