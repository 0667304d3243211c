from unittest.mock import Mock

import pytest

from pdbctl.controller.metrics import Metrics
from pdbctl.controller.surges import SurgeLoop, _poll_period
from pdbctl.model.objects import Pod
from pdbctl.model.surge import Detachment
from pdbctl.model.values import format_time
from pdbctl.surge.states import Surge
from tests.world import NOW, deployment, workload


def test_a_failure_shows_for_half_an_hour_or_until_a_surge_finishes():
    def failing():
        (family,) = metrics.surge_failing.collect()
        return [each.labels["workload"] for each in family.samples]

    clock, metrics = Mock(return_value=0), Metrics()
    surges = SurgeLoop(Mock(metrics=metrics, settings=Mock(workers=1), clock=clock))
    for name, result in (("a", "failed"), ("b", "failed"), ("b", "finished")):
        surges._report(workload(name), result, "")
    for now, names in ((1799, ["a"]), (1801, [])):
        clock.return_value = now
        assert failing() == names


@pytest.mark.parametrize(("ago", "period"), [(0, 2), (300, 30), (86_400, 60), (-86_400, 60)])
def test_a_failed_surge_is_polled_less_and_less_and_a_forged_one_hardly_at_all(ago, period):
    record = Detachment("1", "web-1", "uid", 1, format_time(NOW - ago), failed=True)
    assert _poll_period(Surge(Pod("ns", "a", detachment=record), deployment(), ()), NOW) == period
