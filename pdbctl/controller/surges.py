"""The loop that ends each surge, whether or not the drainer comes back."""

from collections.abc import Iterator
from contextlib import suppress

import structlog

from pdbctl.controller.context import Context, WorkloadLoop
from pdbctl.inventory.changes import Change, WorkloadChanged
from pdbctl.inventory.view import NamespaceView
from pdbctl.kube import deployments, events
from pdbctl.kube.decoding import codecs
from pdbctl.kube.reader import Reader
from pdbctl.kube.transport.errors import KubeError
from pdbctl.model.objects import Deployment, ObjectKey, Workload, WorkloadKey
from pdbctl.model.surge import Record, Rolling
from pdbctl.policy.annotations import longest_surge_timeout
from pdbctl.runtime.loop import Done, Result
from pdbctl.surge import restart
from pdbctl.surge.restart import Ending

_WHILE_STATUS_LAGS = 5.0
_FAILING_FOR = 1800.0  # the record goes with the pod, which may be too soon for a scrape

log = structlog.get_logger()


class SurgeLoop(WorkloadLoop):
    """Its keys are the Deployments that carry a record. All that it needs is in the record."""

    def __init__(self, context: Context) -> None:
        super().__init__("surges", context)
        # A record that `rollout undo` brought back looks like one that a release overtook, but
        # only the second was seen under way. This decides what is told, never what is done.
        self._seen_under_way: dict[WorkloadKey, Record] = {}
        self._failed_at: dict[WorkloadKey, float] = {}
        context.metrics.surge_failing.series = self._failing
        if context.settings.webhook_address:
            self.follow(context.stores.changes, _with_a_record)

    def keys_in(self, view: NamespaceView) -> Iterator[WorkloadKey]:
        if self.context.settings.webhook_address:
            yield from (key for key in view.workloads if _record_of(view.workloads[key]))

    async def reconcile(self, key: WorkloadKey) -> Result:
        client, view = self.context.client, self.context.stores[key.namespace]
        cached = view.workloads.get(key)
        may_end = _record_of(cached) and not self.context.settings.dry_run
        fresh = await deployments.read(client, view.config, key) if may_end else None
        if not (fresh and (rolling := fresh.deployment.rolling) and (record := rolling.record)):
            self._seen_under_way.pop(key, None)
            return Done()
        pod = await Reader(client, codecs.PODS).get(ObjectKey(key.namespace, record.pod))
        is_pod_there = pod is not None and pod.uid == record.pod_uid and not pod.deleting
        timeout = longest_surge_timeout(view.policy_of(fresh.deployment), view.config)
        now = self.context.clock()
        if is_pod_there or restart.is_undisturbed(rolling):
            self._seen_under_way[key] = record
        ending = restart.ending(fresh.deployment, is_pod_there, timeout, now)
        if ending is Ending.NOT_YET:
            left = restart.deadline_of(record) - now
            return Done(left if left > 0 else _WHILE_STATUS_LAGS)
        is_news = self._seen_under_way.get(key) == record
        if ending is Ending.FAILED:
            await self._give_up(fresh, rolling, record, is_news)
        else:
            await deployments.write(client, fresh, None, None, leader_only=True)
            if ending is Ending.FINISHED and is_news:
                message = f"A replacement for {record.pod} is available."
                log.info("surge_finished", pod=record.pod)
                self._tell(fresh.deployment, "finished", message)
        return Done()

    async def _give_up(
        self, fresh: deployments.Fresh, rolling: Rolling, record: Record, is_news: bool
    ) -> None:
        was_taken_back = fresh.deployment.rolled_out and rolling.available
        why = "Someone took the restart back." if was_taken_back else ""
        why = why or rolling.cannot_create or await self._why_no_replacement(fresh.deployment)
        undoes = restart.is_undisturbed(rolling) and record.restarted_at is not None
        undo = deployments.Restart(record.former) if undoes else None
        failed = restart.after_failure(record, self.context.clock())
        await deployments.write(self.context.client, fresh, failed, undo, leader_only=True)
        if is_news:
            what = "The restart is undone" if undoes else "The template is left as it is"
            message = (
                f"No replacement for {record.pod} in time. {what}, and it may be evicted. {why}"
            )
            log.warning("surge_failed", pod=record.pod, undone=undoes, message=message)
            self._tell(fresh.deployment, "failed", message)

    async def _why_no_replacement(self, deployment: Deployment) -> str:
        why = "The new pod did not become available."
        reader = Reader(self.context.client, codecs.PODS, deployment.key.namespace)
        with suppress(KubeError):  # the restart is undone with or without the scheduler's words
            async for pod in reader.each(deployment.selector):
                if pod.unschedulable and restart.is_owned_by(pod, deployment):
                    why = f"The scheduler says: {pod.unschedulable}"
        return why

    def _tell(self, deployment: Workload, result: str, message: str) -> None:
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


def _record_of(workload: Workload | None) -> Record | None:
    return workload.rolling.record if isinstance(workload, Deployment) else None


def _with_a_record(_: NamespaceView, change: Change) -> list[WorkloadKey]:
    if isinstance(change, WorkloadChanged) and (_record_of(change.old) or _record_of(change.new)):
        return [change.key]
    return []
