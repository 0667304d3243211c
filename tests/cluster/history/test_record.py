"""The record's ConfigMap, and what `pdbctl drains` makes of it."""

import json
import signal
import subprocess
import threading
import time
from itertools import pairwise

import pytest

from tests.cluster.helpers import protected_web
from tests.cluster.history.conftest import RECORD
from tests.sandbox.control_plane import clean_environment
from tests.sandbox.objects import manifest, pdb, pod, selector
from tests.sandbox.process import PDBCTL, heed_ctrl_c
from tests.sandbox.proxy import Reply
from tests.sandbox.waiting import until


def a_drain(night, controller):
    count = len(controller.logs("drain_finished"))
    night.space.create(pod("bare", {}, nodeName=night.node))
    night.cordon(night.node)
    # Otherwise the news of the uncordon may overtake that of the pod's creation.
    controller.wait_for("drain_started", count=count + 1)
    night.space.delete("Pod", "bare", gracePeriodSeconds=0)
    night.uncordon(night.node)
    assert controller.wait_for("drain_finished", count=count + 1)["outcome"] == "drained"


def put_record(space, text):
    return space.create(manifest("ConfigMap", RECORD) | {"data": {"drains.json": text, "own": "x"}})


def test_it_is_written_at_most_once_in_two_seconds_and_comes_back_if_deleted(
    space, night, proxy, settle
):
    controller = night.run()
    settle(controller)
    assert not proxy.seen(("create", "update"), "configmaps")
    for _ in range(5):
        a_drain(night, controller)
    night.wait_until_recorded(5)
    space.delete("ConfigMap", RECORD)
    a_drain(night, controller)
    night.wait_until_recorded(6)
    writes = [request.at for request in proxy.seen(("create", "update"), "configmaps")]
    assert min(later - earlier for earlier, later in pairwise(writes)) >= 2
    before = len(proxy.seen(("get", "update"), "configmaps")), len(proxy.seen("watch", "pods"))
    settle(controller)
    assert controller.stop() == 0
    assert (
        len(proxy.seen(("get", "update"), "configmaps")),
        len(proxy.seen("watch", "pods")),
    ) == before
    assert not controller.warnings()


@pytest.mark.parametrize("trouble", ["corrupt", "later", "forbidden", "full"])
def test_a_bad_record_costs_one_warning(space, night, proxy, trouble):
    texts = {"corrupt": '{"version": 1, "drains": [{', "later": '{"version": 2, "drains": 3}'}
    before = put_record(space, texts.get(trouble, '{"version": 1, "drains": []}'))
    if trouble == "forbidden":
        proxy.on(("get", "create", "update"), "configmaps", Reply(403, "Forbidden"))
    elif trouble == "full":
        before = space.patch("ConfigMap", RECORD, {"data": {"own": "x" * (2**20 - 50)}})
    said = night.drains().stderr
    assert ("only the present is shown" in said) == (trouble != "full")
    controller = night.run()
    for _ in range(2):
        a_drain(night, controller)
    protected_web(space)
    assert controller.stop() == 0
    assert [line["event"] for line in controller.warnings()] == ["drain_history_unavailable"]
    if trouble == "corrupt":
        assert len(night.stored()["drains"]) == 2
        data = space.get("ConfigMap", RECORD)["data"]
        assert (data["own"], data["drains.corrupt"]) == ("x", texts["corrupt"])
        assert controller.warnings()[0]["error"].endswith("to the key drains.corrupt")
    else:
        assert space.get("ConfigMap", RECORD) == before


def test_each_corrupt_record_is_kept_and_one_with_no_room_stays_where_it_is(space, night):
    large = "é" * 300_000  # 600 KB, which is more than a record may be
    put_record(space, large)
    controller = night.run()
    a_drain(night, controller)
    until(lambda: "drains.corrupt" in space.get("ConfigMap", RECORD)["data"])
    space.patch("ConfigMap", RECORD, {"data": {"drains.json": "second"}})
    a_drain(night, controller)
    until(lambda: "drains.corrupt.2" in space.get("ConfigMap", RECORD)["data"])
    night.wait_until_recorded(2)
    data = space.get("ConfigMap", RECORD)["data"]
    assert (data["drains.corrupt"], data["drains.corrupt.2"]) == (large, "second")
    assert "drains.corrupt, drains.corrupt.2" in " ".join(night.drains().stderr.split())

    all_the_room = "x" * (2**20 - len(large.encode()) - 20)
    full = space.patch("ConfigMap", RECORD, {"data": {"drains.json": all_the_room}})
    a_drain(night, controller)
    assert controller.stop() == 0
    assert space.get("ConfigMap", RECORD) == full
    assert "save a copy of the ConfigMap" in controller.warnings()[-1]["error"]


def test_a_later_version_that_appears_meanwhile_is_not_overwritten(space, night):
    controller = night.run()
    a_drain(night, controller)
    night.wait_until_recorded(1)
    later = space.patch("ConfigMap", RECORD, {"data": {"drains.json": '{"version": 2}'}})
    a_drain(night, controller)
    assert controller.stop() == 0
    assert "version 2" in controller.wait_for("drain_history_unavailable")["error"]
    assert space.get("ConfigMap", RECORD) == later


