"""`make image`: builds the image with buildah and runs it with in-cluster credentials.

It needs root, as buildah's chroot isolation does. The container shares the host's loopback.
"""

import argparse
import json
import os
import subprocess
from pathlib import Path

from tests.sandbox import objects
from tests.sandbox.control_plane import ControlPlane
from tests.sandbox.helm import Release
from tests.sandbox.process import Controller
from tests.sandbox.space import Space
from tests.sandbox.waiting import exit_on_signals, until

BUILDAH = ["buildah", "--storage-driver=vfs"]
TAG = "localhost/pdbctl:dev"


def buildah(*arguments):
    return subprocess.run(
        [*BUILDAH, *arguments], check=True, stdout=subprocess.PIPE, text=True
    ).stdout.strip()


def try_it(container, image):
    with ControlPlane() as plane:
        release, shop = Release(plane, Space(plane.api).name).install(), Space(plane.api)
        account = plane.folder / "serviceaccount"
        account.mkdir()
        (account / "token").write_text(release.token() + "\n")
        (account / "ca.crt").write_bytes(plane.ca_file.read_bytes())
        (account / "namespace").write_text(release.namespace)
        environment = release.environment() | {
            "KUBERNETES_SERVICE_HOST": "127.0.0.1",
            "KUBERNETES_SERVICE_PORT": plane.port,
            "PDBCTL_HTTP_ADDRESS": "127.0.0.1:0",
        }
        del environment["PDBCTL_LEASE_NAMESPACE"]  # so that it must find the pod's own
        command = [
            *BUILDAH,
            "run",
            "--isolation=chroot",
            f"--volume={account}:/run/secrets/kubernetes.io/serviceaccount:ro",
            *(f"--env={name}={value}" for name, value in environment.items()),
            container,
            "--",
            *image["Entrypoint"],
        ]
        with Controller(plane.folder, *image["Cmd"], command=command) as controller:
            shop.start(objects.deployment("web"))
            shop.wait_for_pdbs("web-pdb-controller")
            assert plane.api.get("Lease", release.namespace, "pdbctl")["spec"]["holderIdentity"]
            print("It leads and writes PDBs with in-cluster credentials.")

            (account / "token").write_text(release.replace_account())
            until(lambda: controller.metric("rest_client_requests_total", code="401"))
            shop.scale("web", 1)
            shop.wait_for_pdbs()
            print("It picks up a rotated token.")
            controller.stop()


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
        assert buildah("run", container, "--", "id", "-u") == "65532"
        assert buildah("run", container, "--", "find", "/opt/pdbctl", "-name", "reconciler.*.pyc")
        try_it(container, image)
    finally:
        buildah("rm", container)
    print(f"{TAG} works.")


if __name__ == "__main__":
    main()
