"""The I/O around `tracking`, which follows drains and defines the terms that are used here.

following.py gives the tracker each change to a pod or a node. loop.py decides when to look at a
node, with what surroundings.py has read. Those run on every replica. On the leader, recorder.py
joins the tracker's record to the one in storage.py, and lets reporter.py tell the news.
"""
