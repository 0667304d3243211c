"""pdbctl installed outside the checkout."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from pdbctl import __version__
from tests.cluster.helpers import protected_web
from tests.sandbox import binaries
from tests.sandbox.process import Controller, pdbctl

ROOT = Path(__file__).parents[2]


PIP = (sys.executable, "-m", "pip")


def run(*command, cwd=None):
    subprocess.run(command, cwd=cwd, check=True, capture_output=True)


def commit_a_copy(copy):
    shutil.copytree(ROOT / "pdbctl", copy / "pdbctl", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, copy)
    author = ("-c", "user.name=test", "-c", "user.email=test@example.com")
    run("git", "init", cwd=copy)
    run("git", "add", ".", cwd=copy)
    run("git", *author, "commit", "-m", "test", cwd=copy)


def install(venv, *arguments):
    """Makes the environment, and gives its site-packages."""
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    run(*PIP, "--python", venv / "bin/python", "install", "--no-compile", *arguments)
    (site,) = venv.glob("lib/*/site-packages")
    return site


def our_files(site):
    """The package's files, its requirements and its commands."""
    (info,) = site.glob("pdbctl-*.dist-info")
    paths = [*(site / "pdbctl").rglob("*"), info / "METADATA", info / "entry_points.txt"]
    return {path.relative_to(site): path.read_bytes() for path in paths if path.is_file()}


@pytest.fixture
def venv(tmp_path):
    """An environment with the wheel, which holds just what a git URL installs."""
    copy = tmp_path / "source"
    commit_a_copy(copy)
    run(*PIP, "wheel", "--no-deps", "--wheel-dir", tmp_path, copy)
    (wheel,) = tmp_path.glob("*.whl")
    from_the_wheel = install(tmp_path / "wheel", wheel)
    from_git = install(tmp_path / "git", "--no-deps", f"git+{copy.as_uri()}")
    assert our_files(from_git) == our_files(from_the_wheel)
    shutil.rmtree(copy)
    (from_git / "borrowed.pth").write_text(str(from_the_wheel))  # for the dependencies
    run(tmp_path / "git/bin/pdbctl", "--version", cwd=tmp_path)
    return tmp_path / "wheel"


def test_it_does_its_job_from_a_wheel_or_a_git_url(plane, space, tmp_path, venv):
    flags = ("--kubeconfig", plane.kubeconfig, "--namespaces", space.name)
    with Controller(tmp_path, "run", *flags, command=[venv / "bin/pdbctl"]) as controller:
        protected_web(space)
        assert controller.stop() == 0

    def as_a_plugin(*arguments):
        variables = {"PATH": str(venv / "bin"), "KUBECONFIG": str(plane.kubeconfig)}
        kubectl = binaries.folder() / "kubectl"
        done = pdbctl(tmp_path, "pdbctl", *arguments, env=variables, program=kubectl, cwd=tmp_path)
        assert done.returncode in (0, 1), done.stderr
        return done.stdout

    assert as_a_plugin("--version") == f"pdbctl {__version__}\n"
    assert "Protected" in as_a_plugin("plan", "-n", space.name)
    assert '"findings"' in as_a_plugin("check", "-n", space.name, "-ojson")
    assert '"verdict"' in as_a_plugin("rehearse", "--node=node-1", "--trials=1", "-ojson")
    assert '"idle_cpu"' in as_a_plugin("nodes", "-ojson")
    assert '"items"' in as_a_plugin("dump")
    assert '"finished"' in as_a_plugin("drains", "-ojson")
    assert "1 PDB would be deleted" in as_a_plugin("cleanup", "-n", space.name)
