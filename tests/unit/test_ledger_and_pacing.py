from types import SimpleNamespace

from msgspec.structs import replace

from pdbctl.controller.ledger import Ledger
from pdbctl.controller.pacing import Pacer
from pdbctl.core.model import BudgetStatus
from tests.unit.world import World, budget, workload

V5 = budget("web", None, uid="first", version=5)


class Rig:
    def __init__(self):
        self.cache, self.known = SimpleNamespace(store={}, version=1), {}
        self.ledger = Ledger(self.cache, self.known.__setitem__)

    def watch(self, version, pdb):
        self.cache.version, self.cache.store = version, {V5.key: pdb} if pdb else {}
        self.ledger.refresh(V5.key)
        return self.known[V5.key]


def test_an_older_event_does_not_undo_our_write():
    rig = Rig()
    rig.ledger.saw(V5)
    assert rig.watch(3, replace(V5, version=3)) == V5
    assert rig.watch(6, None) is None


def test_a_late_reply_does_not_bring_back_what_the_watch_saw_deleted():
    rig = Rig()
    rig.watch(5, V5)
    rig.watch(6, None)
    rig.ledger.saw(V5)
    assert rig.known[V5.key] is None


def test_a_delete_stays_marked_until_its_uid_leaves_the_cache():
    rig = Rig()
    rig.ledger.saw(V5)
    rig.ledger.saw_gone(V5)
    assert rig.watch(5, V5).deleting
    assert not rig.watch(7, replace(V5, uid="second", version=7)).deleting


def test_a_relist_drops_a_write_that_came_and_went_unseen():
    rig = Rig()
    rig.ledger.saw(V5)
    for version, expected in ((4, V5), (9, None)):
        rig.cache.version = version
        rig.ledger.relisted()
        assert rig.known[V5.key] == expected


def test_only_an_ordinary_update_waits_for_the_status_writer():
    world, pacer = World(web := workload("web")), Pacer()
    pacer.wrote(web.key, world.decide(web).write, now=0)
    held = world.pdb(web)

    def wait(now=0.5):
        return pacer.wait_before(web.key, web, world.decide(web).write, now)

    world.change(web, annotations={"pdbctl/max-unavailable": "2"})
    assert (wait(), wait(now=2)) == (1.5, 0)
    world.change(held, status=BudgetStatus(observed_generation=1))
    assert wait() == 0
    world.put(held, workload("canary", match={"app": "web", "track": "canary"}))
    assert wait() == 0
    world.change(web, replicas=1)
    assert wait() == 0


def test_the_recheck_of_a_delete_slows_by_a_second_a_minute():
    pacer, key = Pacer(), workload("web").key
    assert [pacer.wait_for_delete(key, now) for now in (0, 59, 60, 600, 10**6)] == [1, 1, 2, 11, 60]


def test_a_workload_that_scales_back_and_forth_is_no_fight():
    world, pacer = World(), Pacer()
    for generation in range(40):
        world.put(web := workload("web", 1 + (generation + 1) % 2, generation=generation))
        write = world.decide(web).write
        assert pacer.wait_before(web.key, web, write, now=0) == 0
        assert pacer.wrote(web.key, write, now=0) == 0
        world.settle()
