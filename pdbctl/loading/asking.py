"""Sending dry-run creates at a bounded rate, and telling an answer from a failure to answer."""

import re
from collections.abc import Awaitable, Callable, Iterator
from typing import Any, NamedTuple

import anyio

from pdbctl.creation import refusals
from pdbctl.kube.transport.errors import ApiError, ForbiddenError, KubeError
from pdbctl.model.no_replacement import Refusal
from pdbctl.model.objects import WorkloadKey

_AT_ONCE = 4
_SECONDS_BETWEEN_ASKS = 0.1  # for each worker, so there are at most 40 in a second
_MOST_FAILURES_IN_A_ROW = 8  # after which the API server is left in peace
_LACKS_THE_RIGHT = 'cannot create resource "pods"'
# These refuse the asking itself, and say nothing of the pod.
_NOT_ABOUT_THE_POD = re.compile(
    "cannot set (an ownerRef|blockOwnerDeletion)|does not support dry run"
)
# Kubernetes' own words for a quota that is full or not yet counted. A policy's may hold the same.
_BY_A_QUOTA = re.compile(r'pods "[^"]*" is forbidden: (exceeded|status unknown for) quota')

Answers = dict[WorkloadKey, Refusal | None]


class Question(NamedTuple):
    workload: WorkloadKey
    pod: dict[str, Any]
    rolled_out: bool


class Asker:
    def __init__(self, try_creating: Callable[[str, object], Awaitable[None]]) -> None:
        """`try_creating` takes a namespace and a pod, and raises what a real create would."""
        self._try_creating = try_creating
        self._failures_in_a_row = 0
        self.answers: Answers = {}
        self.forbidden: set[str] = set()  # the namespaces where the user may not create pods
        self.unanswered: list[WorkloadKey] = []
        self.last_failure = ""

    async def ask_all(self, questions: list[Question], advance: Callable[[], None]) -> None:
        async def work(shared: Iterator[Question]) -> None:
            for question in shared:
                await self._ask(question)
                advance()

        async with anyio.create_task_group() as workers:
            shared = iter(questions)
            for _ in range(_AT_ONCE):
                workers.start_soon(work, shared)

    async def _ask(self, question: Question) -> None:
        key = question.workload
        if key.namespace in self.forbidden:
            return
        if self._failures_in_a_row >= _MOST_FAILURES_IN_A_ROW:
            self.unanswered.append(key)
            return
        next_turn = anyio.current_time() + _SECONDS_BETWEEN_ASKS
        try:
            await self._try_creating(key.namespace, question.pod)
        except KubeError as error:
            self._take_an_error(question, error)
        else:
            self._take_an_answer(key, None)
        await anyio.sleep_until(next_turn)

    def _take_an_error(self, question: Question, error: KubeError) -> None:
        key = question.workload
        words = error.words if isinstance(error, ApiError) else str(error)
        if isinstance(error, ForbiddenError) and _LACKS_THE_RIGHT in words:
            self.forbidden.add(key.namespace)
        elif error.is_transient or not error.is_refusal or _NOT_ABOUT_THE_POD.search(words):
            self.unanswered.append(key)
            self.last_failure = words
            if error.is_transient:
                self._failures_in_a_row += 1
        elif _BY_A_QUOTA.match(words):
            # Quota is judged last, so all else has passed. It also counted the pod that still runs.
            self._take_an_answer(key, None)
        else:
            self._take_an_answer(key, refusals.by_a_dry_run(words, rolled_out=question.rolled_out))

    def _take_an_answer(self, key: WorkloadKey, refusal: Refusal | None) -> None:
        self.answers[key] = refusal
        self._failures_in_a_row = 0
