from unittest.mock import AsyncMock

import anyio
import pytest

from pdbctl.runtime.backoff import Backoff

pytestmark = pytest.mark.anyio


def test_jitter_only_shortens():
    delays = [Backoff(1, 8, jitter=0.5).delay(50) for _ in range(1000)]
    assert 4 <= min(delays) < 5
    assert 7 < max(delays) <= 8


async def test_the_last_attempts_error_is_raised():
    attempt = AsyncMock(side_effect=KeyError)
    with pytest.raises(KeyError):
        await Backoff(1, 4).retry(attempt, lambda _: 0, attempts=5)
    assert (attempt.call_count, anyio.current_time()) == (5, 1 + 2 + 4 + 4)


async def test_an_error_can_ask_for_a_longer_wait_or_for_no_retry():
    attempt = AsyncMock(side_effect=[KeyError(30), "done", KeyError(None)])
    assert await Backoff(1, 4).retry(attempt, lambda error: error.args[0]) == "done"
    with pytest.raises(KeyError):
        await Backoff(1, 4).retry(attempt, lambda error: error.args[0])
    assert (attempt.call_count, anyio.current_time()) == (3, 30)
