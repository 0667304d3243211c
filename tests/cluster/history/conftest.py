import json

import pytest

from tests.sandbox.pool import Pool
from tests.sandbox.waiting import until

RECORD = "pdbctl-drains"


class Night(Pool):
    """A pool, a controller that keeps its record in the pool's namespace, and `pdbctl drains`."""

    def __init__(self, plane, space, start, cli):
        super().__init__(plane, space, size=3)
        self._start = start
        self._cli = cli
        self._home = f"--lease-namespace={space.name}"

    def run(self, *flags, **options):
        return self.run_without_waiting(*flags, **options).wait_until_following()

    def run_without_waiting(self, *flags, **options):
        return self._start(self._home, *flags, **options)

    def drains(self, *flags, **options):
        return self._cli("drains", self._home, *flags, namespace=None, **options)

    def report(self):
        return self.drains("-o", "json").json

    def stored(self):
        found = self.space.get("ConfigMap", RECORD)
        return json.loads(found["data"]["drains.json"]) if found else {"drains": []}

    def wait_until_recorded(self, count):
        """That many drains have ended, and so have their outages."""

        def is_over(drain):
            outages = drain.get("dark", ())
            return "outcome" in drain and all("seconds" in outage for outage in outages)

        until(lambda: list(map(is_over, self.stored()["drains"])) == [True] * count)


@pytest.fixture
def night(plane, space, start, cli):
    with Night(plane, space, start, cli) as night:
        yield night


def assert_agrees(finished, darkness):
    """Each outage that the test's own watcher saw is on record, within 2 s, and no other."""
    darkness.seconds()
    told = sorted(
        (outage for drain in finished for outage in drain["dark"]),
        key=lambda outage: (outage["workload"], outage["started"]),
    )
    seen = sorted(darkness.outages, key=lambda outage: outage[0])
    assert [outage["workload"].partition("/")[2] for outage in told] == [name for name, _ in seen]
    real_seconds = [seconds for _, seconds in seen]
    assert [outage["seconds"] for outage in told] == pytest.approx(real_seconds, abs=2)
