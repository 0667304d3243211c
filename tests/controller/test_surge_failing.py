from unittest.mock import Mock

from pdbctl.controller.metrics import Metrics
from pdbctl.controller.surges import SurgeLoop
from tests.world import workload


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
