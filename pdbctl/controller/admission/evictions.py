"""Whether to hold one eviction: from the cache if that can tell, and otherwise within a deadline.

A decision that needs reads runs in a task of its own. If the request runs out of time first, the
drainer is told to try again, and its retry waits for that same decision. So a burst of evictions
is worked off in order, and no patch is abandoned half way.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import anyio
import structlog
from anyio.abc import TaskGroup

from pdbctl.controller import failures
from pdbctl.controller.admission.decision import Decider, Request, held_message
from pdbctl.controller.context import Context
from pdbctl.drain.outcome import Surges, outcome_of
from pdbctl.drain.snapshot import Snapshot
from pdbctl.inventory.view import NamespaceView
from pdbctl.kube.events import EventSender
from pdbctl.kube.transport.errors import ConflictError, KubeError
from pdbctl.model.objects import Workload, WorkloadKey
from pdbctl.model.pods import workload_of
from pdbctl.surge import eligibility, owners
from pdbctl.surge.answer import may_carry_a_hold

_MOST_READING = 32  # so that a flood of requests leaves connections for the PDBs and the Lease
_MOST_WAITING = 5_000
_LONGEST_DECISION = 60.0
_LONGEST_IN_DOUBT = 60.0

log = structlog.get_logger()


@dataclass
class _Decision:
    done: anyio.Event = field(default_factory=anyio.Event)
    result: str | Exception | None = field(default_factory=TimeoutError)
    node: str | None = None  # once its pod has been read


class _Doubt(NamedTuple):
    """A stretch of time in which no request for one Deployment could be decided."""

    first: float
    last: float


class Evictions:
    def __init__(self, context: Context, sender: EventSender) -> None:
        self._context = context
        self._sender = sender
        self._decider = Decider(context, sender)
        self._reading = anyio.Semaphore(_MOST_READING, fast_acquire=True)
        self._in_flight: dict[Request, _Decision] = {}
        self._doubts: dict[WorkloadKey, _Doubt] = {}
        self._tasks: TaskGroup | None = None

    async def run(self) -> None:
        """Runs the decisions and sends their Events, for as long as the webhook is served."""
        async with anyio.create_task_group() as self._tasks:
            await self._sender.run()

    async def why_hold(self, request: Request, deadline: float) -> str | None:
        """What to tell the drainer, or None to let the pod go."""
        held = self._hold_in_the_cache(request)
        if held and not request.reads_live:
            return held
        candidates = self._candidates(request)
        if not candidates:
            return held
        decision = await self._decision_by(deadline, request, candidates)
        result = decision.result
        if not isinstance(result, Exception):
            self._doubts.pop(candidates[0].key, None)
            return result
        with structlog.contextvars.bound_contextvars(node=decision.node):
            return held or self._when_in_doubt(candidates[0], result)

    def _hold_in_the_cache(self, request: Request) -> str | None:
        context = self._context
        pod = context.detached.get(request.pod)
        if pod is None or request.uid not in (None, pod.uid):
            return None
        if context.settings.dry_run:
            return None
        snapshot = Snapshot.of_cache(context.stores[pod.namespace], [pod], context.clock())
        outcome = outcome_of(pod, snapshot)
        hold = outcome.under_way if isinstance(outcome, Surges) else None
        owner = workload_of(pod)
        if hold and owner:
            return held_message(snapshot.deployments[owner], pod.name, hold)
        return None

    def _candidates(self, request: Request) -> list[Workload]:
        """The Deployments for which a pod of this name is worth any reads."""
        view = self._context.stores[request.pod.namespace]
        candidates = owners.by_pod_name(view, request.pod.namespace, request.pod.name)
        return [workload for workload in candidates if self._may_hold(view, workload, request)]

    def _may_hold(self, view: NamespaceView, cached: Workload, request: Request) -> bool:
        detached = [pod for pod in self._context.detached.of(cached.key) if pod.is_active]
        if detached:  # while one of several replicas moves, the others are left to their PDB
            return cached.replicas == 1 or any(pod.key == request.pod for pod in detached)
        shared = eligibility.claims_of(cached)  # all count as shareable until they have been read
        asks = eligibility.asks_for_surge(view, cached)
        is_eligible = asks and not eligibility.obstacles_to(view, cached, shared)
        return is_eligible or may_carry_a_hold(cached)

    async def _decision_by(
        self, deadline: float, request: Request, candidates: list[Workload]
    ) -> _Decision:
        if request not in self._in_flight:
            if self._tasks is None or len(self._in_flight) >= _MOST_WAITING:
                return _Decision()
            self._in_flight[request] = _Decision()
            self._tasks.start_soon(self._decide, request, candidates)
        decision = self._in_flight[request]
        with anyio.CancelScope(deadline=deadline):
            await decision.done.wait()
        return decision

    async def _decide(self, request: Request, candidates: list[Workload]) -> None:
        decision = self._in_flight[request]
        try:
            with anyio.fail_after(_LONGEST_DECISION):
                async with self._reading:
                    decision.result = await self._decider.decide(request, candidates)
            if decision.result:  # the retries are answered from the cache, so they won't do this
                self._doubts.pop(candidates[0].key, None)
        except Exception as error:
            decision.result = error
            if not isinstance(error, ConflictError):
                failures.report("webhook_failed", error)
        finally:
            decision.node = structlog.contextvars.get_contextvars().get("node")
            del self._in_flight[request]
            decision.done.set()

    def _when_in_doubt(self, deployment: Workload, error: Exception) -> str | None:
        """What to tell the drainer when the decision failed, or None to let the pod go.

        After a transient error it is told to retry, for a minute at most so that no drain hangs.
        """
        now = anyio.current_time()
        key = deployment.key
        recent = now - _LONGEST_IN_DOUBT
        if key not in self._doubts or self._doubts[key].last < recent:
            self._forget_doubts_before(recent)
        first = self._doubts[key].first if key in self._doubts else now
        self._doubts[key] = _Doubt(first=first, last=now)
        cause = "no answer in time" if isinstance(error, TimeoutError) else str(error)
        if _may_pass(error) and first >= recent:
            return f"pdbctl could not yet start a replacement in {key} ({cause}); try again."
        self._decider.skipped(deployment, f"pdbctl could not decide: {cause}")
        return None

    def _forget_doubts_before(self, moment: float) -> None:
        self._doubts = {key: doubt for key, doubt in self._doubts.items() if doubt.last >= moment}


def _may_pass(error: Exception) -> bool:
    if isinstance(error, KubeError):
        return error.is_transient
    return isinstance(error, TimeoutError)
