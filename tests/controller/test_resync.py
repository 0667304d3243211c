"""A namespace too tangled to say whom a change affects, in virtual time."""

from collections import Counter
from unittest.mock import Mock

import anyio
import pytest
from msgspec.structs import replace

from pdbctl.controller.budgets.loop import BudgetLoop
from pdbctl.controller.metrics import Metrics
from pdbctl.controller.stores import Stores
from pdbctl.model.objects import Namespace
from pdbctl.policy.config import Config
from pdbctl.runtime.loop import Done
from tests.virtual_time import running
from tests.world import workload

pytestmark = pytest.mark.anyio


async def test_all_are_woken_after_the_last_change_but_not_after_each():
    stores, passes = Stores(Mock(), Config(), Mock(), Metrics(), 600), Counter()
    changing, bystander, *_ = twins = [workload(f"w{n}", match={"a": "b"}) for n in range(400)]
    stores["ns"].put_namespace(Namespace("ns"))
    for each in twins:
        stores["ns"].put_workload(each.key, each)
    settings = Mock(workers=8, interval=3600)
    loop, last_seen = BudgetLoop(Mock(stores=stores, metrics=Metrics(), settings=settings)), {}

    async def reconcile(key):
        passes[key] += 1
        last_seen[key] = stores["ns"].workloads[changing.key].replicas
        return Done()

    loop.reconcile = reconcile
    async with running(loop.run):
        passes.clear()
        for replicas in range(3, 103):
            stores["ns"].put_workload(changing.key, replace(changing, replicas=replicas))
            await anyio.sleep(0.1)
        await anyio.sleep(60)
    assert last_seen == {each.key: 102 for each in twins}
    assert passes[changing.key] >= 100
    assert passes[bystander.key] <= 5
