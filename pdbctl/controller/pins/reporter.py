"""Each cause of pinned nodes as one log line, one Event and one series."""

from collections.abc import Callable, Iterator

import structlog

from pdbctl.controller.context import Context
from pdbctl.kube.events import Event
from pdbctl.kube.transport.resources import BUDGETS, NODES, PODS, WORKLOADS, Resource
from pdbctl.model.objects import ObjectKey
from pdbctl.model.phrases import first_few
from pdbctl.model.pods import workload_of
from pdbctl.model.values import counted
from pdbctl.tracking.pinning import Changes, PinCause

_REASON = "PinsNodes"
_MOST_NAMED = 5

log = structlog.get_logger()


class PinReporter:
    def __init__(self, context: Context, told: Callable[[], list[PinCause]]) -> None:
        self._context = context
        self._told = told
        context.metrics.pinned_nodes.series = self._series

    def tell(self, changes: Changes) -> None:
        for cause in changes.unpinned:
            seconds = round(self._context.clock() - cause.since)
            log.info("nodes_unpinned", **_about(cause), seconds=seconds)
        for cause in changes.pinned:
            finding = cause.finding
            nodes = cause.nodes
            log.warning(
                "nodes_pinned",
                **_about(cause),
                nodes=nodes,
                message=finding.message,
                fix=finding.fix,
            )
            event = self._event_about(cause)
            if event and not self._context.settings.dry_run:
                lead = (
                    f"{counted(len(nodes), 'node')} cannot be drained ({finding.code}): "
                    f"{first_few(nodes, _MOST_NAMED)}."
                )
                message = f"{lead} {finding.message} {finding.fix}"
                self._context.events.emit(event._replace(message=message))

    def _event_about(self, cause: PinCause) -> Event | None:
        """An Event with no message yet, on the object that best stands for the cause.

        That is its PDB, or else its pod's workload or owner, the pod itself, or the first node.
        """
        context = self._context
        namespace = cause.key.namespace
        if not namespace:
            node = context.nodes.store.get(ObjectKey("", cause.nodes[0])) if context.nodes else None
            return _event(NODES, "", node.name, node.uid) if node else None
        view = context.stores.view(namespace)
        if cause.pdb:
            return _event(BUDGETS, namespace, cause.pdb, view.budgets[cause.pdb].uid)
        pod = context.pod_cache.pods.get(ObjectKey(namespace, cause.finding.pods[0]))
        if pod is None:
            return None
        key = workload_of(pod)
        workload = view.workloads.get(key) if key else None
        if workload:
            return _event(WORKLOADS[workload.key.kind], namespace, workload.key.name, workload.uid)
        if owner := pod.controller:
            resource = Resource(owner.api_version, owner.kind, plural="")
            return _event(resource, namespace, owner.name, owner.uid)
        return _event(PODS, namespace, pod.name, pod.uid)

    def _series(self) -> Iterator[tuple[tuple[str, ...], float]]:
        """The labels and the count of nodes of each series.

        Two causes may have the same labels, if they begin with one PDB, and are then counted
        together.
        """
        nodes: dict[tuple[str, ...], set[str]] = {}
        for cause in self._told():
            labels = tuple(value or "" for value in _about(cause).values())
            nodes.setdefault(labels, set()).update(cause.nodes)
        return ((labels, len(names)) for labels, names in nodes.items())


def _about(cause: PinCause) -> dict[str, str | None]:
    return {
        "namespace": cause.key.namespace or None,
        "pdb": cause.pdb,
        "workload": cause.workload,
        "code": str(cause.key.code),
    }


def _event(resource: Resource, namespace: str, name: str, uid: str) -> Event:
    return Event(resource, namespace, name, uid, reason=_REASON, message="", warning=True)
