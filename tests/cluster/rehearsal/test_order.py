"""Under OrderedReady, a StatefulSet makes no pod while a lower one is unready."""

from tests.cluster.rehearsal.helpers import (
    assert_finishes,
    checked,
    crash,
    protect,
    stateful_set,
    stuck_in,
)
from tests.sandbox.waiting import until

# Kubernetes may count a StatefulSet's pod as evicted for two minutes after it is back.
UNTIL_IT_IS_RECOUNTED = 150


def start_with_pod_0_unready(pool, name, policy):
    """Pods 1 and 2 are on the first node, and the PDB can spare one of them."""
    space = pool.space
    pool.start_on(pool.nodes[1], stateful_set(pool, name, policy))
    with pool.placing_on(pool.node):
        space.scale(name, 3, "StatefulSet")
        space.wait_until_quiet()
    crash(space, f"{name}-0")
    protect(space, name, maxUnavailable=2)


def evict_from_first_node(pool):
    """Gives the names of the pods that were there."""
    pods = pool.space.list("Pod", fieldSelector=f"spec.nodeName={pool.node}")
    for pod in pods:
        meta = pod["metadata"]
        pool.api.really_evict(pool.space.name, meta["name"], preconditions={"uid": meta["uid"]})
    return [pod["metadata"]["name"] for pod in pods]


def test_an_ordered_set_sticks_until_pod_0_is_ready_and_a_parallel_one_moves(
    space, pool, forecast, cli
):
    start_with_pod_0_unready(pool, "parallel", "Parallel")
    assert_finishes(forecast(pool.node, expect=0))
    start_with_pod_0_unready(pool, "ordered", "OrderedReady")
    report = forecast(pool.node, expect=1)
    assert stuck_in(report) == {"ordered": ("will", "NotReplaced")}
    assert "Get pod/ordered-0 ready" in report["advice"]
    assert checked(cli, pool.node, "NotReplaced") == {"ordered"}

    # The parallel set replaces two pods in turn, which gives the other time enough for one.
    pool.cordon(pool.node)
    until(lambda: evict_from_first_node(pool) == ["ordered-2"], timeout=UNTIL_IT_IS_RECOUNTED)
    until(lambda: space.pdbs()["parallel"]["status"]["currentHealthy"] == 2)
    assert space.evictions("ordered-2") == {"ordered-2": 429}
    assert space.pods("ordered") == ["ordered-0", "ordered-2"]

    space.set_state("ordered-0", "ready")
    until(lambda: evict_from_first_node(pool) == [], timeout=UNTIL_IT_IS_RECOUNTED)
