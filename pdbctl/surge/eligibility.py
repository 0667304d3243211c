"""Whether surge would move a Deployment's pod, and if not, why."""

from collections.abc import Container
from enum import StrEnum
from typing import Self

from pdbctl.inventory.view import NamespaceView
from pdbctl.model.limits import TooComplexError
from pdbctl.model.objects import Deployment, ObjectKey, Pod
from pdbctl.policy.annotations import Source, longest_surge_timeout
from pdbctl.surge import restart
from pdbctl.surge.restart import Answer

Claims = Container[tuple[str, str]]  # those that two nodes can mount, by namespace and name
_SHARED_MODES = "ReadWriteMany or ReadOnlyMany"


class Obstacle(StrEnum):
    """Why a pod that asks for surge would not get it, in the order that they are looked for."""

    explanation: str

    def __new__(cls, name: str, explanation: str) -> Self:
        obstacle = str.__new__(cls, name)
        obstacle._value_, obstacle.explanation = name, explanation
        return obstacle

    STRATEGY = "Strategy", "its strategy stops the old pod before the new one is available"
    PAUSED = "Paused", "it is paused, so it would not roll"
    EXCLUSIVE_VOLUME = "ExclusiveVolume", f"a claim of its is not known to be {_SHARED_MODES}"
    OPERATOR_OWNED = "OperatorOwned", "it has a controller, which would undo the restart"
    HELD_BY_BUDGET = "HeldByBudget", "someone's PDB asks that it never be moved"
    STAYS_ON_NODE = "StaysOnNode", "its replacement could land on the node that is being drained"
    NOT_INSTALLED = (
        "NotInstalled",
        "neither your settings nor a release's say that the webhook is on",
    )
    ROLLOUT_STUCK = "RolloutStuck", "its rollout is past its progress deadline"
    SURGE_FAILED = "SurgeFailed", "its last surge brought no replacement in time"


def asks_for_surge(view: NamespaceView, deployment: Deployment) -> bool:
    """Whether it has one replica, is in scope, and has surge turned on."""
    if deployment.replicas != 1 or deployment.deleting or deployment.unreadable:
        return False
    if not view.namespace or view.namespace.unreadable:
        return False
    policy = view.policy_of(deployment)
    return policy.enabled.value and policy.surge.value and view.config.manages(view.namespace.name)


def assess(
    view: NamespaceView, deployment: Deployment, pod: Pod, shared: Claims, now: float
) -> Answer | Obstacle:
    """What surge would do about the pod's eviction. `ALLOW` means that the pod asks for none."""
    if not (deployment.rolling.record or deployment.replicas == 1):
        return Answer.ALLOW
    timeout = longest_surge_timeout(view.policy_of(deployment), view.config)
    answer = restart.answer(deployment, pod, timeout, now)
    if answer is Answer.HOLD and view.config.has_webhook:
        return answer
    if pod.deleting or not pod.ready or not asks_for_surge(view, deployment):
        return Answer.ALLOW
    if obstacle := obstacle_to(view, deployment, shared):
        return obstacle
    if answer is Answer.START:
        return answer
    is_stuck = deployment.rolling.is_stuck and not deployment.rolled_out
    return Obstacle.ROLLOUT_STUCK if is_stuck else Obstacle.SURGE_FAILED


def claims_of(deployment: Deployment) -> list[ObjectKey]:
    return [ObjectKey(deployment.key.namespace, name) for name in deployment.rolling.claims]


def obstacle_to(view: NamespaceView, deployment: Deployment, shared: Claims) -> Obstacle | None:
    """The first obstacle in its spec, its PDBs or the settings."""
    rolling = deployment.rolling
    insists = view.policy_of(deployment).surge.source is Source.WORKLOAD
    obstacles = {
        Obstacle.STRATEGY: not rolling.starts_before_stopping,
        Obstacle.PAUSED: rolling.paused,
        Obstacle.EXCLUSIVE_VOLUME: any(it not in shared for it in claims_of(deployment)),
        Obstacle.OPERATOR_OWNED: rolling.has_controller and not insists,
        Obstacle.HELD_BY_BUDGET: not insists and _a_budget_forbids_moves(view, deployment),
        Obstacle.STAYS_ON_NODE: rolling.stays_on_node,
        Obstacle.NOT_INSTALLED: not view.config.has_webhook,
    }
    return next((each for each, applies in obstacles.items() if applies), None)


def _a_budget_forbids_moves(view: NamespaceView, deployment: Deployment) -> bool:
    """A PDB that can't be read or matched might, so it counts."""
    try:
        with view.limit:
            theirs = [view.budgets[name] for name in view.users.covering(deployment)]
    except TooComplexError:
        return True
    return any(each.unreadable or each.spec.forbids_any_move for each in theirs)
