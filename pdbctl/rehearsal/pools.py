"""From the chosen nodes to an upgrade for each pool.

The platform's row in `platforms.rows` gives the defaults, and the user's flags override them. A
*pin* is a reason why an autoscaler leaves a node alone. A node that is pinned for good is skipped.
"""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from pdbctl.check.codes import Code
from pdbctl.check.pin_rules import Pin
from pdbctl.check.pins import NodePins, Pins
from pdbctl.model.values import Amount, pods_in
from pdbctl.placement.growth import autoscaled_nodes, is_within_its_limits_without
from pdbctl.placement.objects import ZONE, SizedNode
from pdbctl.platforms.autoscalers import Autoscalers
from pdbctl.platforms.pools import Pool, pool_of
from pdbctl.platforms.rows import KARPENTER, KUBECTL, Ending, Zones
from pdbctl.rehearsal.templates import Templates
from pdbctl.rehearsal.upgrade import Upgrade
from pdbctl.surge.marks import is_spot


class Flags(NamedTuple):
    """The user's flags. None leaves that part of the platform's row as it is."""

    is_in_order: bool = False
    extra_nodes: Amount | None = None
    at_a_time: Amount | None = None
    cordons_first: bool | None = None
    removes: bool = False
    drain_timeout: float | None = None
    autoscaled: bool | None = None
    ignored: frozenset[Code] = frozenset()


class Planned(NamedTuple):
    upgrade: Upgrade
    pins: NodePins


def plan(templates: Templates, names: list[str], flags: Flags) -> list[Planned]:
    planner = _Planner(templates, flags)
    return [planner.plan(pool, nodes) for pool, nodes in planner.pools_among(names)]