def test_a_drain_that_ends_during_a_write_is_written_at_the_shutdown(space, night, proxy):
    is_free = threading.Event()
    controller = night.run()

    def hold(_request):
        is_free.wait(30)

    proxy.on("create", "configmaps", hold)
    a_drain(night, controller)
    until(lambda: proxy.seen("create", "configmaps"))
    a_drain(night, controller)
    controller.process.terminate()
    controller.wait_for("stopping")
    is_free.set()
    assert controller.process.wait(30) == 0
    assert [drain["outcome"] for drain in night.stored()["drains"]] == ["drained"] * 2


@pytest.mark.parametrize("flag", ["--drain-history=", "--dry-run"])
def test_it_can_be_done_without(night, proxy, flag):
    controller = night.run(flag)
    a_drain(night, controller)
    assert controller.stop() == 0
    assert not proxy.seen(("get", "create", "update"), "configmaps")


def test_the_chart_grants_the_record_and_its_readers_find_it(
    plane, space, release, night, start_as_installed, cli
):
    """`release` comes before `night`, so that the controller ends before its permissions do."""
    release.name = "ops-pdbctl"
    release.install(
        settingsReaders=["system:authenticated"], settings={"lease_namespace": space.name}
    )
    controller = start_as_installed()
    controller.wait_for("leadership_acquired")
    controller.wait_for("cache_synced", kind="Node")
    a_drain(night, controller)
    source = f"--settings-from={release.namespace}/ops-pdbctl"
    until(lambda: cli("drains", "-o", "json", source, namespace=None).json["finished"])
    assert not controller.warnings()
    for verb, answer in (("get", "yes"), ("update", "no")):
        asked = ("auth", "can-i", verb, "configmap/ops-pdbctl-drains", "--as=anyone")
        assert night.kubectl(*asked, check=False).stdout.strip() == answer


def test_since_chooses_the_drains_that_are_shown(space, night):
    def ended(hours_ago):
        started = time.time() - hours_ago * 3600
        return {"node": f"n{hours_ago}", "node_uid": "u", "started": started, "outcome": "drained"}

    def shown(*flags):
        return [drain["node"] for drain in night.drains("-o", "json", *flags).json["finished"]]

    put_record(space, json.dumps({"version": 1, "drains": [ended(30), ended(20), ended(1)]}))
    assert shown() == ["n20", "n1"]
    assert shown("--since=2h") == ["n1"]
    assert shown("--since=7d") == ["n30", "n20", "n1"]


def test_the_present_names_what_each_pod_waits_for(plane, space, night):
    night.start_on(
        night.node, *(night.app(name, start_up=0) for name in ("free", "held", "skipped"))
    )
    space.start(pdb("held", selector({"app": "held"}), minAvailable=1))
    assert night.report()["draining"] == []
    night.cordon(night.node)

    def codes():
        (node,) = night.report()["draining"]
        return node, {pod["name"].split("-")[0]: pod["code"] for pod in node["pods"]}

    node, found = codes()
    assert (node["node"], node["seconds"]) == (night.node, None)
    assert found == {"free": None, "held": "NeverAllowsEviction", "skipped": None}

    controller = night.run("--drain-patience=1s")
    controller.wait_for("drain_blocked")
    command = [
        PDBCTL,
        "drains",
        "--watch",
        f"--kubeconfig={plane.kubeconfig}",
        f"--lease-namespace={space.name}",
    ]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    options["preexec_fn"] = heed_ctrl_c
    with subprocess.Popen(command, env=clean_environment(plane.folder), **options) as watch:
        try:
            assert any("[....................] 0 moved, 3 left" in line for line in watch.stdout)
            plane.api.really_evict(space.name, *space.pods("free"))
            assert any("[######..............] 1 moved, 2 left" in line for line in watch.stdout)
            until(lambda: codes()[1] == {"held": "NeverAllowsEviction", "skipped": "NotEvicted"})
            night.uncordon(night.node)
            assert any("  cancelled  " in line for line in watch.stdout)
            watch.send_signal(signal.SIGINT)
            assert watch.wait(30) == 0
        finally:
            watch.kill()
    assert json.dumps(night.report()["finished"][0]["blocks"]).count("NeverAllowsEviction") == 1


def test_it_finds_the_record_of_a_controller_that_ran_from_the_same_kubeconfig(
    plane, space, night, start, cli
):
    kubeconfig = plane.write_kubeconfig()
    content = json.loads(kubeconfig.read_text())
    content["contexts"][0]["context"]["namespace"] = space.name
    kubeconfig.write_text(json.dumps(content))
    night.start_on(night.node, night.app())
    start(kubeconfig=kubeconfig).wait_until_following()
    night.drain(night.node)
    night.wait_until_recorded(1)
    done = cli("drains", "-o", "json", kubeconfig=kubeconfig, namespace=None)
    assert [drain["node"] for drain in done.json["finished"]] == [night.node]
    assert f"from ConfigMap {space.name}/" in done.stderr
