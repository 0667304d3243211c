"""A whole upgrade of nodes, played on the models of placement and of eviction."""
