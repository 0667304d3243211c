"""The real `pdbctl`, as a process.

It is executed afresh, except inside `forking()`, where an ordinary run is forked to save time.
"""

import contextlib
import json
import re
import secrets
import signal
import subprocess
import sys
from pathlib import Path

import urllib3
from prometheus_client.parser import text_string_to_metric_families

from tests.sandbox.control_plane import clean_environment
from tests.sandbox.waiting import until

PDBCTL = str(Path(sys.executable).with_name("pdbctl"))
_COMMAND_TIMEOUT = 120
_fork_server = None


@contextlib.contextmanager
def forking(server):
    """Inside the block, that `ForkServer` starts what it can. With None, nothing is forked."""
    global _fork_server
    previous = _fork_server
    _fork_server = server
    try:
        yield
    finally:
        _fork_server = previous


def _can_fork(program, environment):
    if _fork_server is None or program != PDBCTL:
        return False
    return _fork_server.can_start(environment)


def pdbctl(home, *arguments, env=None, program=PDBCTL, cwd=None, **options):
    """Runs a command to its end. `options` are for `subprocess.run`, and so rule out a fork."""
    environment = clean_environment(home) | (env or {})
    command = [program, *map(str, arguments)]
    common = {"env": environment, "cwd": cwd, "timeout": _COMMAND_TIMEOUT}
    if not options and _can_fork(program, environment):
        return _fork_server.run(command, **common)
    return subprocess.run(command, capture_output=True, text=True, **common, **options)


class Controller:
    """A `pdbctl` that runs in the background, and is observed by its log and its HTTP port."""

    def __init__(self, folder, *arguments, env=None, command=(PDBCTL,)):
        self.log_file = folder / f"pdbctl-{secrets.token_hex(3)}.log"
        self._records = []
        self._read_to = 0
        environment = (
            clean_environment(folder) | {"PDBCTL_HTTP_ADDRESS": "127.0.0.1:0"} | (env or {})
        )
        start = _fork_server.start if _can_fork(command[0], environment) else subprocess.Popen
        with self.log_file.open("w") as log:
            self.process = start(
                [*command, *map(str, arguments)],
                env=environment,
                cwd=folder,
                stdout=log,
                stderr=log,
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def logs(self, event=None, **fields):
        """Every line must be JSON."""
        with self.log_file.open("rb") as log:
            log.seek(self._read_to)
            for line in log:
                if line.endswith(b"\n"):
                    self._records.append(json.loads(line))
                    self._read_to += len(line)
        if event:
            fields["event"] = event
        return [
            record
            for record in self._records
            if all(record.get(key) == value for key, value in fields.items())
        ]

    def warnings(self):
        """Without those about the PDBs that other tests left in other namespaces."""
        warnings = self.logs(level="warning")
        return [record for record in warnings if record["event"] != "pdb_out_of_scope"]

    def wait_for(self, event=None, count=1, timeout=45, **fields):
        until(lambda: len(self.logs(event, **fields)) >= count, timeout)
        return self.logs(event, **fields)[count - 1]

    def reason(self, workload, **fields):
        changes = self.logs("reason_changed", workload=workload, **fields)
        return changes[-1]["reason"] if changes else None

    def http(self, path):
        port = self.wait_for("http_listening")["port"]
        with urllib3.PoolManager(retries=False, timeout=30) as pool:
            return pool.request("GET", f"http://127.0.0.1:{port}{path}")

    def metric(self, name, /, **labels):
        """The sum of the matching series."""
        lines = self.http("/metrics").data.decode().splitlines()
        its_lines = [line for line in lines if line.startswith((f"{name} ", f"{name}{{"))]
        families = text_string_to_metric_families("\n".join(its_lines))
        samples = [sample for family in families for sample in family.samples]
        assert samples, f"there is no metric {name}"
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())

    def is_idle(self):
        """Whether every loop's queue is empty, with no pass in flight."""
        text = self.http("/metrics").data.decode()
        values = re.findall(r"^workqueue_(?:depth|unfinished_work_seconds)\S* (.*)", text, re.M)
        return set(values) == {"0.0"}

    def wait_until_ready(self):
        until(lambda: self.http("/readyz").status == 200)
        return self

    def wait_until_following(self):
        """Readiness does not wait for the caches that drains need."""
        self.wait_for("cache_synced", kind="Node")
        self.wait_for("cache_synced", kind="Pod")
        return self

    def stop(self):
        self.process.terminate()
        return self.process.wait(30)

    def kill(self):
        self.process.kill()
        self.process.wait()


def heed_ctrl_c():
    """For `preexec_fn`. A shell's background job ignores Ctrl-C, and so would its children."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
