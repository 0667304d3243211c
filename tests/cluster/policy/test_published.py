"""`plan` and `check` know the release's policy."""

import pytest

from tests.cluster.helpers import protected_web
from tests.sandbox.objects import deployment, manifest, pdb, selector
from tests.sandbox.process import pdbctl
from tests.sandbox.proxy import Reply
from tests.sandbox.waiting import until


@pytest.fixture
def publish(space):
    def publish(text, key="config.toml"):
        space.create(manifest("ConfigMap", "release") | {"data": {key: text}})
        return f"--settings-from={space.name}/release"

    return publish


def test_plan_agrees_with_the_release_below_ones_own_flags(space, release, start_as_installed, cli):
    release.install(settings={"max_unavailable": "25%", "namespaces": [space.name]})
    start_as_installed()
    protected_web(space, 4)
    theirs = f"--settings-from={release.namespace}/pdbctl"
    for flags, action in (([theirs], "none"), ([theirs, "--max-unavailable=2"], "update")):
        done = cli("plan", *flags, "-o", "json")
        assert [entry["action"] for entry in done.json["workloads"]] == [action]
        assert f"ConfigMap {done.json['settings_from']}" in done.stderr


def test_only_the_named_groups_may_read_it(plane, release):
    release.install(settingsReaders=["devs"])

    def may_read(group, name="pdbctl"):
        who = ("--as=someone", f"--as-group={group}", f"--namespace={release.namespace}")
        asked = plane.run("kubectl", "auth", "can-i", "get", f"cm/{name}", *who, check=False)
        return asked.returncode == 0

    until(lambda: may_read("devs"))
    assert not may_read("others")
    assert not may_read("devs", "another")


@pytest.mark.parametrize("command", ["plan", "check"])
def test_only_the_default_may_be_missing_or_forbidden(proxy, cli, command):
    assert "only your own settings: ConfigMap pdbctl/pdbctl does not exist" in cli(command).stderr
    assert "a/b (settings_from) does not" in cli(command, "--settings-from=a/b", expect=2).stderr
    refusal = proxy.on("get", "configmaps", Reply(403, "Forbidden"))
    assert "may not be read" in cli(command).stderr
    assert "ConfigMap" not in cli(command, "--settings-from=").stderr
    assert refusal.hits == 1


def test_one_that_cannot_be_used_is_an_error_that_names_it(space, cli, publish):
    complaint = cli("plan", publish("max_unavailable = 0"), expect=2).stderr
    assert f"max_unavailable (from ConfigMap {space.name}/release)" in complaint


def test_so_is_one_with_no_settings_in_it(cli, publish):
    assert "has no config.toml" in cli("plan", publish("", key="other"), expect=2).stderr


def test_plan_takes_the_scope_and_check_only_goes_by_it(space, other, cli, publish):
    for namespace in (space, other):
        namespace.start(deployment("web", 1), pdb("web", selector({"app": "web"}), minAvailable=1))
    theirs = publish(f'exclude_namespaces = ["{other.name}"]\nsurge = true\nwebhook_address = ":1"')
    plan = cli("plan", theirs, "-o", "json", namespace=None).json["workloads"]
    assert [entry["namespace"] for entry in plan] == [space.name]

    def severities():
        found = cli("check", theirs, "-o", "json", namespace=None, expect=None).json["findings"]
        return {finding["namespace"]: finding["severity"] for finding in found}

    until(lambda: severities() == {space.name: "temporary", other.name: "permanent"})


def test_a_developer_with_one_of_a_namespaced_releases_namespaces(space, other, proxy, publish):
    space.start(deployment("web"))
    theirs = publish(f'namespaced = true\nnamespaces = ["{space.name}", "{other.name}"]')
    proxy.on("list", None, Reply(403), when=lambda request: request.namespace != space.name)
    context = ("config", "set-context", "--current", f"--namespace={space.name}")
    proxy.plane.run("kubectl", f"--kubeconfig={proxy.kubeconfig}", *context)
    done = pdbctl(
        proxy.plane.folder, "plan", "deploy/web", theirs, f"--kubeconfig={proxy.kubeconfig}"
    )
    assert (done.returncode, f"only namespace {space.name}" in done.stderr) == (0, True)


def test_cleanup_takes_no_policy_from_it(proxy, cli):
    cli("cleanup")
    assert not proxy.seen("get", "configmaps")
