"""Waiting on conditions."""

import signal
import sys
import time


def until(condition, timeout=45, every=None):
    """The condition's first truthy result. A failed assertion in it counts as "not yet".

    By default it asks less often as time passes, since asking takes CPU from what is waited for.
    """
    started = time.monotonic()
    while True:
        try:
            result = condition()
            assert result, f"still {result!r} after {timeout} s: {condition}"
            return result
        except AssertionError:
            waited = time.monotonic() - started
            if waited > timeout:
                raise
        time.sleep(every or min(0.1 + waited / 4, 0.4))


def exit_on_signals():
    """Turns the signals that end a program into one SystemExit, so that `with` blocks clean up."""
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

    def leave(number, _frame):
        for ignored in numbers:
            signal.signal(ignored, signal.SIG_IGN)
        sys.exit(128 + number)

    for number in numbers:
        signal.signal(number, leave)
