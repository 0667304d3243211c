"""The main loop, which keeps each workload's PDB as it should be."""
