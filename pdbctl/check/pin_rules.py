"""Why an autoscaler would pass over a node, other than for a PDB. Each heeds only its own rules.

https://github.com/kubernetes-sigs/karpenter/blob/main/pkg/controllers/state/statenode.go
https://github.com/kubernetes/autoscaler/tree/master/cluster-autoscaler/simulator/drainability/rules
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace

from pdbctl.check.codes import Code
from pdbctl.check.findings import Command, Finding
from pdbctl.drain.groups import PodGroup
from pdbctl.model import phrases
from pdbctl.model.objects import Node, Pod
from pdbctl.model.surge import DO_NOT_DISRUPT
from pdbctl.model.values import format_duration, format_time
from pdbctl.platforms.autoscalers import SAFE_TO_EVICT, SCALE_DOWN_DISABLED, Autoscalers
from pdbctl.platforms.rows import CLUSTER_AUTOSCALER, KARPENTER, Platform

_KINDS_THAT_REPLACE_A_POD = ("ReplicationController", "ReplicaSet", "StatefulSet", "Job")
_SYSTEM_PODS_PIN_FOR = 3600  # seconds from a pod's start


class Pin(NamedTuple):
    """One thing that keeps one node from being drained."""

    finding: Finding
    is_lasting: bool = True  # otherwise it may end with nobody's help
    since: float | None = None
    is_lifted: bool = False  # a grace period lets the drain begin, and then forces it
    is_for_a_limit: bool = False  # it ends once any other node of its NodePool has gone


class Candidate(NamedTuple):
    """A node that an autoscaler considers."""

    node: Node
    autoscalers: Autoscalers
    now: float


def _pinned(
    message: str, fix: str, *commands: Command, is_lasting: bool = True, since: float | None = None
) -> Pin:
    finding = Finding(Code.PINNED, message, fix, commands, ends_by_itself=not is_lasting)
    return Pin(finding, is_lasting, since)


def _by_the_nodes_annotation(node: Node, autoscaler: Platform, key: str) -> Pin | None:
    if node.annotations.get(key) != "true":
        return None
    message = f"{autoscaler.title} passes over a node with the annotation {key}."
    fix = "Take the annotation off the node, unless it has to stay."
    return _pinned(message, fix, ("annotate", f"node/{node.name}", f"{key}-"))


def node_is_not_to_be_disrupted(candidate: Candidate) -> Pin | None:
    return _by_the_nodes_annotation(candidate.node, KARPENTER, DO_NOT_DISRUPT)


def node_pool_allows_no_disruption(candidate: Candidate) -> Pin | None:
    pool = candidate.autoscalers.node_pool(candidate.node)
    shut = [
        budget
        for budget in pool.budgets
        if budget.allows_none and budget.applies(candidate.autoscalers.reasons, candidate.now)
    ]
    if not shut:
        return None
    # A budget with no schedule never ends, so it is the one to report.
    budget = min(shut, key=lambda budget: budget.window is not None)
    which = f" for {', '.join(budget.reasons)}" if budget.reasons else ""
    message = f"The NodePool {pool.name} has a disruption budget of no nodes{which}"
    if budget.window is None:
        fix = f"Raise that budget in nodepool/{pool.name}, or give it a schedule."
        return _pinned(f"{message}.", fix)
    until = format_time(budget.window.next_edge(candidate.now))
    fix = phrases.either(
        "Wait until then.", f"Change that budget's schedule in nodepool/{pool.name}."
    )
    return _pinned(f"{message}, by its schedule until {until}.", fix, is_lasting=False)


def node_pool_is_over_its_limits(candidate: Candidate) -> Pin | None:
    """A pin if the node's pods fit nowhere else, and its NodePool may add no node for them."""
    stuck = candidate.autoscalers.immovable.get(candidate.node.name)
    if stuck is None or not stuck.full_limit:
        return None
    pool = candidate.autoscalers.node_pool(candidate.node).name
    message = (
        f"The NodePool {pool} is over its limit of {stuck.full_limit}, and the node's pods fit "
        "nowhere else."
    )
    fix = f"Raise the limits of nodepool/{pool}, so that they cover the nodes that it has."
    return _pinned(message, fix)._replace(is_for_a_limit=True)


def pod_fits_no_other_node(candidate: Candidate, group: PodGroup, pod: Pod) -> Pin | None:
    stuck = candidate.autoscalers.immovable.get(candidate.node.name)
    if stuck is None or stuck.full_limit or stuck.pod != pod.key:
        return None
    message = f"Karpenter finds no other node for {_subject(group, pod)}: {stuck.no_room.why}."
    return _pinned(message, stuck.no_room.remedy)


def pod_is_not_to_be_disrupted(candidate: Candidate, group: PodGroup, pod: Pod) -> Pin | None:
    """A pin for do-not-disrupt on any pod, even a DaemonSet's, unless surge itself set it."""
    until = pod.holds_karpenter_until(candidate.now)
    if until <= candidate.now:
        return None
    message = f"Karpenter does not evict {_subject(group, pod)}, which has {DO_NOT_DISRUPT}"
    message += f" until {format_time(until)}." if until < math.inf else "."
    pin = _by_a_pods_annotation(group, pod, DO_NOT_DISRUPT, message, ends=until < math.inf)
    grace = candidate.autoscalers.termination_grace(candidate.node)
    if grace == math.inf:
        return pin
    message += (
        f" Karpenter deletes it all the same, within {format_duration(grace)} of the drain's start."
    )
    finding = replace(pin.finding, code=Code.DO_NOT_DISRUPT, message=message, ends_by_itself=True)
    return pin._replace(finding=finding, is_lifted=True)


