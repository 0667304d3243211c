"""What an earlier release offered still works, and what it stored is read whole.

Each folder here is one release's.
"""

import re
import shutil
import tomllib
from collections import Counter
from pathlib import Path

import pytest
import yaml

from pdbctl.model.values import format_time, parse_time
from pdbctl.settings.loading import load, published_lease
from tests.cluster.helpers import CLOCK, uid
from tests.cluster.upgrade.interface import offered_by, works_though_unlisted
from tests.sandbox.api import PDB
from tests.sandbox.helm import CHART
from tests.sandbox.objects import deployment
from tests.sandbox.process import PDBCTL
from tests.sandbox.proxy import WRITES
from tests.sandbox.waiting import until

ROOT = Path(__file__).parents[3]
RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/stored.yaml"))
# 0.1.0's help listed these flags of `cleanup`, which never read them. The changelog says so.
WITHDRAWN = re.compile(
    "cleanup --(no-)?(max-unavailable|non-ready-ttl|pdb-name-suffix|unhealthy-pod-eviction-policy"
    "|copy-labels|opt-in|enable-rollouts|use-parent-resource-hash)"
)
each_release = pytest.mark.parametrize("old", RELEASES, ids=lambda folder: folder.name)


def documents(path):
    return list(yaml.safe_load_all(path.read_bytes()))


def restore(space, old):
    """Returns the Lease."""
    space.start(*documents(old / "workloads.yaml"))
    *budgets, lease = documents(old / "stored.yaml")
    for budget in budgets:
        (owner,) = budget["metadata"]["ownerReferences"]
        owner["uid"] = uid(space.get(owner["kind"], owner["name"]))
    return space.create(*budgets, lease)


@each_release
def test_it_takes_over_and_writes_no_pdb(space, release, start, proxy, cli, old):
    lease = restore(space, old)
    values = documents(old / "values.yaml")[0]
    own = {"copy_labels": ["team"], "lease_namespace": space.name, "namespaces": [space.name]}
    release.install(**values | {"settings": values["settings"] | own})
    config = f"--config={old / 'config.toml'}"
    account = proxy.plane.write_kubeconfig(proxy.url, token=release.token())
    controller = start(config, kubeconfig=account, env=release.environment())
    logged = documents(old / "logged.yaml")[0]
    controller.wait_for("reason_changed", count=sum(logged["reasons"].values()))
    waited_from, led_from = (
        controller.wait_for(event) for event in ("standing_by", "leadership_acquired")
    )
    assert parse_time(led_from["timestamp"]) - parse_time(waited_from["timestamp"]) >= 15
    until(controller.is_idle)

    assert not proxy.seen(WRITES)
    assert not controller.warnings()
    reasons = Counter(line["reason"] for line in controller.logs("reason_changed"))
    assert reasons == logged["reasons"]
    taken = space.get("Lease", "pdbctl")
    assert (uid(taken), taken["spec"]["leaseTransitions"]) == (uid(lease), 1)
    since = space.pdbs()["sick-pdb-controller"]["metadata"]["annotations"][CLOCK]
    expires = format_time(parse_time(since) + 876_000 * 3600 + 1)
    assert expires in cli("plan", "deploy/sick", config).stdout
    assert f"{reasons['Protected']} PDBs would be deleted" in cli("cleanup", config).stdout

    space.scale("large", 1)
    space.delete(PDB, "web-pdb-controller")
    space.annotate("Deployment", "canary", {"pdbctl/max-unavailable": "50%", "pdbctl/typo": ""})
    for event, keys in logged["keys"].items():
        assert controller.wait_for(event).keys() >= set(keys)


def test_all_that_any_release_offered_is_still_offered(tmp_path):
    then = {offer for old in RELEASES for offer in (old / "offered.txt").read_text().splitlines()}
    for offer in then - set(offered_by(ROOT, PDBCTL, ROOT / "tests/samples", tmp_path)):
        assert WITHDRAWN.fullmatch(offer) or works_though_unlisted(offer, tmp_path), offer


@pytest.mark.parametrize(
    "old", sorted(Path(__file__).parent.glob("*/published.yaml")), ids=lambda path: path.parent.name
)
def test_the_settings_that_it_published_are_read(space, cli, old):
    (published,) = documents(old)
    space.start(published, deployment("web", 8), deployment("cart", 1))
    source = f"--settings-from={space.name}/{published['metadata']['name']}"
    cart, web = cli("plan", "-o", "json", source).json["workloads"]
    assert (cart["surge"]["eligible"], web["rules"]["budget"]) == (True, "large")


def test_the_lease_of_a_0_3_0_release_is_found():
    (published,) = documents(Path(__file__).parent / "0.3.0/published.yaml")
    found = published_lease(published["data"]["config.toml"], "ops", published["metadata"]["name"])
    assert found == ("kube-system", "ops-pdbctl")


def chart_with_the_defaults_of(version, folder, templates=CHART):
    """With today's templates, that is what `--reuse-values` installs."""
    chart = shutil.copytree(templates, folder / "chart")
    shutil.copy(Path(__file__).parent / version / "values.yaml", chart)
    return chart


@pytest.mark.parametrize("version", ["0.1.0", "0.2.0"])
def test_the_defaults_of_an_older_chart_are_refused_with_the_step(plane, version, tmp_path):
    done = plane.run("helm", "template", chart_with_the_defaults_of(version, tmp_path), check=False)
    assert done.returncode == 1
    assert "--reset-then-reuse-values" in done.stderr


def test_an_upgrade_from_0_3_0_that_reuses_its_values(release, tmp_path):
    def upgrade(value):
        flags = ("-n", release.namespace, "--reuse-values", "--set", value)
        release.plane.run("helm", "upgrade", "pdbctl", CHART, *flags)

    chart = chart_with_the_defaults_of("0.3.0", tmp_path, Path(__file__).parent / "0.3.0/chart")
    release.install(chart=chart, settings={"non_ready_ttl": "30m"})
    assert "PDBCTL_MEMORY_LIMIT" not in release.environment()
    assert release.home.get("ConfigMap", "pdbctl")
    upgrade("surge.enabled=true")
    assert release.environment()["PDBCTL_NON_READY_TTL"] == "30m"
    assert release.environment()["PDBCTL_WEBHOOK_ADDRESS"]
    assert release.environment()["PDBCTL_MEMORY_LIMIT"]
    webhook = release.plane.api.get("ValidatingWebhookConfiguration", None, "pdbctl-webhook")
    assert webhook["metadata"]["annotations"]["admissions.enforcer/disabled"] == "true"
    has_policies = (
        "validatingadmissionpolicies" in release.plane.run("kubectl", "api-resources").stdout
    )

    def is_fenced():
        return bool(release.plane.api.get("ValidatingAdmissionPolicyBinding", None, "pdbctl-fence"))

    assert is_fenced() == has_policies
    hooks = release.plane.run("helm", "get", "hooks", "pdbctl", "-n", release.namespace).stdout
    assert "name: pdbctl-cleanup" in hooks
    upgrade("surge.fence=false")
    assert not is_fenced()


@each_release
def test_its_example_config_still_gives_the_defaults(old, environment):
    loaded = load({}, str(old / "config.toml"))
    assert loaded.model_fields_set == tomllib.loads((old / "config.toml").read_text()).keys()
    assert dict(loaded) == dict(load({}))
