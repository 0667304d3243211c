"""The pace of the dry runs, and when they stop. It runs in virtual time."""

import anyio
import pytest

from pdbctl.kube.transport.errors import KubeError
from pdbctl.loading.asking import Asker, Question
from pdbctl.model.objects import Kind, WorkloadKey

pytestmark = pytest.mark.anyio

WORKLOADS = [WorkloadKey("shop", Kind.DEPLOYMENT, f"app-{number}") for number in range(200)]
QUESTIONS = [Question(workload, pod={}, rolled_out=True) for workload in WORKLOADS]


async def test_at_most_forty_are_sent_in_a_second():
    sent_at = []

    async def admit(namespace, pod):
        sent_at.append(anyio.current_time())

    asker = Asker(admit)
    await asker.ask_all(QUESTIONS, advance=lambda: None)
    assert asker.answers == dict.fromkeys(WORKLOADS)
    gaps = [later - earlier for earlier, later in zip(sent_at, sent_at[40:], strict=False)]
    assert min(gaps) == pytest.approx(1)


async def test_timeouts_are_no_answer_and_a_few_in_a_row_end_the_asking():
    sent = []

    async def time_out(namespace, pod):
        sent.append(pod)
        await anyio.sleep(15)
        raise KubeError("no answer in time")

    asker = Asker(time_out)
    await asker.ask_all(QUESTIONS, advance=lambda: None)
    assert 8 <= len(sent) <= 11  # Three more may be under way when the eighth fails.
    assert (asker.answers, sorted(asker.unanswered)) == ({}, sorted(WORKLOADS))
    assert asker.last_failure == "no answer in time"
