"""The lists of live pods that go before a create, where templates may not tell the whole story."""

from collections.abc import Callable
from contextlib import suppress
from operator import attrgetter

from pdbctl.controller.context import Context
from pdbctl.inventory.pod_scan import PodScan
from pdbctl.inventory.store import NamespaceStore
from pdbctl.inventory.view import NamespaceView
from pdbctl.kube.transport.errors import ForbiddenError
from pdbctl.model.objects import Desired, Workload, WorkloadKey
from pdbctl.runtime.loop import Done


class Preflight:
    """One scan of a namespace's pods serves all of its creates. There are two causes for one:

    - An earlier leader may have removed a workload's PDB for pods that it alone had seen. So a new
      leader scans before its first create for a workload that was already there.
    - A workload that is first seen in mid-rollout has old pods, whose labels no template shows.
    """

    def __init__(self, context: Context, wake: Callable[[WorkloadKey], None]) -> None:
        self._context = context
        self._wake = wake
        self._unscanned: dict[str, float] = {}  # when the namespace's newest workload was created
        self._waiting: dict[str, list[WorkloadKey]] = {}  # for the scans that are under way
        context.stores.opened.subscribe(self._require_namespace_scan)

    def begin_term(self) -> None:
        self._unscanned.clear()
        for store in self._context.stores:
            self._require_namespace_scan(store)

    def needs_namespace_scan(self, view: NamespaceView, workload: Workload) -> bool:
        newest = self._unscanned.get(workload.key.namespace)
        was_there = newest is not None and workload.created <= newest
        return was_there or bool(view.old_pods.unseen)

    async def scan_namespace(self, store: NamespaceStore, key: WorkloadKey) -> Done:
        """Scans the namespace's pods, and then gives the workload another pass.

        A workload that asks during a scan is woken at its end, and holds up no worker meanwhile.
        """
        namespace = key.namespace
        if namespace in self._waiting:
            self._waiting[namespace].append(key)
            return Done()
        self._waiting[namespace] = []
        try:
            await self._scan(store, namespace)
        finally:
            for waiting in self._waiting.pop(namespace):
                self._wake(waiting)
        return Done(again_in=0)

    async def look(self, store: NamespaceStore, desired: Desired) -> None:
        """Lists the pods that one new PDB would select."""
        scan = PodScan(store, about_to_cover=desired.workload)
        try:
            live = self._context.pods(desired.workload.namespace, desired.selector)
            store.record(await scan.read(live))
        except ForbiddenError:
            # The create goes ahead unchecked, unless a user's PDB may select the same pods.
            if store.users.any_in_doubt_beside(desired.selector):
                raise

    async def _scan(self, store: NamespaceStore, namespace: str) -> None:
        scan = PodScan(store, of_all_pods=True)
        with suppress(ForbiddenError):  # then templates must do
            await scan.read(self._context.pods(namespace))
        store.record(scan)
        self._unscanned.pop(namespace, None)

    def _require_namespace_scan(self, view: NamespaceView) -> None:
        if newest := max(view.workloads.values(), key=attrgetter("created"), default=None):
            self._unscanned[newest.key.namespace] = newest.created
