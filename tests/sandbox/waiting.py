"""Waiting on conditions."""

import signal
import sys
import time


def until(condition, timeout=45, every=0.05):
    """The condition's first truthy result. A failed assertion in it counts as "not yet"."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            result = condition()
            assert result, f"still {result!r} after {timeout} s: {condition}"
            return result
        except AssertionError:
            if time.monotonic() > deadline:
                raise
        time.sleep(every)


def exit_on_signals():
    """Turns them into one SystemExit, so that `with` blocks end what they started."""
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

    def leave(number, _frame):
        for each in numbers:
            signal.signal(each, signal.SIG_IGN)
        sys.exit(128 + number)

    for each in numbers:
        signal.signal(each, leave)