class _Planner:
    def __init__(self, templates: Templates, flags: Flags) -> None:
        self._templates = templates
        self._flags = flags
        self._autoscalers = templates.snapshot.autoscalers or Autoscalers()
        self._pins = Pins(templates.snapshot)

    def pools_among(self, names: list[str]) -> list[tuple[Pool, list[SizedNode]]]:
        """The named nodes by pool. Nodes in a given order, or that are removed, make one pool."""
        by_name = {node.name: node for node in self._templates.layout.nodes}
        nodes = [by_name[name] for name in names]
        pools = self._by_pool(nodes)
        if len(pools) > 1 and (self._flags.is_in_order or self._flags.removes):
            platforms = {pool.platform for pool in pools}
            platform = platforms.pop() if len(platforms) == 1 else KUBECTL
            return [(Pool(platform), nodes)]
        in_order = sorted(pools, key=lambda pool: (pool.name, pool.platform.name))
        return [(pool, pools[pool]) for pool in in_order]

    def plan(self, pool: Pool, nodes: list[SizedNode]) -> Planned:
        flags = self._flags
        platform = pool.platform
        pins: NodePins = {}
        for own_pool, members in self._by_pool(nodes).items():
            if own_pool.platform.is_an_autoscaler:
                pins |= self._pins_of(members)
        at_a_time = self._at_a_time(pool, nodes)
        limit = platform.limit if flags.drain_timeout is None else flags.drain_timeout
        gives_up = platform.ending is Ending.WAITS and limit < math.inf
        # Without its autoscaling, Karpenter's pool can only be replaced node for node.
        is_not_autoscaled = platform is KARPENTER and flags.autoscaled is False
        cordons_first = flags.cordons_first
        if cordons_first is None:
            cordons_first = platform.cordons_first
        upgrade = Upgrade(
            nodes=[node.name for node in nodes],
            pool=pool,
            is_in_order=flags.is_in_order,
            extra_nodes=self._extra_nodes(pool, nodes, at_a_time),
            extra_nodes_come_late=platform.spot_skips_the_wait and all(map(is_spot, nodes)),
            fixed_at_a_time=at_a_time,
            cordons_first=cordons_first,
            removes=flags.removes or (platform.removes and not is_not_autoscaled),
            ending=Ending.FAILS if gives_up else platform.ending,
            drain_timeout=limit,
            termination_graces=dict(self._termination_graces(nodes)),
            autoscaled=self._autoscaled(pool, nodes),
            ignored=flags.ignored,
        )
        skipped = (
            name for name, its_pins in pins.items() if any(_skips(upgrade, pin) for pin in its_pins)
        )
        return Planned(upgrade._replace(skipped=frozenset(skipped)), pins)

    def _by_pool(self, nodes: Iterable[SizedNode]) -> dict[Pool, list[SizedNode]]:
        pools: dict[Pool, list[SizedNode]] = {}
        for node in nodes:
            pools.setdefault(pool_of(node, self._autoscalers.given), []).append(node)
        return pools

    def _pins_of(self, nodes: list[SizedNode]) -> NodePins:
        pins = {
            node.name: [*self._pins.by_its_autoscalers_rules(node), *self._by_budgets(node)]
            for node in nodes
        }
        free = [node for node in nodes if not any(map(_keeps_its_node, pins[node.name]))]
        all_nodes = self._templates.layout.nodes
        # The nodes that can go leave room under the NodePool's limits for the others.
        if free and is_within_its_limits_without(free, all_nodes, self._autoscalers):
            return {
                name: [pin for pin in its_pins if not pin.is_for_a_limit]
                for name, its_pins in pins.items()
            }
        return pins

    def _by_budgets(self, node: SizedNode) -> Iterator[Pin]:
        """The PDBs' pins that last or wait for Jobs. The trials show whether others end."""
        if not self._autoscalers.heeding_pods_of(node):
            return
        for pin in self._pins.by_budgets(node):
            block = pin.finding
            selected = self._templates.facts[block.namespace].selected[block.pdbs[0]]
            if pin.is_lasting or selected.are_only_jobs:
                yield pin

    def _at_a_time(self, pool: Pool, nodes: list[SizedNode]) -> int | None:
        amount = self._flags.at_a_time
        if amount is None and pool.platform is KARPENTER:
            size = len(self._by_pool(self._templates.layout.nodes).get(pool, nodes))
            node_pool = self._autoscalers.node_pool(nodes[0])
            now = self._templates.snapshot.now
            return node_pool.at_a_time(size, self._autoscalers.reasons, now)
        if amount is None:
            amount = pool.platform.at_a_time
        return None if amount is None else max(pods_in(amount, len(nodes)), 1)

    def _extra_nodes(self, pool: Pool, nodes: list[SizedNode], at_a_time: int | None) -> int:
        if self._flags.extra_nodes is not None:
            return pods_in(self._flags.extra_nodes, len(nodes))
        if self._flags.removes:
            return 0
        if pool.platform.zones is Zones.ONE_IN_EACH:
            return max(len({node.labels.get(ZONE) for node in nodes}), at_a_time or 0)
        return pods_in(pool.platform.extra_nodes, len(nodes))

    def _termination_graces(self, nodes: list[SizedNode]) -> Iterator[tuple[str, float]]:
        given = self._flags.drain_timeout
        for node in nodes:
            grace = self._autoscalers.termination_grace(node)
            if grace < math.inf:
                yield node.name, grace if given is None else given

    def _autoscaled(self, pool: Pool, nodes: list[SizedNode]) -> frozenset[str]:
        """The names of the nodes of which an autoscaler would add copies."""
        given = self._flags.autoscaled
        is_a_scale_down = self._flags.removes or (
            pool.platform.removes and pool.platform is not KARPENTER
        )
        if given is None and is_a_scale_down:  # New nodes would only undo the scale-down.
            return frozenset()
        autoscaled = autoscaled_nodes(self._templates.layout.nodes, self._autoscalers, given=given)
        if given is None and pool.platform is KARPENTER:
            # Each node that goes makes room under the limits.
            return autoscaled | {node.name for node in nodes}
        return autoscaled


def _skips(upgrade: Upgrade, pin: Pin) -> bool:
    return _keeps_its_node(pin) and not upgrade.ignores(pin.finding.code)


def _keeps_its_node(pin: Pin) -> bool:
    return pin.is_lasting and not pin.is_lifted
