"""When a block or an idle node is told, and which blocks are recorded."""

import json
import math

import pytest

from pdbctl.check.codes import Code
from pdbctl.kube.decoding import codecs
from pdbctl.model import surge
from pdbctl.model.objects import Taint
from pdbctl.tracking.news import DrainBlocked, DrainUnblocked, Idle
from tests.tracking.rig import KEEP_ONE, NEVER, ONE_AT_A_TIME, Rig, pdb, pod
from tests.world import deployment

SURGE = {"surge": True, "webhook_address": ":1"}
KARPENTER = {"cordoned": False, "taints": (Taint("karpenter.sh/disrupted", effect="NoSchedule"),)}


def cordoned(nodes, spec=None, **settings):
    rig = Rig(**settings)
    rig.deploy("web", nodes, spec)
    rig.cordon()
    return rig


def recorded(rig, node="a"):
    return [(block.pdb, block.seconds_by(rig.now)) for block in rig.drain(node).blocks]


def test_a_permanent_block_is_told_at_once_and_ends_as_its_last_pod_goes():
    rig = cordoned("aab", NEVER)
    rig.wait(1000)
    rig.delete("web-0")
    rig.wait(5)
    rig.delete("web-1")
    assert rig.times_of(DrainBlocked) == [0]
    assert rig.times_of(DrainUnblocked) == [1005]
    assert recorded(rig) == [("web", 1005)]
    assert rig.drain().waited == 0


def test_a_drain_that_lets_a_pod_go_now_and_then_is_told_only_once_it_stops():
    rig = cordoned("aaaaaab", ONE_AT_A_TIME)
    for number in range(4):
        rig.wait(100)
        rig.move(f"web-{number}")
    rig.wait(500)
    assert rig.times_of(DrainBlocked) == [520]


def test_a_node_that_waits_behind_a_busy_pdb_has_no_block_until_the_pdb_stops():
    rig = cordoned("abbbb", ONE_AT_A_TIME)
    rig.cordon("b")
    for number in (1, 2, 3):
        rig.wait(100)
        rig.move(f"web-{number}")
    rig.wait(119)
    assert (rig.blocked(), recorded(rig), rig.drain().waiting) == ([], [], True)
    assert recorded(rig, "b") == [("web", 319)]  # since its first pod left
    rig.wait(1)
    assert rig.times_of(DrainBlocked) == [420, 420]
    assert (recorded(rig), rig.drain().waited) == ([("web", 120)], 300)


def test_a_pod_that_leaves_a_node_which_is_not_draining_is_no_progress():
    rig = cordoned("abb", ONE_AT_A_TIME)
    rig.wait(100)
    rig.move("web-1")
    rig.wait(100)
    assert rig.times_of(DrainBlocked) == [120]


@pytest.mark.parametrize(("timeout", "seconds"), [("1m", 60), ("1h", 3600)])
def test_a_surge_that_never_starts_is_waited_for_as_long_as_its_timeout(timeout, seconds):
    rule = {"name": "web", "surge": True, "surge_timeout": timeout}
    rig = cordoned("a", KEEP_ONE, rules=[rule], webhook_address=":1")
    rig.wait(4000)
    assert rig.times_of(DrainBlocked) == [seconds + 120]


def test_a_block_is_told_again_once_surge_would_not_help():
    rig = cordoned("a", KEEP_ONE, **SURGE)
    rig.wait(800)
    recreated = deployment(allows_an_extra_pod=False)
    rig.store.put_workload(recreated.key, recreated)
    rig.change("web-0")
    assert (rig.times_of(DrainBlocked), rig.told(DrainUnblocked)) == ([720, 800], [])


def test_a_surge_under_way_is_told_only_once_it_has_failed():
    rig = cordoned("a", KEEP_ONE, surge_timeout="1100s", **SURGE)
    rig.detach("web-0", timeout=1100)
    rig.wait(1000)
    rig.detach("web-0", timeout=0, failed=True)
    assert rig.times_of(DrainBlocked) == [1000]


def test_a_quota_is_told_at_once_and_stays_told_through_a_retry():
    words = "exceeded quota: team"
    rig = cordoned("a", KEEP_ONE, **SURGE)
    rig.detach("web-0", timeout=0, refusal=words, failed=True, quota=True, during_drain=True)
    rig.put(pod("web-0", detachment=rig.pods["web-0"].detachment))
    rig.wait(200)
    rig.detach("web-0", refusal=words)
    rig.wait(200)
    assert (rig.times_of(DrainBlocked), rig.told(DrainUnblocked)) == ([0], [])
    assert words in rig.blocked()[0].message


def test_a_node_that_is_only_cordoned_is_idle_once_and_pages_nobody():
    rig = cordoned("aaa")
    rig.wait(2000)
    rig.remove("web-0")
    rig.wait(2000)
    assert (rig.times_of(Idle), rig.blocked()) == ([120, 2120], [])


def test_pods_that_a_drainer_takes_in_turns_are_told_only_once_it_stops():
    rig = cordoned("aaaaa")
    for number in (4, 3, 2):
        rig.move(f"web-{number}")
        rig.wait(100)
    rig.wait(300)
    (finding,) = rig.blocked()
    assert (finding.code, finding.pods) == (Code.NOT_EVICTED, ("web-0", "web-1"))
    assert (rig.times_of(DrainBlocked), rig.told(Idle)) == ([320], [])


