"""Fixtures for every test."""

import contextlib
import functools
import gc
import json
import os
import shutil
import sys
import zlib
from pathlib import Path
from typing import NamedTuple

import pytest
from trio.testing import MockClock

from pdbctl.cli.main import main
from tests.applications import APPLICATIONS

_CLUSTER_TESTS = "tests/cluster/"

pytest.register_assert_rewrite(
    "tests.sandbox", "tests.soak", "tests.world", "tests.budgets.machine"
)


def pytest_addoption(parser):
    parser.addoption("--no-fork", action="store_true", help="start each pdbctl process afresh")
    parser.addoption("--no-binaries", action="store_true", help="skip what needs kubectl or helm")


def pytest_configure(config):
    """The CPU is what limits the suite's speed, so each process is set up to spare it."""
    gc.set_threshold(100_000)
    if hasattr(config, "workerinput") and sys.platform == "linux":
        _share_the_cores(config.workerinput)


def _share_the_cores(worker):
    """Keeps this process, and all that it starts, to their own share of the cores.

    They mostly talk to each other. That costs less if no message has to wake another core, or
    interrupts the program that is running.
    """
    cores = sorted(os.sched_getaffinity(0))
    number = int(worker["workerid"].removeprefix("gw"))
    with contextlib.suppress(OSError):  # Some containers refuse this, which only costs time.
        os.sched_setaffinity(0, cores[number % len(cores) :: worker["workercount"]])
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


def pytest_collection_modifyitems(items):
    """Orders the tests so that the cores are seldom idle, and seldom overrun.

    Cluster tests go first, and the pure ones, which are short, let the processes end together.
    Each kind is mixed, since the tests of one file all wait, or all work, or all fill one cache.
    """
    on_a_cluster = [item for item in items if item.nodeid.startswith(_CLUSTER_TESTS)]
    pure = [item for item in items if not item.nodeid.startswith(_CLUSTER_TESTS)]
    items[:] = _mixed(on_a_cluster) + _mixed(pure)


def _mixed(items):
    return sorted(items, key=lambda item: zlib.crc32(item.nodeid.encode()))


@pytest.fixture(scope="session", autouse=True)
def _spare_the_cpu():
    from tests.sandbox.control_plane import EXTRA_VARIABLES

    # No test needs a public authority, and loading them is a sixth of each pdbctl process's start.
    EXTRA_VARIABLES["SSL_CERT_FILE"] = os.devnull
    # Several control planes share the cores, so each does better with one and fewer collections.
    EXTRA_VARIABLES.update(GOMAXPROCS="1", GOGC="300")
    # What has been imported stays, so no collection need search it for garbage.
    gc.freeze()


@pytest.fixture(scope="session")
def _fork_server(_spare_the_cpu, tmp_path_factory):
    from tests.sandbox.control_plane import clean_environment
    from tests.sandbox.forks import ForkServer

    environment = clean_environment(tmp_path_factory.getbasetemp())
    with contextlib.closing(ForkServer(environment)) as server:
        yield server


@pytest.fixture(autouse=True)
def _fork_pdbctl(request, _fork_server):
    from tests.sandbox.process import forking

    with forking(_fork_server if _may_fork(request) else None):
        yield


def _may_fork(request):
    if sys.platform != "linux":  # macOS's system libraries don't survive a fork.
        return False
    if "memory" in request.node.name:  # A fork has every module loaded, so its size is not true.
        return False
    return not request.config.getoption("no_fork")


@pytest.fixture(autouse=True)
def _skip_instead_of_downloading(request, monkeypatch):
    if request.config.getoption("no_binaries"):
        skip = functools.partial(pytest.skip, "it needs Kubernetes' programs")
        monkeypatch.setattr("tests.sandbox.binaries.folder", skip)


@pytest.fixture
def anyio_backend():
    """Virtual time: whenever every task is asleep, trio's clock jumps to the next deadline."""
    return "trio", {"clock": MockClock(autojump_threshold=0)}


@pytest.fixture(params=APPLICATIONS)
def applications(request):
    return APPLICATIONS[request.param]


def _missing(why):
    """Skips the test, except in CI, where `.ci/run` should have provided what it needs."""
    if os.environ.get("CI"):
        pytest.fail(why)
    pytest.skip(why)


@pytest.fixture
def promtool():
    path = shutil.which("promtool")
    if not path:
        _missing("promtool is not on PATH")
    return path


@pytest.fixture
def sarif_schema():
    path = os.environ.get("SARIF_SCHEMA")
    if not path:
        _missing("SARIF_SCHEMA does not name the schema's file")
    return json.loads(Path(path).read_bytes())


@pytest.fixture
def environment(monkeypatch):
    """Clears the variables that pdbctl reads, and gives a function that sets some."""
    for name in list(os.environ):
        if name.startswith("PDBCTL_") or "proxy" in name.lower():
            monkeypatch.delenv(name)

    def set_variables(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)

    return set_variables


class Done(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    def of(self, key, *fields):
        """Those fields of each entry in the report's list `key`."""
        return [tuple(entry[field] for field in fields) for entry in self.json[key]]


@pytest.fixture
def command(monkeypatch, capsys, environment):
    """In this process, since the imports take far longer than a small rehearsal."""
    monkeypatch.setattr("gc.freeze", lambda: None)
    monkeypatch.setattr("gc.set_threshold", lambda _: None)
    monkeypatch.setattr("pdbctl.logs.configure", lambda *_: None)

    def command(*arguments, verb="rehearse"):
        monkeypatch.setattr(sys, "argv", ["pdbctl", verb, *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        done = Done(ended.value.code, *capsys.readouterr())
        assert "crashed" not in done.out + done.err
        return done

    return command
