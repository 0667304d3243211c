"""etcd, the Kubernetes servers, kubectl and helm: from conda-forge, or from KUBE_BIN_DIR.

KUBE_VERSION chooses the minor version of Kubernetes, such as 1.29.
"""

import asyncio
import fcntl
import functools
import os
import sys
from pathlib import Path

VERSION = os.environ.get("KUBE_VERSION") or "1.34"
HAS_ADMISSION_POLICIES = tuple(map(int, VERSION.split("."))) >= (1, 30)
# etcd is not pinned: Apple Silicon has only newer builds than Linux.
PACKAGES = [
    f"kubernetes-server {VERSION}.*",
    f"kubernetes-client {VERSION}.*",
    "etcd",
    "kubernetes-helm",
]
PROGRAMS = [
    "etcd",
    "kube-apiserver",
    "kube-controller-manager",
    "kube-scheduler",
    "kubectl",
    "helm",
]


@functools.cache
def folder():
    chosen = os.environ.get("KUBE_BIN_DIR")
    found = Path(chosen).absolute() if chosen else _installed() / "bin"
    missing = [name for name in PROGRAMS if not (found / name).exists()]
    if missing:
        sys.exit(f"{found} lacks {', '.join(missing)}")
    return found


def _installed():
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "pdbctl"
    prefix = cache / f"kubernetes-{VERSION}"
    cache.mkdir(parents=True, exist_ok=True)
    with (cache / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / "complete").exists():
            print("Getting a Kubernetes control plane from conda-forge...", file=sys.stderr)
            try:
                asyncio.run(_install(prefix))
            except Exception as error:
                sys.exit(f"That failed: {error}\nKUBE_BIN_DIR can name a folder of {PROGRAMS}.")
            (prefix / "complete").touch()
    return prefix


async def _install(prefix):
    from rattler import VirtualPackage, install, solve

    records = await solve(["conda-forge"], PACKAGES, virtual_packages=VirtualPackage.detect())
    await install(records, target_prefix=prefix, show_progress=True)


if __name__ == "__main__":
    folder()
    # Skip Python's shutdown: rattler's threads can't be stopped, and may crash it just after a
    # download (https://github.com/PyO3/pyo3-async-runtimes/issues/40).
    os._exit(0)
