import anyio
import pytest

from pdbctl.runtime.election import LeaseRecord, renewer

pytestmark = pytest.mark.anyio
SEEN = LeaseRecord("a", 15, "first")


class Timeline:
    """A lock whose record changes at the given seconds."""

    def __init__(self, changes):
        self._changes = {0: SEEN} | changes
        self._start = anyio.current_time()

    def elapsed(self):
        return anyio.current_time() - self._start

    async def read(self):
        return self._changes[max(moment for moment in self._changes if moment <= self.elapsed())]


@pytest.mark.parametrize(
    ("changes", "holder", "seconds"),
    [
        ({}, None, 15),
        ({1: LeaseRecord("a", 15, "second")}, "a", 2),
        ({14.5: LeaseRecord("a", 15, "second")}, "a", 15),
        ({1: LeaseRecord("", 1, "released")}, None, 15),
        ({1: LeaseRecord("", 1, "released"), 3: LeaseRecord("b", 15, "taken")}, "b", 4),
        ({1: None}, None, 15),
    ],
)
async def test_it_tells_who_renews_within_the_duration(changes, holder, seconds):
    lock = Timeline(changes)
    assert await renewer(lock, SEEN, 15, every=2) == holder
    assert lock.elapsed() == pytest.approx(seconds)
