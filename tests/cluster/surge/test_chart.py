"""Through the chart's own certificate, Service and ServiceAccount."""

import base64
import json
from functools import partial

import pytest

from tests.sandbox import objects
from tests.sandbox.binaries import HAS_ADMISSION_POLICIES
from tests.sandbox.darkness import Darkness
from tests.sandbox.helm import CHART, Release
from tests.sandbox.space import Space
from tests.sandbox.waiting import until
from tests.sandbox.webhook import evictions_go_to, wait_until_called

KIND = "ValidatingWebhookConfiguration"
TIMING = {"lease_duration": "4s", "lease_renew_deadline": "3s", "lease_retry_period": "300ms"}


@pytest.fixture
def installed(plane, space, bare_shop):
    home = Space(plane.api, f"{space.name}-system")
    address = {"webhook_address": f"127.0.0.1:{bare_shop.port}", "namespaces": [space.name]}
    values = {"surge": {"enabled": True}, "settings": {"surge": True} | address | TIMING}
    release = Release(plane, home.name).install(**values)
    release.home = home
    release.values = values
    yield release
    release.uninstall("--no-hooks")


def test_install_upgrade_evict_and_uninstall(plane, space, start, bare_shop, installed, tmp_path):
    shop = bare_shop
    home = installed.home
    certificate = home.get("Secret", "pdbctl-webhook")["data"]
    installed.upgrade(**installed.values, replicas=1)
    assert home.get("Secret", "pdbctl-webhook")["data"] == certificate
    for name, content in certificate.items():
        (tmp_path / name).write_bytes(base64.b64decode(content))
    # The API server then calls loopback, and still verifies the Service's own name.
    outside = {"type": "ExternalName", "externalName": "localhost"}
    unset = dict.fromkeys(("clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy"))
    home.patch("Service", "pdbctl-webhook", {"spec": outside | unset})
    space.start(shop.app(metadata={"annotations": {"pdbctl/surge-timeout": "1h"}}))
    space.start(shop.app("hasty", metadata={"annotations": {"pdbctl/surge-timeout": "2s"}}))
    space.create(objects.pdb("never", objects.selector({"app": "web"}), minAvailable=2))
    account = plane.write_kubeconfig(token=installed.token())
    flag = f"--webhook-cert-dir={tmp_path}"
    controller = start(flag, kubeconfig=account, env=installed.environment())
    wait_until_called(plane.api, space.name, controller)
    darkness = Darkness(plane.api, space.name)
    assert "pdbctl has started a replacement" in shop.drain(shop.node_of(space.pods("web")[0]))
    assert controller.wait_for("surge_finished", workload="web")["deleted"]
    shop.wait_until_closed()
    until(lambda: controller.metric("pdbctl_webhook_reachable") == 1)
    calls = controller.metric("pdbctl_webhook_duration_seconds_count")
    plane.api.evict(home.name, "pdbctl-abc-abcde")
    assert controller.metric("pdbctl_webhook_duration_seconds_count") == calls

    shop.make_room()
    shop.kubectl("taint", "node", *shop.nodes, "full:NoSchedule")
    (hasty,) = space.pods("hasty")
    assert shop.evict(hasty) == 429
    until(lambda: controller.logs("surge_failed", pod=hasty, undone=True))
    pod = space.pods("web")[0]
    shop.hold_the_replacement(pod)
    controller.stop()
    with installed.held_at_hook("pdbctl-cleanup", installed.uninstall) as run_the_job:
        cleaned = run_the_job()
        assert (cleaned.returncode, "--detached" in cleaned.args) == (0, True), cleaned.stderr
    until(lambda: space.pods("web") == [pod])
    assert (space.detached(), "web" in [name for _, name in darkness.seconds()]) == ([], False)
    assert not plane.api.get(KIND, None, "pdbctl-webhook")
    assert not plane.api.get("ValidatingAdmissionPolicyBinding", None, "pdbctl-cleanup-fence")


