"""Rules about one unfinished pod that the drain of a named node would evict.

If a rule's code is `temporary` or `permanent`, the drain watch reports its findings too.
"""

from pdbctl.check.codes import Code
from pdbctl.check.facts import Facts
from pdbctl.check.findings import Finding
from pdbctl.model.objects import Pod


def bare_pod(facts: Facts, pod: Pod) -> Finding | None:
    if pod.controller:
        return None
    fix = "`kubectl drain` refuses the node without --force, and nothing re-creates these pods."
    return Finding(Code.BARE_POD, f"{pod.name} has no controller.", fix)


def local_storage(facts: Facts, pod: Pod) -> Finding | None:
    if not pod.has_local_storage:
        return None
    fix = "`kubectl drain` refuses the node without --delete-emptydir-data; the data is lost."
    return Finding(Code.LOCAL_STORAGE, f"{pod.name} has an emptyDir volume.", fix)


def do_not_disrupt(facts: Facts, pod: Pod) -> Finding | None:
    if not pod.do_not_disrupt:
        return None
    fix = "An autoscaler leaves the node alone while these pods run; `kubectl drain` does not."
    return Finding(Code.DO_NOT_DISRUPT, f"{pod.name} has the annotation {pod.do_not_disrupt}.", fix)


RULES = (bare_pod, local_storage, do_not_disrupt)
