"""Loading a snapshot from a cluster or a dump, with as much as a command needs."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from msgspec.structs import asdict, replace

from pdbctl.drain.snapshot import Snapshot
from pdbctl.inventory.pod_scan import PodScan
from pdbctl.kube.decoding import codecs
from pdbctl.kube.decoding.codecs import Codec
from pdbctl.kube.transport import errors
from pdbctl.loading import priorities, services, stalls
from pdbctl.loading.claims import claims_of_use_to_surge
from pdbctl.loading.reads import Reads
from pdbctl.model import pods
from pdbctl.model.objects import Kind, Node, Pod, Workload
from pdbctl.surge.eligibility import asks_for_surge


class Needs(NamedTuple):
    """What a command needs read. The default is enough for `check` to judge every pod in scope."""

    pods: Codec[Any] = codecs.PODS  # how much of each pod is decoded
    nodes: Sequence[Node] = ()  # the caller has read these, to choose among them
    drained: Collection[str] | None = None  # it also reads what else may hold these nodes' pods

    @property
    def judges_live_pods(self) -> bool:
        return self.pods is not codecs.POD_METADATA


# `plan` asks what would happen to a ready pod, so it needs only the live pods' metadata.
FOR_PLAN = Needs(pods=codecs.POD_METADATA)


async def load(reads: Reads, needs: Needs, now: float) -> Snapshot:
    """The snapshot. It raises unless it can list PDBs, workloads and any pods that it judges."""
    namespaces = await reads.namespaces()
    kinds, workloads = await _workloads(reads, needs)
    budgets = [budget async for budget in reads.each(codecs.BUDGETS)]
    config = replace(reads.config, kinds=kinds)
    snapshot = Snapshot.of(config, now, namespaces, [*workloads, *budgets])
    if needs.judges_live_pods:
        snapshot = await _with_pods(snapshot, reads, needs)
    else:
        snapshot = await _with_labels_of_pods(snapshot, reads)
    if needs.drained is not None:
        snapshot = await stalls.added_to(snapshot, reads, needs.nodes, needs.drained)
    return replace(snapshot, notes=reads.notes)


async def _workloads(reads: Reads, needs: Needs) -> tuple[tuple[Kind, ...], list[Workload]]:
    """The kinds that could be listed, and their workloads. Only Rollouts may be missing."""
    kinds = []
    workloads: list[Workload] = []
    for kind in reads.config.kinds:
        codec = codecs.workloads(kind, reads.config)
        try:
            workloads += [workload async for workload in reads.each(codec)]
            kinds.append(kind)
        except (errors.NotFoundError, errors.ForbiddenError) as error:
            if kind is not Kind.ROLLOUT:
                raise
            is_forbidden = isinstance(error, errors.ForbiddenError)
            if not needs.judges_live_pods:  # `plan` lists Rollouts only if they were asked for
                reads.note(f"leaving Rollouts out: {error}", "warning")
            elif is_forbidden and await reads.source.is_served(codec.resource):
                reads.note("rollouts may not be listed, so any count as an operator's pods")
    return tuple(kinds), workloads


async def _with_pods(snapshot: Snapshot, reads: Reads, needs: Needs) -> Snapshot:
    min_replicas = await reads.min_replicas("BlocksAtMinimum is not checked")
    claims = claims_of_use_to_surge(snapshot, snapshot.deployments.values())
    shared = await reads.shared_claims(claims.surge_on)
    # These bear only on the advice to turn surge on, so one that may not be read gets no note.
    shared |= await reads.shared_claims(claims.surge_off, quietly=True)
    live_pods = [pod async for pod in reads.each(needs.pods)]
    snapshot = await services.added_to(snapshot.with_pods(reads.config, live_pods), reads)
    return replace(snapshot, min_replicas=min_replicas, shared_claims=shared)


async def _with_labels_of_pods(snapshot: Snapshot, reads: Reads) -> Snapshot:
    """Scans the pods' labels, and keeps only those that surge might move and so might mark."""
    scans = {name: PodScan(store) for name, store in snapshot.stores.items()}
    surging = set()
    for key, deployment in snapshot.deployments.items():
        if asks_for_surge(snapshot.stores[key.namespace], deployment):
            surging.add(key)
    try:
        async for pod in reads.each(codecs.POD_METADATA):
            if pod.namespace not in scans:
                continue
            scans[pod.namespace].add(pod)
            if pods.workload_of(pod) in surging and not pod.deleting:
                snapshot.pods[pod.namespace].add(Pod(**asdict(pod)))
        await priorities.add_to(snapshot, reads)
    except errors.ForbiddenError as error:
        if any(store.users.any_in_doubt() for store in snapshot.stores.values()):
            raise  # only live pods could show whose pods some user's PDB selects
        reads.note(f"going by templates alone: {error}", "warning")
    for name, store in snapshot.stores.items():
        store.record(scans[name])
    snapshot = await services.added_to(snapshot, reads)
    claims = claims_of_use_to_surge(snapshot, snapshot.deployments.values())
    shared = await reads.shared_claims(claims.surge_on)
    return replace(snapshot, shared_claims=shared)
