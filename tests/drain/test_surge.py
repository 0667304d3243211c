import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pdbctl.controller.surge.restarts import Restarts
from pdbctl.drain import surge
from pdbctl.drain.eligibility import assess
from pdbctl.drain.surge import Answer, Ending
from pdbctl.model.objects import Budget, BudgetSpec, Node, Pod
from pdbctl.model.surge import Record, Rolling
from pdbctl.model.values import format_time
from tests.world import NOW, World, select, workload

SMALL = st.integers(0, 2)
RECORDS = st.builds(
    Record,
    pod_uid=st.sampled_from(["this", "other"]),
    pod=st.just("pod"),
    deadline=st.sampled_from(["", *(format_time(NOW + each) for each in (-1, 0, 30, 10**6))]),
    revision=SMALL,
    restarted_at=st.sampled_from([None, "stamp"]),
    failed=st.booleans(),
)
DEPLOYMENTS = st.builds(
    workload,
    st.just("web"),
    SMALL,
    status_is_current=st.booleans(),
    rolled_out=st.booleans(),
    rolling=st.builds(
        Rolling, record=RECORDS, old_pods=SMALL, available=SMALL, is_stuck=st.booleans()
    ),
)


@settings(derandomize=True, database=None, max_examples=500)
@given(DEPLOYMENTS, st.booleans())
def test_no_record_holds_a_pod_or_stays_past_its_time(deployment, is_pod_there):
    record, pod = deployment.rolling.record, Pod("ns", "pod", uid="this")
    is_running = not record.failed and NOW < surge.deadline_of(record) <= NOW + 600
    # With no rollout going on, a new surge may start; otherwise only this one holds it.
    expected = (Answer.ALLOW, Answer.START) if deployment.rolled_out else (Answer.ALLOW,)
    assert is_running or surge.answer(deployment, pod, 600, NOW) in expected
    if (
        deployment.status_is_current
        and surge.ending(deployment, is_pod_there, 600, NOW) is Ending.NOT_YET
    ):
        assert NOW < surge.deadline_of(record) <= NOW + 3600


def test_the_stored_record_keeps_its_format():
    stored = b'{"podUid":"u","pod":"p","deadline":"d","revision":3,"restartedAt":"r","former":"f"}'
    assert msgspec.json.encode(Record("u", "p", "d", 3, "r", "f")) == stored


@pytest.mark.parametrize("length", [3, 46, 47, 50, 57, 58, 59, 200])
def test_a_pod_is_traced_to_its_deployment_however_its_name_was_cut(length):
    name = ("my-app-" * 30)[: length - 1] + "x"
    pod = f"{name}-5d59d67564-"[:58] + "abcde"
    world = World(workload(name, match={"app": "a"}), workload("my"))
    assert name in [each.key.name for each in surge.possible_makers(world.view, "ns", pod)]


@pytest.mark.parametrize(
    ("spec", "obstacle"),
    [
        ({"max_unavailable": 0}, "HeldByBudget"),
        ({"max_unavailable": "0%"}, "HeldByBudget"),
        ({"min_available": "100%"}, "HeldByBudget"),
        ({"min_available": 1}, None),
        ({"min_available": "90%"}, None),
    ],
)
def test_which_pdbs_ask_not_to_be_moved(spec, obstacle):
    web, theirs = (
        workload("web", 1, rolling=Rolling()),
        Budget("ns", "p", BudgetSpec(select(), **spec)),
    )
    assert (
        assess(World(web, theirs, surge=True, has_webhook=True).view, web, bool).obstacle
        == obstacle
    )


def test_only_the_workloads_own_annotation_overrides_an_operator():
    on, owned = {"pdbctl/surge": "true"}, Rolling(has_controller=True)
    for annotations, obstacle in (({}, "OperatorOwned"), (on, "NotInstalled")):
        web = workload("web", 1, rolling=owned, annotations=annotations)
        assert assess(World(web, annotations=on).view, web, bool).obstacle == obstacle


def restarts_made(pod_at, every):
    restarts, key, made = Restarts(), workload("web").key, []
    for second in range(0, 3000, every):
        wanted = Record(pod_at(second), "pod", format_time(NOW + second + 600), 1, f"at {second}")
        if record := restarts.permit(key, wanted, NOW + second):
            made.append(second)
            for _ in ("by the patch", "by the watch"):
                restarts.count(key, record, NOW + second)
    return made


def test_three_restarts_at_once_and_then_one_a_minute():
    assert restarts_made(str, every=1)[:6] == [0, 1, 2, 60, 120, 180]


def test_a_pod_keeps_its_first_deadline_when_its_record_keeps_being_wiped():
    assert max(restarts_made(lambda _: "the same", every=70)) < 600


def test_a_wait_for_a_rollout_that_never_came_becomes_a_restart_with_the_same_deadline():
    waiting, pod = Record("this", "pod", format_time(NOW + 30), 1), Pod("ns", "pod", uid="this")
    web = workload("web", 1, rolling=Rolling(record=waiting, available=1))
    assert surge.ending(web, True, 600, NOW) is Ending.NOT_YET
    assert surge.answer(web, pod, 600, NOW) is Answer.START
    record = surge.begin(web, pod, Node("node"), 600, NOW)
    assert (record.deadline, bool(record.restarted_at)) == (waiting.deadline, True)


def test_a_new_pod_is_not_taken_for_its_own_replacement():
    waiting = Record("this", "pod", format_time(NOW + 30), 1)
    web = workload(
        "web", 1, rolled_out=False, rolling=Rolling(record=waiting, available=2, old_pods=1)
    )
    assert surge.answer(web, Pod("ns", "pod", uid="this"), 600, NOW) is Answer.HOLD
    assert surge.ending(web, True, 600, NOW) is Ending.NOT_YET


def test_a_mistyped_opt_out_turns_surge_off():
    web = workload("web", 1, rolling=Rolling(), annotations={"pdbctl/surge": "no"})
    assert not assess(World(web, surge=True).view, web, bool).is_asked
