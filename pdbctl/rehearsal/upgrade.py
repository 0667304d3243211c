"""The upgrade that a user asks about, and the luck that one trial of it has."""

import math
from collections.abc import Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple, TypeVar

from pdbctl.check.codes import Code
from pdbctl.platforms.pools import Pool
from pdbctl.platforms.rows import KUBECTL, Ending, Platform
from pdbctl.rehearsal.templates import Template

_Choice = TypeVar("_Choice")
# An annotation waives only these codes, lest one team hide a block from the whole upgrade.
_WAIVED_BY_ANNOTATION = (Code.NOT_MODELLED, Code.NOT_REPLACED)


class Upgrade(NamedTuple):
    """One pool's upgrade. `pools.py` makes it from the platform's row and the user's flags."""

    nodes: list[str]
    pool: Pool = Pool(KUBECTL)
    is_in_order: bool = False  # otherwise the platform may take them in any order
    extra_nodes: int = 0
    extra_nodes_come_late: bool = False  # a drain does not wait for them
    fixed_at_a_time: int | None = 1  # None is as many as there are extra nodes
    cordons_first: bool = False
    removes: bool = False
    ending: Ending = Ending.FORCED
    drain_timeout: float = math.inf
    termination_graces: Mapping[str, float] = {}  # of those of Karpenter's nodes that have one
    skipped: frozenset[str] = frozenset()  # the nodes that are pinned for good
    autoscaled: frozenset[str] = frozenset()  # the nodes of which an autoscaler would add copies
    ignored: frozenset[Code] = frozenset()
    heeds_annotations: bool = True  # False for `check`, which waives findings by itself

    @property
    def platform(self) -> Platform:
        return self.pool.platform

    @property
    def at_a_time(self) -> int:
        return self.fixed_at_a_time or max(self.extra_nodes, 1)

    def ending_on(self, node: str) -> Ending:
        return Ending.FORCED if node in self.termination_graces else self.ending

    def limit_on(self, node: str) -> float:
        return self.termination_graces.get(node, self.drain_timeout)

    def forces_at_the_limit(self, node: str) -> bool:
        """Whether the platform forces that node's drain by itself. With kubectl, a person does."""
        return self.ending_on(node) is Ending.FORCED and self.platform is not KUBECTL

    def ignores(self, code: Code) -> bool:
        return not self.ignored.isdisjoint(code.waived_by)

    def waives(self, code: Code, template: Template) -> bool:
        if self.ignores(code):
            return True
        may_be_annotated = self.heeds_annotations and code in _WAIVED_BY_ANNOTATION
        return may_be_annotated and code.lower() in template.waived_codes


class EvictionOrder(Enum):
    """Where the pods that are under a PDB come among a drain's evictions."""

    PROTECTED_FIRST = auto()
    MIXED = auto()
    PROTECTED_LAST = auto()


class Luck(NamedTuple):
    """What a trial supposes about the things that no snapshot shows."""

    shuffles_nodes: bool
    # Pods that stop at once meet other races than those that use all of their grace period.
    uses_grace: bool
    # The real scheduler also weighs much that the model can't see, such as images.
    places_at_random: bool
    # No platform waits for pods to start before it drains the next node, but they usually have.
    settles_between_drains: bool
    # Replacements race for room, and it matters most whether those under a PDB lose.
    eviction_order: EvictionOrder
    # A new revision's first pod turns ready, and so does the replacement of an odd unready pod.
    unknown_health_is_good: bool
    # A controller that a quota has refused waits to try again, so a later pod may take its room.
    controllers_back_off: bool
    doubts_turn_out_badly: bool = False

    @classmethod
    def of(cls, seed: int) -> "Luck":
        """The seed's luck. The cycles' lengths share no factor, so every combination comes up."""

        def in_turn(choices: Sequence[_Choice]) -> _Choice:
            return choices[seed % len(choices)]

        is_calm = in_turn([True, False])
        return cls(
            shuffles_nodes=seed != 0,
            uses_grace=in_turn([True, True, True, False, False]),
            places_at_random=not is_calm,
            settles_between_drains=is_calm,
            eviction_order=in_turn(list(EvictionOrder)),
            unknown_health_is_good=in_turn([False, True, True, False, True, False, True]),
            controllers_back_off=not is_calm,
        )
