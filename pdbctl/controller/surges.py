"""The loop that ends each surge, whether or not the drainer comes back."""

import structlog

from pdbctl.controller import failures
from pdbctl.controller.context import Context, ControlLoop
from pdbctl.inventory.changes import Change, WorkloadChanged
from pdbctl.inventory.view import NamespaceView
from pdbctl.kube import events, pods
from pdbctl.loading import surges
from pdbctl.loading.reads import Reads
from pdbctl.model.objects import Budget, Deployment, ObjectKey, Pod, WorkloadKey
from pdbctl.model.pods import workload_of
from pdbctl.runtime.loop import Done, Result, Retry
from pdbctl.surge import marks, states
from pdbctl.surge.states import CLOCK_SKEW, Surge

# No watch shows a replacement getting a node, so a failed surge is polled, less and less often.
_SHORTEST_POLL, _LONGEST_POLL = 2.0, 60.0
_POLL_WHILE_PAUSED = 15.0  # no watch shows that a quota refuses a paused Deployment's pods
_FAILING_FOR = 1800.0  # the record goes with the pod, which may be too soon for a scrape

log = structlog.get_logger()


class SurgeLoop(ControlLoop[ObjectKey]):
    """Its keys are the detached pods."""

    def __init__(self, context: Context) -> None:
        super().__init__("surges", context)
        self._failed_at: dict[WorkloadKey, float] = {}
        context.metrics.surge_failing.series = self._failing
        if context.settings.webhook_address:
            self.follow(context.detached.changes, lambda key, pod: [key] if pod else [])
            self.follow(context.stores.changes, self._detached_from)
            self.follow(context.stores.any_budget, self._let_go_by)

    def all_keys(self) -> list[ObjectKey]:
        return [pod.key for pod in self.context.detached]

    def log_fields(self, key: ObjectKey) -> dict[str, str]:
        owner = workload_of(pod) if (pod := self.context.detached.get(key)) else None
        about = {"kind": owner.kind, "workload": owner.name} if owner else {}
        return {
            "namespace": key.namespace,
            **about,
            "pod": key.name,
            "node": pod.node if pod else "",
        }

    async def reconcile(self, key: ObjectKey) -> Result:
        context, cached = self.context, self.context.detached.get(key)
        if cached is None or cached.deleting or context.settings.dry_run:
            return Done()
        if not context.sources.is_synced(context.stores.config.scope_of(key.namespace)):
            return Retry()
        view = context.stores[key.namespace]
        if until := _idle_until(view, cached, context.clock()):
            return Done(until - context.clock())
        reads = Reads(context.client, view.config, key.namespace)
        if (surge := await surges.read(reads, cached)) is None:
            return Done()
        if not states.is_on_course(view, surge, now := context.clock()):
            surge = await surges.with_replica_set(reads, await surges.with_node(reads, surge))
        step = states.next_step(view, surge, now)
        is_refused = isinstance(step, states.Remove)
        if isinstance(step, states.Remove):
            if await self._remove(view, surge, step.deployment):
                return Done()
            step = states.next_step(view, surge, now, may_remove=False)
        if not isinstance(step, states.Wait):
            await self._patch(view, surge, step, now)
            return Done()
        self.queue.add_after(key, min(step.until - context.clock(), _poll_period(surge, now)))
        return Retry() if is_refused else Done()

    async def _remove(self, view: NamespaceView, surge: Surge, deployment: Deployment) -> bool:
        """It evicts, so that no PDB is broken. It deletes only what the PDBs would never let go."""
        pod = surge.pod
        if refusal := await pods.evict(self.context.client, pod):
            if not (pods.is_from_a_budget(refusal) and states.may_be_deleted(view, surge)):
                if refusal.code != 429:
                    failures.report("pass_failed", refusal)
                return False
            await pods.delete(self.context.client, pod)
        log.info("surge_finished", deleted=refusal is not None)
        self._report(deployment, "finished", f"A replacement for {pod.name} is available.")
        return True

    async def _patch(
        self, view: NamespaceView, surge: Surge, step: states.Step, now: float
    ) -> None:
        pod, record, client = surge.pod, surge.pod.detachment, self.context.client
        assert record
        match step:
            case states.PutBack(why):
                await pods.mark(client, pod, marks.put_back(record, now))
                log.info("pod_put_back", message=why)
            case states.HoldAgain(deployment, node):
                again = marks.held_again(pod, record, view.policy_of(deployment), node, now)
                await pods.mark(client, pod, again)
                log.info("surge_extended", deadline=again.record.deadline)
            case states.Fail(deployment, by_quota, puts_back):
                failed = marks.failed(record, now, quota=by_quota)
                await pods.mark(
                    client, pod, marks.put_back(failed.record, now) if puts_back else failed
                )
                what = "It is back in its ReplicaSet" if puts_back else "It goes on serving"
                message = f"No replacement for {pod.name} in time. {what}, and may be evicted."
                message += f" {states.why_no_replacement(surge, deployment, now)}"
                log.warning("surge_failed", undone=puts_back, message=message)
                self._report(deployment, "failed", message)

    def _report(self, deployment: Deployment, result: str, message: str) -> None:
        self.context.metrics.surges.labels(result).inc()
        self._failed_at = self._recent_failures()
        self._failed_at.pop(deployment.key, None)
        if result == "failed":
            self._failed_at[deployment.key] = self.context.clock()
        reason, warning = f"Surge{result.capitalize()}", result == "failed"
        self.context.events.emit(events.about(deployment, reason, message, warning=warning))

    def _recent_failures(self) -> dict[WorkloadKey, float]:
        since = self.context.clock() - _FAILING_FOR
        return {key: at for key, at in self._failed_at.items() if at > since}

    def _failing(self) -> list[tuple[tuple[str, str], float]]:
        return [((key.namespace, key.name), 1) for key in self._recent_failures()]

    def _detached_from(self, _: NamespaceView, change: Change) -> list[ObjectKey]:
        """The Deployment's status is what tells of a replacement turning ready."""
        if not isinstance(change, WorkloadChanged):
            return []
        return [pod.key for pod in self.context.detached.of(change.key)]

    def _let_go_by(self, key: ObjectKey, budget: Budget) -> list[ObjectKey]:
        selector = budget.spec.selector if budget.status.disruptions_allowed else None
        near = (pod for pod in self.context.detached if pod.namespace == key.namespace)
        return [pod.key for pod in near if selector.matches(pod.labels)] if selector else []


def _idle_until(view: NamespaceView, pod: Pod, now: float) -> float | None:
    """While the cached Deployment is short of ready pods, there is nothing to read for."""
    key, record = workload_of(pod), pod.detachment
    owner = view.workloads.get(key) if key else None
    if not (record and isinstance(owner, Deployment)) or owner.create_failure or owner.paused:
        return None
    is_idle = owner.ready < record.replicas and states.is_on_course(
        view, Surge(pod, owner, ()), now
    )
    return record.ends_at if is_idle else None


def _poll_period(surge: Surge, now: float) -> float:
    record, is_paused = (
        surge.pod.detachment,
        isinstance(surge.owner, Deployment) and surge.owner.paused,
    )
    if not (record and record.failed):
        return _POLL_WHILE_PAUSED if is_paused else _LONGEST_POLL
    if record.ends_at > now + CLOCK_SKEW:  # it is forged, and must not keep the leader busy
        return _LONGEST_POLL
    return min(max((now - record.ends_at) / 10, _SHORTEST_POLL), _LONGEST_POLL)
