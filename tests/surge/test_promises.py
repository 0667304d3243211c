"""Surge's promises, under any order of events. A leader that is down is one that takes no step."""

import random
from collections import Counter
from contextlib import contextmanager

import pytest
from msgspec.structs import replace

from pdbctl.drain.outcome import Surges
from tests.surge.cluster import TIMEOUT, Cluster


@contextmanager
def takes_no_serving_pod(cluster):
    """Counted once the ReplicaSets have acted, since putting a pod back may delete one."""
    cluster.reconcile()
    serving = len(cluster.ready)
    asked = [each.detachment.replicas for each in cluster.detached]
    yield
    cluster.reconcile()
    wanted = cluster.web.replicas if cluster.web else 0
    assert len(cluster.ready) >= min(serving, wanted, *asked)


def one_event(cluster, dice, seen):
    pod = dice.choice([*cluster.pods.values(), None])
    events = {"evict": 8, "lead": 6, "kubernetes": 6, "wait": 4, "schedule": 2, "start": 2}
    events |= {"cordon": 2, "crash": 0.5, "release": 1, "scale": 0.5, "pause": 0.5, "quota": 0.5}
    events |= {"delete": 0.15, "clean up": 0.3, "race": 4}
    (event,) = dice.choices(list(events), list(events.values()))
    if event == "evict" and pod:
        record = pod.detachment if pod.is_detached else None
        outcome = cluster.evict(pod)
        is_held = isinstance(outcome, Surges) and outcome.under_way
        if record and pod.ready and cluster.web:
            assert bool(is_held) == (not record.failed and cluster.now < record.ends_at)
    elif event in ("lead", "clean up"):
        for each in cluster.detached:
            with takes_no_serving_pod(cluster):
                (cluster.lead if event == "lead" else cluster.clean_up)(cluster.pods[each.name])
    elif event == "race" and pod and pod.ready and not pod.is_detached and cluster.web:
        if cluster.detached and cluster.web.replicas > 1:
            cluster.detach(pod)  # by a replica of pdbctl that has not yet seen the first
            seen["raced"] += 1
    elif event == "kubernetes":
        cluster.reconcile()
    elif event == "wait":
        cluster.now += dice.choice([1, 31, TIMEOUT])
    elif event in ("schedule", "start") and pod:
        placed = cluster.schedule(pod)
        if event == "start":
            cluster.start(placed)
    elif event == "cordon":
        cluster.is_draining = dice.random() < 0.7
    elif event == "crash" and pod:
        cluster.put(replace(pod, ready=False))
    elif event == "release":
        cluster.release(stops_first=dice.random() < 0.3)
    elif event == "scale" and cluster.web:
        cluster.web = replace(cluster.web, replicas=dice.randrange(4))
    elif event == "pause":
        cluster.is_paused = not cluster.is_paused
    elif event == "quota":
        cluster.has_quota = not cluster.has_quota
    elif event == "delete":
        cluster.delete(orphan=dice.random() < 0.5)
    for each in filter(None, (it.detachment for it in cluster.pods.values())):
        seen.update(name for name in ("failed", "quota", "extended") if getattr(each, name))


def settle(cluster, ending):
    cluster.is_draining = ending == "the replacements start"
    for _ in range(6):
        cluster.has_quota &= ending != "the replacements start"
        cluster.reconcile()
        if ending == "the replacements start":
            cluster.start_all()
        for each in cluster.detached:
            with takes_no_serving_pod(cluster):
                (cluster.clean_up if ending == "uninstalled" else cluster.lead)(each)
        cluster.now += TIMEOUT


@pytest.mark.parametrize("ending", ["the replacements start", "cancelled", "uninstalled"])
def test_no_detached_pod_is_left_and_none_is_removed_too_soon(ending):
    seen = Counter()
    for seed in range(400):
        dice = random.Random(f"{ending} {seed}")
        cluster = Cluster(dice.choice([1, 1, 3]))
        for _ in range(dice.randrange(10, 80)):
            one_event(cluster, dice, seen)
        seen["left to settle"] += bool(cluster.detached)
        settle(cluster, ending)
        for each in cluster.detached:
            # The one exception: its ReplicaSet would delete it, and nothing could take its place.
            assert ending != "the replacements start", seed
            template = each.detachment.owner_uid
            assert (
                sum(it.ready for it in cluster.of_replica_set(template)) >= cluster.wanted[template]
            )
            assert sum(not it.is_detached for it in cluster.ready) < cluster.web.replicas, seed
    assert min(seen[each] for each in ("failed", "quota", "extended", "left to settle")) > 20, seen
    assert seen["raced"] > 5, seen
