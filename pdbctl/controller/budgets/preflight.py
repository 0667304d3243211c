"""The list of live pods that goes before a create, where templates may not tell the whole story."""

from operator import attrgetter

from pdbctl.controller.context import Context
from pdbctl.inventory.pod_scan import PodScan
from pdbctl.inventory.store import NamespaceStore
from pdbctl.inventory.view import NamespaceView
from pdbctl.kube.transport.errors import ForbiddenError
from pdbctl.model.objects import Desired, Workload


class Preflight:
    """An earlier leader may have removed a workload's PDB for pods that it alone had seen.

    So a new leader lists a namespace's pods once, before its first create for a workload that
    was already there.
    """

    def __init__(self, context: Context) -> None:
        self._context = context
        self._unscanned: dict[str, str] = {}  # when the namespace's newest workload was created
        self._scanning: set[str] = set()
        context.stores.opened.subscribe(self._require_namespace_scan)

    def begin_term(self) -> None:
        self._unscanned.clear()
        for store in self._context.stores:
            self._require_namespace_scan(store)

    def needs_namespace_scan(self, workload: Workload) -> bool:
        newest = self._unscanned.get(workload.key.namespace)
        return newest is not None and workload.created <= newest

    async def look(self, store: NamespaceStore, desired: Desired, *, only_its_own: bool) -> None:
        """Rather than wait for another pass's scan, a pass lists just its own pods."""
        namespace = desired.workload.namespace
        try:
            if only_its_own or namespace in self._scanning:
                scan = PodScan(store, about_to_cover=desired.workload)
                store.record(await scan.read(self._context.pods(namespace, desired.selector)))
            else:
                await self._scan_namespace(store, namespace)
        except ForbiddenError:
            # Only a user's PDB in doubt is worth going without a PDB for.
            if store.users.any_in_doubt_beside(desired.selector):
                raise
            self._unscanned.pop(namespace, None)

    async def _scan_namespace(self, store: NamespaceStore, namespace: str) -> None:
        self._scanning.add(namespace)
        try:
            store.record(await PodScan(store).read(self._context.pods(namespace)))
            self._unscanned.pop(namespace, None)
        finally:
            self._scanning.remove(namespace)

    def _require_namespace_scan(self, view: NamespaceView) -> None:
        if newest := max(view.workloads.values(), key=attrgetter("created"), default=None):
            self._unscanned[newest.key.namespace] = newest.created
