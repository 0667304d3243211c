"""Waiting for pdbctl, with a clock that runs only while Kubernetes has done its own part."""

import time

from urllib3.exceptions import HTTPError

from tests.sandbox.api import ApiError

_FOR_KUBERNETES = 600


class NotSettledError(Exception):
    """The control plane is behind, so there is nothing to judge yet."""


class StuckControlPlaneError(Exception):
    pass


def until_right(check, seconds):
    """`check` raises `AssertionError` while pdbctl is wrong, which it may be for `seconds`."""
    wrong = behind = 0
    while True:
        started = time.monotonic()
        try:
            return check()
        except AssertionError:
            if wrong > seconds:
                raise
            time.sleep(0.3)
            wrong += time.monotonic() - started
        except (NotSettledError, HTTPError, ApiError) as error:
            if behind > _FOR_KUBERNETES:
                raise StuckControlPlaneError(str(error)) from error
            time.sleep(0.3)
            behind += time.monotonic() - started
