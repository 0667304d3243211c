import os
import shutil
from pathlib import Path

import pytest

pytest.register_assert_rewrite("tests.sandbox", "tests.soak", "tests.unit.world")


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def real_manifests():
    folder = Path(
        os.environ.get("REAL_MANIFESTS") or Path(__file__).parents[2] / "shared/manifests"
    )
    if not folder.is_dir():
        pytest.skip("REAL_MANIFESTS names no folder of public projects' manifests")
    return folder


@pytest.fixture
def promtool():
    if not (path := shutil.which("promtool")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("promtool is not on PATH")
    return path
