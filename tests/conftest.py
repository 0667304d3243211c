import json
import os
import shutil
from pathlib import Path

import pytest
from trio.testing import MockClock

from tests.applications import APPLICATIONS

pytest.register_assert_rewrite(
    "tests.sandbox", "tests.soak", "tests.world", "tests.budgets.machine"
)


@pytest.fixture(scope="session", autouse=True)
def _spare_the_cpu():
    """It is what limits the suite's speed."""
    from tests.sandbox.control_plane import EXTRA_VARIABLES

    # No test needs a public authority, and loading them is a sixth of each pdbctl process's start.
    EXTRA_VARIABLES["SSL_CERT_FILE"] = os.devnull
    # Several control planes share the cores, so each does better with one and fewer collections.
    EXTRA_VARIABLES.update(GOMAXPROCS="1", GOGC="300")


@pytest.fixture
def anyio_backend():
    """Virtual time: whenever every task is asleep, trio's clock jumps to the next deadline."""
    return "trio", {"clock": MockClock(autojump_threshold=0)}


@pytest.fixture(params=APPLICATIONS)
def applications(request):
    return APPLICATIONS[request.param]


def _missing(why):
    """For what `.ci/run` provides."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(why)


@pytest.fixture
def promtool():
    return shutil.which("promtool") or _missing("promtool is not on PATH")


@pytest.fixture
def sarif_schema():
    path = os.environ.get("SARIF_SCHEMA") or _missing(
        "SARIF_SCHEMA does not name the schema's file"
    )
    return json.loads(Path(path).read_bytes())


@pytest.fixture
def environment(monkeypatch):
    """Clears the variables that pdbctl reads, and gives a function that sets some."""
    for name in [
        name for name in os.environ if name.startswith("PDBCTL_") or "proxy" in name.lower()
    ]:
        monkeypatch.delenv(name)
    return lambda **variables: [monkeypatch.setenv(*each) for each in variables.items()]
