"""What would get a workload a PDB. Each piece of advice is tried on a copy before it is given."""

from msgspec.structs import replace

from pdbctl.budgets.decision import decide
from pdbctl.budgets.verdict import Reason, Verdict
from pdbctl.inventory.store import NamespaceStore
from pdbctl.model.objects import Workload, WorkloadKey
from pdbctl.policy.annotations import ENABLED

_STEPS = {
    Reason.OPTED_OUT: f'Annotate the workload with {ENABLED}: "true"',
    Reason.USER_BUDGET: "Nothing, if that PDB is wanted. Delete it",
    Reason.POSSIBLE_USER_BUDGET: "If that PDB is not meant for these pods, correct or delete it",
    Reason.TOO_FEW_REPLICAS: "Nothing, if surge moves it. Scale it to 2",
    Reason.WAITING_FOR_READY: "Get its pods ready",
}
_UNTRIED = {
    Reason.UNRESOLVED: "Give it a selector, or a workloadRef to a Deployment that exists.",
    Reason.SHARED_BUDGET: "Nothing. For its own budget, re-create it with another selector.",
    Reason.SELECTOR_OVERLAP: "Give the other pods a label that these lack, or write a joint PDB.",
}


def what_to_change(
    store: NamespaceStore, key: WorkloadKey, verdict: Verdict, now: float
) -> str | None:
    workload = store.workloads.as_written.get(key)
    if verdict.unknown or workload is None:
        return None
    if verdict.reason not in _STEPS:
        return _UNTRIED.get(verdict.reason)
    after = decide(_with_the_step_taken(store, workload, verdict), key, now).verdict
    if after.reason in (Reason.PROTECTED, Reason.SHARED_BUDGET):
        return f"{_STEPS[verdict.reason]}, and pdbctl covers it."
    outcome = f"it would still have no PDB ({after.reason}). {after.message}"
    return f"{_STEPS[verdict.reason]}, and {outcome}"


def _with_the_step_taken(
    store: NamespaceStore, workload: Workload, verdict: Verdict
) -> NamespaceStore:
    reason, key = verdict.reason, workload.key
    if reason is Reason.OPTED_OUT:
        others = {name: it for name, it in workload.annotations.items() if name.lower() != ENABLED}
        workload = replace(workload, annotations=others | {ENABLED: "true"})
    if reason in (Reason.TOO_FEW_REPLICAS, Reason.WAITING_FOR_READY):
        workload = replace(workload, replicas=max(workload.replicas, 2), status_is_current=True)
        workload = replace(workload, ready=workload.pod_count)
    copy = NamespaceStore(store.config)
    copy.put_namespace(store.namespace)
    for each in (store.workloads.as_written | {key: workload}).values():
        copy.put_workload(each.key, each)
    for name in store.budgets.keys() - set(verdict.user_budgets):
        copy.put_budget(name, store.budgets[name])
    copy.recall_live_pods(store)
    return copy
