"""etcd, the Kubernetes servers, kubectl and helm: from conda-forge, or from KUBE_BIN_DIR."""

import asyncio
import fcntl
import functools
import os
import sys
from pathlib import Path

# etcd is not pinned: Apple Silicon has only newer builds than Linux.
PACKAGES = ["kubernetes-server 1.34.*", "kubernetes-client 1.34.*", "etcd", "kubernetes-helm"]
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
    if missing := [name for name in PROGRAMS if not (found / name).exists()]:
        sys.exit(f"{found} lacks {', '.join(missing)}")
    return found


def _installed():
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "pdbctl"
    prefix = cache / "kubernetes-1.34"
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
