"""How Karpenter drains a node that it has tainted, where that differs from kubectl.

https://github.com/kubernetes-sigs/karpenter/tree/main/pkg/controllers/node/termination/terminator
"""

import math

from pdbctl.check.codes import Code
from pdbctl.check.facts import Facts
from pdbctl.check.findings import Finding
from pdbctl.model.objects import Pod
from pdbctl.model.pods import workload_of
from pdbctl.model.surge import DO_NOT_DISRUPT
from pdbctl.model.values import format_time


def is_left_until_last(facts: Facts, pod: Pod) -> bool:
    """Whether the pod is critical, so that Karpenter first waits for the others to go."""
    if not (pod.is_critical and pod.is_active and facts.is_drained_by_karpenter):
        return False
    return facts.node_has_ordinary_pods


def held_by_its_annotation(facts: Facts, pod: Pod) -> Finding | None:
    """Karpenter evicts no pod that is annotated do-not-disrupt. Surge's own does not count."""
    until = pod.holds_karpenter_until(facts.snapshot.now)
    if not (pod.is_active and facts.is_drained_by_karpenter) or until <= facts.snapshot.now:
        return None
    message = f"Karpenter does not evict pod/{pod.name}, which has the annotation {DO_NOT_DISRUPT}"
    message += f" until {format_time(until)}." if until < math.inf else "."
    remove = ("annotate", f"pod/{pod.name}", f"{DO_NOT_DISRUPT}-")
    if until == math.inf and workload_of(pod):  # A replica has no work that it will finish.
        fix = "Take the annotation off the pod, once it is safe to stop."
        return Finding(Code.DO_NOT_DISRUPT, message, fix, commands=(remove,), ends_by_itself=True)
    awaited = "until then" if until < math.inf else "for the pod to finish its work"
    fix = f"Wait {awaited}. Alternatively, take the annotation off the pod."
    return Finding(
        Code.DO_NOT_DISRUPT,
        message,
        fix,
        commands=(remove,),
        alternative_commands=(remove,),
        ends_by_itself=True,
    )
