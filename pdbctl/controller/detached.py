"""The cache of detached pods. They are the only pods that pdbctl watches."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from pdbctl.controller.sources import Sources
from pdbctl.kube.decoding import codecs
from pdbctl.model import pods
from pdbctl.model.objects import ObjectKey, Pod, WorkloadKey
from pdbctl.model.surge import DETACHED_PODS
from pdbctl.policy.config import Config
from pdbctl.runtime.feed import Feed


class DetachedPods:
    """It also has a pod that this replica has just patched, before the watch shows that."""

    def __init__(self, sources: Sources, config: Config) -> None:
        self._sources, self._config = sources, config
        self._pods: dict[ObjectKey, Pod] = {}
        self._by_owner: defaultdict[WorkloadKey | None, set[ObjectKey]] = defaultdict(set)
        self.changes: Feed[[ObjectKey, Pod | None]] = Feed()
        for scope in config.read_in if config.has_webhook else ():
            # It is optional, so that PDBs are kept up even without the right to watch pods.
            source = sources.add(
                codecs.PODS, self._keeps, scope, optional=True, selector=DETACHED_PODS
            )
            source.changes.subscribe(self._put)
            source.listed.subscribe(partial(self._drop_what_was_not_listed, scope))

    def __iter__(self) -> Iterator[Pod]:
        return iter(list(self._pods.values()))

    def get(self, key: ObjectKey) -> Pod | None:
        return self._pods.get(key)

    def of(self, deployment: WorkloadKey) -> list[Pod]:
        return [self._pods[key] for key in self._by_owner.get(deployment, ())]

    def saw(self, pod: Pod) -> None:
        """Takes the reply to a patch."""
        source = self._sources.informer(
            codecs.PODS.resource.kind, self._config.scope_of(pod.namespace)
        )
        if source.has_listed and pod.version > source.version:
            self._put(pod.key, pod)

    def _keeps(self, key: ObjectKey, pod: Pod) -> bool:
        return self._config.covers(key.namespace) and pod.is_detached

    def _put(self, key: ObjectKey, pod: Pod | None) -> None:
        if old := self._pods.pop(key, None):
            self._by_owner[owner := pods.workload_of(old)].remove(key)
            if not self._by_owner[owner]:
                del self._by_owner[owner]
        if pod:
            self._pods[key] = pod
            self._by_owner[pods.workload_of(pod)].add(key)
        self.changes.publish(key, pod)

    def _drop_what_was_not_listed(self, scope: str) -> None:
        """A patched pod may have gone again before the watch ever showed it."""
        listed = self._sources.informer(codecs.PODS.resource.kind, scope).store
        for key in [it for it in self._pods if scope in ("", it.namespace) and it not in listed]:
            self._put(key, None)
