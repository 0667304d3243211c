"""Manifests that come with a dump, as they would be once applied. That is how a fix is tried.

The work has two stages, because the loader must see an amended dump as it would a cluster:

1. Before loading, `Amender` edits the dump's JSON. It applies each manifest, adds or removes pods
   to match, and last of all places the added pods on nodes.
2. After loading, `without_displaced_budgets` does what pdbctl's controller would, and then
   `recount` does what Kubernetes' disruption controller would.

No rollout is played: a pod that stays keeps its spec. A PDB keeps the status that the cluster gave
it, unless a manifest is for that PDB or for the owner of pods that it selects.
"""

from collections.abc import Collection, Iterable, Iterator
from itertools import count
from typing import Any

import msgspec
from msgspec.structs import replace

from pdbctl.budgets.decision import Delete, decide
from pdbctl.drain.groups import controller_of
from pdbctl.drain.snapshot import Snapshot
from pdbctl.errors import UserError
from pdbctl.inventory.store import NamespaceStore
from pdbctl.kube.decoding import codecs, placement, sharing, topology, wire
from pdbctl.kube.transport import resources
from pdbctl.loading import simulation
from pdbctl.loading.manifests.definitions import Name
from pdbctl.model import pods
from pdbctl.model.limits import TooComplexError
from pdbctl.model.objects import Kind, ObjectKey, Owner, Pod, WorkloadKey
from pdbctl.model.phrases import first_few
from pdbctl.placement.objects import Layout
from pdbctl.placement.profiles import Profiles
from pdbctl.placement.scheduler import Scheduler

_Body = dict[str, Any]
_SET_BY_THE_CLUSTER = ("uid", "creationTimestamp", "generation", "ownerReferences")
_MOST_ADDED_PODS = 10_000
_NEW_HASH = "new"  # stands for the template's hash, in a workload with no pod to copy one from
_READY = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}


