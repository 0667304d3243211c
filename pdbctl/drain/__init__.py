"""The model of a drain: a snapshot of the cluster, and what evicting a pod from it would do."""
