import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pdbctl.controller.admission.restart_limit import RestartLimit
from pdbctl.model.objects import Node, Pod
from pdbctl.model.surge import Record, Rolling
from pdbctl.model.values import format_time
from pdbctl.surge import restart
from pdbctl.surge.restart import Answer, Ending
from tests.world import NOW, World, workload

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
    is_running = not record.failed and NOW < restart.deadline_of(record) <= NOW + 600
    # With no rollout going on, a new surge may start; otherwise only this one holds it.
    expected = (Answer.ALLOW, Answer.START) if deployment.rolled_out else (Answer.ALLOW,)
    assert is_running or restart.answer(deployment, pod, 600, NOW) in expected
    if (
        deployment.status_is_current
        and restart.ending(deployment, is_pod_there, 600, NOW) is Ending.NOT_YET
    ):
        assert NOW < restart.deadline_of(record) <= NOW + 3600


def test_the_stored_record_keeps_its_format():
    stored = b'{"podUid":"u","pod":"p","deadline":"d","revision":3,"restartedAt":"r","former":"f"}'
    assert msgspec.json.encode(Record("u", "p", "d", 3, "r", "f")) == stored


@pytest.mark.parametrize("length", [3, 46, 47, 50, 57, 58, 59, 200])
def test_a_pod_is_traced_to_its_deployment_however_its_name_was_cut(length):
    name = ("my-app-" * 30)[: length - 1] + "x"
    pod = f"{name}-5d59d67564-"[:58] + "abcde"
    world = World(workload(name, match={"app": "a"}, rolling=Rolling()), workload("my"))
    assert name in [each.key.name for each in restart.possible_owners(world.view, "ns", pod)]


def restarts_made(pod_at, every):
    restarts, key, made = RestartLimit(), workload("web").key, []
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
    assert restart.ending(web, True, 600, NOW) is Ending.NOT_YET
    assert restart.answer(web, pod, 600, NOW) is Answer.START
    record = restart.begin(web, pod, Node("node"), 600, NOW)
    assert (record.deadline, bool(record.restarted_at)) == (waiting.deadline, True)


def test_a_new_pod_is_not_taken_for_its_own_replacement():
    waiting = Record("this", "pod", format_time(NOW + 30), 1)
    web = workload(
        "web", 1, rolled_out=False, rolling=Rolling(record=waiting, available=2, old_pods=1)
    )
    assert restart.answer(web, Pod("ns", "pod", uid="this"), 600, NOW) is Answer.HOLD
    assert restart.ending(web, True, 600, NOW) is Ending.NOT_YET


@pytest.mark.parametrize(
    ("label", "value", "seconds"),
    [
        ("karpenter.sh/capacity-type", "spot", 60),
        ("karpenter.sh/capacity-type", "on-demand", 600),
        ("eks.amazonaws.com/capacityType", "SPOT", 60),
        ("cloud.google.com/gke-spot", "true", 60),
        ("cloud.google.com/gke-preemptible", "true", 60),
        ("kubernetes.azure.com/scalesetpriority", "spot", 60),
    ],
)
def test_each_platforms_spot_label_shortens_the_deadline(label, value, seconds):
    web, node = workload("web", 1, rolling=Rolling()), Node("node", {label: value})
    assert restart.begin(web, Pod("ns", "pod"), node, 600, NOW).deadline == format_time(
        NOW + seconds
    )


def test_after_a_failure_that_pod_may_go_for_an_hour():
    failed = restart.after_failure(Record("this", "pod", format_time(NOW), 1, "stamp"), NOW)
    web, pod = workload("web", 1, rolling=Rolling(record=failed)), Pod("ns", "pod", uid="this")
    for later, answer, ending in (
        (3599, Answer.ALLOW, Ending.NOT_YET),
        (3600, Answer.START, Ending.MOOT),
    ):
        assert restart.answer(web, pod, 600, NOW + later) is answer
        assert restart.ending(web, True, 600, NOW + later) is ending
    assert restart.answer(web, Pod("ns", "next", uid="next"), 600, NOW) is Answer.START


def test_a_paused_deployment_may_have_a_new_template_so_it_is_left_as_it_is():
    record = Record("this", "pod", format_time(NOW), 1, "stamp")
    for paused in (False, True):
        rolling = Rolling(paused=paused, revision=2, restarted_at="stamp", record=record)
        assert restart.is_undisturbed(rolling) != paused


def test_a_rollout_that_gets_stuck_is_waited_for_no_longer():
    waiting, pod = Record("this", "pod", format_time(NOW + 30), 1), Pod("ns", "pod", uid="this")
    for is_stuck, answer in ((False, Answer.HOLD), (True, Answer.ALLOW)):
        web = workload(
            "web", 1, rolled_out=False, rolling=Rolling(record=waiting, is_stuck=is_stuck)
        )
        assert restart.answer(web, pod, 600, NOW) is answer
