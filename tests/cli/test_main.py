import json
import socket
import subprocess
import sys

import pytest

from pdbctl import __version__
from pdbctl.cli.main import COMMANDS, normalise
from tests.sandbox.control_plane import free_port
from tests.sandbox.process import pdbctl

# Python 3.14 refuses so long a key itself.
TOO_DOTTED = "workers" if sys.version_info < (3, 14) else "nested too deeply"


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ("--interval=1m --debug", "run --interval=1m --debug"),
        ("--debug=False", "run --no-debug"),
        ("--context plan", "run --context plan"),
        ("--context x --debug plan -n y", "plan --context x --debug -n y"),
        ("--version", "--version"),
    ],
)
def test_flags_with_no_command_mean_run(given, meant):
    assert normalise(given.split()) == meant.split()


SECRET = "users: [{name: u, user: {token: hunter2}}]\n"
NO_PLUGIN = """
current-context: c
contexts: [{name: c, context: {cluster: c, user: u}}]
clusters: [{name: c, cluster: {server: "https://127.0.0.1:1"}}]
users: [{name: u, user: {exec: {apiVersion: v1, command: no-such-plugin}}}]
"""


@pytest.mark.parametrize(
    ("arguments", "file", "names"),
    [
        ([], None, "no credentials"),
        (["--max-unavailable=0"], None, "max_unavailable"),
        (["--config=file"], None, "No such file"),
        (["--config=file"], "wrokers = 1", "wrokers in file; the nearest is workers"),
        (["--config=file"], "workers = ", "not valid TOML"),
        pytest.param(["--config=file"], "a = " + "[" * 5000, "nested too deeply", id="deep"),
        pytest.param(["--config=file"], "workers" + ".a" * 3000 + "=1", TOO_DOTTED, id="dotted"),
        (["--kubeconfig=file"], None, "file does not exist"),
        (["--kubeconfig=file"], "token: hunter2: x", "not valid YAML at line 1"),
        (["--kubeconfig=file"], NO_PLUGIN, "no-such-plugin"),
        (["--kubeconfig=file"], "- a list", "not a kubeconfig"),
        (["--kubeconfig=file", "--context=typo"], SECRET, "no context 'typo'"),
    ],
)
def test_a_mistake_gives_exit_2_and_one_message(tmp_path, arguments, file, names):
    if file:
        (tmp_path / "file").write_text(file)
    done = pdbctl(tmp_path, "run", *arguments, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert names in json.loads(done.stderr)["error"]
    assert "hunter2" not in done.stderr


def test_a_port_that_is_taken_names_the_setting(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        done = pdbctl(tmp_path, "run", f"--http-address={address}", f"--apiserver=http://{address}")
    assert done.returncode == 2
    assert "http_address" in json.loads(done.stderr)["error"]


def test_version(tmp_path):
    assert pdbctl(tmp_path, "--version").stdout == f"pdbctl {__version__}\n"


@pytest.mark.parametrize("command", [[], *([name] for name in COMMANDS)], ids=str)
def test_help_has_examples_and_does_not_import_the_client(command):
    arguments = [sys.executable, "-OO", "-X", "importtime", "-m", "pdbctl", *command, "--help"]
    done = subprocess.run(arguments, capture_output=True, text=True, check=True)
    assert "Examples:" in done.stdout
    assert command or "--install-completion" in done.stdout
    own, _, settings = done.stdout.partition("\nSettings:\n")
    assert ("--help" in own, "--kubeconfig" in settings) == (True, bool(command))
    assert "pydantic" in done.stderr
    assert "kubernetes_asyncio" not in done.stderr
    assert "rich.console" not in done.stderr


def test_the_webhook_needs_a_certificate_folder(tmp_path):
    flags = ("--http-address=", "--webhook-address=127.0.0.1:0")
    done = pdbctl(tmp_path, "run", *flags, f"--apiserver=http://127.0.0.1:{free_port()}")
    assert (done.returncode, "webhook_cert_dir" in json.loads(done.stderr)["error"]) == (2, True)
