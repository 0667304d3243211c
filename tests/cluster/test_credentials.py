"""Credentials as kubectl finds them, and as they change."""

import base64
import json
import os
import sys

from tests.cluster.helpers import PDBS, WEB, protected_web
from tests.sandbox.control_plane import free_port
from tests.sandbox.proxy import Reply
from tests.sandbox.waiting import until

PLUGIN = """#!{python}
import datetime, json, pathlib
calls = pathlib.Path(__file__).with_name("calls")
calls.write_text(calls.read_text() + "x")
expiry = datetime.datetime.now(datetime.UTC) + datetime.timedelta(seconds=2)
status = {{"token": "{token}", "expirationTimestamp": expiry.strftime("%Y-%m-%dT%H:%M:%SZ")}}
print(json.dumps({{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status}}))
"""  # noqa: E501


def test_a_rotated_token_file_is_read_again_on_a_401(plane, space, proxy, start, tmp_path):
    plane.run("kubectl", "-n", space.name, "create", "serviceaccount", "robot")
    plane.run(
        "kubectl",
        "create",
        "clusterrolebinding",
        space.name,
        "--clusterrole=cluster-admin",
        f"--serviceaccount={space.name}:robot",
    )
    old, new = (
        plane.run("kubectl", "-n", space.name, "create", "token", "robot").stdout for _ in range(2)
    )
    token_file = tmp_path / "token"
    token_file.write_text(old)  # with its newline
    controller = start(kubeconfig=plane.write_kubeconfig(proxy.url, tokenFile=str(token_file)))
    protected_web(space)
    token_file.write_text(new)
    revoked = proxy.on(
        "delete",
        PDBS,
        Reply(401),
        when=lambda request: old.strip() in request.headers["Authorization"],
    )
    space.scale("web", 1)
    controller.wait_for(action="removed")
    assert revoked.hits == 1
    assert not controller.warnings()


def test_an_exec_plugin_is_run_again_when_its_token_expires(plane, space, start, tmp_path):
    plugin = tmp_path / "bin/plugin"
    calls = tmp_path / "bin/calls"
    plugin.parent.mkdir()
    plugin.write_text(PLUGIN.format(python=sys.executable, token=plane.token))
    plugin.chmod(0o700)
    calls.touch()
    user = {"apiVersion": "client.authentication.k8s.io/v1", "command": "./bin/plugin"}
    kubeconfig = tmp_path / "config"
    kubeconfig.write_text(plane.write_kubeconfig(exec=user).read_text())
    start(
        "--leader-election",
        f"--lease-namespace={space.name}",
        "--lease-retry-period=200ms",
        kubeconfig=kubeconfig,
    )
    until(lambda: len(calls.read_text()) >= 3)
    assert protected_web(space)


def test_the_first_of_several_files_names_the_context(plane, space, start, tmp_path):
    unreachable = plane.write_kubeconfig(f"https://127.0.0.1:{free_port()}")
    wrong = json.loads(unreachable.read_text().replace('"sandbox"', '"wrong"'))
    files = {
        "empty": "",
        "context": "current-context: sandbox",
        "wrong": json.dumps(wrong),
        "right": plane.kubeconfig.read_text().replace(
            '"current-context": "sandbox"', '"current-context": "wrong"'
        ),
    }
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    listed = os.pathsep.join(str(tmp_path / name) for name in ("missing", *files))
    controller = start(kubeconfig=None, env={"KUBECONFIG": listed})
    assert controller.wait_for("started")["server"] == plane.url
    assert protected_web(space)["metadata"]["name"] == WEB


def test_a_client_certificate(plane, space, cli, tmp_path):
    issued = plane.authority.issue_cert(
        "laptop", common_name="laptop", organization_name="system:masters"
    )
    issued.cert_chain_pems[0].write_to_path(tmp_path / "cert")
    key = base64.b64encode(issued.private_key_pem.bytes()).decode()
    kubeconfig = plane.write_kubeconfig(
        **{"client-certificate": str(tmp_path / "cert"), "client-key-data": key}
    )
    assert cli("plan", "-o", "json", kubeconfig=kubeconfig).json == {"workloads": []}


def test_a_server_without_a_scheme(plane, cli):
    kubeconfig = plane.write_kubeconfig(plane.url.removeprefix("https://"))
    assert cli("plan", "-o", "json", kubeconfig=kubeconfig).json == {"workloads": []}