class Amender:
    """Adds to and takes from the dump's pods, as workloads gain and lose replicas."""

    def __init__(self, encoded_pods: dict[ObjectKey, bytes], namespaces: Collection[str]) -> None:
        self._encoded_pods = encoded_pods
        self._added: dict[ObjectKey, _Body] = {}
        self._replicas: dict[WorkloadKey, list[Pod]] = {}
        self._controllers_with_pods: set[Name] = set()
        for key, encoded in encoded_pods.items():
            if key.namespace in namespaces:
                pod = codecs.PODS.decode(encoded).item
                if pod.is_active:
                    self._controllers_with_pods.add(Name(key.namespace, *controller_of(pod)))
                owner = pods.workload_of(pod)
                if owner and pod.is_active and not pod.is_detached:
                    self._replicas.setdefault(owner, []).append(pod)

    def applied(self, name: Name, manifest: bytes, live: bytes | None) -> bytes:
        """The object as the cluster would hold it. A workload's pods are scaled to match."""
        body: _Body = msgspec.json.decode(manifest)
        before: _Body = msgspec.json.decode(live) if live else {"metadata": {}}
        for field in _SET_BY_THE_CLUSTER:
            if field in before["metadata"]:
                body["metadata"][field] = before["metadata"][field]
        body["status"] = before.get("status", {})
        if name.kind in tuple(Kind):
            key = WorkloadKey(name.namespace, Kind(name.kind), name.name)
            self._scale(key, body, before)
        return msgspec.json.encode(body)

    def add_other_pods(self, name: Name, api_version: str, number: int, template: _Body) -> None:
        """Adds the pods of a Job, a DaemonSet or the like, unless the dump has them."""
        if name in self._controllers_with_pods:
            return
        self._require_within_the_limit(number, name)
        owner = Owner(api_version, name.kind, name.name, controller=True)
        labels = template.get("metadata", {}).get("labels", {})
        for ordinal in range(number):
            key = ObjectKey(name.namespace, f"{name.name}-{name.kind.lower()}-{ordinal}")
            self._add_pod(key, labels, owner, template)

    def start_added_pods(self, encoded_nodes: Iterable[bytes], priorities: dict[str, int]) -> None:
        """Makes each added pod ready on the node that the scheduler prefers, or else pending."""
        if not self._added:
            return
        nodes = [topology.NODES.decode(encoded).item for encoded in encoded_nodes]
        decoded = {key: placement.PODS.decode(pod).item for key, pod in self._encoded_pods.items()}
        admitted = (pod for key, pod in decoded.items() if key not in self._added)
        # A live pod shows the value of its class, even if the dump lacks that PriorityClass.
        priorities = priorities | {pod.priority_class: pod.priority for pod in admitted}
        layout = Layout(nodes, [decoded[key] for key in sorted(decoded)])
        profiles = Profiles(layout)
        scheduler = Scheduler(layout, profiles)
        for key, pod in sorted(self._added.items()):
            if decoded[key].unreadable:
                continue  # the loader reports it
            priority = priorities.get(decoded[key].priority_class, 0)
            pod["spec"] = pod["spec"] | {"priority": priority}
            profile = profiles.of(decoded[key])
            if decoded[key].node:
                pod["status"] = _READY
            elif host := scheduler.place(profile):
                pod["spec"]["nodeName"] = host.node.name
                pod["status"] = _READY
            else:
                waiting = {"reason": "Unschedulable", "message": scheduler.explain(profile).why}
                pod["status"] = {"phase": "Pending", "conditions": [waiting]}
            self._encoded_pods[key] = msgspec.json.encode(pod)

    def _scale(self, key: WorkloadKey, body: _Body, before: _Body) -> None:
        try:
            new = msgspec.convert(body, wire.Workload)
            old = msgspec.convert(before, wire.Workload)
            sharing.template_labels(new.spec.template)
        except (msgspec.ValidationError, TooComplexError):
            return  # the loader reports a workload that cannot be decoded
        replicas_before = old.spec.replicas
        status = old.status
        if replicas_before is None:  # the dump lacks the workload, but may have its pods
            replicas = self._replicas.get(key, [])
            replicas_before = len(replicas)
            ready = sum(pod.ready for pod in replicas)
            status = wire.WorkloadStatus(
                replicas=replicas_before, ready_replicas=ready, updated_replicas=replicas_before
            )
        wanted = new.spec.replicas
        # A manifest that states no replicas leaves their number as it is.
        if wanted is None:
            wanted = replicas_before
            is_in_the_dump = "spec" in before
            if not replicas_before and not is_in_the_dump:  # only a new workload gets the default
                wanted = 1
        change = wanted - replicas_before
        body.setdefault("spec", {})["replicas"] = wanted
        body["status"] |= {
            "observedGeneration": new.metadata.generation,
            "replicas": max(status.replicas + change, 0),
            "readyReplicas": max(status.ready_replicas + change, 0),
            "updatedReplicas": max(status.updated_replicas + change, 0),
        }
        if change < 0:
            in_order = sorted(self._replicas.get(key, []), key=_kept_first)
            for pod in in_order[wanted:]:
                del self._encoded_pods[pod.key]
        elif change > 0:
            self._add_pods(key, new, body["spec"], change)

    def _add_pods(self, key: WorkloadKey, source: wire.Workload, spec: _Body, number: int) -> None:
        self._require_within_the_limit(number, key)
        labels, owner = self._marks_of_a_replica(key)
        labels |= sharing.template_labels(source.spec.template)
        ordinals = self._free_ordinals(key, source)
        for _ in range(number):
            ordinal = next(ordinals)
            name = f"{key.name}-{ordinal}"
            if key.kind is Kind.STATEFUL_SET:
                labels |= {pods.POD_NAME: name, pods.POD_INDEX: str(ordinal)}
            self._add_pod(ObjectKey(key.namespace, name), labels, owner, spec.get("template") or {})

    def _require_within_the_limit(self, number: int, maker: WorkloadKey | Name) -> None:
        if len(self._added) + number > _MOST_ADDED_PODS:
            raise UserError(
                f"with {maker} in {maker.namespace}, the manifests add more than the limit of "
                f"{_MOST_ADDED_PODS:,} pods to the dump"
            )

    def _add_pod(
        self, key: ObjectKey, labels: dict[str, str], owner: Owner | None, template: _Body
    ) -> None:
        metadata = {
            "namespace": key.namespace,
            "name": key.name,
            "labels": dict(labels),
            "ownerReferences": [owner],
        }
        pod = {"metadata": metadata, "spec": template.get("spec", {})}
        self._added[key] = pod
        self._encoded_pods[key] = msgspec.json.encode(pod)

    def _marks_of_a_replica(self, key: WorkloadKey) -> tuple[dict[str, str], Owner | None]:
        """The labels and the owner that the workload's controller gives a pod."""
        if siblings := self._replicas.get(key):
            return dict(siblings[0].labels), siblings[0].controller
        if key.kind is Kind.STATEFUL_SET:
            return {}, Owner("apps/v1", key.kind, key.name, controller=True)
        owner = Owner("apps/v1", "ReplicaSet", f"{key.name}-{_NEW_HASH}", controller=True)
        return {pods.KIND_LABELS[key.kind]: _NEW_HASH}, owner

    def _free_ordinals(self, key: WorkloadKey, source: wire.Workload) -> Iterator[int]:
        first = source.spec.ordinals.start if source.spec.ordinals else 0
        for ordinal in count(first):
            if ObjectKey(key.namespace, f"{key.name}-{ordinal}") not in self._encoded_pods:
                yield ordinal


