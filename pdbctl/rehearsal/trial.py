"""One trial: a pool's nodes are drained and replaced in turn, with one seed's luck.

A drain that nothing more can move is recorded as stuck, and its pods are then deleted, so that one
block never hides the next. An outage from that counts only where the platform forces. The order of
the random draws is part of the result: to add or move one changes every trial.
"""

import random
from collections.abc import Callable

from pdbctl.model.taints import CORDON, Taint
from pdbctl.placement.cluster import Host
from pdbctl.platforms.rows import KARPENTER, KUBECTL, Ending
from pdbctl.rehearsal import today
from pdbctl.rehearsal.drain import TrialDrain
from pdbctl.rehearsal.evictions import EvictionApi
from pdbctl.rehearsal.new_nodes import SECONDS_TO_ADD_A_NODE, NewNodes, by_zone
from pdbctl.rehearsal.observer import Observer
from pdbctl.rehearsal.outcomes import OutageCause, Played
from pdbctl.rehearsal.replicas import Replica
from pdbctl.rehearsal.simulation import Simulation
from pdbctl.rehearsal.templates import Templates
from pdbctl.rehearsal.upgrade import EvictionOrder, Luck, Upgrade


def play(
    templates: Templates,
    upgrade: Upgrade,
    seed: int,
    *,
    explains: bool = True,
    with_doubts: bool = False,
    has_shown_enough: Callable[[Played], bool] = lambda played: False,
) -> Played:
    """Plays one trial. It ends early if, after a batch of nodes, it `has_shown_enough`."""
    luck = Luck.of(seed)._replace(doubts_turn_out_badly=with_doubts)
    trial = _Trial(templates, upgrade, luck, random.Random(seed), explains=explains)
    return trial.play(has_shown_enough)


class _Trial:
    def __init__(
        self,
        templates: Templates,
        upgrade: Upgrade,
        luck: Luck,
        dice: random.Random,
        *,
        explains: bool,
    ) -> None:
        self._templates = templates
        self._upgrade = upgrade
        self._platform = upgrade.platform
        self._luck = luck
        self._dice = dice
        self._played = Played(is_timed=luck.uses_grace, is_a_scale_down=upgrade.removes)
        self._simulation = Simulation(templates, upgrade, luck, dice)
        self._evictions = EvictionApi(self._simulation, is_planned=self._platform is KARPENTER)
        self._observer = Observer(
            templates, upgrade, self._simulation, self._played, explains=explains
        )
        self._new_nodes = NewNodes(self._simulation, upgrade, dice)
        self._remaining: list[Host] = []

    def play(self, has_shown_enough: Callable[[Played], bool]) -> Played:
        simulation = self._simulation
        lacking_before = today.populate(simulation, self._templates)
        batches = self._batches()
        self._remaining = [host for batch in batches for host in batch]
        if self._upgrade.cordons_first:
            self._cordon(self._remaining)
        self._new_nodes.before_a_drain(self._remaining)
        simulation.queue.schedule()
        for batch in batches:
            self._drain(self._chosen_among(batch))
            if has_shown_enough(self._played):
                return self._played
            if self._luck.settles_between_drains:
                simulation.wait()
        self._drain(self._new_nodes.temporary)
        self._played.seconds = simulation.now
        simulation.wait()
        self._observer.finish(lacking_before)
        return self._played

    def _batches(self) -> list[list[Host]]:
        upgrade = self._upgrade
        hosts = [
            self._simulation.scheduler.hosts[name]
            for name in upgrade.nodes
            if name not in upgrade.skipped
        ]
        if self._luck.shuffles_nodes and not upgrade.is_in_order:
            self._dice.shuffle(hosts)
        goes_by_zone = self._platform.goes_zone_by_zone and not upgrade.is_in_order
        size = upgrade.at_a_time
        parts = by_zone(hosts) if goes_by_zone else [hosts]
        return [part[start : start + size] for part in parts for start in range(0, len(part), size)]

    def _chosen_among(self, hosts: list[Host]) -> list[Host]:
        """The hosts to drain. An autoscaler waits for their PDBs, and skips any still blocked."""
        if not self._platform.is_an_autoscaler:
            return hosts
        heeding_pdbs = [
            host for host in hosts if host.node.name not in self._upgrade.termination_graces
        ]
        pods = [pod for host in heeding_pdbs for pod in self._simulation.pods_on[host]]
        while blocking := [pod for pod in pods if self._evictions.puts_off(self._platform, pod)]:
            if not self._simulation.advance(self._evictions.next_deadline(blocking)):
                break
        skipped = {pod.host for pod in blocking if self._observer.stuck(pod, Ending.SKIPPED)}
        return [host for host in hosts if host not in skipped]

    def _cordon(self, hosts: list[Host]) -> None:
        key = self._platform.autoscaler_taint
        taint = Taint(key, effect="NoSchedule") if key else CORDON
        for host in hosts:
            self._simulation.cluster.cordon(host, taint)

    def _drain(self, hosts: list[Host]) -> None:
        self._cordon(hosts)
        pods = self._in_order_of_eviction(hosts)
        drain = TrialDrain(self._upgrade, self._simulation, self._evictions, self._observer, pods)
        unfinished = list(hosts)
        while not drain.go_on():
            # A platform need not wait for the whole batch, and a finished node may bring room.
            emptied = [host for host in unfinished if drain.has_emptied(host)]
            if emptied and self._platform is not KUBECTL:
                unfinished = [host for host in unfinished if host not in emptied]
                self._finish(emptied)
            else:
                drain.give_up()
        self._played.seconds_by_node |= drain.seconds_by_node()
        self._finish(unfinished)

    def _in_order_of_eviction(self, hosts: list[Host]) -> list[Replica]:
        pods = [pod for host in hosts for pod in self._simulation.pods_on[host]]
        if self._platform is KARPENTER:
            pods = [pod for pod in pods if not pod.template.pod.tolerates_karpenter]
        self._dice.shuffle(pods)
        if self._luck.eviction_order is EvictionOrder.PROTECTED_FIRST:
            pods.sort(key=lambda pod: not pod.budgets)
        elif self._luck.eviction_order is EvictionOrder.PROTECTED_LAST:
            pods.sort(key=lambda pod: bool(pod.budgets))
        return pods

    def _finish(self, hosts: list[Host]) -> None:
        """Each drained node is deleted or rebooted, and then replaced or uncordoned."""
        if not hosts:
            return
        simulation = self._simulation
        is_for_good = self._upgrade.removes or hosts[0] in self._new_nodes.temporary
        comes_back = self._platform.reuses_nodes and not is_for_good
        cause = OutageCause.WENT_WITH_ITS_NODE
        if self._platform.waits_until_empty:
            cause = OutageCause.UNTOLD
        for host in hosts:
            simulation.shut_down(host, cause)
            if not comes_back:
                simulation.cluster.remove_node(host)
        self._remaining = [host for host in self._remaining if host not in hosts]
        simulation.queue.schedule()
        self._observer.look_for_the_stranded()
        if is_for_good:
            return
        if self._pauses_after(hosts):
            simulation.wait(SECONDS_TO_ADD_A_NODE)
        if comes_back:
            for host in hosts:
                simulation.bring_back(host)
        else:
            self._new_nodes.replace(hosts)
            self._new_nodes.before_a_drain(self._remaining)
        simulation.queue.schedule()

    def _pauses_after(self, gone: list[Host]) -> bool:
        """Whether a minute passes before the next drain. With kubectl, only for a new node."""
        if self._platform is not KUBECTL:
            return True
        return self._new_nodes.are_needed_after(gone, self._remaining)
