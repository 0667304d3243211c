"""Which nodes a pod could be scheduled on."""
