import pytest

from pdbctl.core import marks, pods
from pdbctl.core.decision import notices
from pdbctl.core.model import Kind, Namespace, Owner, Workload
from pdbctl.core.policy import Source, resolve
from pdbctl.core.values import format_time
from tests.unit.world import NOW, World, budget, select, workload

APP = {"app": "web"}
WEB = "web-pdb-controller"
PEER_TTL = "pdb-controller.zalando.org/non-ready-ttl"


def test_the_first_reason_that_applies_wins():
    faults = {
        "Terminating": {"deleting": True},
        "OptedOut": {"annotations": {"pdbctl/enabled": "false"}},
        "TooFewReplicas": {"replicas": 1},
        "WaitingForReady": {"ready": 0},
        "Protected": {},
    }
    while faults:
        web = workload(
            "web", **{key: value for each in faults.values() for key, value in each.items()}
        )
        expected = next(iter(faults))
        assert World(web).reason(web) == expected
        with_users = expected if expected in ("Terminating", "OptedOut") else "UserBudget"
        assert World(web, budget("theirs", select(APP))).reason(web) == with_users
        del faults[expected]


@pytest.mark.parametrize(
    ("annotations", "replicas", "needs"),
    [
        ({}, 3, 3),
        ({"pdbctl/max-unavailable": "25%"}, 5, 4),
        ({"pdbctl/max-unavailable": "9"}, 3, 1),
        ({"pdbctl/min-available": "50%"}, 5, 4),
        ({"pdbctl/min-available": "3"}, 3, 3),
    ],
)
def test_a_pdb_is_first_created_with_headroom(annotations, replicas, needs):
    for ready, reason in ((needs - 1, "WaitingForReady"), (needs, "Protected")):
        web = workload("web", replicas, ready=ready, annotations=annotations)
        assert World(web).reason(web) == reason


def test_a_stale_status_neither_starts_nor_clears_the_clock_but_it_still_expires():
    world = World(web := workload("web"), non_ready_ttl=60)
    world.settle()
    assert world.change(web, ready=0, status_is_current=False).settle() == []
    assert marks.stored_clock(world.change(web, ready=0).pdb(web)) == format_time(NOW)
    assert world.change(web, status_is_current=False).settle() == []
    world.now += 60
    assert world.decide(web).write is None
    world.now += 1
    assert world.decide(web).write.cause == "NonReadyTTLExpired"


def test_a_garbled_clock_starts_again():
    world = World(web := workload("web"), non_ready_ttl=60)
    held = world.pdb(web)
    world.change(held, annotations=held.annotations | {marks.NON_READY_SINCE: "yesterday"})
    assert marks.stored_clock(world.change(web, ready=0).pdb(web)) == format_time(NOW)


@pytest.mark.parametrize(
    ("own", "seconds", "source"),
    [
        ({}, 5, Source.NAMESPACE),
        ({PEER_TTL: "2m"}, 120, Source.PEER),
        ({PEER_TTL: "0"}, 60, Source.PEER),
        ({PEER_TTL: "-5m"}, 60, Source.PEER),
        ({PEER_TTL: "2m", "pdbctl/non-ready-ttl": "0"}, 0, Source.WORKLOAD),
        ({PEER_TTL: "2m", "pdbctl/non-ready-ttl": "soon"}, 120, Source.PEER),
        ({"pdbctl/Non-Ready-TTL": " 1H30M "}, 5400, Source.WORKLOAD),
    ],
)
def test_where_the_ttl_comes_from(own, seconds, source):
    namespace = Namespace("ns", {"pdbctl/non-ready-ttl": "5s"})
    assert resolve(
        workload("web", annotations=own), namespace, World().view.config
    ).non_ready_ttl == (seconds, source)


def test_both_budget_annotations_on_one_object_fall_to_the_next_level():
    web = workload(
        "web", 5, annotations={"pdbctl/min-available": "1", "pdbctl/max-unavailable": "3"}
    )
    world = World(web, annotations={"pdbctl/max-unavailable": "2"})
    assert world.pdb(web).spec.max_unavailable == 2
    assert [each.reason for each in notices(world.view, web.key, world.decide(web).verdict)] == [
        "InvalidAnnotation"
    ]


@pytest.mark.parametrize(
    ("selector", "reason"),
    [
        (select({"statefulset.kubernetes.io/pod-name": "db-11"}), "UserBudget"),
        (select({"apps.kubernetes.io/pod-index": "10"}), "UserBudget"),
        (select(None, ("apps.kubernetes.io/pod-index", "NotIn", "10", "11")), "UserBudget"),
        (select(None, ("controller-revision-hash", "Exists")), "UserBudget"),
        (select({"app": "db", "apps.kubernetes.io/pod-index": "0"}), "Protected"),
        (select({"app": "db"}, ("pod-template-hash", "Exists")), "Protected"),
        (select({"app": "db", "role": "primary"}), "PossibleUserBudget"),
        (select({"app": "other", "role": "primary"}), "Protected"),
    ],
    ids=str,
)
def test_a_users_pdb_against_a_stateful_sets_pods(selector, reason):
    db = workload("db", 2**31 - 1, kind=Kind.STATEFUL_SET, first_ordinal=10)
    assert World(db, budget("theirs", selector)).reason(db) == reason
    assert World(budget("theirs", selector), db).reason(db) == reason


