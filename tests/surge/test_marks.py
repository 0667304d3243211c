import msgspec
import pytest

from pdbctl.model.objects import Node, Owner, Pod
from pdbctl.model.surge import Detachment
from pdbctl.model.taints import Taint
from pdbctl.model.values import format_time
from pdbctl.surge import marks, owners
from tests.world import NOW, World, deployment

POD = Pod("ns", "pod", {"pod-template-hash": "1"}, Owner("apps/v1", "ReplicaSet", "web-1", "uid"))


def test_the_stored_record_keeps_its_format():
    stored = (
        b'{"hash":"h","owner":"o","ownerUid":"u","replicas":1,"deadline":"d","started":"s",'
        b'"failed":true,"quota":true,"extended":true,"holdsKarpenter":true}'
    )
    assert msgspec.json.encode(Detachment("h", "o", "u", 1, "d", "s", *[True] * 4)) == stored


@pytest.mark.parametrize("length", [3, 46, 47, 50, 57, 58, 59, 200])
def test_a_pod_is_traced_to_its_deployment_however_its_name_was_cut(length):
    name = ("my-app-" * 30)[: length - 1] + "x"
    pod = f"{name}-5d59d67564-"[:58] + "abcde"
    world = World(deployment(name, match={"app": "a"}), deployment("my"))
    assert name in [each.key.name for each in owners.by_pod_name(world.view, "ns", pod)]


@pytest.mark.parametrize(
    ("node", "seconds"),
    [
        ({"labels": {"karpenter.sh/capacity-type": "spot"}}, 90),
        ({"labels": {"karpenter.sh/capacity-type": "on-demand"}}, 600),
        ({"labels": {"eks.amazonaws.com/capacityType": "SPOT"}}, 90),
        ({"labels": {"cloud.google.com/gke-spot": "true"}}, 90),
        ({"labels": {"cloud.google.com/gke-preemptible": "true"}}, 90),
        ({"labels": {"kubernetes.azure.com/scalesetpriority": "spot"}}, 90),
        ({"taints": (Taint("aws-node-termination-handler/spot-itn"),)}, 90),
    ],
)
def test_each_platforms_mark_of_a_spot_node_shortens_the_deadline(node, seconds):
    web = deployment()
    policy = World(web, annotations={"pdbctl/surge-timeout": "10m"}).view.policy_of(web)
    record = marks.detached(POD, web, policy, Node("node", **node), NOW).record
    assert record.deadline == format_time(NOW + seconds)
