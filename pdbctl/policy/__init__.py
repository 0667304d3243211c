"""What is asked for a workload, by its annotations, the rules and the settings."""