def test_an_in_requirement_can_be_excluded():
    web, canary = workload("web"), workload("canary", match=select(APP, ("track", "In", "b", "a")))
    assert (
        str(World(web, canary).pdb(web).spec.selector)
        == "app=web,pod-template-hash,track notin (a,b)"
    )


def test_old_pods_count_until_the_rolling_update_ends():
    canary = workload("canary", match={"track": "canary"}, extra=APP)
    world = World(canary).change(canary, pod_labels={"track": "canary"}, rolled_out=False)
    assert world.put(web := workload("web")).pdb(web).spec.selector.exclusions()


def test_a_gone_workloads_pdb_goes_before_a_wider_one_comes():
    world = World(canary := workload("canary", match=APP | {"track": "canary"}))
    world.settle()
    world.remove(canary).put(web := workload("a-web", match=APP))
    assert world.decide(web).in_the_way == ("canary-pdb-controller",)
    assert world.settle() == [
        ("delete", "canary-pdb-controller"),
        ("create", "a-web-pdb-controller"),
    ]


def test_what_is_unknown_is_left_alone():
    world = World(
        web := workload("web"), canary := workload("canary", match=APP | {"track": "canary"})
    )
    world.settle()
    assert world.put(Workload(canary.key, unreadable=True)).settle() == []
    world.wake(world.view.put_namespace(None))
    assert world.remove(web).settle() == []


def test_whose_a_pdb_is():
    world = World(web := workload("web"))
    ours = world.pdb(web)
    heritage = {"heritage": "pdb-controller"}
    cases = [
        (ours, web.key),
        (
            budget(
                "copy", None, labels=ours.labels, annotations=ours.annotations, owners=ours.owners
            ),
            None,
        ),
        (budget(WEB, None, annotations=ours.annotations, owners=ours.owners), None),
        (budget(WEB, None, labels=heritage), web.key),
        (budget("any", None, labels=heritage, owners=ours.owners), web.key),
        (budget("any", None, labels=heritage), None),
        (
            budget(
                "any",
                None,
                labels=heritage,
                owners=(Owner("apps.kruise.io/v1", "StatefulSet", "x"),),
            ),
            None,
        ),
        (
            budget(
                "any",
                None,
                labels=heritage,
                owners=(Owner("argoproj.io/v1alpha1", "Rollout", "x"),),
            ),
            None,
        ),
    ]
    assert [world.view.workload_for(pdb) for pdb, _ in cases] == [owner for _, owner in cases]


def test_overwriting_keeps_what_it_does_not_know():
    desired = World(web := workload("web")).decide(web).verdict.desired
    theirs = {"kind": "App", "name": "x", "uid": "1"}
    raw = {
        "future": 1,
        "metadata": {"name": WEB, "future": 2, "ownerReferences": [theirs]},
        "spec": {"minAvailable": 1},
    }
    result = marks.overwrite(raw, desired)
    assert (result["future"], result["metadata"]["future"]) == (1, 2)
    assert result["metadata"]["ownerReferences"][0] == theirs
    assert "minAvailable" not in result["spec"]


def test_a_change_costs_no_more_in_a_crowded_namespace(monkeypatch):
    def cost(crowd):
        shared = {"team": "all"}
        world = World(
            *(
                workload(f"w{n}", match=shared | {("app", "name")[n % 2]: f"w{n}"})
                for n in range(crowd)
            )
        )
        world.put(
            *(
                budget(f"u{n}", select(shared | {"app": f"u{n}", "name": f"u{n}"}))
                for n in range(crowd)
            )
        )
        for _ in range(0, crowd, 50):
            world.due, rest = set(sorted(world.due)[:50]), set(sorted(world.due)[50:])
            world.settle()
            world.due = rest
        looks = []
        with monkeypatch.context() as patch:
            original = pods.pod_labels
            patch.setattr(pods, "pod_labels", lambda *args: looks.append(1) or original(*args))
            assert world.put(workload("new", match=shared | {"app": "new"})).settle()
        return len(looks)

    assert cost(10) == cost(300)


def test_readiness_wakes_a_protected_workload_only_under_a_ttl():
    for ttl in (0, 60):
        world = World(web := workload("web"), non_ready_ttl=ttl)
        world.settle()
        assert world.change(web, ready=1).due == ({web.key} if ttl else set())


def test_an_unsettled_write_keeps_its_key_in_the_resync():
    world = World(web := workload("web"))
    write = world.decide(web).write
    world.view.begin_write(write.name, write.desired)
    assert world.remove(web).view.workload_keys() == [web.key]
