"""How `check` prints: for a person, and for CI."""

import json
from xml.etree import ElementTree

import jsonschema
import pytest

from pdbctl.check.codes import Code
from pdbctl.check.findings import Finding
from pdbctl.cli.check import formats, table
from pdbctl.cli.check.report import CheckReport
from tests.cli.test_check_files import APP, BLOCKED, custom, run
from tests.sandbox.objects import deployment, pdb, selector

PAST_A_LIMIT = pdb("huge", selector(None, ("a", "In", *map(str, range(999)))), {"namespace": "odd"})


def test_what_needs_action_comes_first_and_notices_are_grouped(write):
    lone = [deployment(f"lone-{number}", 1) for number in range(40)]
    text = run("-f", write(*lone, *BLOCKED)).stdout
    assert text.index("NeverAllowsEviction") < text.index("GoesDark: 40 notices")
    assert (text.count("GoesDark"), "28 more" in text) == (1, True)


@pytest.mark.parametrize("is_unschedulable", [True, False])
def test_waiting_is_not_advised_for_a_pod_with_no_node(capsys, is_unschedulable):
    finding = Finding(Code.NO_HEADROOM, "", "", pdbs=("db",), awaits_the_scheduler=is_unschedulable)
    table.show(CheckReport([finding], waived=0, paced=[], not_checked=[]))
    assert ("Waiting may help" in capsys.readouterr().out) != is_unschedulable


def test_sarif_and_junit(write):
    path = write(*BLOCKED, deployment("<odd>\x1b", 1, {"app": "odd"}), name="my file.yaml")
    (sarif,) = json.loads(run("-f", path, "-osarif").stdout)["runs"]
    assert [(result["ruleId"], result["level"]) for result in sarif["results"]] == [
        ("NeverAllowsEviction", "error"),
        ("GoesDark", "note"),
    ]
    location = sarif["results"][0]["locations"][0]["physicalLocation"]
    assert location["artifactLocation"]["uri"].endswith("my%20file.yaml")
    (suite,) = ElementTree.fromstring(run("-f", path, "-ojunit").stdout)
    assert [case[0].tag for case in suite.iter("testcase")] == ["failure", "skipped"]
    assert (suite.get("tests"), suite.get("failures")) == ("2", "1")


def test_a_name_is_no_link_in_sarif(write):
    path = write(pdb("[a](b)", selector(APP)))
    (result,) = json.loads(run("-f", path, "-osarif").stdout)["runs"][0]["results"]
    assert r"\[a\](b)" in result["message"]["text"]


def test_a_backslash_does_not_undo_the_escaping_in_sarif(write):
    path = write(pdb(r"\[a\](b)", selector(APP)))
    (result,) = json.loads(run("-f", path, "-osarif").stdout)["runs"][0]["results"]
    assert r"\\\[a\\\](b)" in result["message"]["text"]


def test_sarif_has_what_code_scanning_needs_even_with_no_file(capsys):
    findings = [Finding(code, "", "", pods=("a",), namespace="shop") for code in Code]
    formats.sarif(CheckReport(findings, waived=0, paced=[], not_checked=[]))
    document = json.loads(capsys.readouterr().out)
    (found,) = document["runs"]
    rules = found["tool"]["driver"]["rules"]
    texts = ("shortDescription", "fullDescription", "help")
    assert ("$schema" in document, len(rules)) == (True, len(Code))
    assert all(rule[key]["text"] for rule in rules for key in texts)
    places = [result["locations"][0]["physicalLocation"] for result in found["results"]]
    assert {place["artifactLocation"]["uri"] for place in places} == {"shop/pod/a"}


def test_sarif_is_valid_by_its_schema(write, sarif_schema):
    hidden = custom("helm.toolkit.fluxcd.io/v2", "HelmRelease")
    everything = [*BLOCKED, deployment("lone", 1), deployment("bare"), hidden, PAST_A_LIMIT]
    for objects in (everything, [deployment("idle", 0)]):
        jsonschema.validate(json.loads(run("-f", write(*objects), "-osarif").stdout), sarif_schema)


@pytest.mark.parametrize(("objects", "outcomes"), [([], []), ([PAST_A_LIMIT], ["error"])])
def test_junit_passes_only_what_was_checked(write, objects, outcomes):
    (suite,) = ElementTree.fromstring(
        run("-f", write(deployment("idle", 0), *objects), "-ojunit").stdout
    )
    (case,) = suite.iter("testcase")
    assert ([outcome.tag for outcome in case], suite.get("errors")) == (
        outcomes,
        str(len(outcomes)),
    )
