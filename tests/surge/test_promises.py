"""Surge's promises, under any order of events. A leader that is down is one that takes no step."""

import random
from collections import Counter

import pytest
from msgspec.structs import replace

from pdbctl.drain.outcome import Surges
from pdbctl.policy.scope import Scope
from tests.surge.cluster import HASH, TIMEOUT, Cluster

WEIGHTS = {
    "evict": 8,
    "lead": 6,
    "kubernetes": 6,
    "wait": 4,
    "race": 4,
    "schedule": 2,
    "start": 2,
    "no node": 2,
    "cordon": 2,
    "release": 2,
    "refuse evictions": 1,
    "roll back": 0.5,
    "crash": 0.5,
    "scale": 0.5,
    "pause": 0.5,
    "quota": 0.5,
    "settings": 0.3,
    "clean up": 0.3,
    "delete": 0.15,
}
SETTINGS = [
    {"has_webhook": True},
    {"has_webhook": False},
    {"has_webhook": True, "managed": Scope(excluded=("ns",))},
]


def why_a_rollout_must_end(cluster, pod):
    """The manual's rule, from the model's own state and with none of the product's code."""
    template = pod.detachment.owner_uid
    if cluster.web is None or template == cluster.template:
        return None
    if sum(own.ready for own in cluster.of_replica_set(template)) < cluster.wanted[template]:
        return None
    available = sum(replica.ready for replica in cluster.replicas)
    if available >= min(cluster.web.replicas, pod.detachment.replicas):
        return "replaced"
    if cluster.recreates:
        return "recreated"
    if available < cluster.web.replicas - cluster.max_unavailable:
        return None
    if any(new.unschedulable and new.labels[HASH] != template for new in cluster.replicas):
        return "no node"
    if cluster.template in cluster.refused:
        return "no quota"
    return None


def take_a_step(cluster, step, pod, seen):
    """Where the rule applies, the pod ends. Anywhere else, no step costs a pod that serves."""
    cluster.reconcile()
    why = why_a_rollout_must_end(cluster, pod)
    needed = min(len(cluster.ready), pod.detachment.replicas)
    step(pod)
    cluster.reconcile()
    wanted = cluster.web.replicas if cluster.web else 0
    if why:
        assert pod.name not in [left.name for left in cluster.detached], why
        seen[why] += 1
    if why == "recreated":
        wanted = 0
    elif why in ("no node", "no quota"):
        wanted -= cluster.max_unavailable
    assert len(cluster.ready) >= min(needed, wanted)


def evict(cluster, pod):
    record = pod.detachment if pod.is_detached else None
    outcome = cluster.evict(pod)
    is_held = isinstance(outcome, Surges) and outcome.under_way is not None
    if record and pod.ready and cluster.web and cluster.settings == SETTINGS[0]:
        assert is_held == (not record.failed and cluster.now < record.ends_at)


def one_event(cluster, dice, seen):
    pod = dice.choice([*cluster.pods.values(), None])
    (event,) = dice.choices(list(WEIGHTS), list(WEIGHTS.values()))
    if event == "evict" and pod:
        evict(cluster, pod)
    elif event in ("lead", "clean up"):
        step = cluster.lead if event == "lead" else cluster.clean_up
        for detached in cluster.detached:
            take_a_step(cluster, step, detached, seen)
    elif event == "race" and pod and pod.ready and not pod.is_detached and cluster.web:
        if cluster.detached and cluster.web.replicas > 1:
            cluster.detach(pod)  # by a replica of pdbctl that has not yet seen the first
            seen["raced"] += 1
    elif event == "kubernetes":
        cluster.reconcile()
    elif event == "wait":
        cluster.now += dice.choice([1, 31, TIMEOUT])
    elif event == "schedule" and pod:
        cluster.schedule(pod)
    elif event == "start" and pod:
        cluster.start(cluster.schedule(pod))
    elif event == "no node":
        for waiting in cluster.replicas:
            cluster.find_no_node_for(waiting)
    elif event == "cordon":
        cluster.is_draining = dice.random() < 0.7
    elif event == "crash" and pod:
        cluster.put(replace(pod, ready=False))
    elif event == "release":
        cluster.release(max_unavailable=dice.choice([0, 1]), recreates=dice.random() < 0.15)
    elif event == "roll back":
        cluster.roll_back(dice.choice(list(cluster.revisions)))
    elif event == "refuse evictions":
        cluster.refuses_evictions = not cluster.refuses_evictions
    elif event == "settings":
        cluster.settings = dice.choice(SETTINGS)
    elif event == "scale" and cluster.web:
        cluster.web = replace(cluster.web, replicas=dice.randrange(4))
    elif event == "pause":
        cluster.is_paused = not cluster.is_paused
    elif event == "quota":
        cluster.has_quota = not cluster.has_quota
    elif event == "delete":
        cluster.delete(orphan=dice.random() < 0.5)
    for marked in cluster.pods.values():
        if record := marked.detachment:
            seen.update(name for name in ("failed", "quota", "extended") if getattr(record, name))


def settle(cluster, ending, seen):
    pods_start = ending in ("the replacements start", "released while evictions are refused")
    cluster.is_draining = pods_start
    cluster.refuses_evictions = ending == "released while evictions are refused"
    if cluster.refuses_evictions:
        cluster.is_paused = False
        cluster.release(max_unavailable=0, recreates=False)
    if pods_start:
        cluster.has_quota = False
    step = cluster.clean_up if ending == "uninstalled" else cluster.lead
    for _ in range(6):
        cluster.reconcile()
        if pods_start:
            cluster.start_all()
        for pod in cluster.detached:
            take_a_step(cluster, step, pod, seen)
        cluster.now += TIMEOUT


@pytest.mark.parametrize(
    ("ending", "leaves_none"),
    [
        ("the replacements start", True),
        ("released while evictions are refused", True),
        ("cancelled", False),
        ("uninstalled", False),
    ],
)
def test_a_detached_pod_ends_by_the_rule_and_never_sooner(ending, leaves_none):
    seen = Counter()
    for seed in range(500):
        dice = random.Random(f"{ending} {seed}")
        cluster = Cluster(dice.choice([1, 1, 3]))
        for _ in range(dice.randrange(10, 80)):
            one_event(cluster, dice, seen)
        seen["left to settle"] += bool(cluster.detached)
        settle(cluster, ending, seen)
        for pod in cluster.detached:
            # The one exception: its ReplicaSet would delete it, and nothing could take its place.
            assert not leaves_none, seed
            template = pod.detachment.owner_uid
            own = cluster.of_replica_set(template)
            assert sum(replica.ready for replica in own) >= cluster.wanted[template], seed
            assert sum(replica.ready for replica in cluster.replicas) < cluster.web.replicas, seed
    common = ("failed", "quota", "extended", "left to settle")
    assert min(seen[state] for state in common) > 20, seen
    rare = ("raced", "replaced", "recreated", "no node", "no quota")
    assert min(seen[state] for state in rare) > 2, seen
