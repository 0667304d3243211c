"""The list of live pods that goes before a create, where templates may not tell the whole story."""

from operator import attrgetter

from pdbctl.controller.context import Context
from pdbctl.inventory.census import Census
from pdbctl.inventory.store import NamespaceStore
from pdbctl.inventory.view import NamespaceView
from pdbctl.kube.errors import ForbiddenError
from pdbctl.kube.pods import take_census
from pdbctl.model.objects import Desired, Workload


class Preflight:
    """An earlier leader may have removed a workload's PDB for pods that it alone had seen.

    So the first create for a workload from before this term waits for a *survey*: one list of its
    whole namespace, which answers for all of them.
    """

    def __init__(self, context: Context) -> None:
        self._context = context
        self._unsurveyed: dict[str, str] = {}  # when the namespace's newest workload was created
        self._surveying: set[str] = set()
        context.stores.opened.subscribe(self._mark_unsurveyed)

    def begin_term(self) -> None:
        self._unsurveyed.clear()
        for store in self._context.stores:
            self._mark_unsurveyed(store)

    def is_unsurveyed(self, workload: Workload) -> bool:
        newest = self._unsurveyed.get(workload.key.namespace)
        return newest is not None and workload.created <= newest

    async def look(self, store: NamespaceStore, desired: Desired, *, only_its_own: bool) -> None:
        """Rather than wait for another pass's survey, a pass lists just its own pods."""
        namespace, client = desired.workload.namespace, self._context.client
        try:
            if only_its_own or namespace in self._surveying:
                census = Census(store, about_to_cover=desired.workload)
                store.record(await take_census(client, census, namespace, desired.selector))
            else:
                await self._survey(store, namespace)
        except ForbiddenError:
            # Only a user's PDB in doubt is worth going without a PDB for.
            if store.users.any_in_doubt_beside(desired.selector):
                raise
            self._unsurveyed.pop(namespace, None)

    async def _survey(self, store: NamespaceStore, namespace: str) -> None:
        self._surveying.add(namespace)
        try:
            store.record(await take_census(self._context.client, Census(store), namespace, None))
            self._unsurveyed.pop(namespace, None)
        finally:
            self._surveying.remove(namespace)

    def _mark_unsurveyed(self, view: NamespaceView) -> None:
        workloads = (view.workloads[key] for key in view.workloads)
        if newest := max(workloads, key=attrgetter("created"), default=None):
            self._unsurveyed[newest.key.namespace] = newest.created
