"""What pdbctl reads of Karpenter's NodePools and NodeClaims.

https://github.com/kubernetes-sigs/karpenter/tree/main/pkg/apis/v1
"""

import math
from collections.abc import Collection, Mapping
from typing import NamedTuple

from pdbctl.model.values import Amount, pods_in
from pdbctl.platforms.rows import KARPENTER
from pdbctl.policy.windows import Window

DRIFTED = "Drifted"  # the reason for which an upgrade replaces a node
UNDERUTILIZED = "Underutilized"
ANY_REASON = (DRIFTED, UNDERUTILIZED)


class DisruptionBudget(NamedTuple):
    """How many of a NodePool's nodes may be disrupted at once."""

    nodes: Amount
    reasons: tuple[str, ...] = ()  # with none, it is for all
    window: Window | None = None  # with none, it is always in force

    def applies(self, reasons: Collection[str], now: float) -> bool:
        is_for_one = not self.reasons or any(reason in self.reasons for reason in reasons)
        return is_for_one and (self.window is None or self.window.is_open(now))

    @property
    def allows_none(self) -> bool:
        return pods_in(self.nodes, 1) == 0


DEFAULT_BUDGETS = (DisruptionBudget(KARPENTER.at_a_time or 1),)


class NodePool(NamedTuple):
    name: str
    budgets: tuple[DisruptionBudget, ...] = DEFAULT_BUDGETS
    termination_grace: float = math.inf
    limits: Mapping[str, int] = {}  # in thousandths, as all amounts are
    used: Mapping[str, int] = {}
    is_unreadable: bool = False

    def at_a_time(self, size: int, reasons: Collection[str], now: float) -> int:
        """How many nodes may go at once. A budget of none only pauses that, so is left out."""
        budgets = (budget for budget in self.budgets if budget.applies(reasons, now))
        return min(
            (pods_in(budget.nodes, size) for budget in budgets if not budget.allows_none),
            default=size,
        )


class NodeClaim(NamedTuple):
    node: str = ""
    # This is copied from the NodePool when the node is made, so a later change does not reach it.
    termination_grace: float = math.inf
    is_planned: bool = False  # Karpenter chose to disrupt it, so it is no spot interruption
    deadline: float = math.inf  # by then its pods will have been deleted
