"""What is asked for a workload, by its annotations and by the settings."""
