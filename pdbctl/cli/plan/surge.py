"""What `plan` says of surge."""

from pdbctl.check import advice
from pdbctl.check.facts import Facts
from pdbctl.drain.outcome import outcome_of
from pdbctl.drain.snapshot import Snapshot
from pdbctl.loading import simulation
from pdbctl.model.objects import WorkloadKey
from pdbctl.surge.answer import is_marked
from pdbctl.surge.eligibility import Obstacle, asks_for_surge


class SurgeObstacles(dict[WorkloadKey, Obstacle | None]):
    """What keeps surge from each Deployment that asks for it, if anything does."""

    def __init__(self) -> None:
        super().__init__()
        self.quotes: dict[WorkloadKey, str] = {}  # what a quota said, if it defeated a surge

    def describe(self, key: WorkloadKey) -> str:
        if key in self.quotes:
            return f"No ({self[key]}). {self.quotes[key]} {advice.RAISE_THE_QUOTA}"
        if obstacle := self[key]:
            return f"No ({obstacle}): {obstacle.explanation}."
        return "Yes: an eviction waits until a replacement is available."


def obstacles(snapshot: Snapshot) -> SurgeObstacles:
    """What keeps surge from each Deployment.

    Each is judged by a live pod that an earlier surge has marked, or else by a simulated one.
    """
    surges = SurgeObstacles()
    for key, deployment in snapshot.deployments.items():
        facts = Facts(snapshot, key.namespace, None)
        if quota_message := facts.quota_refusal(deployment):
            surges[key] = Obstacle.SURGE_FAILED
            surges.quotes[key] = advice.defeated_by_a_quota(str(key), quota_message)
        elif asks_for_surge(facts.view, deployment):
            marked = (pod for pod in facts.pods_of(str(key)) if is_marked(pod, deployment))
            pod = next(marked, simulation.replica_of(deployment))
            surges[key] = outcome_of(pod, snapshot).obstacle
    return surges
