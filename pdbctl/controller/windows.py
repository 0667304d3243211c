"""Telling the stores when a rule's window opens or closes. No event would."""

import math

import anyio
import structlog

from pdbctl.controller.stores import Stores
from pdbctl.model.values import Clock

_LONGEST_SLEEP = 10.0  # a timer does not follow the wall clock when that is set

log = structlog.get_logger()


async def follow(stores: Stores, clock: Clock) -> None:
    while True:
        now, config = clock(), stores.config
        were_open, are_open = config.open_windows, config.at(now).open_windows
        for rule in sorted(were_open ^ are_open):
            log.info("window_changed", rule=rule, open=rule in are_open)
        if are_open != were_open:
            await stores.put_open_windows(are_open)
        if (edge := config.next_window_edge(now)) == math.inf:
            return
        while now <= (later := clock()) < edge:
            await anyio.sleep(min(edge - later, _LONGEST_SLEEP))
