"""Which PDB each workload should have, and the write that gets it there."""
