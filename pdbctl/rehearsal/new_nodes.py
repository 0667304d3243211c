"""The new nodes of one trial: which are added ahead of the drains, and which after them."""

import itertools
import random
from collections.abc import Iterable

from pdbctl.placement.cluster import Host
from pdbctl.placement.objects import ZONE
from pdbctl.platforms.rows import Zones
from pdbctl.rehearsal.simulation import Simulation
from pdbctl.rehearsal.upgrade import Upgrade

SECONDS_TO_ADD_A_NODE = 60


def by_zone(hosts: Iterable[Host]) -> list[list[Host]]:
    zones: dict[str | None, list[Host]] = {}
    for host in hosts:
        zones.setdefault(host.node.labels.get(ZONE), []).append(host)
    return list(zones.values())


class NewNodes:
    """Adds the new nodes of one trial, each as a copy of an old node.

    Usually an extra node is an old node's replacement, come early, so no node is copied twice.
    Where the old nodes are reused or removed, the extra ones are only added at the start.
    """

    def __init__(self, simulation: Simulation, upgrade: Upgrade, dice: random.Random) -> None:
        self._simulation = simulation
        self._upgrade = upgrade
        self._dice = dice
        self._copied: set[Host] = set()
        self._has_begun = False
        self.temporary: list[Host] = []  # these are drained too, once the old ones are back

    def before_a_drain(self, remaining: list[Host]) -> None:
        """Adds the extra nodes. `remaining` are the old nodes that are yet to go, in order."""
        upgrade = self._upgrade
        only_at_the_start = upgrade.removes or upgrade.platform.reuses_nodes
        if only_at_the_start and self._has_begun:
            return
        self._has_begun = True
        ahead = [host for host in self._ahead(remaining) if host not in self._copied]
        self._copied.update(ahead)
        if upgrade.extra_nodes_come_late:
            self._simulation.call_later(SECONDS_TO_ADD_A_NODE, lambda: self._add_copies(ahead))
        elif upgrade.platform.reuses_nodes and not upgrade.removes:
            self.temporary = self._add_copies(ahead)
        else:
            self._add_copies(ahead)

    def are_needed_after(self, gone: list[Host], remaining: list[Host]) -> bool:
        """Whether a node must be added before the next drain."""
        return not self._copied.issuperset([*gone, *self._ahead(remaining)])

    def replace(self, gone: list[Host]) -> None:
        self._add_copies([host for host in gone if host not in self._copied])
        self._copied.update(gone)

    def _ahead(self, remaining: list[Host]) -> list[Host]:
        """The old nodes whose copies are the extra nodes, by the platform's rule for zones."""
        upgrade = self._upgrade
        if not (upgrade.extra_nodes and remaining):
            return []
        if upgrade.platform.zones is Zones.OF_THE_NEXT_NODES:
            goes_by_zone = upgrade.platform.goes_zone_by_zone and not upgrade.is_in_order
            next_nodes = by_zone(remaining)[0] if goes_by_zone else remaining
            return next_nodes[: upgrade.extra_nodes]
        zones = by_zone(remaining)
        if upgrade.platform.zones is Zones.UNKNOWN:
            zones = by_zone(self._simulation.scheduler.hosts[name] for name in upgrade.nodes)
            self._dice.shuffle(zones)
        in_turn = (host for hosts in itertools.zip_longest(*zones) for host in hosts if host)
        return list(itertools.islice(in_turn, upgrade.extra_nodes))

    def _add_copies(self, originals: list[Host]) -> list[Host]:
        return [self._simulation.cluster.add_copy(original) for original in originals]
