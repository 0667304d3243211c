"""What would get a workload a PDB. Each piece of advice is tried on a copy before it is given."""

from msgspec.structs import replace

from pdbctl.budgets.decision import decide
from pdbctl.budgets.verdict import Reason, Verdict
from pdbctl.drain.second_replica import plan_for_an_outage, why_no_second_replica
from pdbctl.inventory.store import NamespaceStore
from pdbctl.model import phrases
from pdbctl.model.objects import Workload, WorkloadKey
from pdbctl.policy.annotations import ENABLED
from pdbctl.surge.eligibility import Claims

_FEWEST_FOR_A_PDB = 2
_STEPS = {
    Reason.OPTED_OUT: 'Annotate {workload} with {enabled}: "true"',
    Reason.EXPENDABLE: 'If its pods do real work, annotate {workload} with {enabled}: "true"',
    Reason.USER_BUDGET: "Unless it is wanted, delete {budgets}",
    Reason.POSSIBLE_USER_BUDGET: "Unless it is meant for these pods, correct {budgets}",
    Reason.TOO_FEW_REPLICAS: "Unless surge moves it, scale {workload} to 2",
    Reason.WAITING_FOR_READY: "Get the pods of {workload} ready",
}
_UNTRIED = {
    Reason.UNRESOLVED: "Give it a selector, or a workloadRef to a Deployment that exists.",
    Reason.SHARED_BUDGET: "If it needs a PDB of its own, re-create it with another selector.",
    Reason.SELECTOR_OVERLAP: "Give the other pods a label that these lack, or write a joint PDB.",
}


def what_to_change(
    store: NamespaceStore, key: WorkloadKey, verdict: Verdict, shared: Claims, now: float
) -> str | None:
    """A sentence on how to get the workload a PDB, or None if there is nothing to advise."""
    workload = store.workloads.as_written.get(key)
    if verdict.unknown or workload is None:
        return None
    if verdict.reason not in _STEPS:
        return _UNTRIED.get(verdict.reason)
    if verdict.reason is Reason.TOO_FEW_REPLICAS:
        if not workload.replicas:
            return None  # it has no pod to protect
        if why := why_no_second_replica(workload, shared):
            return plan_for_an_outage(why)
    budgets = phrases.named("pdb", verdict.user_budgets)
    step = _STEPS[verdict.reason].format(workload=key, budgets=budgets, enabled=ENABLED)
    after = decide(_with_the_step_taken(store, workload, verdict), key, now).verdict
    if after.reason in (Reason.PROTECTED, Reason.SHARED_BUDGET):
        return f"{step}, and pdbctl covers it."
    return f"{step}, and it would still have no PDB ({after.reason}). {after.message}"


def _with_the_step_taken(
    store: NamespaceStore, workload: Workload, verdict: Verdict
) -> NamespaceStore:
    """A copy of the store as it would be if the user took the step for this verdict's reason."""
    reason = verdict.reason
    key = workload.key
    if reason in (Reason.OPTED_OUT, Reason.EXPENDABLE):
        others = {
            name: value for name, value in workload.annotations.items() if name.lower() != ENABLED
        }
        workload = replace(workload, annotations=others | {ENABLED: "true"})
    if reason in (Reason.TOO_FEW_REPLICAS, Reason.WAITING_FOR_READY):
        workload = replace(
            workload, replicas=max(workload.replicas, _FEWEST_FOR_A_PDB), status_is_current=True
        )
        workload = replace(workload, ready=workload.pod_count)
    copy = NamespaceStore(store.config)
    copy.put_namespace(store.namespace)
    workloads = store.workloads.as_written | {key: workload}
    for written in workloads.values():
        copy.put_workload(written.key, written)
    # Every step is tried without the user's PDBs that the verdict names.
    for name in store.budgets.keys() - set(verdict.user_budgets):
        copy.put_budget(name, store.budgets[name])
    copy.recall_live_pods(store)
    return copy
