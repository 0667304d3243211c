"""A whole upgrade of nodes, played on the models of placement, of creation and of eviction.

`templates` works out once what is known of each pod and PDB, and `pools` makes an upgrade for each
pool. A `trial` drains that pool's nodes in a `simulation`, with the luck that its seed gives it,
and an `observer` notes what goes wrong. `run` plays many trials, and `report` says what happened in
all of them ("will") or in some ("may").

A *template* is what a pod shares with its replacements, and *today* is the cluster as it was read.
A *block* is a reason why a drain cannot finish. A workload is *dark* while it has no ready pod, and
*stranded* if it then stays down because its replacement fits no node or is refused.

What the model does not know is a *doubt*, such as a pod of another scheduler. The usual trials take
each doubt to turn out well. A few more take all of them to turn out badly, and what then goes wrong
is reported as "may".

All chance comes from the seeds, so the same input always gives the same answer. For that reason,
a set whose order matters is kept as the keys of a dict.
"""
