import math

import anyio
import pytest

from pdbctl.runtime.election import Elector, LeaseRecord, Timing
from tests.virtual_time import now, running

pytestmark = pytest.mark.anyio


class Replica:
    """An elector with the default timing, on a record that the replicas share."""

    def __init__(self, shared, name):
        self.shared = shared
        self.name = name
        self.last_read = None
        self.hangs = False
        self.terms = []
        self.shutdown = anyio.Event()
        self.elector = Elector(self, name, Timing(15, 10, 2), lambda _: None)

    async def read(self):
        await anyio.sleep(math.inf if self.hangs else 0)
        self.last_read = self.shared.get("record")
        return self.last_read

    async def write(self, holder, duration):
        await anyio.sleep(math.inf if self.hangs else 0)
        if self.shared.get("record") != self.last_read:
            return False
        self.last_read = LeaseRecord(holder, duration, now())
        self.shared["record"] = self.last_read
        return True

    async def run(self):
        await self.elector.run(self.lead)

    async def lead(self):
        term = [now(), None]  # when it began and ended
        self.terms.append(term)
        try:
            await self.shutdown.wait()
        finally:
            term[1] = now()


@pytest.fixture
async def pair():
    shared = {}
    leader = Replica(shared, "leader")
    standby = Replica(shared, "standby")
    async with running(leader.run), running(standby.run):
        await anyio.sleep(61)
        assert (leader.terms, standby.terms) == ([[0, None]], [])
        yield leader, standby


async def test_a_leader_that_is_cut_off_stops_before_the_standby_starts(pair):
    leader, standby = pair
    leader.hangs = True  # its last renewal was at 60
    await anyio.sleep(60)
    assert leader.terms == [[0, 70]]
    assert 75 <= standby.terms[0][0] <= 77
    assert (leader.elector.is_leading(), standby.elector.is_leading()) == (False, True)


async def test_one_hung_request_does_not_cost_the_lease(pair):
    leader, standby = pair
    leader.hangs = True
    await anyio.sleep(2)
    leader.hangs = False
    await anyio.sleep(60)
    assert (leader.terms, standby.terms) == ([[0, None]], [])


async def test_a_release_hands_over_within_one_retry_period(pair):
    leader, standby = pair
    leader.shutdown.set()
    await anyio.sleep(60)
    assert (leader.terms, standby.terms) == ([[0, 61]], [[62, None]])


async def test_a_deleted_record_is_not_taken_while_its_holder_may_still_lead(pair):
    leader, standby = pair
    leader.hangs = True
    leader.shared.clear()
    await anyio.sleep(60)
    assert standby.terms[0][0] > leader.terms[0][1]


async def test_a_standby_that_was_out_of_touch_waits_in_full_for_a_deleted_record(pair):
    leader, standby = pair
    standby.hangs = True
    await anyio.sleep(60)
    leader.hangs = True
    standby.hangs = False
    leader.shared.clear()
    await anyio.sleep(60)
    assert standby.terms[0][0] > leader.terms[0][1]