def test_a_pod_that_comes_after_the_drain_pages_nobody():
    rig = cordoned("ab")
    rig.move("web-0")
    rig.put(pod("web-2"))
    rig.wait(1000)
    assert (rig.times_of(Idle), rig.blocked()) == ([120], [])


def test_a_pod_whose_pdb_has_just_opened_gets_the_whole_patience():
    rig = cordoned("aaa", ONE_AT_A_TIME)
    rig.move("web-2")
    rig.wait(200)
    rig.put_budget(pdb(ONE_AT_A_TIME, 3, allowed=1))
    rig.wait(200)
    assert (rig.times_of(DrainBlocked), rig.times_of(DrainUnblocked)) == ([120, 320], [200])
    assert rig.blocked()[-1].code is Code.NOT_EVICTED


def test_a_pod_that_outlives_a_long_grace_period_is_not_said_to_be_released():
    rig = cordoned("ab")
    rig.evict("web-0", grace=600)
    rig.wait(1000)
    assert [found.code for found in rig.blocked()] == [Code.STILL_STOPPING, Code.STUCK_TERMINATING]
    assert rig.told(DrainUnblocked) == []
    rig.remove("web-0")
    assert rig.times_of(DrainUnblocked) == [1000]
    assert sum(seconds for _, seconds in recorded(rig)) == 1000


def test_a_pod_that_stops_within_the_patience_is_no_block():
    rig = cordoned("ab")
    rig.evict("web-0", grace=600)
    rig.wait(20)
    rig.remove("web-0")
    assert recorded(rig) == []


def test_a_pod_that_has_long_been_terminating_is_told_at_the_cordon():
    rig = Rig()
    rig.deploy("web", "ab")
    rig.delete("web-0")
    rig.wait(500)
    rig.cordon()
    assert [finding.code for finding in rig.blocked()] == [Code.STUCK_TERMINATING]


def test_a_pdb_that_keeps_opening_and_shutting_silences_no_pod():
    rig = cordoned("aab")
    rig.put(pod("bare", labels={}, controller=None))
    rig.move("web-1")
    for allowed in (0, 1) * 5:
        rig.put_budget(pdb(ONE_AT_A_TIME, 3, allowed=allowed))
        rig.wait(45)
    assert [finding.pods for finding in rig.blocked()] == [("bare",)]
    assert [item.report.pods for item in rig.told(Idle)] == [["ns/web-0"]]


def test_one_of_the_blocks_by_overlapping_pdbs_has_their_fix():
    rig = Rig()
    rig.deploy("web", "aa")
    rig.change("web-1", labels=rig.pods["web-1"].labels | {"role": "leader"})
    for name, labels in {"x": {"app": "web"}, "y": {"app": "web"}, "z": {"role": "leader"}}.items():
        rig.put_budget(pdb(ONE_AT_A_TIME, 2, name, labels))
    rig.cordon()
    assert len(rig.blocked()) == 3
    assert any(finding.commands for finding in rig.blocked())


def test_an_uncordon_ends_a_block_as_cancelled():
    rig = cordoned("ab", NEVER)
    rig.wait(50)
    rig.uncordon()
    rig.wait(5)
    assert [(item.outcome, item.seconds) for item in rig.told(DrainUnblocked)] == [
        ("cancelled", 50)
    ]
    assert recorded(rig) == [("web", 50)]


@pytest.mark.parametrize("spec", [None, ONE_AT_A_TIME])
def test_karpenter_leaves_a_critical_pod_until_last_and_never_evicts_an_annotated_one(spec):
    rig = Rig()
    rig.deploy("dns", "ab", spec, pod_fields={"priority_class": "system-cluster-critical"})
    rig.deploy("web", "aab")
    rig.change("web-0", holds_karpenter_for=math.inf)
    rig.cordon(**KARPENTER)
    rig.move("web-1")
    rig.wait(1000)
    assert [(found.code, found.pods) for found in rig.blocked()] == [
        (Code.DO_NOT_DISRUPT, ("web-0",))
    ]
    rig.move("web-0")
    rig.wait(1000)
    assert (rig.times_of(DrainBlocked)[-1], rig.blocked()[-1].pods) == (1120, ("dns-0",))


def test_the_annotation_is_no_block_under_a_plain_cordon():
    rig = cordoned("ab")
    rig.change("web-0", holds_karpenter_for=math.inf)
    rig.wait(1000)
    assert rig.blocked() == []


@pytest.mark.parametrize("is_surges_own", [True, False])
def test_the_annotation_that_surge_set_is_no_block(is_surges_own):
    origin = {"hash": "1", "owner": "web-1", "ownerUid": "u", "replicas": 1, "deadline": ""}
    annotations = {
        surge.DO_NOT_DISRUPT: "1h",
        surge.DETACHED: json.dumps(origin | {"holdsKarpenter": is_surges_own}),
    }
    metadata = {"namespace": "ns", "name": "web-0", "uid": "u", "annotations": annotations}
    document = {"metadata": metadata, "spec": {"nodeName": "a"}, "status": {"phase": "Running"}}
    _, _, annotated = codecs.PODS.decode(json.dumps(document).encode())
    rig = Rig()
    rig.put(annotated)
    rig.cordon(**KARPENTER)
    rig.wait(200)
    codes = [finding.code for finding in rig.blocked()]
    assert codes == ([] if is_surges_own else [Code.DO_NOT_DISRUPT])
