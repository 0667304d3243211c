"""`pdbctl run`."""

import gc
import signal
import sys
import time

import anyio
import structlog

from pdbctl import logs
from pdbctl.settings import loading
from pdbctl.settings.model import Settings

HELP = """Run the controller.

\b
Examples:
  pdbctl run --dry-run
  pdbctl run --namespaces 'team-*' --non-ready-ttl 30m
  PDBCTL_MAX_UNAVAILABLE=25% pdbctl run --config pdbctl.toml
"""


def run(settings: Settings) -> None:
    # Until the controller takes these over, there is nothing to finish.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: sys.exit(0))
    logs.configure(settings.level, settings.log_format)
    for name, nearest in loading.unknown_variables().items():
        structlog.get_logger().warning("unknown_variable", variable=name, nearest=nearest)

    gc.disable()  # the imports are most of the heap, so it is searched once and then set aside
    from pdbctl.controller import app

    gc.collect()
    gc.freeze()
    gc.set_threshold(10_000)  # a pass leaves few cycles, so looking for them often is waste
    gc.enable()
    anyio.run(app.run, settings, time.time, backend_options={"use_uvloop": True})
