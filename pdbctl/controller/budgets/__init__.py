"""The main loop, which keeps each workload's PDB as it should be.

A pass asks `budgets.decision` for one write. The write waits while another PDB of ours must first
make room, a cache is broken, or pacing.py says so. If it rests on something that a stale cache
could get wrong, such as a workload being gone, the pass reads that from the server and decides
again. writer.py records the write as pending, so that other workloads keep off those pods; if the
reply is lost, it stays pending until a read settles it.

A new input to a decision belongs in the store, as a field of an object, and in
tests/budgets/strategies.py. The property test then checks that each change wakes all whom it
affects.
"""
