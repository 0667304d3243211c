"""A model of the scheduler's hard rules: which nodes a pod fits, and why not the others."""
