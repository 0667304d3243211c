"""One module for each of the scheduler's filters.

Each has `filter_for(cluster, pod)`, which gives None if the rule has nothing to say about that pod.
The filter holds until the cluster next changes.
"""
