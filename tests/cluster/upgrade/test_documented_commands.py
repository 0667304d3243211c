"""The commands that an earlier release's manual shows keep their exit codes and their JSON keys."""

import json
import shlex
import signal
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.cluster.upgrade.interface import paths_in
from tests.sandbox import binaries, objects
from tests.sandbox.control_plane import ControlPlane
from tests.sandbox.pool import Pool
from tests.sandbox.process import PDBCTL, Controller, clean_environment, heed_ctrl_c, pdbctl
from tests.sandbox.space import Space
from tests.sandbox.waiting import until

LISTS = sorted(Path(__file__).parent.glob("*/commands.yaml"))
DUMPED_KINDS = (
    "nodes,ns,pods,deploy,sts,jobs,pdb,pvc,pv,svc,endpointslices,"
    "validatingwebhookconfigurations,mutatingwebhookconfigurations"
)
SETTINGS = 'drain_history = "pdbctl-drains"\nlease_namespace = "pdbctl"\n'


@pytest.fixture
def own_plane():
    """Many of the commands cover the whole cluster, where other tests must leave nothing."""
    with ControlPlane(frugal=True, serial=True) as plane:
        yield plane


def fill_the_pool(plane, shop):
    """db blocks shop-0, and search has nowhere to go from shop-1. Returns what is on shop-0."""
    pool = Pool(plane, shop, size=1, cpu="1")
    db = pool.app("db", 3, start_up=0)
    manifests = [
        objects.pdb("db", objects.selector({"app": "db"}), minAvailable="67%"),
        objects.manifest("StatefulSet", "db", db["spec"]),
        pool.app("web", 3, start_up=0),
        pool.app("cart", 1, start_up=0),
    ]
    shop.start(*manifests)
    pool.grow(cpu="4")
    big = {"name": "app", "image": "example", "resources": {"requests": {"cpu": "2"}}}
    on_the_first_node = objects.deployment("admin", 1)
    plane.run("kubectl", "cordon", "node-2", "node-3")
    shop.start(pool.app("search", 2, start_up=0, pod={"containers": [big]}), on_the_first_node)
    plane.run("kubectl", "uncordon", "node-2", "node-3")
    return manifests


def record_two_drains(plane, shop):
    """The first has a block and an outage, and is given up. The second is still under way."""

    def drains():
        stored = plane.api.get("ConfigMap", "pdbctl", "pdbctl-drains")
        return json.loads(stored["data"]["drains.json"])["drains"] if stored else []

    flags = ("--kubeconfig", plane.kubeconfig, "--lease-namespace=pdbctl")
    with Controller(plane.folder, "run", *flags) as controller:
        controller.wait_until_ready().wait_until_following()
        for app in ("web", "search"):
            until(lambda app=app: f"{app}-pdb-controller" in shop.pdbs())
            shop.wait_until_protected_and_evictable(app, f"{app}-pdb-controller")
        plane.run("kubectl", "cordon", "shop-0")
        controller.wait_for("drain_blocked", pdb="db")
        shop.api.really_evict(shop.name, *shop.pods("cart"))
        until(lambda: any(drain.get("dark") for drain in drains()))
        plane.run("kubectl", "uncordon", "shop-0")
        controller.wait_for("drain_finished")
        plane.run("kubectl", "cordon", "shop-0")
        until(lambda: len(drains()) == 2)
        assert controller.stop() == 0


def write_the_files(plane, folder, manifests):
    def get(*arguments):
        return plane.run("kubectl", "get", *arguments, "-o", "yaml").stdout

    text = yaml.safe_dump_all(manifests)
    files = {
        "manifests/shop.yaml": text,
        "overlays/prod/shop.yaml": text,
        "overlays/prod/kustomization.yaml": "{namespace: shop, resources: [shop.yaml]}",
        "policy.toml": SETTINGS,
        "dump.yaml": get(DUMPED_KINDS, "-A", "--show-managed-fields"),
        "settings.yaml": get("-n", "pdbctl", "configmap", "pdbctl"),
    }
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)


def set_the_scene(plane, folder):
    settings = objects.manifest("ConfigMap", "pdbctl") | {"data": {"config.toml": SETTINGS}}
    Space(plane.api, "pdbctl").create(settings)
    shop = Space(plane.api, "shop")
    manifests = fill_the_pool(plane, shop)
    record_two_drains(plane, shop)
    shop.start(objects.deployment("new", 2))  # With the controller stopped, `plan` has a write.
    write_the_files(plane, folder, manifests)


def interrupt_after_a_line(arguments, environment):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    options["preexec_fn"] = heed_ctrl_c
    with subprocess.Popen([PDBCTL, *arguments], env=environment, **options) as process:
        try:
            line = process.stdout.readline()
            process.send_signal(signal.SIGINT)
            _, errors = process.communicate(timeout=30)
        finally:
            process.kill()
    return subprocess.CompletedProcess(arguments, process.returncode, line, errors)


def run(command, plane, folder):
    arguments = shlex.split(command["run"])
    variables = {"KUBECONFIG": str(plane.kubeconfig)}
    if "-k" in arguments:  # It runs kubectl.
        variables["PATH"] = str(binaries.folder())
    if command.get("until_interrupted"):
        return interrupt_after_a_line(arguments, clean_environment(folder) | variables)
    options = {}
    if "stdin" in command:
        options["input"] = (folder / command["stdin"]).read_text()
    return pdbctl(folder, *arguments, env=variables, cwd=folder, **options)


def differences(command, done):
    if done.returncode != command["exit"] or "Traceback" in done.stderr:
        yield f"exits {done.returncode}: {done.stdout}{done.stderr}"
        return
    if command.get("prints", "") not in done.stdout:
        yield f"prints {done.stdout}"
    for parent, keys in command.get("keys", {}).items():
        printed = {path.removeprefix(".") for path in paths_in(json.loads(done.stdout), "")}
        documented = {f"{parent}.{key}".removeprefix(".") for key in keys}
        if missing := documented - printed:
            yield f"lacks {sorted(missing)}"


@pytest.mark.parametrize("path", LISTS, ids=lambda path: path.parent.name)
def test_each_behaves_as_documented(own_plane, tmp_path, path):
    set_the_scene(own_plane, tmp_path)
    found = []
    for command in yaml.safe_load(path.read_text()):
        done = run(command, own_plane, tmp_path)
        found += [f"`{command['run']}` {fault}" for fault in differences(command, done)]
    assert not found, "\n".join(found)
