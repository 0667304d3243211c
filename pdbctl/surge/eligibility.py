"""Whether surge would move a Deployment's pods, and if not, why."""

from collections.abc import Container
from contextlib import suppress
from enum import StrEnum

from pdbctl.inventory.view import NamespaceView
from pdbctl.model.limits import TooComplexError
from pdbctl.model.objects import Budget, ObjectKey, Workload
from pdbctl.policy.annotations import Source

Claims = Container[tuple[str, str]]  # those that two nodes can mount, by namespace and name


class Obstacle(StrEnum):
    """Why a pod that asks for surge would not get it, in the order that they are looked for."""

    STRATEGY = "Strategy"
    EXCLUSIVE_VOLUME = "ExclusiveVolume"
    HELD_BY_BUDGET = "HeldByBudget"
    STAYS_ON_NODE = "StaysOnNode"
    NOT_INSTALLED = "NotInstalled"
    SURGE_FAILED = "SurgeFailed"
    NO_ROOM = "NoRoom"

    @property
    def explanation(self) -> str:
        return _EXPLANATIONS[self]


_EXPLANATIONS = {
    Obstacle.STRATEGY: "its strategy allows no extra pod",
    Obstacle.EXCLUSIVE_VOLUME: "a claim of its is not known to be ReadWriteMany or ReadOnlyMany",
    Obstacle.HELD_BY_BUDGET: "someone's PDB asks that it never be moved",
    Obstacle.STAYS_ON_NODE: "its replacement could land on the node that is being drained",
    Obstacle.NOT_INSTALLED: "neither your settings nor a release's say that the webhook is on",
    Obstacle.SURGE_FAILED: "its last surge brought no replacement in time",
    Obstacle.NO_ROOM: "its replacement would fit no node while it still runs",
}


def asks_for_surge(view: NamespaceView, deployment: Workload) -> bool:
    """Whether surge is turned on for it, and it has a use for it."""
    return view.policy_of(deployment).surge.value and has_use_for_surge(view, deployment)


def has_use_for_surge(view: NamespaceView, deployment: Workload) -> bool:
    """Whether pdbctl manages it, and it has one replica or a PDB that lacks just one more pod."""
    namespace = view.namespace
    if deployment.deleting or deployment.unreadable or not deployment.supports_surge:
        return False
    if namespace is None or namespace.unreadable:
        return False
    is_enabled = view.policy_of(deployment).enabled.value
    if not (is_enabled and view.config.managed.covers(namespace.name)):
        return False
    if view.is_expendable(deployment):
        return False
    if deployment.replicas <= 1:
        return deployment.replicas == 1
    budgets = _users_budgets(view, deployment) or []
    return len(budgets) == 1 and extra_pods_needed(view, budgets[0]) == 1


def extra_pods_needed(view: NamespaceView, budget: Budget) -> int | None:
    """How many pods beyond its replicas must be ready for one to go: 0, 1, or None for more."""
    if budget.unreadable or budget.status.sync_failure is not None:
        return None
    with suppress(TooComplexError), view.limit:
        selected = view.workloads.selected_by(budget.spec.selector)
        replicas = sum(workload.replicas for workload in selected)
        if budget.spec.needs_scale:  # the status also counts controllers that pdbctl can't read
            replicas = max(replicas, budget.status.expected_pods)
        allowing = (
            extra for extra in (0, 1) if budget.spec.count(replicas + extra, replicas).allowed
        )
        return next(allowing, None)
    return 0  # it selects hundreds of workloads, so it is taken merely to pace a drain


def obstacles_to(view: NamespaceView, deployment: Workload, shared: Claims) -> list[Obstacle]:
    """The obstacles in the Deployment's spec, its PDBs and the settings."""
    insists = view.policy_of(deployment).surge.source is Source.WORKLOAD
    obstacles = {
        Obstacle.STRATEGY: not deployment.allows_an_extra_pod,
        Obstacle.EXCLUSIVE_VOLUME: any(claim not in shared for claim in claims_of(deployment)),
        Obstacle.HELD_BY_BUDGET: not insists and _a_budget_forbids_moves(view, deployment),
        Obstacle.STAYS_ON_NODE: deployment.stays_on_node,
        Obstacle.NOT_INSTALLED: not view.config.has_webhook,
    }
    return [obstacle for obstacle, applies in obstacles.items() if applies]


def claims_of(deployment: Workload) -> list[ObjectKey]:
    return [ObjectKey(deployment.key.namespace, name) for name in deployment.claims]


def _a_budget_forbids_moves(view: NamespaceView, deployment: Workload) -> bool:
    """Whether a user's PDB forbids any move. One that can't be read or matched is taken to."""
    budgets = _users_budgets(view, deployment)
    if budgets is None:
        return True
    return any(budget.unreadable or budget.spec.forbids_any_move for budget in budgets)


def _users_budgets(view: NamespaceView, deployment: Workload) -> list[Budget] | None:
    """The users' PDBs over the Deployment, or None if finding them is too much work."""
    with suppress(TooComplexError), view.limit:
        return [view.budgets[name] for name in view.users.covering(deployment)]
    return None
