"""A surge that a quota defeats is told as that, and is tried again."""

from tests.sandbox.objects import manifest, pdb, selector
from tests.sandbox.process import pdbctl
from tests.sandbox.waiting import until

WORDS = "exceeded quota: full"


def limit_pods(space, count):
    hard = {"hard": {"pods": str(count)}}
    if space.get("ResourceQuota", "full"):
        space.patch("ResourceQuota", "full", {"spec": hard})
    else:
        space.create(manifest("ResourceQuota", "full", hard))
    until(lambda: space.get("ResourceQuota", "full")["status"].get("hard") == hard["hard"])


def test_the_quota_is_named_everywhere_and_the_next_drain_ends(plane, shop, space):
    def run(*arguments):
        flags = ["--surge", "--webhook-address=:1", "--settings-from="]
        done = pdbctl(plane.folder, *arguments, *flags, f"--kubeconfig={plane.kubeconfig}")
        return " ".join(done.stdout.split())

    needs_both = pdb("theirs", selector({"app": "web"}), minAvailable=2)
    pod = shop.open(replicas=2, others=[needs_both])
    limit_pods(space, 2)
    node = shop.node_of(pod)
    with shop.draining(node):
        blocked = shop.controller.wait_for("drain_blocked", node=node, timeout=90)
    told = {
        "drain_blocked": f"{blocked['message']} {blocked['fix']}",
        "check": run("check", "-n", space.name),
        "check --node": run("check", "--node", node),
        "drains": run("drains"),
        "rehearse": run("rehearse", "--node", node),
        "plan": run("plan", "deploy/web", "-n", space.name),
    }
    for command, text in told.items():
        assert WORDS in text, command
        assert "reaching pdbctl's webhook" not in text, command

    limit_pods(space, 3)
    shop.uncordon(node)
    shop.drain(node)
    assert pod not in space.pods()
    assert shop.darkness.fewest[space.name, "web"] == 2


def test_within_one_drain_the_block_stays_told_until_the_quota_is_raised(shop, space):
    needs_it = pdb("theirs", selector({"app": "web"}), minAvailable=1)
    pod = shop.open("--drain-patience=1s", "--surge-timeout=3s", others=[needs_it])
    limit_pods(space, 1)
    shop.cordon(shop.node_of(pod))
    until(lambda: shop.evict(pod) and len(shop.controller.logs("surge_failed")) >= 3, every=0.3)
    assert WORDS in shop.controller.wait_for("drain_blocked")["message"]
    assert shop.controller.logs("drain_unblocked") == []
    limit_pods(space, 2)
    shop.evict_until_gone(pod)
    assert shop.went_dark() == []
