"""Rules and windows, at work."""

import json
import re
import time
from datetime import UTC, datetime
from pathlib import Path

import pytest
import yaml

from pdbctl.model.selector_syntax import parse_selector
from pdbctl.model.values import parse_time
from tests.cluster.helpers import WEB, protected_web, uid, wait_for_spec
from tests.sandbox.api import ApiError
from tests.sandbox.objects import deployment, manifest, stateful_set
from tests.sandbox.proxy import WRITES


def rules(*tables):
    return f"--rules={json.dumps(tables)}"


def test_a_changed_label_takes_effect_at_once(plane, space, start):
    start(
        rules(
            {"name": "critical", "selector": "tier=critical", "max_unavailable": 2},
            {"name": "dev", "namespace_selector": "env=dev", "max_unavailable": "50%"},
        )
    )
    before = protected_web(space, 4)
    for command, expected in (
        (["namespace", space.name, "env=dev"], "50%"),
        (["deployment", "web", "tier=critical"], 2),
        (["deployment", "web", "tier-"], "50%"),
        (["namespace", space.name, "env-"], 1),
    ):
        plane.run("kubectl", "-n", space.name, "label", *command)
        assert uid(wait_for_spec(space, maxUnavailable=expected)) == uid(before)


def test_a_window_changes_the_pdb_in_place_with_no_event_and_over_a_restart(
    space, start, proxy, settle
):
    first = start()
    before = protected_web(space, 4)
    first.stop()
    opens = datetime.fromtimestamp(int(time.time()) + 8, UTC)
    window = {"schedule": opens.strftime("%S %M %H * * *"), "duration": "20s"}
    flag = rules({"name": "night", "max_unavailable": 3} | window)
    second = start(flag)
    opened = second.wait_for("pdb_updated")
    assert parse_time(opened["timestamp"]) >= opens.timestamp()
    wait_for_spec(space, maxUnavailable=3)
    second.stop()
    third = start(flag)
    assert parse_time(third.wait_for("pdb_updated")["timestamp"]) >= opens.timestamp() + 20
    assert uid(wait_for_spec(space, maxUnavailable=1)) == uid(before)
    settle(third)
    assert len(proxy.seen(WRITES, namespace=space.name)) == 3


def test_the_recommended_policy(space, release, start_as_installed, cli):
    page = (Path(__file__).parents[3] / "docs/policy.md").read_text(encoding="utf-8")
    values = yaml.safe_load(re.search(r"```yaml\n(.*?)```", page, re.DOTALL)[1])
    values["settings"]["namespaces"] = [space.name]
    release.install(**values)
    space.start(
        deployment("web", 8),
        deployment("pay", 8, labels={"tier": "critical"}),
        stateful_set("db", 8),
        deployment("small", 3),
        deployment("cart", 1),
        deployment("cron", 1, labels={"singleton": ""}),
    )
    start_as_installed("--webhook-address=")
    for name, budget in (("web", "25%"), ("pay", 1), ("db", 1), ("small", 1)):
        wait_for_spec(space, f"{name}-pdb-controller", maxUnavailable=budget)
    space.wait_until_protected_and_evictable("web", WEB)
    done = cli("plan", f"--settings-from={release.namespace}/pdbctl", "-o", "json")
    plan = done.json["workloads"]
    assert {entry["action"] for entry in plan} == {"none"}
    assert [entry["name"] for entry in plan if entry["surge"]["eligible"]] == ["cart"]
    assert [entry["name"] for entry in plan if "non_ready_ttl" in entry["rules"]] == ["pay", "db"]


def test_selectors_mean_what_they_do_to_the_api_server(space):
    labelled = {"none": {}, "a": {"k": "a"}, "b": {"k": "b", "x.io/y": "1"}, "empty": {"k": ""}}
    space.create(*(manifest("Secret", name, labels=labels) for name, labels in labelled.items()))
    good = "|k|!k|! k|k=a|k == a|k!=a|k=|k!=|k in (a, b)|k in(a)|k notin (a)|k in ()|k,x.io/y=1"
    for text in good.split("|"):
        theirs = {secret["metadata"]["name"] for secret in space.list("Secret", labelSelector=text)}
        ours = {name for name, labels in labelled.items() if parse_selector(text).matches(labels)}
        assert ours == theirs, text
    for text in ("k in a", "k:a", "k=a b", "k,", "!k=a", "k IN (a)", "k=a*", "k in (a", "=a"):
        with pytest.raises(ApiError):
            space.list("Secret", labelSelector=text)
        with pytest.raises(ValueError, match="expected key=value"):
            parse_selector(text)
