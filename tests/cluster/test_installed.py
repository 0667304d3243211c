"""What `make dist` builds, and pdbctl installed outside the checkout."""

import os
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement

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


def install(venv, source):
    """Makes an environment with pdbctl and only what it requires. Gives its site-packages."""
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    run(*PIP, "--python", venv / "bin/python", "install", "--no-deps", "--no-compile", source)
    (site,) = venv.glob("lib/*/site-packages")
    (installed,) = metadata.distributions(path=[str(site)])
    borrow_requirements(installed, site)
    return site


def borrow_requirements(package, site):
    """Links to this environment's copies, since pip takes half a minute to install them anew."""
    for requirement in map(Requirement, package.requires or ()):
        if requirement.marker and not requirement.marker.evaluate({"extra": ""}):
            continue
        library = metadata.distribution(requirement.name)
        assert library.version in requirement.specifier
        for name in {file.parts[0] for file in library.files}:
            if not (site / name).exists():
                (site / name).symlink_to(library.locate_file(name))
        borrow_requirements(library, site)


def contents(folder, paths):
    return {path.relative_to(folder): path.read_bytes() for path in paths if path.is_file()}


def our_files(site):
    """The package's files, its requirements and its commands."""
    (info,) = site.glob("pdbctl-*.dist-info")
    paths = [*(site / "pdbctl").rglob("*"), info / "METADATA", info / "entry_points.txt"]
    return contents(site, paths)


def chart_files(folder):
    """Without Chart.yaml, which helm writes anew."""
    return contents(folder, [path for path in folder.rglob("*") if path.name != "Chart.yaml"])


@pytest.fixture
def dist(tmp_path):
    """It is built with the environment that runs the tests, which make must leave as it is."""
    folder = tmp_path / "dist"
    venv = os.path.relpath(sys.prefix, ROOT)  # make would split a path at any space in it
    run("make", "dist", f"DIST={folder}", f"VENV={venv}", f"--old-file={venv}/.installed", cwd=ROOT)
    return folder


@pytest.fixture
def venv(tmp_path, dist):
    """An environment with the wheel, which holds just what a git URL installs."""
    copy = tmp_path / "source"
    commit_a_copy(copy)
    wheel = dist / f"pdbctl-{__version__}-py3-none-any.whl"
    run(*PIP, "install", "--dry-run", "--ignore-installed", wheel)  # Its requirements resolve.
    from_the_wheel = install(tmp_path / "wheel", wheel)
    from_git = install(tmp_path / "git", f"git+{copy.as_uri()}")
    assert our_files(from_git) == our_files(from_the_wheel)
    shutil.rmtree(copy)
    run(tmp_path / "git/bin/pdbctl", "--version", cwd=tmp_path)
    return tmp_path / "wheel"


def test_the_release_is_whole_and_does_its_job(plane, space, tmp_path, dist, venv):
    packaged = dist / f"pdbctl-{__version__}.tgz"
    run("tar", "-xzf", packaged, cwd=tmp_path)
    assert chart_files(tmp_path / "pdbctl") == chart_files(ROOT / "chart")
    assert f"appVersion: {__version__}" in plane.run("helm", "show", "chart", packaged).stdout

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
