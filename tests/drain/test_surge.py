import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pdbctl.controller.surge.restarts import RestartLimit
from pdbctl.drain import surge
from pdbctl.drain.eligibility import assess
from pdbctl.drain.surge import Answer, Ending
from pdbctl.model.objects import Budget, BudgetSpec, Pod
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
    assert is_running or surge.answer(deployment, pod, 600, NOW) is not Answer.HOLD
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


def test_three_restarts_at_once_and_then_one_a_minute():
    limit, key, made = RestartLimit(), workload("web").key, []
    for second in range(200):
        if limit.allows(key, second):
            made.append(second)
            for _ in ("by the patch", "by the watch"):
                limit.count(key, f"at {second}", second)
    assert made == [0, 1, 2, 60, 120, 180]
