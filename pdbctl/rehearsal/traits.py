"""What a pod's past and its labels suggest of how it will behave. No field says any of this."""

import math
from collections.abc import Iterable

from pdbctl.drain.groups import PodGroup
from pdbctl.model.pods import REVISION_HASH, revision_of
from pdbctl.placement.objects import HOSTNAME, PlacedPod

_LEAST_TIME_TO_START = 60  # seconds
_BLUR_OF_THE_CLOCKS = 2  # Kubernetes keeps whole seconds.
_START_UPS_OF_PATIENCE = 2  # a pod that has taken this many times the usual is called broken
# A pod that turned ready later than this had probably been ready before, unless its siblings agree.
_LONGEST_USUAL_START_UP = 3600
_LONGEST_START_UP = 12 * 3600
_AGREEMENT = 1.25  # the most by which the slowest of them may exceed the fastest


def believable_start_ups(siblings: Iterable[PlacedPod]) -> dict[str, float]:
    """The seconds that each of one controller's pods took to start, where that is plausible."""
    shown = {pod.name: pod.start_up for pod in siblings if pod.start_up is not None}
    if len(shown) > 1:
        slowest = max(shown.values())
        if slowest <= min(_AGREEMENT * min(shown.values()), _LONGEST_START_UP):
            return shown
    return {name: seconds for name, seconds in shown.items() if seconds <= _LONGEST_USUAL_START_UP}


def is_starting(pod: PlacedPod, usual_start_up: float, now: float, *, is_awaited: bool) -> bool:
    """Whether it is unready only for being young. A surge that awaits it has its own deadline."""
    has_failed = pod.was_ready or pod.has_restarted or pod.failing_container
    if pod.ready or has_failed:
        return False
    if is_awaited and pod.node:
        return True
    if pod.started_at is None:
        return False
    return now - pod.started_at < max(_START_UPS_OF_PATIENCE * usual_start_up, _LEAST_TIME_TO_START)


def is_overdue(pod: PlacedPod, usual_start_up: float | None, now: float) -> bool:
    """For a pod that is starting: whether it has taken clearly longer than any of its siblings."""
    if usual_start_up is None or pod.started_at is None:
        return False
    return now - pod.started_at > _AGREEMENT * usual_start_up + _BLUR_OF_THE_CLOCKS


def is_of_an_untried_revision(pod: PlacedPod, siblings: list[PlacedPod]) -> bool:
    """Whether only pods of other revisions are ready, so nothing shows that this one can start."""
    ready = {revision_of(other) for other in siblings if other.ready and not other.is_detached}
    return bool(ready) and revision_of(pod) not in ready


def may_be_cured_by_a_restart(pod: PlacedPod, siblings: list[PlacedPod]) -> bool:
    """Whether an unready pod has ready siblings of its revision, and no failing container."""
    ready = {revision_of(other) for other in siblings if other.ready}
    return revision_of(pod) in ready and not pod.failing_container


def has_let_a_later_pod_start(pod: PlacedPod, siblings: list[PlacedPod]) -> bool:
    """Whether a higher ordinal started after this pod, which shows that this one was ready once."""
    # The names differ only in their ordinals, so a longer name has a higher one.
    later = (
        other for other in siblings if (len(other.name), other.name) > (len(pod.name), pod.name)
    )
    return any((other.started_at or 0) >= (pod.started_at or math.inf) for other in later)


def is_a_nodes_agent(group: PodGroup, pod: PlacedPod, *, shares_a_pdb: bool) -> bool:
    """Whether it runs for its node's sake, as a storage operator's pod on each node does.

    A workload that its owner has pinned to a node is no agent. Neither is one with a claim, nor one
    that shares a PDB with other pods, as the members of a quorum do.
    """
    if not (pod.node and pod.controller) or pod.claims or shares_a_pdb:
        return False
    if pod.controller.kind == "Node":
        return True
    workload = group.workload
    is_an_operators = workload is None or bool(workload.owner_kind)
    is_named_for_it = pod.node in pod.labels.values() or group.name.endswith(f"-{pod.node}")
    is_pinned = _is_pinned(pod) or bool(workload and workload.sets_node_name)
    if workload is None:  # The pod does not show whether its maker or the scheduler set nodeName.
        return is_pinned or is_named_for_it
    return is_pinned and workload.replicas == 1 and (is_an_operators or is_named_for_it)


def _is_pinned(pod: PlacedPod) -> bool:
    choice = pod.placement.nodes
    if HOSTNAME in dict(choice.selector):
        return True
    if not choice.affinity or len(choice.affinity) > 1:
        return False
    (term,) = choice.affinity
    return any(
        requirement.key in (HOSTNAME, "metadata.name")
        and requirement.operator == "In"
        and len(requirement.values) == 1
        for requirement in (*term.match_expressions, *term.match_fields)
    )


def broken_pod_of_a_new_revision(siblings: list[PlacedPod], now: float) -> PlacedPod | None:
    """A StatefulSet's pod whose revision has no healthy pod, while another revision has one."""
    active = [pod for pod in siblings if pod.is_active]
    healthy = (pod for pod in active if pod.ready or is_starting(pod, 0, now, is_awaited=False))
    good_revisions = {pod.labels.get(REVISION_HASH) for pod in healthy}
    if not good_revisions:
        return None
    broken = (pod for pod in active if pod.labels.get(REVISION_HASH) not in good_revisions)
    return next(broken, None)
