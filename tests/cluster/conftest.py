"""Each test process has one control plane. Each test has its own namespace and controller."""

import json
import secrets

import pytest

from tests.sandbox import objects
from tests.sandbox.api import PDB, path_of
from tests.sandbox.control_plane import ControlPlane
from tests.sandbox.helm import Release
from tests.sandbox.process import Controller, pdbctl
from tests.sandbox.proxy import Proxy
from tests.sandbox.space import Space
from tests.sandbox.waiting import until


@pytest.fixture(scope="package")
def plane():
    with ControlPlane(frugal=True, serial=True) as running:
        yield running


@pytest.fixture
def space(plane):
    created = Space(plane.api)
    yield created
    plane.erase_namespaces(created.name)


@pytest.fixture
def other(plane, space):
    """A second namespace in the controller's scope."""
    return Space(plane.api, f"{space.name}-other")


@pytest.fixture
def new_proxy(plane):
    proxies = []

    def new_proxy():
        proxies.append(Proxy(plane))
        return proxies[-1]

    yield new_proxy
    for proxy in proxies:
        proxy.close()


@pytest.fixture
def proxy(new_proxy):
    return new_proxy()


@pytest.fixture
def start(plane, space, proxy):
    """Starts `pdbctl run` behind the proxy. An error in its log fails the test unless expected."""
    started = []

    def start(
        *flags, kubeconfig=proxy.kubeconfig, wait=True, errors=False, command="run", env=None
    ):
        arguments = [command] if command else []
        if kubeconfig:
            arguments += ["--kubeconfig", kubeconfig]
        arguments += flags
        scope = {"PDBCTL_NAMESPACES": f"{space.name}*"}
        controller = Controller(plane.folder, *arguments, env=scope | (env or {}))
        started.append((controller, errors))
        if wait:
            controller.wait_until_ready()
            # Some reads follow readiness, and a test that counts requests must not see them.
            proxy.wait_for_a_lull()
        return controller

    yield start
    for controller, _ in started:
        controller.kill()
        print(controller.log_file.read_text()[-12000:])
    for controller, errors in started:
        assert not [record for record in controller.logs() if "exception" in record]
        assert errors or not controller.logs(level="error")
        assert plane.token not in controller.log_file.read_text()


@pytest.fixture
def settle(plane, space):
    """Returns once the controller has acted on all that happened before the call.

    Watches deliver in order, so it sends a marker down each and waits for the queue to empty.
    """

    def settle(controller):
        name = f"{space.name}-marker-{secrets.token_hex(2)}"
        marker = Space(plane.api, name, annotations={"pdbctl/enabled": "true"})
        marker.create(objects.deployment("d", 0), objects.stateful_set("s", 0))
        marker.create(objects.our_pdb("orphan", "Deployment/none", None))
        controller.wait_for(
            "reason_changed", namespace=marker.name, reason="TooFewReplicas", count=2
        )
        controller.wait_for(namespace=marker.name, action="removed")
        until(controller.is_idle)

    return settle


@pytest.fixture
def history(plane, space):
    """Gives the PDB events of the test's namespace so far, and all its PDBs after each."""
    version = plane.api.call("GET", path_of(PDB, space.name))["metadata"]["resourceVersion"]

    def history():
        space.create(objects.pdb("end-of-history", None))
        steps = []
        present = {}
        for event in plane.api.watch(PDB, version, space.name):
            name = event["object"]["metadata"]["name"]
            if name == "end-of-history":
                return steps
            present = {key: budget for key, budget in present.items() if key != name}
            if event["type"] != "DELETED":
                present[name] = event["object"]
            steps.append((event["type"], name, present))
        raise AssertionError("the watch ended early")

    return history


@pytest.fixture
def cli(plane, space, proxy):
    """Runs a command on the test's namespace. With -o json, `.json` is the parsed output."""

    def cli(*arguments, expect=0, kubeconfig=proxy.kubeconfig, namespace=space.name):
        scope = ["-n", namespace] if namespace else [f"--namespaces={space.name}*"]
        done = pdbctl(plane.folder, *arguments, *scope, env={"KUBECONFIG": str(kubeconfig)})
        assert expect in (None, done.returncode), done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        done.json = json.loads(done.stdout) if "json" in arguments else None
        return done

    return cli


@pytest.fixture
def release(plane, space):
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    home = Space(plane.api, f"{space.name}-system", labels=labels)
    release = Release(plane, home.name)
    release.home = home
    yield release
    release.uninstall("--no-hooks")  # no kubelet would run a hook's Job


@pytest.fixture
def start_as_installed(plane, release, start):
    """Starts the controller with the release's settings and its ServiceAccount's token."""

    def start_as_installed(*flags, server=None, **options):
        kubeconfig = plane.write_kubeconfig(server, token=release.token())
        return start(*flags, kubeconfig=kubeconfig, env=release.environment(), **options)

    return start_as_installed


class RolloutCrd:
    NAME = "rollouts.argoproj.io"

    def __init__(self, api):
        self._api = api

    def install(self, crd=None):
        self._api.create(crd or objects.rollout_crd())
        until(lambda: self._api.open("GET", path_of("Rollout")).status == 200)

    def remove(self):
        self._api.delete("CustomResourceDefinition", None, self.NAME)
        until(lambda: not self._api.get("CustomResourceDefinition", None, self.NAME))
        until(lambda: self._api.open("GET", path_of("Rollout")).status == 404)


@pytest.fixture
def rollout_crd(plane):
    crd = RolloutCrd(plane.api)
    yield crd
    crd.remove()
