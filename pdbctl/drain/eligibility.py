"""Whether surge would move a workload's pod, and if not, why."""

from collections.abc import Callable
from enum import StrEnum
from typing import NamedTuple

from pdbctl.inventory.view import NamespaceView
from pdbctl.model import limits
from pdbctl.model.objects import Kind, Workload
from pdbctl.policy.annotations import Source


class Obstacle(StrEnum):
    """In the order that they are looked for."""

    STRATEGY = "Strategy"
    PAUSED = "Paused"
    EXCLUSIVE_VOLUME = "ExclusiveVolume"
    OPERATOR_OWNED = "OperatorOwned"
    HELD_BY_BUDGET = "HeldByBudget"
    STAYS_ON_NODE = "StaysOnNode"
    NOT_INSTALLED = "NotInstalled"

    @property
    def explanation(self) -> str:
        return _EXPLANATIONS[self]


_EXPLANATIONS = {
    Obstacle.STRATEGY: "its strategy stops the old pod before the new one is available",
    Obstacle.PAUSED: "it is paused, so it would not roll",
    Obstacle.EXCLUSIVE_VOLUME: "a claim of its is not known to be ReadWriteMany or ReadOnlyMany",
    Obstacle.OPERATOR_OWNED: "it has a controller, which would undo the restart",
    Obstacle.HELD_BY_BUDGET: "someone's PDB asks that it never be moved",
    Obstacle.STAYS_ON_NODE: "its replacement could land on the node that is being drained",
    Obstacle.NOT_INSTALLED: "neither your settings nor a release's say that the webhook is on",
}


class Eligibility(NamedTuple):
    is_asked: bool = False  # it is a lone replica of a Deployment, with surge turned on
    obstacle: Obstacle | None = None

    @property
    def is_eligible(self) -> bool:
        return self.is_asked and self.obstacle is None


def assess(
    view: NamespaceView, workload: Workload, is_shared: Callable[[str], bool]
) -> Eligibility:
    """`is_shared` says whether two pods on different nodes can mount the claim of that name."""
    policy, rolling = view.policy_of(workload), workload.rolling
    namespace = workload.key.namespace
    is_lone = workload.key.kind is Kind.DEPLOYMENT and workload.replicas == 1
    is_known = view.namespace is not None and not (view.namespace.unreadable or workload.unreadable)
    is_on = policy.enabled.value and policy.surge.value and not workload.deleting
    if not (rolling and is_lone and is_known and is_on and view.config.manages(namespace)):
        return Eligibility()
    insists = policy.surge.source is Source.WORKLOAD
    obstacles = {
        Obstacle.STRATEGY: not rolling.starts_before_stopping,
        Obstacle.PAUSED: rolling.paused,
        Obstacle.EXCLUSIVE_VOLUME: not all(map(is_shared, rolling.claims)),
        Obstacle.OPERATOR_OWNED: rolling.has_controller and not insists,
        Obstacle.HELD_BY_BUDGET: not insists and _is_held(view, workload),
        Obstacle.STAYS_ON_NODE: rolling.stays_on_node,
        Obstacle.NOT_INSTALLED: not view.config.has_webhook,
    }
    return Eligibility(True, next((each for each, applies in obstacles.items() if applies), None))


def _is_held(view: NamespaceView, workload: Workload) -> bool:
    try:
        with limits.bounded():
            theirs = [view.budgets[name] for name in view.users.covering(workload)]
    except limits.TooComplexError:
        return True
    return any(each.unreadable or each.spec.forbids_any_move for each in theirs)
