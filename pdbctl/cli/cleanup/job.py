"""What one run of `cleanup` does, and in which order."""

from typing import NamedTuple

from pdbctl.cli.cleanup import guard, removal, surges
from pdbctl.cli.cleanup.surges import Leftover
from pdbctl.cli.cluster import ClusterReads
from pdbctl.kube.transport.errors import ForbiddenError, KubeError
from pdbctl.model.values import Clock
from pdbctl.settings.model import Settings


class CleanupFlags(NamedTuple):
    acts: bool  # or else it only lists
    hand_back: bool
    only_detached: bool
    wait: bool


class CleanupResult(NamedTuple):
    budgets: removal.Removal
    leftovers: list[Leftover]
    unread: list[str]  # the errors of looking for leftovers

    @property
    def errors(self) -> list[str]:
        """Every error of the run, each listed once."""
        errors = [*self.unread, *self.budgets.unread]
        errors += [result.error for result in self.budgets.results if result.error]
        errors += [leftover.error for leftover in self.leftovers if leftover.error]
        return list(dict.fromkeys(errors))


async def clean_up(
    settings: Settings, asked: CleanupFlags, clock: Clock, cluster: ClusterReads
) -> CleanupResult:
    """Ends surges and then removes PDBs, so that the PDBs still protect the pods that move."""
    await cluster.require()
    if asked.wait:
        await guard.wait_until_vacant(settings, cluster, guard.own_lease(settings, cluster))
    budgets = removal.Removal(results=[], outside=[], unread=[])
    if not asked.only_detached:
        budgets = await removal.find(cluster)
    removes_budgets = asked.acts and bool(budgets.results)
    # Whoever names namespaces may well be cleaning up beside another release.
    if removes_budgets and not cluster.config.scope.namespaces:
        await guard.require_no_controller(settings, cluster, wait=asked.wait)
    leftovers, unread = await _end_surges(settings, asked, clock, cluster)
    if removes_budgets:
        budgets = await removal.remove_all(settings, cluster, budgets, hand_back=asked.hand_back)
    return CleanupResult(budgets, leftovers, unread)


async def _end_surges(
    settings: Settings, asked: CleanupFlags, clock: Clock, cluster: ClusterReads
) -> tuple[list[Leftover], list[str]]:
    """Ends what surge has left behind. Returns that, and the errors of looking for it."""
    # A plain clean-up keeps to its scope, since the release may still be surging elsewhere.
    release = ""
    if asked.only_detached or asked.wait:
        release = settings.release(cluster.client.namespace)
    leftovers: list[Leftover] = []
    unread: list[str] = []

    def could_not_look(error: KubeError, *, is_required: bool) -> None:
        """Keeps the error, but only notes a 403 on what is not required: PDBs can still go."""
        is_refused = isinstance(error, ForbiddenError)
        if is_refused:
            cluster.was_refused = True
        if is_refused and not is_required:
            cluster.note(f"what surge left behind was not looked for: {error}")
        else:
            unread.append(str(error))

    for namespace in cluster.read_in:
        there = ClusterReads(cluster.client, cluster.config, namespace, cluster.settings_from)
        try:
            leftovers += await surges.end_detached_pods(
                there, clock, acts=asked.acts, release=release
            )
        except KubeError as error:
            could_not_look(error, is_required=asked.only_detached)
        try:
            leftovers += await surges.remove_restart_records(there, clock, acts=asked.acts)
        except KubeError as error:
            could_not_look(error, is_required=False)
    return leftovers, unread
