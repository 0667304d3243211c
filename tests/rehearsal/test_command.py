"""`rehearse`'s input and output."""

import json
from itertools import count
from types import SimpleNamespace

import pytest
import yaml

from pdbctl.placement.quantities import parse_quantity
from pdbctl.rehearsal.run import default_trials
from tests.dumps import Dump
from tests.rehearsal.conftest import WEBHOOK
from tests.rehearsal.test_upgrades import SURGE, full_pool
from tests.sandbox.objects import manifest
from tests.sandbox.process import pdbctl


def test_the_table_leads_with_the_verdict_and_the_change_that_helps_most(rehearse):
    dump = full_pool().app("cart\x1b[31m[bold]", ["a1"], cpu="0")
    verdict, advice, *rest = rehearse(dump, output="table").out.splitlines()
    assert verdict == "The upgrade of 2 nodes sticks. 1 workload will go dark."
    assert advice.startswith("Do first: Upgrade with 1 extra node (--extra-nodes 1), which frees 1")
    assert "Will stick: shop/Deployment/web (NowhereToGo)" in rest
    assert any(
        line.startswith("Will go dark: shop/Deployment/cart\\x1b[31m[bold] (") for line in rest
    )
    assert rest[-1].startswith("Extra nodes needed: 1 in all, each like the node it replaces.")


def test_a_pdb_that_never_allows_an_eviction_comes_before_room(rehearse):
    report = rehearse(full_pool().app("db", ["a1", "a2"], cpu="0").pdb("db", minAvailable=2)).json
    assert {entry["code"] for entry in report["stuck"]} == {"NeverAllowsEviction", "NowhereToGo"}
    assert report["advice"].startswith("For pdb/db in shop: ")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["-l", "pool=new"], "no node matches pool=new"),
        (["-l", "pool in old"], "bad value 'pool in old' for --selector"),
        (["--node=a9"], "there is no node a9"),
        (["--node=a1", "-lpool=old"], "only one of --selector and --node"),
        (["--drain-timeout=15"], "bad value '15' for --drain-timeout"),
        (["--at-a-time=0"], "--at-a-time"),
        (["--extra-nodes=-1"], "--extra-nodes"),
        (["--settings-from=a/b"], "ConfigMap a/b (settings_from) is not in the dump"),
    ],
)
def test_a_bad_flag_names_its_cause(rehearse, flags, cause):
    done = rehearse(full_pool(), *flags)
    assert (done.code, done.out, cause in done.err) == (2, "", True)


@pytest.mark.parametrize("kind", ["Node", "Pod"])
def test_a_dump_must_have_nodes_and_pods(rehearse, kind):
    dump = full_pool()
    dump.items = [item for item in dump.items if item["kind"] != kind]
    done = rehearse(dump)
    assert (done.code, f"there are no {kind.lower()}s in " in done.err) == (2, True)


def test_what_a_dump_lacks_is_never_passed_as_clean(rehearse):
    dump = Dump("a1", "b1").app("db", ["a1"], kind="StatefulSet", zones="a")
    dump.items.remove(dump.find("PersistentVolume", "db-0"))
    notes = " ".join(rehearse(dump).json["notes"])
    assert "the dump has no poddisruptionbudgets" in notes
    assert "no volume was found for the claim shop/db-0" in notes


@pytest.mark.parametrize(
    ("pod", "what"),
    [
        ({"resourceClaims": [{"name": "gpu"}]}, "resource claims"),
        ({"schedulerName": "volcano"}, "other schedulers"),
    ],
)
def test_what_the_model_leaves_out_gets_a_note(rehearse, pod, what):
    notes = rehearse(Dump("a1", "a2").app("web", ["a1", ""], pod=pod)).json["notes"]
    assert f"placement does not model {what}, which may bear on shop/web-0 and 1 more" in notes


def test_what_a_dump_does_not_show_gets_a_note(rehearse):
    dump = Dump("a1", "a2").app("web", ["a1", "gone"]).pdb("web")
    dump.app("cart", ["a1"], start_up=7200, annotations=SURGE).app("db", ["a1"], kind="StatefulSet")
    dump.items.remove(dump.find("StatefulSet", "db"))
    dump.items.append(manifest("Namespace", "kube-system"))
    report = rehearse(dump).json
    assert (report["verdict"], report["notes"][1:]) == (
        "finishes",
        [
            "the dump has pods only in shop: was it made with -A?",
            "resourcequotas were not read, so none is taken to refuse a pod",
            "admission was not asked whether it would accept the new pods, "
            "since a dump cannot be asked",
            "the start-up time of shop/Deployment/cart does not show, so it counts as 0 s",
            "the workload shop/StatefulSet/db was not read, so its pods count as an operator's",
            "a node that pods name is gone or was not read, so it offers no room: gone",
        ],
    )


