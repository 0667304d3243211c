"""The stretches of time in which a rule matches."""

import math
from datetime import datetime, tzinfo
from typing import NamedTuple

from cronsim import CronSim


class Window(NamedTuple):
    """It opens at each time of the schedule, and stays open for `duration` elapsed seconds."""

    schedule: str
    duration: float
    time_zone: tzinfo

    def is_open(self, now: float) -> bool:
        return self._earliest_unended(now) <= now

    def next_edge(self, now: float) -> float:
        """The next time at which `is_open` may change."""
        opens = self._earliest_unended(now)
        return opens if opens > now else opens + self.duration

    def _earliest_unended(self, now: float) -> float:
        """When the first window opens, or opened, that has not closed by `now`."""
        since = now - self.duration
        times = CronSim(self.schedule, datetime.fromtimestamp(since, self.time_zone))
        # In the hour that a clock change repeats, the first of these can lie in the past.
        return next((opens for opens in map(datetime.timestamp, times) if opens > since), math.inf)
