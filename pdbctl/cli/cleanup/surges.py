"""Ending what surge has left behind: detached pods, and records of restarts on Deployments.

Without `acts`, each function changes nothing and only lists what it finds.
"""

from contextlib import suppress
from functools import partial
from typing import NamedTuple

from pdbctl.cli.cluster import ClusterReads
from pdbctl.errors import UserError
from pdbctl.kube import pods
from pdbctl.kube.decoding import codecs
from pdbctl.kube.transport import errors
from pdbctl.kube.transport.resources import WORKLOADS
from pdbctl.loading import surges
from pdbctl.model import restarts
from pdbctl.model.objects import Kind, Pod
from pdbctl.model.surge import DETACHED_PODS
from pdbctl.model.values import Clock
from pdbctl.runtime.backoff import Backoff
from pdbctl.surge import marks, states

# A detached pod outside the scope is kept, since another release may be moving it.
OUT_OF_SCOPE = "kept: out of scope; -A takes it too"
_ATTEMPTS = 6
_BACKOFF = Backoff(first=0.05, longest=2, jitter=0.2)


class Leftover(NamedTuple):
    namespace: str
    name: str  # as kind/name
    state: str  # what became of it, in the words that are printed
    error: str | None = None


async def end_detached_pods(
    cluster: ClusterReads, clock: Clock, *, acts: bool, release: str = ""
) -> list[Leftover]:
    """Ends the detached pods that are in scope, and any that `release` detached outside it.

    `release` is the installation of pdbctl that is being removed, as its marks on pods name it.
    A failure is listed with its pod, and does not stop the work on the others.
    """
    leftovers = []
    detached = cluster.each(codecs.PODS, DETACHED_PODS, within=cluster.namespace)
    for pod in [pod async for pod in detached if not pod.deleting]:
        leftover = partial(Leftover, pod.namespace, f"pod/{pod.name}")
        detached_by = pod.detachment.release if pod.detachment else ""
        is_the_releases_own = bool(release) and detached_by == release
        if not (is_the_releases_own or cluster.config.scope.covers(pod.namespace)):
            leftovers.append(leftover(OUT_OF_SCOPE))
            continue
        if not acts:
            leftovers.append(leftover("kept"))
            continue
        attempt = partial(_end, cluster, pod, clock)
        try:
            state = await _BACKOFF.retry(attempt, errors.if_transient, _ATTEMPTS)
            leftovers.append(leftover(state))
        except UserError as error:
            leftovers.append(leftover("failed", f"{'/'.join(pod.key)}: {error}"))
    return leftovers


async def remove_restart_records(
    cluster: ClusterReads, clock: Clock, *, acts: bool
) -> list[Leftover]:
    """Removes from each Deployment the record that `model.restarts` describes.

    The record of a surge still under way stays, since a running controller holds the old pod by it.
    """
    leftovers = []
    codec = codecs.workloads(Kind.DEPLOYMENT, cluster.config)
    marked = []
    async for deployment in cluster.each(codec):
        if deployment.restart:
            marked.append((deployment, deployment.restart))
    for deployment, restart in marked:
        namespace = deployment.key.namespace
        name = deployment.key.name
        leftover = partial(Leftover, namespace, f"deployment/{name}")
        if not acts or restart.is_under_way(clock(), rolled_out=deployment.rolled_out):
            leftovers.append(leftover("record kept"))
            continue
        body = restarts.patch_that_removes_the_record()
        try:
            with suppress(errors.NotFoundError):
                await cluster.client.request(
                    "patch", WORKLOADS[Kind.DEPLOYMENT], namespace, name, body=body
                )
            leftovers.append(leftover("record removed"))
        except errors.ForbiddenError:
            leftovers.append(leftover("record kept: you may not patch it"))
        except errors.KubeError as error:
            leftovers.append(leftover("failed", str(error)))
    return leftovers


async def _end(cluster: ClusterReads, listed_pod: Pod, clock: Clock) -> str:
    """Evicts the pod if it has been replaced, or else puts it back. Gives what became of it."""
    surge = await surges.read(cluster, listed_pod)
    if surge is None:
        return "gone"
    if surge.pod.deleting or not surge.pod.is_detached:
        return "gone"
    if states.is_replaced(surge, clock()):
        refusal = await pods.evict(cluster.client, surge.pod)
        if not refusal:
            return "removed"
    surge = await surges.with_replica_sets(cluster, surge)
    pod = surge.pod
    if pod.controller and not surge.owner:
        return "left to its owner"
    if pod.detachment is None:
        raise UserError("it has no record of its ReplicaSet; delete it once it can be spared")
    if not states.may_be_put_back(surge, clock()):
        why = (
            "its ReplicaSet has no room for it, and no replacement is available, so it is left to "
            "serve; run this again once its Deployment has rolled out"
        )
        raise UserError(". ".join([why, *surge.unread]))
    await pods.mark(cluster.client, pod, marks.put_back(pod.detachment, clock()))
    return "put back"
