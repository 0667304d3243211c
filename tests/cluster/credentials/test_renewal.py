"""Certificates that change under a running controller."""

import base64
import sys
from urllib.parse import urlsplit

import pytest

from tests.cluster.helpers import protected_web
from tests.sandbox.process import Controller
from tests.sandbox.stand_ins import TlsFront

IN_A_POD = """
from kubernetes_asyncio.config import incluster_config as paths
from pdbctl.cli.main import main
paths.SERVICE_TOKEN_FILENAME, paths.SERVICE_CERT_FILENAME = "token", "ca.crt"
main()
"""


def test_a_renewed_client_certificate_is_used(plane, space, start, kubeconfig, tmp_path):
    def issue(user, group):
        issued = plane.authority.issue_cert(user, common_name=user, organization_name=group)
        issued.cert_chain_pems[0].write_to_path(tmp_path / "cert")
        issued.private_key_pem.write_to_path(tmp_path / "key")

    binding = ["clusterrolebinding", space.name]
    plane.run("kubectl", "create", *binding, "--clusterrole=cluster-admin", "--user=old")
    issue("old", "nobody")
    files = {"client-certificate": str(tmp_path / "cert"), "client-key": str(tmp_path / "key")}
    controller = start(kubeconfig=kubeconfig(**files))
    issue("new", "system:masters")
    plane.run("kubectl", "delete", *binding)  # a 403, unlike a 401, gives no hint to reload
    assert protected_web(space)
    assert not controller.warnings()


@pytest.mark.parametrize("in_a_pod", [False, True], ids=["kubeconfig", "in a pod"])
def test_a_renewed_ca_is_trusted(plane, space, proxy, kubeconfig, tmp_path, in_a_pod):
    def publish(name):
        """As the kubelet does: a new file, behind the same link."""
        front.authority.cert_pem.write_to_path(tmp_path / name)
        (tmp_path / "next").symlink_to(name)
        (tmp_path / "next").replace(tmp_path / "ca.crt")

    with TlsFront(urlsplit(proxy.url).port) as front:
        publish("old")
        (tmp_path / "token").write_text(plane.token)
        path = kubeconfig(front.url, {"certificate-authority": str(tmp_path / "ca.crt")})
        pod = {
            "KUBERNETES_SERVICE_HOST": "127.0.0.1",
            "KUBERNETES_SERVICE_PORT": str(front.server_port),
        }
        env = pod if in_a_pod else {"KUBECONFIG": str(path)}
        command = (sys.executable, "-c", IN_A_POD, "run", f"--namespaces={space.name}")
        with Controller(tmp_path, env=env, command=command) as controller:
            controller.wait_until_ready()
            front.new_authority()
            publish("new")
            proxy.cut_watches()
            assert protected_web(space)
            assert "CERTIFICATE_VERIFY_FAILED" not in controller.log_file.read_text()


def test_inline_data_wins_over_a_file(plane, pdbctl, kubeconfig):
    issued = plane.authority.issue_cert("me", common_name="me", organization_name="system:masters")
    authority, certificate, key = (
        base64.b64encode(pem.bytes()).decode()
        for pem in (plane.authority.cert_pem, issued.cert_chain_pems[0], issued.private_key_pem)
    )
    cluster = {"certificate-authority": "missing", "certificate-authority-data": authority}
    user = {"client-certificate-data": certificate, "client-key-data": key}
    pdbctl.works(kubeconfig(cluster=cluster, **user))
