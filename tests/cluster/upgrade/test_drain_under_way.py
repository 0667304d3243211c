"""An upgrade in the middle of a drain: the new controller carries on where the old one stopped."""

import json
import time
from pathlib import Path

import pytest
import yaml

from pdbctl.model.values import format_time
from tests.cluster.helpers import uid
from tests.cluster.history.conftest import Night
from tests.sandbox.control_plane import free_port
from tests.sandbox.darkness import Darkness
from tests.sandbox.waiting import until
from tests.sandbox.webhook import surge_flags

FOLDERS = sorted(Path(__file__).parent.glob("*/drain"))
EVER = "--since=36500d"


def read(path, replacements):
    text = path.read_text()
    for old, new in replacements.items():
        text = text.replace(old, new)
    return list(yaml.safe_load_all(text))


def drain_in(config_map):
    (drain,) = json.loads(config_map["data"]["drains.json"])["drains"]
    return drain


def restore_the_detached_pod(space, folder):
    """Gives cart's pod the stored marks. Only the UIDs and the hash are this cluster's."""
    (stored,) = read(folder / "pod.yaml", {})
    record = json.loads(stored["metadata"]["annotations"]["pdbctl/detached"])
    (name,) = space.pods("cart")
    live = space.get("Pod", name)["metadata"]
    replacements = {
        record["hash"]: live["labels"]["pod-template-hash"],
        record["ownerUid"]: live["ownerReferences"][0]["uid"],
        stored["metadata"]["ownerReferences"][0]["uid"]: uid(space.get("Deployment", "cart")),
    }
    (pod,) = read(folder / "pod.yaml", replacements)
    space.patch("Pod", name, {"metadata": pod["metadata"] | {"name": name}})


def restore(night, folder):
    """Returns the drain as it is stored. Only its names, UID and versions are this cluster's."""
    space = night.space
    then = drain_in(*read(folder / "record.yaml", {}))
    renamed = {then["dark"][0]["namespace"]: space.name}  # a node is named after its namespace
    night.start_on(night.node, *read(folder / "workloads.yaml", renamed))
    night.cordon(*night.nodes)
    restore_the_detached_pod(space, folder)
    night.api.really_evict(space.name, *space.pods("admin"))
    until(lambda: len(space.list("Pod", fieldSelector="status.phase=Pending")) == 2)
    until(lambda: len(space.list("Pod")) == 4)
    version = max(int(pod["metadata"]["resourceVersion"]) for pod in space.list("Pod"))
    replacements = renamed | {then["node_uid"]: uid(night.api.get("Node", None, night.node))}
    for part in (then, *then["dark"]):
        replacements[f'_version":{part["resource_version"]}'] = f'_version": {version}'
    return drain_in(space.create(*read(folder / "record.yaml", replacements)))


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.parent.name)
def test_the_drain_the_outage_and_the_surge_are_taken_to_their_ends(
    plane, space, start, cli, folder
):
    with Night(plane, space, start, cli) as night:
        stored = restore(night, folder)
        upgraded_at = time.time()
        darkness = Darkness(plane.api, space.name)
        controller = night.run(*surge_flags(plane, free_port()), "--no-surge")
        until(lambda: controller.metric("pdbctl_dark_workloads") == 1)
        (draining,) = night.drains("-o", "json", EVER).json["draining"]
        assert draining["node"] == night.node
        assert draining["pods_moved"] == stored["pods_moved"]

        night.uncordon(night.nodes[1])
        until(lambda: not space.detached())
        space.delete("Pod", *space.pods("held"))
        until(lambda: "outcome" in night.stored()["drains"][0])
        until(lambda: "seconds" in night.stored()["drains"][0]["dark"][0])
        (finished,) = night.drains("-o", "json", EVER).json["finished"]

    assert finished["started"] == format_time(stored["started"])
    assert (finished["outcome"], finished["pods_moved"]) == ("drained", 3)
    block = night.stored()["drains"][0]["blocks"][0]
    assert (block["pdb"], block["code"]) == ("held", "NeverAllowsEviction")
    assert block.get("seconds", 0) >= upgraded_at - stored["blocks"][0]["since"]
    outage = finished["dark"][0]
    assert outage["cause"] == stored["dark"][0]["cause"]
    assert outage["started"] == format_time(stored["dark"][0]["started"])
    assert "cart" not in [name for _, name in darkness.seconds()]
    assert not controller.logs("drain_started")
    assert not controller.logs("drain_history_unavailable")
