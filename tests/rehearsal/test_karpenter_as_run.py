"""What Karpenter 1.13 was seen to do in a drift, where a NodePool has limits."""

import pytest

from tests.dumps import Dump

POOL = {"karpenter.sh/nodepool": "main"}
ONLY_FULL = [{"cpu": "8"}, {"cpu": "10"}, {"nodes": "2"}]
EXCEEDED = [{"cpu": "7"}, {"nodes": "1"}]


def full_pool(limits):
    """Neither of its two nodes has room for the other's pod."""
    dump = Dump().node("a1", labels=POOL).node("a2", labels=POOL)
    node_pool = {
        "apiVersion": "karpenter.sh/v1",
        "kind": "NodePool",
        "metadata": {"name": "main"},
        "spec": {"limits": limits},
        "status": {"resources": {"cpu": "8", "nodes": "2"}},
    }
    dump.items.append(node_pool)
    return dump.app("web", ["a1", "a2"], cpu="3").pdb("web")


@pytest.mark.parametrize("limits", ONLY_FULL, ids=str)
def test_a_pool_with_no_room_under_its_limits_is_still_replaced(briefly, check_node, limits):
    dump = full_pool(limits)
    assert briefly(dump).json["verdict"] == "finishes"
    assert ("Pinned",) not in check_node(dump, "a1").of("findings", "code")


@pytest.mark.parametrize("limits", EXCEEDED, ids=str)
def test_a_pool_over_its_limits_is_pinned(briefly, check_node, limits):
    dump = full_pool(limits)
    assert briefly(dump).of("stuck", "code", "then") == [("Pinned", "skipped")]
    assert ("Pinned", "permanent") in check_node(dump, "a1").of("findings", "code", "severity")


def test_a_pool_over_its_limits_moves_its_pods_to_room_elsewhere(briefly, check_node):
    dump = full_pool({"cpu": "7"}).node("a3", cpu="8")
    assert briefly(dump, "-l", "karpenter.sh/nodepool").json["verdict"] == "finishes"
    assert ("Pinned",) not in check_node(dump, "a1").of("findings", "code")


def test_a_full_pool_adds_no_node_for_the_pods_of_another(check_node):
    dump = full_pool({"cpu": "8"}).node("a3").app("db", ["a3"], cpu="3").pdb("db")
    assert ("NowhereToGo",) in check_node(dump, "a3").of("findings", "code")


@pytest.mark.parametrize(("limit", "verdict"), [("4", "sticks"), ("8", "finishes")])
def test_an_empty_node_frees_the_others_only_if_its_going_meets_the_limits(briefly, limit, verdict):
    dump = full_pool({"cpu": limit}).node("a3", cpu="1", labels=POOL)
    dump.find("NodePool", "main")["status"]["resources"] = {"cpu": "9", "nodes": "3"}
    assert briefly(dump).json["verdict"] == verdict
