"""pdbctl installed outside the checkout."""

import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from pdbctl import __version__
from tests.cluster.helpers import protected_web
from tests.sandbox import binaries
from tests.sandbox.process import Controller, pdbctl

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_does_its_job(plane, space, tmp_path, source):
    def run(*command):
        subprocess.run(command, cwd=copy, check=True, capture_output=True)

    copy = tmp_path / "source"
    venv = tmp_path / "venv"
    shutil.copytree(ROOT / "pdbctl", copy / "pdbctl", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, copy)
    pip = (sys.executable, "-m", "pip")
    if source == "wheel":
        run(*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, ".")
        (target,) = tmp_path.glob("*.whl")
    else:
        run("git", "init")
        run("git", "add", ".")
        run(
            "git",
            "-c",
            "user.name=test",
            "-c",
            "user.email=test@example.com",
            "commit",
            "-m",
            "test",
        )
        target = f"git+{copy.as_uri()}"
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    install = (*pip, "--python", venv / "bin/python", "install", "--no-compile")
    if source == "git":  # the wheel shows that the dependencies are declared, so borrow these
        (site,) = venv.glob("lib/*/site-packages")
        (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
        install = (*install, "--no-deps", "--ignore-installed")
    run(*install, target)
    shutil.rmtree(copy)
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
