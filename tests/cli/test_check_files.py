"""`check` on files: no false all-clear, and what CI needs."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from typer.testing import CliRunner

from pdbctl.cli.main import application
from pdbctl.errors import UserError
from tests.sandbox import binaries
from tests.sandbox.objects import deployment, job, manifest, pdb, pod, selector, stateful_set
from tests.sandbox.process import PDBCTL

APP = {"app": "web"}
DB = {"app": "db"}
TEAM = {"team": "a"}
WEB = deployment("web", 2)
TWO_AVAILABLE = pdb("web", selector(APP), minAvailable=2)
BLOCKED = [WEB, TWO_AVAILABLE]


def run(*arguments):
    return CliRunner().invoke(
        application(), ["check", *map(str, arguments)], catch_exceptions=False
    )


def report(*arguments):
    return json.loads(run("-ojson", *arguments).stdout)


def codes(*arguments):
    return [finding["code"] for finding in report(*arguments)["findings"]]


def custom(api_version, kind, **spec):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": "web"}, "spec": spec}


def test_an_autoscalers_minimum_is_the_replica_count(write):
    target = {"kind": "Deployment", "name": "web"}
    hpa = manifest("HorizontalPodAutoscaler", "web", {"scaleTargetRef": target, "minReplicas": 2})
    assert codes("-f", write(deployment("web", 5), hpa, TWO_AVAILABLE)) == ["NeverAllowsEviction"]
    for minimum, expected in ((4, []), (0, ["NeverAllowsEviction"])):
        keda = custom(
            "keda.sh/v1alpha1",
            "ScaledObject",
            scaleTargetRef={"name": "web"},
            minReplicaCount=minimum,
        )
        assert codes("-f", write(deployment("web", None), keda, TWO_AVAILABLE)) == expected


def test_hook_pods_and_jobs_are_no_replicas(write):
    hook = pod("probe", APP)
    hook["metadata"]["annotations"]["helm.sh/hook"] = "test"
    for extra in (hook, job("migrate", APP)):
        assert codes("-f", write(stateful_set("web", 2), TWO_AVAILABLE, extra)) == [
            "NeverAllowsEviction"
        ]


@pytest.mark.parametrize(("policy", "found"), [("hook-succeeded", []), ("", ["SyncFailed"])])
def test_a_hook_job_breaks_a_budget_only_if_it_is_left_behind(write, policy, found):
    hook = job("migrate", APP)
    marks = {"helm.sh/hook": "pre-upgrade"}
    hook["metadata"]["annotations"] = marks | {"helm.sh/hook-delete-policy": policy}
    assert codes("-f", write(deployment("web"), pdb("web", selector(APP)), hook)) == found


def test_one_pdb_over_very_many_lone_replicas(write):
    lone = [deployment(f"app-{number}", 1, pod_labels=TEAM) for number in range(400)]
    path = write(*lone, pdb("team", selector(TEAM), maxUnavailable=0))
    (finding,) = report("-f", path)["findings"]
    assert (len(finding["pods"]), "lets the last pod" in finding["fix"]) == (400, True)


def test_a_misspelt_waiver_on_a_pdb(write):
    budget = pdb("web", selector(APP), {"annotations": {"pdbctl/ignore": "SyncFaild"}})
    assert codes("-f", write(deployment("web"), budget)) == ["InvalidAnnotation"]


def test_ending_an_overlap_that_held_a_last_pod_says_so(write):
    both = [pdb(name, selector(APP)) for name in "ab"]
    for replicas in (1, 2):
        (finding,) = report("-f", write(deployment("web", replicas), *both))["findings"]
        assert ("lets the last pod of Deployment/web go" in finding["fix"]) == (replicas == 1)


@pytest.mark.parametrize(
    "web",
    [
        deployment("web", 1, annotations={"pdbctl/max-unavailible": "2"}),
        deployment("web", 1, labels={"pdbctl/enabled": "false"}),
        deployment("web", 1, pod_labels={"pdbctl/enabled": "false"}),
        deployment("web", 1, annotations={"pdbctl/ignore": "GoesDrak"}),
    ],
)
def test_a_key_that_pdbctl_would_ignore(write, web):
    assert codes("-f", write(web)) == ["InvalidAnnotation"]


@pytest.mark.parametrize("field", ["labels", "annotations"])
def test_such_a_key_on_a_namespace(write, field):
    namespace = manifest("Namespace", "default", **{field: {"pdbctl/enabled": "no"}})
    (finding,) = report("-f", write(deployment("web", 1), namespace))["findings"]
    assert (finding["code"], finding["workloads"]) == ("InvalidAnnotation", [])
    assert "pdbctl/enabled" in finding["message"]


def test_on_the_template_only_the_restart_is_in_its_place(write):
    for key, expected in (("pdbctl/restarted-at", []), ("pdbctl/surge", ["InvalidAnnotation"])):
        web = deployment("web", 1)
        web["spec"]["template"]["metadata"]["annotations"][key] = "x"
        assert codes("-f", write(web)) == expected


def test_goes_dark_repeats_why_surge_will_not_help(write):
    path = write(deployment("web", 1))
    (notice,) = report("-f", path, "--surge")["notices"]
    assert (notice["code"], notice["severity"], "NotInstalled" in notice["message"]) == (
        "GoesDark",
        "notice",
        True,
    )
    assert "Deployment/web (no surge: NotInstalled)" in run("-f", path, "--surge").stdout
    assert not report("-f", path, "--surge", "--webhook-address=:1")["notices"]


def test_what_may_hide_a_workload_is_counted(write):
    hidden = [custom("helm.toolkit.fluxcd.io/v2", "HelmRelease"), custom("apps/v1", "deployment")]
    path = write(*hidden, manifest("Service", "web"), TWO_AVAILABLE)
    found = report("-f", path)
    assert found["skipped"] == {"HelmRelease": 1, "deployment": 1}
    assert "HelmRelease" in found["findings"][0]["fix"]
    assert "delete" not in found["findings"][0]["fix"]
    assert "Skipped: 1 HelmRelease, 1 deployment" in run("-f", path).stdout


def test_a_kustomization_is_built_and_never_read_as_plain_files(write, tmp_path, monkeypatch):
    write(deployment("web", 3), TWO_AVAILABLE, name="base/web.yaml")
    write({"resources": ["web.yaml"]}, name="base/kustomization.yaml")
    write(
        {"resources": ["../base"], "replicas": [{"name": "web", "count": 2}]},
        name="prod/kustomization.yaml",
    )
    assert codes("-f", tmp_path / "base") == []
    for folder in (tmp_path, tmp_path / "prod"):
        with pytest.raises(UserError, match=r"use `-k .*prod`"):
            run("-f", folder)
    monkeypatch.setenv("PATH", str(binaries.folder()))
    (finding,) = report("-k", tmp_path / "prod")["findings"]
    assert finding["code"] == "NeverAllowsEviction"
    assert finding["file"] == str(tmp_path / "prod/kustomization.yaml")
    write({"resources": ["missing.yaml"]}, name="prod/kustomization.yaml")
    with pytest.raises(UserError, match=r"cannot build .*missing\.yaml"):
        run("-k", tmp_path / "prod")


@pytest.mark.parametrize(
    "content",
    [
        {"patches": [{"path": "web.yaml"}]},
        {"replicas": [{"name": "web", "count": 1}]},
        {"components": ["part"]},
        {"labels": [{"pairs": TEAM}]},
        {"resources": ["../input.yaml"]},
    ],
    ids=lambda content: next(iter(content)),
)
def test_each_thing_that_makes_a_kustomization_need_building(write, content):
    write(*BLOCKED)
    write(*BLOCKED, name="prod/web.yaml")
    with pytest.raises(UserError, match=f"has {next(iter(content))}.*use `-k"):
        run("-f", write(content, name="prod/kustomization.yaml").parent)


def test_plan_builds_one_too_and_says_what_it_skipped(write, monkeypatch):
    write(deployment("web", 1), custom("argoproj.io/v1alpha1", "Application"), name="web.yaml")
    scaled = {"resources": ["web.yaml"], "replicas": [{"name": "web", "count": 2}]}
    command = ["plan", "-k", str(write(scaled, name="kustomization.yaml").parent)]
    monkeypatch.setenv("PATH", str(binaries.folder()))
    done = CliRunner().invoke(application(), command, catch_exceptions=False)
    assert ("Protected" in done.stdout, "skipped 1 Application" in done.stderr) == (True, True)
    monkeypatch.setenv("PATH", "")
    with pytest.raises(UserError, match="needs kustomize or kubectl"):
        CliRunner().invoke(application(), command, catch_exceptions=False)


def test_a_kustomizations_namespace_counts_without_building_it(write):
    write(WEB, name="web.yaml")
    write(pdb("web", selector(APP), {"namespace": "prod"}, minAvailable=2), name="more/pdb.yaml")
    write({"namespace": "inner", "resources": ["pdb.yaml"]}, name="more/kustomization.yaml")
    top = write({"namespace": "prod", "resources": ["web.yaml", "more"]}, name="kustomization.yaml")
    write(*BLOCKED, name="unlisted.yaml")
    found = [
        (finding["code"], finding["namespace"]) for finding in report("-f", top.parent)["findings"]
    ]
    assert found == [("NeverAllowsEviction", "default"), ("NeverAllowsEviction", "prod")]


def test_a_charts_folder(write, tmp_path):
    write({"name": "shop"}, name="Chart.yaml")
    with pytest.raises(UserError, match="helm template"):
        run("-f", tmp_path)


@pytest.mark.parametrize("form", ["documents", "yaml list", "json list"])
def test_a_finding_names_its_file_and_line(write, form):
    path = write(*BLOCKED)
    listed = {"apiVersion": "v1", "kind": "List", "items": BLOCKED}
    if form != "documents":
        path.write_text(
            "\n\n" + (yaml.safe_dump(listed) if "yaml" in form else json.dumps(listed, indent=1))
        )
    (finding,) = report("-f", path)["findings"]
    assert finding["file"] == str(path)
    assert "policy/v1" in "".join(path.read_text().splitlines()[finding["line"] - 1 :][:2])


def test_waivers_are_counted(write):
    waiving = pdb(
        "web",
        selector(APP),
        {"annotations": {"pdbctl/ignore": "SyncFailed, neverallowseviction"}},
        minAvailable=2,
    )
    for done in (
        run("-f", write(WEB, waiving)),
        run("-f", write(*BLOCKED), "--ignore=NeverAllowsEviction"),
    ):
        assert (done.exit_code, done.stdout.endswith("1 waived.\n")) == (0, True)
    with pytest.raises(UserError, match="expected one of"):
        run("-f", write(*BLOCKED), "--ignore=Never")


def test_one_workload_waives_nothing_for_another(write):
    waiver = {"pdbctl/ignore": "NeverAllowsEviction"}
    tool = deployment("tool", 1, pod_labels=TEAM, annotations=waiver)
    shut = pdb("team", selector(TEAM), maxUnavailable=0)
    assert codes("-f", write(tool, shut)) == []
    assert codes("-f", write(tool, shut, deployment("web", 3, APP, TEAM))) == [
        "NeverAllowsEviction"
    ]


@pytest.mark.parametrize(
    ("others", "budget", "fix"),
    [
        ([stateful_set("db", 3, DB, TEAM)], pdb("db", selector(DB), maxUnavailable=1), "db out of"),
        (
            [job("db", DB | TEAM)],
            pdb("db", selector(DB), maxUnavailable=0),
            "Job/db out of pdb/team",
        ),
        ([deployment("idle", 0, DB, TEAM)], pdb("web", selector(APP), maxUnavailable=1), "web out"),
    ],
    ids=["a quorum", "a held Job", "scaled to zero"],
)
def test_the_strictest_budget_keeps_its_pods_and_none_is_deleted(write, others, budget, fix):
    team = pdb("team", selector(TEAM), minAvailable=1)
    path = write(deployment("web", 4, APP, TEAM), *others, budget, team)
    fixes = " ".join(finding["fix"] for finding in report("-f", path)["findings"])
    assert (fix in fixes, "Delete" in fixes, "by hand" in fixes) == (True, False, False)


def test_nothing_is_promised_outside_the_controllers_scope(write):
    flags = ("--surge", "--webhook-address=:1", "--exclude-namespaces=default", "-f")
    path = write(deployment("web", 1), pdb("web", selector(APP), minAvailable=1), deployment("two"))
    found = report("-A", "--with-controller", *flags, path)["findings"]
    assert [finding["severity"] for finding in found] == ["permanent", "warning"]
    assert "out of scope: default" in run(*flags, path).stderr
    assert "out of scope: default" in report(*flags, path)["notes"][0]
    assert run(*flags, path).stdout == "No pod that was checked is blocked.\n"


def test_kustomizations_that_reuse_a_name(write, tmp_path):
    for overlay in ("prod", "stage"):
        write(*BLOCKED, name=f"{overlay}/web.yaml")
        write(
            {"namePrefix": overlay, "resources": ["web.yaml"]}, name=f"{overlay}/kustomization.yaml"
        )
    for path in (tmp_path, tmp_path / "prod/kustomization.yaml"):
        with pytest.raises(UserError, match="-k"):
            run("-f", path)


def test_what_cannot_be_read_is_counted_whatever_its_file_is_called(write):
    flux = custom("kustomize.toolkit.fluxcd.io/v1", "Kustomization")
    keda = custom("keda.sh/v1alpha1", "ScaledObject", minReplicaCount="${MIN}")
    path = write(flux, keda, custom("v1", "DeploymentConfig"), name="kustomization.yaml")
    assert list(report("-f", path)["skipped"]) == [
        "Kustomization",
        "ScaledObject",
        "DeploymentConfig",
    ]


def test_with_the_controller(write):
    path = write(deployment("web"), deployment("off", annotations={"pdbctl/enabled": "false"}))
    assert codes("-f", path) == ["Unprotected"] * 2
    assert [
        finding["workloads"] for finding in report("-f", path, "--with-controller")["findings"]
    ] == [["Deployment/off"]]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="this system has no /dev/full")
def test_a_full_disk_is_not_a_verdict(write):
    with Path("/dev/full").open("w") as full:
        command = [PDBCTL, "check", "-f", write(*BLOCKED)]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (2, "error: cannot write: No space left on device\n")


def test_a_closed_pipe_is_not_a_verdict(write):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        [PDBCTL, "check", "-f", write(deployment("web"))], stdout=writer, stderr=subprocess.PIPE
    )
    os.close(writer)
    assert (done.returncode, done.stderr) == (2, b"")


def test_a_crash_is_not_a_verdict(write):
    crashing = "from pdbctl.cli import inputs, main; inputs.NamespaceFlags = None; main.main()"
    command = [sys.executable, "-c", crashing, "check", "-f", write(*BLOCKED)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, "crashed" in done.stderr) == (2, True)


def test_the_pre_commit_hook(write, tmp_path):
    (hook,) = yaml.safe_load((Path(__file__).parents[2] / ".pre-commit-hooks.yaml").read_text())
    write(*BLOCKED, name="manifests/web.yaml")
    command = [PDBCTL, *hook["entry"].split()[1:], *hook["args"]]
    assert subprocess.run(command, cwd=tmp_path, capture_output=True).returncode == 1
