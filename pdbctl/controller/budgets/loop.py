"""One pass: decide, check what the decision rests on, and make at most one write."""

from collections.abc import Iterable, Iterator
from functools import partial

import anyio

from pdbctl.budgets import affected
from pdbctl.budgets.decision import Create, Decision, Delete, decide
from pdbctl.budgets.verdict import Reason
from pdbctl.controller.budgets.pacing import Pacer
from pdbctl.controller.budgets.preflight import Preflight
from pdbctl.controller.budgets.priorities import Priorities
from pdbctl.controller.budgets.reporter import Reporter
from pdbctl.controller.budgets.resync import NamespaceResync
from pdbctl.controller.budgets.writer import Writer
from pdbctl.controller.context import Context, WorkloadLoop
from pdbctl.inventory.changes import Change, WindowsChanged, WorkloadChanged
from pdbctl.inventory.store import NamespaceStore
from pdbctl.inventory.view import NamespaceView
from pdbctl.kube.transport.errors import KubeError
from pdbctl.model.limits import TooComplexError
from pdbctl.model.objects import ObjectKey, WorkloadKey
from pdbctl.runtime.loop import Done, Result, Retry

_WHILE_CACHE_LAGS = 1.0


class BudgetLoop(WorkloadLoop):
    """Keeps each workload's PDB. A write that must wait is never forgotten.

    Its key is queued, has a timer, waits for another PDB to change, or is *parked* until a broken
    cache recovers.
    """

    def __init__(self, context: Context) -> None:
        super().__init__("pdbctl", context)
        self._pacer = Pacer()
        self._reporter = Reporter(context)
        self._writer = Writer(context, self._pacer)
        self._parked: set[WorkloadKey] = set()  # until a broken cache recovers
        self._preflight = Preflight(context, partial(self.queue.add, backlog=True))
        self._priorities = Priorities(context)
        self._resyncs = NamespaceResync(context.stores, partial(self.queue.add, backlog=True))
        context.metrics.budget_blocking.series = self._blocking_budgets
        self.follow(context.stores.changes, self._affected)
        self.follow(context.sources.caught_up, self._unpark)

    async def run(self) -> None:
        self._preflight.begin_term()
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._resyncs.run)
                await super().run()
                tasks.cancel_scope.cancel()
        finally:
            self._reporter.forget_all()

    def all_keys(self) -> Iterable[WorkloadKey]:
        self._pacer.forget_old(anyio.current_time())
        self._priorities.forget_failures()
        return super().all_keys()

    def keys_in(self, view: NamespaceView) -> list[WorkloadKey]:
        return view.workload_keys()

    async def reconcile(self, key: WorkloadKey) -> Result:
        with self.context.metrics.passes.time():
            store = self.context.stores[key.namespace]
            await self._writer.settle(store, key)
            decision = decide(store, key, self.context.clock())
            if self._lacks_a_priority(store, key, decision):
                again_in = await self._priorities.read(store, store.workloads[key])
                if again_in:
                    self.queue.add_after(key, again_in)
                decision = decide(store, key, self.context.clock())
            if decision.verdict.expires_at is not None:
                self.queue.add_after(key, decision.verdict.expires_at - self.context.clock())
            try:
                wait = self._wait_before(store, key, decision)
                if not wait and self._needs_a_scan(store, key, decision):
                    wait = await self._preflight.scan_namespace(store, key)
                    decision = decide(store, key, self.context.clock())
                elif not wait and decision.needs_a_read:
                    decision, wait = await self._read_and_decide_again(store, key, decision)
            finally:
                # Only now, so that a reason which the read overturns is never logged.
                self._reporter.decided(store, key, decision)
            if wait:
                return wait
            return await self._write(store, key, decision)

    def _affected(self, view: NamespaceView, change: Change) -> set[WorkloadKey]:
        try:
            keys = affected.workloads(view, change)
        except TooComplexError:
            if view.namespace:  # otherwise its arrival will wake them all
                self._resyncs.ask(view.namespace.name)
            return {change.key} if isinstance(change, WorkloadChanged) else set()
        if not isinstance(change, WindowsChanged):
            return keys
        # A window opens in every namespace at once, so even a few keys join the backlog.
        for key in sorted(keys):
            self.queue.add(key, backlog=True)
        return set()

    def _lacks_a_priority(self, view: NamespaceView, key: WorkloadKey, decision: Decision) -> bool:
        """Whether the workload may prove expendable. A delete waits for no such read."""
        workload = view.workloads.get(key)
        if workload is None or not workload.replicas:
            return False
        if not view.lacks_priority_of(workload):
            return False
        is_left_alone = decision.verdict.reason in (Reason.TERMINATING, Reason.OPTED_OUT)
        return not (is_left_alone or isinstance(decision.write, Delete))

    def _needs_a_scan(self, view: NamespaceView, key: WorkloadKey, decision: Decision) -> bool:
        if not isinstance(decision.write, Create):
            return False
        return self._preflight.needs_namespace_scan(view, view.workloads[key])

    def _wait_before(
        self, view: NamespaceView, key: WorkloadKey, decision: Decision
    ) -> Done | None:
        """The pass's result if its write must wait, or None if nothing holds the write up."""
        now = anyio.current_time()
        if decision.leaving:
            return Done(self._pacer.wait_for_delete(key, now))
        if decision.write is None:
            return None
        # In a dry run, what is in the way never moves.
        if decision.in_the_way and not self.context.settings.dry_run:
            return Done()
        if not self.context.freshness.is_current_for(key):
            self._parked.add(key)
            return Done()
        seconds = self._pacer.wait_before(key, view.workloads.get(key), decision.write, now)
        return Done(seconds) if seconds else None

    async def _read_and_decide_again(
        self, store: NamespaceStore, key: WorkloadKey, before: Decision
    ) -> tuple[Decision, Done | None]:
        """Reads what the decision rests on. Returns a new one, and any wait before its write.

        Anything can happen during a read, so all that came before it is checked again.
        """
        if isinstance(before.write, Create):
            await self._preflight.look(store, before.write.desired)
        freshness = self.context.freshness
        agreed = [
            await freshness.agrees_with_server_on(workload) for workload in before.verdict.rests_on
        ]
        decision = decide(store, key, self.context.clock())
        if not all(agreed):
            return decision, Done(_WHILE_CACHE_LAGS)
        if decision.write != before.write:
            return decision, Done(again_in=0)
        return decision, self._wait_before(store, key, decision)

    async def _write(self, store: NamespaceStore, key: WorkloadKey, decision: Decision) -> Result:
        write = decision.write
        verdict = decision.verdict
        if self.context.settings.dry_run:
            self._reporter.would_write(key, write, verdict)
        elif write:
            try:
                changes = await self._writer.apply(store, key, write)
            except KubeError as error:
                self._reporter.failed(key, write, error)
                raise
            if changes is None:
                return Retry()  # the PDB was not as the cache had it
            fight = self._pacer.wrote(key, write, anyio.current_time())
            self._reporter.wrote(store, key, write, verdict, changes, fight)
        return Done()

    def _blocking_budgets(self) -> Iterator[tuple[ObjectKey, float]]:
        if self.running:
            for store in self.context.stores:
                yield from ((pdb.key, 1) for pdb in store.budgets.values() if pdb.is_blocking)

    def _unpark(self) -> set[WorkloadKey]:
        parked = self._parked
        self._parked = set()
        return parked
