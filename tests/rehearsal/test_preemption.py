"""Preemption in a rehearsal, and which pods it takes."""

import pytest

from pdbctl.model.values import format_time
from tests.dumps import CREATED, Dump

URGENT = {"priority": 1000}
SCALE_DOWN = ("--node=a1", "--remove")


def web_to_move():
    """Its one pod needs 2 CPU on another node."""
    return Dump("a1").app("web", ["a1"], cpu="2", pod=URGENT).pdb("web")


def victims(done):
    preempted = [outage for outage in done.json["dark"] if "preempted" in outage["message"]]
    return [(outage["certainty"], outage["workload"]) for outage in preempted]


@pytest.mark.parametrize(
    ("pod", "code", "verdict"), [({}, 0, "finishes"), ({"preemptionPolicy": "Never"}, 1, "sticks")]
)
def test_placeholders_give_way_and_nobody_misses_them(briefly, pod, code, verdict):
    dump = Dump("a1", "a2").app("web", ["a1", "a1"], cpu="2", pod=pod).pdb("web")
    done = briefly(dump.placeholder("spare", ["a2", "a2"], cpu="2"), *SCALE_DOWN)
    assert (done.code, done.json["verdict"]) == (code, verdict)
    assert "Deployment/spare" not in done.out


@pytest.mark.parametrize(
    ("priority", "expected"), [(999, [("will", "Deployment/cart")]), (1000, [])]
)
def test_only_a_pod_of_lower_priority_is_a_victim(briefly, priority, expected):
    dump = web_to_move().node("a2", "2").app("cart", ["a2"], "2", pod={"priority": priority})
    assert victims(briefly(dump, *SCALE_DOWN)) == expected


def test_nothing_is_preempted_while_a_node_fits(briefly):
    dump = web_to_move().node("a2", "2").node("a3", "2").app("cart", ["a2"], "2")
    assert victims(briefly(dump, *SCALE_DOWN)) == []


def test_neither_a_pdb_nor_surge_stops_it(briefly):
    dump = web_to_move().node("a2", "2")
    dump.app("cart", ["a2"], "2", annotations={"pdbctl/surge": "true"}).pdb("cart", minAvailable=1)
    done = briefly(dump, *SCALE_DOWN)
    assert victims(done) == [("will", "Deployment/cart")]
    assert ("Deployment/cart", True) in done.of("dark", "workload", "stranded")


@pytest.mark.parametrize("nodes", [("a2", "a2"), ("a2", "a3")], ids=["on one node", "on two"])
@pytest.mark.parametrize(("spared", "taken"), [("cart", "mail"), ("mail", "cart")])
class TestTheChoiceBetweenTwoVictims:
    """Either of the two would make room."""

    def pool(self, nodes, priorities):
        dump = web_to_move()
        for node in sorted(set(nodes)):
            dump.node(node, str(2 * nodes.count(node)))
        for name, node in zip(("cart", "mail"), nodes, strict=True):
            dump.app(name, [node], "2", pod={"priority": priorities.get(name, 0)})
        return dump

    def test_the_lower_priority_goes(self, briefly, nodes, spared, taken):
        dump = self.pool(nodes, {spared: 5})
        assert victims(briefly(dump, *SCALE_DOWN)) == [("will", f"Deployment/{taken}")]

    def test_a_pdb_outweighs_priority(self, briefly, nodes, spared, taken):
        dump = self.pool(nodes, {taken: 5}).pdb(spared, minAvailable=1)
        dark = briefly(dump, *SCALE_DOWN).json["dark"]
        taken_for_web = [
            outage["workload"] for outage in dark if "of shop/Deployment/web" in outage["message"]
        ]
        assert taken_for_web == [f"Deployment/{taken}"]

    def test_the_younger_goes(self, briefly, nodes, spared, taken):
        dump = self.pool(nodes, {}).taken_after(9000)
        dump.find("Pod", f"{spared}-0")["status"]["startTime"] = format_time(CREATED)
        dump.find("Pod", f"{taken}-0")["status"]["startTime"] = format_time(CREATED + 600)
        assert victims(briefly(dump, *SCALE_DOWN)) == [("will", f"Deployment/{taken}")]


def test_the_node_with_the_fewest_victims_is_chosen(briefly):
    dump = web_to_move().node("a2", "2").node("a3", "2")
    dump.app("cart", ["a2"]).app("mail", ["a2"]).app("search", ["a3"], "2")
    assert victims(briefly(dump, *SCALE_DOWN)) == [("will", "Deployment/search")]


def test_a_pod_of_low_priority_may_take_the_room_first(rehearse):
    """If worker's replacement is placed before web's is made, web's has to preempt for its room."""
    dump = web_to_move().app("worker", ["a1"], "2", pod={"priority": 5}).pdb("worker")
    dump.node("a2", "2").node("a3", "2").app("cart", ["a3"], "2", pod={"priority": 5})
    outages = rehearse(dump, *SCALE_DOWN).json["dark"]
    (cart,) = (outage for outage in outages if outage["workload"] == "Deployment/cart")
    assert cart["certainty"] == "may"


@pytest.mark.parametrize(("replicas", "expected"), [(1, [["Deployment/cart"]]), (2, [])])
def test_check_names_a_victim_that_goes_dark(check_node, replicas, expected):
    dump = web_to_move().node("a2", "2").node("a3", "2")
    dump.app("cart", ["a2", "a3"][:replicas], "2", namespace="other")
    if replicas == 1:
        dump.app("fixed", ["a3"], "2", pod=URGENT)
    notices = check_node(dump, "a1").json["notices"]
    preempted = [notice for notice in notices if "preempt" in notice["message"]]
    assert [notice["workloads"] for notice in preempted] == expected
    assert all(notice["code"] == "GoesDark" for notice in preempted)


def test_check_names_a_victim_of_an_order_other_than_its_first(check_node):
    dump = web_to_move().app("worker", ["a1"], "2", pod={"priority": 5}).pdb("worker")
    dump.node("a2", "2").node("a3", "2").app("cart", ["a3"], "2")
    dump.find("Pod", "worker-0")["spec"]["preemptionPolicy"] = "Never"
    notices = check_node(dump, "a1").of("notices", "code", "workloads")
    assert ("GoesDark", ["Deployment/cart"]) in notices


def test_the_search_goes_on_until_some_node_breaks_no_pdb(briefly):
    dump = web_to_move()
    for number in range(101):
        name = f"app{number:03}"
        dump.node(f"b{number:03}", "2").app(name, [f"b{number:03}"], "2")
        if number < 100:
            dump.pdb(name, minAvailable=1)
    assert victims(briefly(dump, *SCALE_DOWN)) == [("will", "Deployment/app100")]