def scale_down_is_disabled(candidate: Candidate) -> Pin | None:
    return _by_the_nodes_annotation(candidate.node, CLUSTER_AUTOSCALER, SCALE_DOWN_DISABLED)


def pod_is_not_safe_to_evict(candidate: Candidate, group: PodGroup, pod: Pod) -> Pin | None:
    if pod.safe_to_evict is not False:
        return None
    message = f'The annotation {SAFE_TO_EVICT} is "false" on {_subject(group, pod)}.'
    return _by_a_pods_annotation(group, pod, SAFE_TO_EVICT, message, ends=False)


def pod_has_no_known_controller(candidate: Candidate, group: PodGroup, pod: Pod) -> Pin | None:
    if pod.controller is None:
        return _unless_safe_to_evict(group, pod, "has no controller")
    if pod.controller.kind not in _KINDS_THAT_REPLACE_A_POD:
        return _unless_safe_to_evict(group, pod, "has a controller of a kind that it does not know")
    return None


def pod_has_data_on_the_node(candidate: Candidate, group: PodGroup, pod: Pod) -> Pin | None:
    if not (pod.has_data_on_the_node and _has_its_defaults(candidate)):
        return None
    return _unless_safe_to_evict(group, pod, "has a hostPath, or an emptyDir on disk")


def system_pod_has_no_pdb(candidate: Candidate, group: PodGroup, pod: Pod) -> Pin | None:
    if pod.namespace != "kube-system" or group.budgets or not _has_its_defaults(candidate):
        return None
    if candidate.now >= (pod.started_at or candidate.now) + _SYSTEM_PODS_PIN_FOR:
        return None
    message = (
        f"cluster-autoscaler keeps a node for the first hour of {_subject(group, pod)}, which is "
        "in kube-system and has no PDB."
    )
    return _pinned(message, "Give it a PDB.", is_lasting=False, since=pod.started_at)


def _has_its_defaults(candidate: Candidate) -> bool:
    """Whether the user names cluster-autoscaler. Hosted platforms turn some of its rules off."""
    autoscalers = candidate.autoscalers
    return autoscalers.has_its_default_rules or autoscalers.given is CLUSTER_AUTOSCALER


def _subject(group: PodGroup, pod: Pod) -> str:
    """Words for the pod. Replicas get the same, so that one cause is reported only once."""
    return f"a pod of {group.controller}" if group.controller else f"pod/{pod.name}"


def _by_a_pods_annotation(group: PodGroup, pod: Pod, key: str, message: str, *, ends: bool) -> Pin:
    remove = ("annotate", f"pod/{pod.name}", f"{key}-")
    if ends or group.runs_to_completion:
        awaited = "until then" if ends else "for it to finish"
        fix = phrases.either(f"Wait {awaited}.", "Take the annotation off the pod.")
        pin = _pinned(message, fix, remove, is_lasting=False, since=pod.started_at)
        return pin._replace(finding=replace(pin.finding, alternative_commands=(remove,)))
    where = "its pods and their template" if group.controller else "the pod"
    fix = f"Take the annotation off {where}, if it may be moved."
    return _pinned(message, fix, remove, since=pod.started_at)


def _unless_safe_to_evict(group: PodGroup, pod: Pod, cause: str) -> Pin:
    message = f"cluster-autoscaler keeps the node of {_subject(group, pod)}, which {cause}."
    where = "its pods and their template" if group.controller else "the pod"
    fix = f'Annotate {where} with {SAFE_TO_EVICT}: "true", if it may be deleted with its data.'
    allow = ("annotate", "--overwrite", f"pod/{pod.name}", f"{SAFE_TO_EVICT}=true")
    return _pinned(
        message, fix, allow, is_lasting=not group.runs_to_completion, since=pod.started_at
    )


NodeRule = Callable[[Candidate], Pin | None]
PodRule = Callable[[Candidate, PodGroup, Pod], Pin | None]
NODE_RULES: dict[str, tuple[NodeRule, ...]] = {
    KARPENTER.name: (
        node_is_not_to_be_disrupted,
        node_pool_allows_no_disruption,
        node_pool_is_over_its_limits,
    ),
    CLUSTER_AUTOSCALER.name: (scale_down_is_disabled,),
}
# Of these, the first that applies to a pod gives its pin.
POD_RULES: dict[str, tuple[PodRule, ...]] = {
    KARPENTER.name: (pod_fits_no_other_node, pod_is_not_to_be_disrupted),
    CLUSTER_AUTOSCALER.name: (
        pod_is_not_safe_to_evict,
        pod_has_no_known_controller,
        pod_has_data_on_the_node,
        system_pod_has_no_pdb,
    ),
}


def looks_at(autoscaler: Platform, pod: Pod) -> bool:
    if autoscaler is KARPENTER:
        return pod.is_active
    return pod.is_active and pod.is_drainable and not pod.safe_to_evict
