"""A Deployment is converted in full unless only its counts have changed."""

import dataclasses
import json

import pytest

from pdbctl.kube.decoding import codecs
from pdbctl.kube.decoding.statuses import RememberedDeployments
from pdbctl.model.objects import Kind, ObjectKey
from pdbctl.policy.config import Config
from tests.sandbox import objects

PLAIN = codecs.workloads(Kind.DEPLOYMENT, Config(copy_labels=("team",)))
OWNER = {"apiVersion": "v1", "kind": "Operator", "name": "db", "uid": "9", "controller": True}
COUNTS = [
    ("status.readyReplicas", 2),
    ("status.replicas", 4),
    ("status.updatedReplicas", 1),
    ("status.observedGeneration", 1),
]
THE_REST = [
    ("metadata.uid", "another"),
    ("metadata.generation", 3),
    ("metadata.deletionTimestamp", "2026-01-01T00:00:00Z"),
    ("metadata.labels", {"team": "payments"}),
    ("metadata.annotations", {"pdbctl/enabled": "false"}),
    ("metadata.ownerReferences", [OWNER]),
    ("spec.replicas", 1),
    ("spec.paused", True),
    ("spec.strategy", {"type": "Recreate"}),
    ("spec.selector", {"matchLabels": {"app": "other"}}),
    ("spec.template", {"metadata": {"labels": {"app": "web", "track": "canary"}}}),
    ("status.conditions", [{"type": "ReplicaFailure", "status": "True", "message": "quota"}]),
]


def deployment(*changes):
    body = objects.deployment("web", 3, {"app": "web"})
    body["metadata"] |= {"namespace": "shop", "uid": "1", "generation": 2}
    body["metadata"]["resourceVersion"] = str(1 + len(changes))
    body["status"] = dict.fromkeys(("replicas", "readyReplicas", "updatedReplicas"), 3)
    body["status"]["observedGeneration"] = 2
    for path, value in changes:
        part, field = path.split(".")
        body[part][field] = value
    return json.dumps(body).encode()


def remembering(keeps=lambda namespace: True):
    """Also gives a list of what has been converted in full."""
    converted = []

    def convert(source):
        converted.append(source)
        return PLAIN.convert(source)

    return RememberedDeployments(dataclasses.replace(PLAIN, convert=convert), keeps), converted


@pytest.mark.parametrize("change", COUNTS + THE_REST, ids=lambda change: change[0])
def test_each_change_shows_and_only_one_of_counts_is_spared_a_conversion(change):
    remembered, converted = remembering()
    before = deployment()
    after = deployment(change)
    assert PLAIN.decode(before).item != PLAIN.decode(after).item

    for body in (before, after, before):
        assert remembered.codec.decode(body) == PLAIN.decode(body)

    assert len(converted) == (1 if change in COUNTS else 3)


def test_an_unreadable_deployment_gains_no_counts():
    remembered, _ = remembering()
    labels = {f"key-{number}": "value" for number in range(5000)}
    body = deployment(("spec.selector", {"matchLabels": labels}))
    assert remembered.codec.decode(body).item.unreadable

    assert remembered.codec.decode(body) == PLAIN.decode(body)


def test_a_deleted_deployment_is_forgotten():
    remembered, converted = remembering()
    remembered.codec.decode(deployment())

    remembered.forget_if_deleted(ObjectKey("shop", "web"), None)
    remembered.codec.decode(deployment())

    assert len(converted) == 2


@pytest.mark.parametrize(("listed", "conversions"), [("web", 1), ("another", 2)])
def test_a_deployment_that_a_list_lacks_is_forgotten(listed, conversions):
    remembered, converted = remembering()
    remembered.codec.decode(deployment())

    remembered.forget_all_but({ObjectKey("shop", listed)})
    remembered.codec.decode(deployment())

    assert len(converted) == conversions


def test_a_deployment_that_is_not_kept_is_not_remembered():
    remembered, converted = remembering(keeps=lambda namespace: False)

    remembered.codec.decode(deployment())
    remembered.codec.decode(deployment())

    assert len(converted) == 2
