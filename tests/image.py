"""`make image`: builds the image with buildah and runs it as the chart does.

It needs root, for buildah's chroot isolation and to make the container's root read-only.
The container shares the host's loopback.
"""

import argparse
import json
import os
import subprocess
from pathlib import Path

from tests.sandbox import objects
from tests.sandbox.control_plane import ControlPlane, free_port
from tests.sandbox.helm import Release
from tests.sandbox.process import Controller
from tests.sandbox.space import Space
from tests.sandbox.waiting import exit_on_signals, until
from tests.sandbox.webhook import evictions_go_to, issue_certificate, wait_until_called

BUILDAH = ["buildah", "--storage-driver=vfs"]
WEB = "web-pdb-controller"
TAG = "localhost/pdbctl:dev"


def buildah(*arguments):
    return subprocess.check_output([*BUILDAH, *arguments], text=True).strip()


# buildah can't make the root read-only, so this enters it in a mount namespace of its own.
ENTER = """
root=$1 secrets=$2 user=$3; shift 3
mount --bind "$root" "$root"
mount --bind "$secrets" "$root/run/secrets"
mount --rbind /dev "$root/dev"
mount -t proc proc "$root/proc"
mount -o remount,bind,ro "$root"
exec chroot --userspec="$user" "$root" /usr/bin/env -i "$@"
"""


def in_the_container(root, secrets, image, environment):
    (root / "run/secrets").mkdir(exist_ok=True)
    variables = [*image["Env"], *(f"{name}={value}" for name, value in environment.items())]
    enter = ["unshare", "--mount", "sh", "-ec", ENTER, "sh", root, secrets, image["User"]]
    return [*enter, *variables]


def try_it(root, image):
    with ControlPlane() as plane:
        rule = {"name": "night", "schedule": "* * * * *", "duration": "1h", "max_unavailable": 2}
        settings = {"surge": True, "rules": [rule | {"time_zone": "Europe/Berlin"}]}
        release = Release(plane, Space(plane.api).name)
        shop = Space(plane.api)
        release.install(surge={"enabled": True}, settings=settings)
        plane.api.delete("ValidatingWebhookConfiguration", None, "pdbctl-webhook")
        secrets = plane.folder / "secrets"
        port = free_port()
        account = secrets / "kubernetes.io/serviceaccount"
        account.mkdir(parents=True)
        (account / "token").write_text(release.token() + "\n")
        (account / "ca.crt").write_bytes(plane.ca_file.read_bytes())
        (account / "namespace").write_text(release.namespace)
        issue_certificate(plane.authority, secrets / "tls")
        environment = release.environment() | {
            "KUBERNETES_SERVICE_HOST": "127.0.0.1",
            "KUBERNETES_SERVICE_PORT": plane.port,
            "PDBCTL_HTTP_ADDRESS": "127.0.0.1:0",
            "PDBCTL_WEBHOOK_ADDRESS": f"127.0.0.1:{port}",
            "PDBCTL_WEBHOOK_CERT_DIR": "/run/secrets/tls",
        }
        del environment["PDBCTL_LEASE_NAMESPACE"]  # so that it must find the pod's own
        enter = in_the_container(root, secrets, image, environment)
        refused = subprocess.run([*enter, "touch", "/tmp/file"], capture_output=True, text=True)
        assert "Read-only file system" in refused.stderr, refused.stderr
        command = [*enter, *image["Entrypoint"]]
        assert "Examples:" in subprocess.check_output([*command, "--help"], text=True)
        with Controller(plane.folder, *image["Cmd"], command=command) as controller:
            until(lambda: controller.log_file.stat().st_size)
            assert controller.wait_for()["level"] == "info", controller.log_file.read_text()
            shop.start(objects.deployment("web", 3))
            assert shop.wait_for_pdbs(WEB)[WEB]["spec"]["maxUnavailable"] == 2
            assert plane.api.get("Lease", release.namespace, "pdbctl")["spec"]["holderIdentity"]
            print("On a read-only root, it leads and writes PDBs, by a window in Berlin's time.")

            (account / "token").write_text(release.replace_account())
            until(lambda: controller.metric("rest_client_requests_total", code="401"), 90)
            shop.scale("web", 1)
            shop.wait_for_pdbs()
            print("It picks up a rotated token.")

            with evictions_go_to(plane, port, shop.name):
                shop.wait_until_quiet()
                wait_until_called(plane.api, shop.name, controller)
                assert plane.api.really_evict(shop.name, shop.pods()[0]).status == 429
                controller.wait_for("surge_finished")
            print("Its webhook holds a lone replica's eviction until the replacement is there.")
            assert controller.stop() == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--base", help="a base image that is already in buildah's vfs storage")
    base = parser.parse_args().base
    exit_on_signals()
    os.environ["BUILDAH_ISOLATION"] = "chroot"
    local_base = ["--pull-never", f"--build-arg=BASE_IMAGE={base}"] if base else []
    subprocess.run(
        [*BUILDAH, "build", *local_base, "--tag", TAG, Path(__file__).parent.parent], check=True
    )
    image = json.loads(buildah("inspect", "--type=image", TAG))["OCIv1"]["config"]
    container = buildah("from", "--pull-never", TAG)
    try:
        root = Path(buildah("mount", container))
        assert image["User"] == "65532:65532"
        assert list(root.glob("opt/pdbctl/**/pdbctl/cli/__pycache__/main.*.opt-2.pyc"))
        try_it(root, image)
    finally:
        buildah("rm", container)
    print(f"{TAG} works.")


if __name__ == "__main__":
    main()
