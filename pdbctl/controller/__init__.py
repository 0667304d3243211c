"""The running controller: caches, passes, probes and the task tree."""
