"""What `check` and the drain watch report: rules that make findings, and their fixes.

facts.py asks `drain.outcome` about each pod of a namespace, and rules/ turns the answers into
findings. holds.py says what holds each pod, and run.py adds the warnings. edits.py plans changes to
PDBs and tries them on a copy, and remedies.py puts those in words and commands.

All of it is worked out from a snapshot, so every command and the controller give the same answer.
A namespace that cannot be judged is reported as not checked, and never as free of findings.

A *block* is a finding that holds up a drain. A PDB is *shut* while it allows no eviction. A *pin*
is what keeps a node's drain from ever beginning or ending, as pins.py finds.

To add a finding:

1. Name it with a row of `Code`, in codes.py. Its place there is its place in a report.
2. Write its rule, with its message and its fix, in the module of rules/ for its subject, and add it
   to that module's `RULES`. rules/__init__.py lists the subjects.
3. Test it in tests/check/test_findings.py, whose `checked` runs the rules over a few objects.
4. Give it a row in docs/findings.md, in the same place as in `Code`, with its severity and `help`.

The reports, `--ignore`, `pdbctl/ignore` and the drain watch then know of it with no further change.

"""
