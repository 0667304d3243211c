"""The commands. Each imports its own code late, so that `run` carries no other's."""

import importlib
import sys

# structlog loads rich if it can, for tracebacks that pdbctl never prints. That would cost the
# controller 3 MiB, so rich is hidden from it. Commands that print tables still import rich.
if "rich" not in sys.modules:
    sys.modules["rich"] = None  # type: ignore[assignment]
    importlib.import_module("structlog")
    del sys.modules["rich"]
