"""The parts of a control loop. Nothing here knows of PDBs."""
