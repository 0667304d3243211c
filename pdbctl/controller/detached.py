"""The cache of detached pods: those in scope, and this release's own wherever they are.

With the webhook on, a small watch of its own keeps it, so that surge needs no cache of all pods.
Otherwise no more pods can be detached, so the leader lists once for any that earlier settings have
left, and tells the cache when each has ended.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from pdbctl.controller.sources import Sources
from pdbctl.kube.decoding import codecs
from pdbctl.model import pods
from pdbctl.model.objects import ObjectKey, Pod, WorkloadKey
from pdbctl.model.surge import DETACHED_PODS
from pdbctl.policy.config import Config
from pdbctl.policy.scope import WHOLE_CLUSTER
from pdbctl.runtime.feed import Feed

_INFORMER = "DetachedPod"


class DetachedPods:
    """The detached pods, including any that this replica has patched ahead of the watch."""

    def __init__(self, sources: Sources, config: Config, release: str) -> None:
        self.release = release
        self._sources = sources
        self._config = config
        self._pods: dict[ObjectKey, Pod] = {}
        self._by_owner: defaultdict[WorkloadKey | None, set[ObjectKey]] = defaultdict(set)
        self.changes: Feed[[ObjectKey, Pod | None]] = Feed()
        if config.has_webhook:
            for namespace in config.scope.read_in:
                self._watch(namespace)

    def __iter__(self) -> Iterator[Pod]:
        return iter(list(self._pods.values()))

    def get(self, key: ObjectKey) -> Pod | None:
        return self._pods.get(key)

    def of(self, deployment: WorkloadKey) -> list[Pod]:
        return [self._pods[key] for key in self._by_owner.get(deployment, ())]

    def is_ours(self, pod: Pod) -> bool:
        """Whether it is this release's to end. A record that names no release goes by the scope."""
        if pod.detachment and pod.detachment.release:
            return pod.detachment.release == self.release
        return self._config.scope.covers(pod.namespace)

    def saw(self, pod: Pod) -> None:
        """Takes a copy that a request returned."""
        if self._keeps(pod.key, pod) and self._is_ahead_of_the_watch(pod):
            self._put(pod.key, pod)

    def saw_end(self, key: ObjectKey) -> None:
        """The pod has gone, or is back in its ReplicaSet. A watch would show that by itself."""
        if not self._config.has_webhook:
            self._put(key, None)

    def _watch(self, namespace: str) -> None:
        # It is optional, so that PDBs are kept up even without the right to watch pods.
        source = self._sources.add(
            codecs.PODS,
            self._keeps,
            namespace,
            optional=True,
            selector=DETACHED_PODS,
            name=_INFORMER,
        )
        source.changes.subscribe(self._put)
        source.listed.subscribe(partial(self._drop_what_was_not_listed, namespace))

    def _is_ahead_of_the_watch(self, pod: Pod) -> bool:
        if not self._config.has_webhook:
            return True
        watched_in = self._config.scope.read_in_for(pod.namespace)
        source = self._sources.informer(_INFORMER, watched_in)
        return source.has_listed and pod.version > source.version

    def _keeps(self, key: ObjectKey, pod: Pod) -> bool:
        if not pod.is_detached:
            return False
        return self._config.scope.covers(key.namespace) or self.is_ours(pod)

    def _put(self, key: ObjectKey, pod: Pod | None) -> None:
        if old := self._pods.pop(key, None):
            owner = pods.workload_of(old)
            self._by_owner[owner].remove(key)
            if not self._by_owner[owner]:
                del self._by_owner[owner]
        if pod:
            self._pods[key] = pod
            self._by_owner[pods.workload_of(pod)].add(key)
        self.changes.publish(key, pod)

    def _drop_what_was_not_listed(self, namespace: str) -> None:
        """Forgets the pods that a list lacks. One may have gone before the watch ever showed it."""
        listed = self._sources.informer(_INFORMER, namespace).store
        expected = [key for key in self._pods if namespace in (WHOLE_CLUSTER, key.namespace)]
        unlisted = [key for key in expected if key not in listed]
        for key in unlisted:
            self._put(key, None)
