"""The drain watch, which reports drains that are stuck.

loop.py decides when to look at a draining node. progress.py lists its pods, and notes when one last
left. observer.py finds the blocked ones by `check`'s rules, on a snapshot from shared_reads.py.
idle.py takes the pods that no block names. timers.py says when a block is due, and reporter.py logs
it.
"""
