"""One module for each of the scheduler's filters.

Each has `filter_for(cluster, pod)`, which gives None if the rule has nothing to say about that pod.
A filter takes a host, and gives the words for why the pod does not fit it, or None if it does.
The filter holds until the cluster next changes.
"""