def _kept_first(pod: Pod) -> tuple[bool, int, str]:
    """A sort key that puts last the pods which scaling down would remove.

    A ReplicaSet gives up its unready pods first, and a StatefulSet its highest ordinals. Names are
    compared by length first, so that db-10 comes after db-9.
    """
    goes_early = not pod.ready and pods.POD_NAME not in pod.labels
    return goes_early, len(pod.name), pod.name


def without_displaced_budgets(snapshot: Snapshot, amended: Collection[Name]) -> Snapshot:
    """The snapshot without pdbctl's own PDBs that the controller would delete for the manifests."""
    groups = dict(snapshot.pods)
    deleted = []
    for namespace in {name.namespace for name in amended} & snapshot.stores.keys():
        store = snapshot.stores[namespace]
        before = groups[namespace]
        displaced = _displaced(store, amended, snapshot.now)
        if not displaced or before.too_complex:
            continue
        for name in displaced:
            store.put_budget(name, None)
            deleted.append(f"{namespace}/{name}")
        groups[namespace] = before.regrouped()
    if not deleted:
        return snapshot
    note = f"with these manifests, pdbctl would delete its PDB {first_few(sorted(deleted), 1)}"
    return replace(snapshot, pods=groups, notes=[*snapshot.notes, note])


def _displaced(store: NamespaceStore, amended: Collection[Name], now: float) -> list[str]:
    """The names of the PDBs that the controller would delete because of a manifest.

    A delete that no manifest causes is left out: the dump shows that it did not happen.
    """
    names = []
    for key in store.workloads:
        decision = decide(store, key, now)
        causes = [Name(*key)]
        for budget in decision.verdict.user_budgets:
            causes.append(Name(key.namespace, resources.BUDGETS.kind, budget))
        if isinstance(decision.write, Delete) and any(cause in amended for cause in causes):
            names.append(decision.write.name)
    return names


def recount(snapshot: Snapshot, amended: Collection[Name]) -> None:
    """Gives a new status to each PDB that is amended, or that selects an amended workload."""
    for namespace in {name.namespace for name in amended} & snapshot.stores.keys():
        store = snapshot.stores[namespace]
        groups = snapshot.pods[namespace]
        for budget in list(store.budgets.values()):
            involved = [Name(namespace, resources.BUDGETS.kind, budget.name)]
            for group in groups.by_budget[budget.name]:
                involved.append(Name(namespace, group.kind, group.name))
            if any(name in amended for name in involved):
                simulation.recount(store, budget, groups)