def test_an_upgrade_that_turns_surge_off_ends_the_detached_pod(plane, space, bare_shop, installed):
    shop = bare_shop

    def may_patch_pods(account):
        user = f"--as=system:serviceaccount:{installed.namespace}:{account}"
        return shop.kubectl("auth", "can-i", "patch", "pods", user, check=False).returncode == 0

    space.start(shop.app())
    with evictions_go_to(plane, shop.port, space.name):
        (pod,) = space.pods("web")
        shop.watch("--leader-election", f"--lease-namespace={installed.namespace}")
        shop.hold_the_replacement(pod)
    # The same upgrade takes the namespace out of scope, and still the pod is this release's.
    upgrade = partial(installed.upgrade, settings={"namespaces": ["elsewhere"]})
    with installed.held_at_hook("pdbctl-upgrade", upgrade) as run_the_job:
        assert not plane.api.get(KIND, None, "pdbctl-webhook")
        assert (may_patch_pods("pdbctl"), may_patch_pods("pdbctl-upgrade")) == (False, True)
        if HAS_ADMISSION_POLICIES:
            account = f"--as=system:serviceaccount:{installed.namespace}:pdbctl-upgrade"
            attempt = ("set", "image", f"pod/{pod}", "main=other", account, "--dry-run=server")
            until(lambda: "may not change" in shop.kubectl(*attempt, check=False).stderr)
        cleaned = run_the_job()  # while a controller renews the Lease
        assert (cleaned.returncode, "put back" in cleaned.stdout) == (0, True), cleaned.stderr
    until(lambda: space.pods("web") == [pod])
    assert (space.detached(), shop.went_dark()) == ([], [])
    until(lambda: not may_patch_pods("pdbctl-upgrade"))

    upgrade()
    assert (
        "kind: Job"
        not in plane.run("helm", "get", "hooks", "pdbctl", "-n", installed.namespace).stdout
    )

    # A Job that failed is still there, so the next upgrade has the hook again.
    failed = ("create", "job", "pdbctl-upgrade", "--image=none", "-n", installed.namespace)
    plane.run("kubectl", *failed)
    retry = ("upgrade", "pdbctl", CHART, "-n", installed.namespace, "--dry-run=server", "-ojson")
    hooks = json.loads(plane.run("helm", *retry).stdout)["hooks"]
    kept = [hook["kind"] for hook in hooks if "hook-failed" not in hook["delete_policies"]]
    assert kept == ["Job"]
    assert "ClusterRole" in [hook["kind"] for hook in hooks]


@pytest.mark.skipif(not HAS_ADMISSION_POLICIES, reason="it has no admission policies")
def test_the_account_can_do_nothing_else_to_a_pod(space, bare_shop, installed):
    account = f"--as=system:serviceaccount:{installed.namespace}:pdbctl"

    def attempt(*arguments):
        return bare_shop.kubectl(*arguments, account, "--dry-run=server", check=False).stderr

    def patch(name, **metadata):
        return attempt(
            "patch", "pod", name, "--type=merge", "-p", json.dumps({"metadata": metadata})
        )

    space.start(bare_shop.app(start_up=0), objects.stateful_set("db", 1))
    (pod,) = space.pods("web")
    until(lambda: "may delete only a detached pod" in attempt("delete", "pod", pod))
    owner = objects.owner_reference(bare_shop.web(), controller=True)
    detach = {"labels": {"pod-template-hash": "pdbctl-detached"}, "ownerReferences": [owner]}
    assert patch(pod, **detach) == ""
    bare_shop.kubectl("get", "replicasets", account)  # for why a rollout's pod is refused
    assert "spec" in attempt("set", "image", f"pod/{pod}", "main=other")
    assert "finalizers" in patch(pod, **detach, finalizers=["example.com/stay"])
    assert "no label" in patch(pod, **detach | {"labels": detach["labels"] | {"app": "db"}})
    assert "no annotation" in patch(pod, **detach, annotations={"a": "b"})
    assert "no annotation" in patch(pod, **detach, annotations={"sandbox/state": None})
    assert "may only detach" in patch(pod, ownerReferences=[])
    assert "may only detach" in patch(pod, labels={"pod-template-hash": "other"})
    assert "denied" in patch("db-0", **detach)
    assert "cannot patch" in attempt("patch", "deployment", "web", "-p", '{"spec":{"replicas":0}}')
