"""Workloads on a pool's first node, and what admission and the reports say of them."""

from tests.sandbox.api import path_of
from tests.sandbox.objects import manifest, pdb, selector
from tests.sandbox.waiting import until

PRIVILEGED = {"hostPID": True}  # which Pod Security's baseline level forbids


def name_of(workload):
    return workload["metadata"]["name"]


def start_on_the_first_node(pool, *workloads):
    """Each that has several replicas gets a PDB."""
    protected = [name_of(workload) for workload in workloads if workload["spec"]["replicas"] > 1]
    budgets = [pdb(name, selector({"app": name})) for name in protected]
    pool.start_on(pool.node, *workloads, *budgets)
    for name in protected:
        pool.space.wait_until_protected_and_evictable(f"{name}-", name)


def enforce_baseline(space):
    labels = {"pod-security.kubernetes.io/enforce": "baseline"}
    space.api.patch("Namespace", None, space.name, {"metadata": {"labels": labels}})


def wait_for_a_refusal(space, workload, words):
    """Admission takes a moment to learn of a change. Gives the status of the refusal."""
    template = workload["spec"]["template"]
    pod = manifest("Pod", "probe", template["spec"], **template["metadata"])

    def status_if_refused():
        response = space.api.open("POST", path_of("Pod", space.name), pod, dryRun="All")
        assert words in response.data.decode()
        return response.status

    return until(status_if_refused)


def not_replaced(entries):
    """A report's entries or findings that have that code, by their workload's name."""
    return {
        workload.partition("/")[2]: entry
        for entry in entries
        if entry["code"] == "NotReplaced"
        for workload in entry["workloads"]
    }
