"""One pass over a detached pod: read afresh, ask for the next step, and take it.

A *detached* pod has been taken out of its ReplicaSet, which therefore makes a replacement while the
pod goes on serving. Its surge ends when it is evicted, or is put back.
"""

from functools import partial

import anyio
import structlog

from pdbctl.controller import failures
from pdbctl.controller.context import Context, ControlLoop
from pdbctl.controller.pod_cache import PodChange
from pdbctl.controller.surges.reporter import SurgeReporter
from pdbctl.inventory.changes import Change, WorkloadChanged
from pdbctl.inventory.view import NamespaceView
from pdbctl.kube import pods
from pdbctl.kube.decoding import codecs
from pdbctl.kube.transport import errors
from pdbctl.loading import surges
from pdbctl.model.objects import Budget, Node, ObjectKey, Pod, Workload
from pdbctl.model.pods import workload_of
from pdbctl.model.surge import DETACHED_PODS
from pdbctl.runtime.informer import RECONNECT
from pdbctl.runtime.loop import Done, Result, Retry
from pdbctl.surge import marks, polling, states
from pdbctl.surge.states import CLOCK_SKEW, Surge

log = structlog.get_logger()


class SurgeLoop(ControlLoop[ObjectKey]):
    """Its keys are the detached pods."""

    def __init__(self, context: Context) -> None:
        super().__init__("surges", context)
        self._reporter = SurgeReporter(context)
        self.follow(context.detached.changes, lambda key, pod: [key] if pod else [])
        self.follow(context.pod_cache.changes, self._replaced_by)
        self.follow(context.pod_cache.dropped, self.all_keys)
        if context.nodes:
            self.follow(context.nodes.changes, self._on_node)
        if context.settings.webhook_address:
            self.follow(context.stores.changes, self._detached_from)
            self.follow(context.stores.any_budget, self._let_go_by)

    async def run(self) -> None:
        async with anyio.create_task_group() as tasks:
            if not self.context.settings.webhook_address:
                for scope in self.context.stores.config.scope.read_in:
                    tasks.start_soon(self._find_leftovers, scope)
            await super().run()
            tasks.cancel_scope.cancel()

    def all_keys(self) -> list[ObjectKey]:
        return [pod.key for pod in self.context.detached]

    def log_fields(self, key: ObjectKey) -> dict[str, str]:
        fields = {"namespace": key.namespace, "pod": key.name, "node": ""}
        if pod := self.context.detached.get(key):
            fields["node"] = pod.node
            if owner := workload_of(pod):
                fields |= {"kind": owner.kind, "workload": owner.name}
        return fields

    async def reconcile(self, key: ObjectKey) -> Result:
        context = self.context
        cached = context.detached.get(key)
        if cached is None or cached.deleting:
            return Done()
        if cached.detachment and not context.detached.is_ours(cached):
            # That release may have gone, or have been given another Lease.
            why = f"It belongs to the release {cached.detachment.release!r}."
            return await self._tell_once_overdue(cached, why)
        if context.settings.dry_run:
            return await self._tell_once_overdue(cached, "dry_run is set.")
        if not context.sources.is_synced(context.stores.config.scope.read_in_for(key.namespace)):
            return Retry()
        view = context.stores[key.namespace]
        if until := polling.idle_until(view, cached, context.clock()):
            return Done(until - context.clock())
        try:
            return await self._take_the_next_step(view, cached)
        except errors.ApiError as error:
            if not error.is_refusal:
                raise
            await self._tell_if_still_there(cached, f"The API server refuses pdbctl: {error}.")
            return Retry()

    async def _find_leftovers(self, scope: str) -> None:
        """Lists the detached pods once, since with no webhook nothing watches them."""

        async def list_them() -> None:
            reads = self.context.reads_in(scope)
            async for pod in reads.each(codecs.PODS, DETACHED_PODS, within=scope):
                self.context.detached.saw(pod)

        try:
            await RECONNECT.retry(list_them, errors.if_transient)
        except errors.KubeError as error:  # surge needs this right too, so it was never on
            log.debug("pods_unavailable", error=str(error))

    async def _tell_once_overdue(self, pod: Pod, why: str) -> Done:
        deadline = pod.detachment.ends_at if pod.detachment else 0
        overdue_in = deadline + CLOCK_SKEW - self.context.clock()
        if overdue_in > 0:
            return Done(overdue_in)
        await self._tell_if_still_there(pod, why)
        return Done()

    async def _tell_if_still_there(self, pod: Pod, why: str) -> None:
        """Warns that the pod is left detached, unless it has gone meanwhile.

        It finds that out with a list, since with surge off the chart grants no `get` on pods.
        """
        listed = self.context.reads_in(pod.namespace).each(codecs.PODS, DETACHED_PODS)
        still_there = [other.uid async for other in listed if not other.deleting]
        if pod.uid in still_there:
            self._reporter.left(pod, why)
        else:
            self.context.detached.saw_end(pod.key)

    async def _take_the_next_step(self, view: NamespaceView, cached: Pod) -> Result:
        reads = self.context.reads_in(cached.namespace)
        surge = await surges.read(reads, cached)
        if surge is None or surge.pod.deleting or not surge.pod.is_detached:
            self.context.detached.saw_end(cached.key)
            return Done()
        now = self.context.clock()
        if not states.is_on_course(view, surge, now):
            surge = await surges.with_node(reads, surge)
            surge = await surges.with_replica_sets(reads, surge)
        step = states.next_step(view, surge, now)
        is_refused = False
        if isinstance(step, states.Remove):
            if await self._remove(view, surge, step.deployment):
                self.context.detached.saw_end(cached.key)
                return Done()
            is_refused = True
            step = states.next_step(view, surge, now, may_remove=False)
        if not isinstance(step, states.Wait):
            await self._patch(view, surge, step, now)
            return Done(polling.SHORTEST)
        if surge.owner and surge.pod.detachment is None:
            self._reporter.left(surge.pod, "It has no record of its ReplicaSet.")
        wait = min(
            step.until - self.context.clock(),
            polling.period(view, surge, now, is_woken=self._is_woken()),
        )
        self.queue.add_after(cached.key, wait)
        return Retry() if is_refused else Done()

    async def _remove(self, view: NamespaceView, surge: Surge, deployment: Workload) -> bool:
        """Evicts the pod, or deletes it if its PDBs would never let it go. True if it went."""
        pod = surge.pod
        refusal = await pods.evict(self.context.client, pod)
        if refusal:
            may_delete = pods.is_from_a_budget(refusal) and states.may_be_deleted(view, surge)
            if not may_delete:
                if errors.if_throttled(refusal) is None:  # a 429 only asks for patience
                    failures.report("pass_failed", refusal)
                return False
            await pods.delete(self.context.client, pod)
        self._reporter.finished(deployment, pod, deleted=refusal is not None)
        return True

    async def _patch(
        self, view: NamespaceView, surge: Surge, step: states.Step, now: float
    ) -> None:
        pod = surge.pod
        record = pod.detachment
        assert record
        mark = partial(pods.mark, self.context.client, pod)
        match step:
            case states.PutBack(why, during_drain):
                await mark(marks.put_back(record, now, during_drain=during_drain))
                log.info("pod_put_back", message=why)
            case states.HoldAgain(deployment, node):
                claim = await surges.claim_of(self.context.reads_in(pod.namespace), node)
                again = marks.held_again(pod, record, view.policy_of(deployment), node, now, claim)
                await mark(again)
                log.info("surge_extended", deadline=again.record.deadline)
            case states.Fail(deployment, refusal, is_draining, puts_back):
                failed = marks.failed(pod, record, now, refusal=refusal, during_drain=is_draining)
                await mark(marks.put_back(failed.record, now) if puts_back else failed)
                why = states.why_no_replacement(surge, deployment, now)
                self._reporter.failed(deployment, pod, why, put_back=puts_back)

    def _is_woken(self) -> bool:
        """Whether a change to a replacement, or to the pod's node, would wake its key."""
        nodes = self.context.nodes
        if nodes is None:
            return False
        return self.context.pod_cache.is_current and nodes.is_current

    def _replaced_by(self, change: PodChange) -> list[ObjectKey]:
        """The detached pods that the changed pod may be a replacement for."""
        owner = workload_of(change.pod)
        detached = self.context.detached.of(owner) if owner else []
        return [pod.key for pod in detached] if detached and change.matters else []

    def _on_node(self, key: ObjectKey, _: Node | None) -> list[ObjectKey]:
        return [pod.key for pod in self.context.detached if pod.node == key.name]

    def _detached_from(self, _: NamespaceView, change: Change) -> list[ObjectKey]:
        """The detached pods of a Deployment that changed, as when a replacement turns ready."""
        if not isinstance(change, WorkloadChanged):
            return []
        return [pod.key for pod in self.context.detached.of(change.key)]

    def _let_go_by(self, key: ObjectKey, budget: Budget) -> list[ObjectKey]:
        """The detached pods that this PDB selects, if it allows an eviction."""
        selector = budget.spec.selector
        if selector is None or not budget.status.disruptions_allowed:
            return []
        near = (pod for pod in self.context.detached if pod.namespace == key.namespace)
        return [pod.key for pod in near if selector.matches(pod.labels)]
