import argparse
import statistics
from collections import defaultdict
from pathlib import Path

from tests.bench.parts import PARTS
from tests.sandbox.waiting import exit_on_signals

COLD_START_CPU = "CPU of a cold start of {} with its Events, s"
# pdbctl's figure may be at most this many times the other one.
TARGETS = [
    ("cold start of 5000, s", 2, ("cold start of 5000, s", "bare")),
    ("scale-down to deletion, median, ms", 2, ("scale-down to deletion, median, ms", "bare")),
    ("peak memory, MiB", 0.6, ("peak memory, MiB", "peer")),
    ("CPU over a busy minute, s", 1, ("CPU over a busy minute, s", "peer")),
    (COLD_START_CPU.format(5000), 10, (COLD_START_CPU.format(500), "pdbctl")),
]

parser = argparse.ArgumentParser(prog="make bench")
parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; default: all")
parser.add_argument(
    "--peer", type=lambda path: Path(path).resolve(), help="pdb-controller's binary"
)
parser.add_argument("--runs", type=int, default=3)
options = parser.parse_args()
if unknown := set(options.parts) - PARTS.keys():
    parser.error(f"no such part: {', '.join(unknown)}")
if options.peer and not options.peer.is_file():
    parser.error(f"no such file: {options.peer}")
exit_on_signals()

samples = defaultdict(list)
for part in options.parts or PARTS:
    for measure, who, value in PARTS[part](options):
        print(f"  {measure:<55}{who:<8}{value:10.2f}", flush=True)
        samples[measure, who].append(value)

print("\nMedians")
medians = {key: statistics.median(values) for key, values in samples.items()}
for (measure, who), value in sorted(medians.items()):
    print(f"  {measure:<55}{who:<8}{value:10.2f}")
print("\nTargets")
for measure, limit, other in TARGETS:
    if (measure, "pdbctl") in medians and other in medians:
        ratio = medians[measure, "pdbctl"] / medians[other]
        verdict = "met" if ratio <= limit else "MISSED"
        print(f"  {measure:<55}{ratio:5.2f}x, at most {limit}x: {verdict}")
