import argparse
import sys
import time
from pathlib import Path

from tests.sandbox.waiting import exit_on_signals
from tests.soak import soak
from tests.soak.patience import StuckControlPlaneError

parser = argparse.ArgumentParser(prog="make soak")
parser.add_argument("--seed", type=int, required=True)
parser.add_argument("--seconds", type=int, required=True, help="the last round is then finished")
arguments = parser.parse_args()
exit_on_signals()
print(f"Soaking with seed {arguments.seed}...", flush=True)
evidence = Path("soak-evidence", f"seed-{arguments.seed}-{time.strftime('%Y%m%d-%H%M%S')}")
try:
    counts = soak(arguments.seed, arguments.seconds, evidence)
except StuckControlPlaneError as error:
    print(f"No verdict, since Kubernetes itself did not settle: {error}")
    sys.exit(3)
for name, count in sorted(counts.items()):
    print(f"{count:7}  {name}")
print("Clean: every PDB was right, only the leader wrote, and surge kept both of its promises.")
