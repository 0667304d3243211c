import argparse

from tests.sandbox.waiting import exit_on_signals
from tests.soak import soak

parser = argparse.ArgumentParser(prog="make soak")
parser.add_argument("--seed", type=int, required=True)
parser.add_argument("--seconds", type=int, required=True, help="of changes; settling comes on top")
arguments = parser.parse_args()
exit_on_signals()
print(f"Soaking with seed {arguments.seed}...", flush=True)
for name, count in sorted(soak(arguments.seed, arguments.seconds).items()):
    print(f"{count:7}  {name}")
print("No pod was doubled, no PDB was wrongly touched, and only the leader wrote.")
