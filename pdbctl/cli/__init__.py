"""The commands. Each imports its own code late, so that `run` carries no other's."""
