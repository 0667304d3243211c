"""The standing report of *pinned* nodes: those that could not be drained if someone tried.

It is made from the caches alone, with no request. `loop` looks at a workload a while after it
changes, and `reporter` reports each cause once.
"""
