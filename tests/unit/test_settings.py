import json
import os
import socket
import subprocess
import sys

import pytest

from pdbctl import __version__
from pdbctl.cli.main import normalise
from pdbctl.core.errors import UserError
from pdbctl.core.values import format_duration, parse_duration
from pdbctl.kube.credentials import proxy_for
from pdbctl.settings.loading import load, unknown_variables
from tests.sandbox.process import pdbctl


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    for name in [
        name for name in os.environ if name.startswith("PDBCTL_") or "proxy" in name.lower()
    ]:
        monkeypatch.delenv(name)
    return lambda **variables: [monkeypatch.setenv(*each) for each in variables.items()]


def test_a_flag_beats_a_variable_which_beats_the_file(tmp_path, environment):
    (file := tmp_path / "config.toml").write_text(
        "workers = 2\ninterval = '2s'\nmax_unavailable = 2"
    )
    environment(PDBCTL_CONFIG=str(file), PDBCTL_WORKERS="3", PDBCTL_INTERVAL="3s")
    settings = load({"workers": "4"})
    assert (settings.workers, settings.interval, settings.max_unavailable) == (4, 3, 2)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_toml_as_windows_saves_it(tmp_path, encoding):
    (file := tmp_path / "config.toml").write_bytes(
        'Log-Level = " DEBUG "\r\nnamespaces = ["a"]\r\n'.encode(encoding)
    )
    settings = load({}, str(file))
    assert (settings.log_level, settings.namespaces) == ("debug", ("a",))


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("max_unavailable", " 2 ", 2),
        ("max_unavailable", "25 %", "25%"),
        ("opt_in", " TRUE", True),
        ("namespaces", " A, b-*,", ("a", "b-*")),
        ("unhealthy_pod_eviction_policy", "ifhealthybudget ", "IfHealthyBudget"),
        ("non_ready_ttl", "1H0.5m", 3630),
        ("pdb_name_suffix", "", ""),
        ("http_address", "", None),
        ("http_address", "[::1]:80", ("::1", 80)),
        ("apiserver", "localhost:8001", "http://localhost:8001"),
    ],
)
def test_values_as_people_type_them(environment, name, text, value):
    environment(**{f"PDBCTL_{name.upper()}": text})
    assert getattr(load({}), name) == value


@pytest.mark.parametrize(
    ("name", "text"),
    [
        *(("max_unavailable", text) for text in ("0", "0%", "101%", "-1", "1.5", "", "²")),
        *(("non_ready_ttl", text) for text in ("5", "1d", "-1s", "s", "9" * 400 + "h")),
        ("interval", "0"),
        ("workers", "0"),
        ("debug", "maybe"),
        ("pdb_name_suffix", "a/b"),
        ("namespaces", "a b"),
        ("http_address", "8080"),
        ("apiserver", "ftp://x"),
        ("log_format", "xml"),
        ("lease_duration", "5s"),
    ],
)
def test_a_bad_value_names_the_setting_and_what_is_allowed(name, text):
    with pytest.raises(UserError, match=f"{name}.*expected|expected.*{name}"):
        load({name: text})


@pytest.mark.parametrize("text", ["0s", "1h30m", "2m0.5s"])
def test_durations_print_as_they_are_read(text):
    assert format_duration(parse_duration(text)) == text


def test_unknown_variables_get_the_nearest_name_and_service_links_none(environment):
    links = [
        "PORT",
        "PORT_8080_TCP",
        "PORT_8080_TCP_ADDR",
        "SERVICE_HOST",
        "SERVICE_PORT_HTTP",
        "METRICS_PORT",
    ]
    environment(PDBCTL_WORKER="2", **{f"PDBCTL_{link}": "tcp://x" for link in links})
    assert unknown_variables() == {"PDBCTL_WORKER": "PDBCTL_WORKERS"}
    assert load({}).workers == 8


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


def test_the_proxy_is_chosen_as_kubectl_does(environment):
    environment(HTTPS_PROXY="proxy.example:3128", NO_PROXY="192.0.2.0/24, .internal.example")
    assert proxy_for("https://api.example") == "http://proxy.example:3128"
    direct = [
        "https://192.0.2.7:6443",
        "https://api.internal.example",
        "https://127.0.0.1",
        "http://api.example",
    ]
    assert [proxy_for(url) for url in direct] == [None] * 4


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


@pytest.mark.parametrize("command", [[], ["run"], ["plan"], ["check"], ["cleanup"]], ids=str)
def test_help_has_examples_and_does_not_import_the_client(command):
    arguments = [sys.executable, "-X", "importtime", "-m", "pdbctl", *command, "--help"]
    done = subprocess.run(arguments, capture_output=True, text=True, check=True)
    assert "Examples:" in done.stdout
    assert command or "--install-completion" in done.stdout
    assert "pydantic" in done.stderr
    assert "kubernetes_asyncio" not in done.stderr
