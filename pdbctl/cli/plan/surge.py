"""What `plan` says of surge."""

from pdbctl.drain.outcome import outcome_of
from pdbctl.drain.snapshot import Snapshot
from pdbctl.loading import simulation
from pdbctl.model.objects import WorkloadKey
from pdbctl.surge.eligibility import Obstacle, asks_for_surge

Surges = dict[WorkloadKey, Obstacle | None]  # for each Deployment that asks for surge


def obstacles(snapshot: Snapshot) -> Surges:
    """It asks about a Deployment's live pod if the snapshot has one, and else a simulated one."""
    found = {}
    for key, deployment in snapshot.deployments.items():
        if asks_for_surge(snapshot.stores[key.namespace], deployment):
            groups = snapshot.pods[key.namespace].by_controller.get(str(key))
            pod = groups[0].pods[0] if groups else simulation.replica_of(deployment)
            found[key] = outcome_of(pod, snapshot).obstacle
    return found


def describe(obstacle: Obstacle | None) -> str:
    if obstacle:
        return f"No ({obstacle}): {obstacle.explanation}."
    return "Yes: an eviction waits until a replacement is available."
