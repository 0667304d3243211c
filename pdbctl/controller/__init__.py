"""The running controller: the I/O around the pure packages that decide.

Informers (sources.py) keep a store for each namespace (stores.py). Each change wakes the keys that
it affects in some loop (context.py), and a *pass* over one key decides afresh from the stores.
budgets/ keeps the PDBs, which is the main job; admission/ and surges/ move a lone pod; drains/
follows drains; pins/ reports the nodes that could not be drained. app.py starts and stops them all.

The invariant: only the leader writes a PDB, and only from caches that are current (freshness.py).
All runs on one event loop, so state can change at every await and nowhere else.
"""