def test_a_volume_that_cannot_be_decoded_is_not_checked(rehearse):
    dump = Dump("a1", "b1").app("db", ["a1"], kind="StatefulSet", zones="a")
    dump.find("PersistentVolume", "db-0")["spec"]["nodeAffinity"] = "a"
    done = rehearse(dump)
    assert (done.code, "not checked: the volume of the claim shop/db-0" in done.err) == (2, True)


def test_a_long_run_shows_its_progress(rehearse, monkeypatch):
    monkeypatch.setattr("pdbctl.cli.terminal.time", SimpleNamespace(monotonic=count().__next__))
    assert "Playing trials: " in rehearse(full_pool()).err


def test_each_process_gives_the_same_output(tmp_path):
    dump = full_pool().node("b1").app("cart", ["b1"], "3").app("db", ["a1", "b1"], "0", zones="ab")
    path = tmp_path / "dump.json"
    path.write_text(json.dumps(dump.as_a_list()))
    first, second = (
        pdbctl(tmp_path, "rehearse", "-f", path, "-ojson", env={"PYTHONHASHSEED": seed}).stdout
        for seed in "12"
    )
    assert (json.loads(first)["verdict"], first) == ("sticks", second)


def test_one_bad_object_is_named_and_the_rest_is_rehearsed(rehearse):
    dump = full_pool().app("odd", ["a1"], cpu="lots").node("a3", cpu="many")
    done = rehearse(dump, "-l", "pool=old")
    assert done.code == 2
    assert "error: not checked: pod shop/odd-0" in done.err
    assert "error: not checked: node a3" in done.err


def test_yaml_as_windows_saves_it_reads_as_json_does(rehearse, command, tmp_path):
    text = yaml.safe_dump(full_pool().as_a_list()).replace("\n", "\r\n")
    path = tmp_path / "dump.yaml"
    path.write_text(text, encoding="utf-16")
    assert command("-f", path, "-ojson", *WEBHOOK).out == rehearse(full_pool()).out


def test_an_object_with_no_name_is_located(command, tmp_path):
    path = tmp_path / "dump.yaml"
    path.write_text("kind: Pod\napiVersion: v1\nmetadata: 3\n")
    done = command("-f", path)
    assert (done.code, f"{path}:3: " in done.err) == (2, True)


def test_a_releases_settings_may_be_in_the_dump(command, tmp_path):
    dump = Dump("a1", "a2").app("cart", ["a1"], annotations=SURGE)
    published = manifest("ConfigMap", "pdbctl", namespace="pdbctl")
    published["data"] = {"config.toml": 'webhook_address = ":10250"'}
    for name, content in (("dump", dump.as_a_list()), ("settings", published)):
        (tmp_path / name).write_text(json.dumps(content))
    alone = command("-ojson", "-f", tmp_path / "dump")
    assert "is not in the dump, so surge is taken to be off" in alone.err
    assert "NotInstalled" in alone.json["dark"][0]["message"]
    assert (
        command("-ojson", "-f", tmp_path / "dump", "-f", tmp_path / "settings").json["dark"] == []
    )


def test_a_large_cluster_gets_fewer_trials_and_is_told(rehearse, monkeypatch):
    assert list(map(default_trials, (30, 1_500, 15_000))) == [100, 20, 6]
    monkeypatch.setattr("pdbctl.rehearsal.run._MOVES_IN_ALL", 40)
    assert "it runs only 10 trials" in rehearse(full_pool()).json["notes"][-1]
    assert rehearse(full_pool(), "--trials=3").json["trials"] == 3


@pytest.mark.parametrize(
    ("text", "thousandths"),
    [("500m", 500), ("0.1", 100), ("2Ki", 2_048_000), ("1e3", 10**6), ("1E", 10**21), ("1n", 1)],
)
def test_quantities(text, thousandths):
    assert parse_quantity(text) == thousandths
