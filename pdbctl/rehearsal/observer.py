"""Noting what goes wrong in one trial, each thing with its cause.

The cause is usually an *awaited* pod: a replacement that has no node or has not been made. The
observer writes only to `Played`, and keeps the first cause of each block and outage.
"""

from collections import Counter

from pdbctl.check.codes import Code, Severity
from pdbctl.creation.webhooks import PodWebhook
from pdbctl.model.no_replacement import NoRoom
from pdbctl.platforms.rows import Ending
from pdbctl.rehearsal.outcomes import (
    Loss,
    Missing,
    OutageCause,
    Played,
    TrialBlock,
    TrialBlockKey,
    TrialOutage,
)
from pdbctl.rehearsal.replicas import Replica
from pdbctl.rehearsal.simulation import Simulation
from pdbctl.rehearsal.templates import ControllerKey, Counted, Template, Templates
from pdbctl.rehearsal.upgrade import Upgrade

_BY_NODE_NAME = NoRoom(
    "its template sets nodeName", "Replace nodeName in its template with node affinity."
)


class Observer:
    """Records one trial's problems. Without `explains` it skips the slow "why no node fits"."""

    def __init__(
        self,
        templates: Templates,
        upgrade: Upgrade,
        simulation: Simulation,
        played: Played,
        *,
        explains: bool,
    ) -> None:
        self._templates = templates
        self._upgrade = upgrade
        self._simulation = simulation
        self._played = played
        self._explains = explains
        simulation.on_dark = self._went_dark

    def is_only_slow(self, pod: Replica) -> bool:
        """For a pod that is forced at a limit: whether it would have gone, given more time."""
        template = pod.template
        if not template.budgets:
            return True  # Only surge can have held it.
        budget = template.budgets[0]
        if self._awaited_by(budget) or self._simulation.is_at_rest():
            return False
        today = self._templates.blocks.get((template.pod.namespace, template.group.budgets))
        return today is None or today.is_left_to_surge

    def stuck(self, pod: Replica, then: Ending) -> bool:
        """Records the block of a pod that nothing more can move. False if the cause is waived."""
        assert pod.host
        template = pod.template
        awaited = self._awaited_by(template.budgets[0]) if template.budgets else None
        code = self._code_of_the_block(template, awaited)
        if self._waives(code, template):
            return False
        key = TrialBlockKey(template.pod.namespace, template.group.budgets, code, then)
        if key not in self._played.blocks:
            is_the_cause = awaited is not None and code is _code_of(awaited)
            missing = self._missing(awaited) if awaited and is_the_cause else None
            self._played.blocks[key] = TrialBlock(missing)
        block = self._played.blocks[key]
        block.nodes.add(pod.host.node.name)
        if workload := template.group.controller:
            block.workloads.add(workload)
        return True

    def late(self, template: Template, node: str, seconds: float) -> None:
        if not self._waives(Code.TOO_SLOW, template):
            pod = template.pod
            owner = template.controller or ControllerKey(pod.namespace, f"Pod/{pod.name}")
            late = self._played.late.setdefault(owner, {})
            late[node] = max(late.get(node, 0), seconds)

    def look_for_the_stranded(self, *, is_the_end: bool = False) -> None:
        """Marks each dark workload that has no pod starting, and one pod with no place.

        A refusal may last only until some pod has stopped, so it counts only at the end.
        """
        outages = self._played.outages
        dark = [controller for controller in self._simulation.dark_since if controller in outages]
        if not dark:
            return
        starting = {pod.template.controller for pod in self._simulation.starting()}
        for controller in dark:
            awaited = self._awaited_by(controller)
            if awaited is None or controller in starting:
                continue
            outage = outages[controller]
            is_refused_for_good = awaited.refused is not None and is_the_end
            is_first_without_a_node = not (awaited.refused or outage.stranded_by)
            if is_refused_for_good or is_first_without_a_node:
                outage.stranded_by = self._missing(awaited)

    def finish(self, lacking_before: Counter[ControllerKey | None]) -> None:
        """Records how long each outage lasted, and which controllers lack more pods than before."""
        simulation = self._simulation
        played = self._played
        self.look_for_the_stranded(is_the_end=True)
        for owner, outage in played.outages.items():
            if owner not in simulation.dark_since:
                outage.seconds = simulation.seconds_dark[owner]
        lacking = Counter[ControllerKey | None]()
        for pod in (*simulation.queue.waiting(), *simulation.controllers.all_unmade()):
            template = pod.template
            controller = template.controller
            lacking[controller] += 1
            is_the_first_too_many = lacking[controller] == lacking_before[controller] + 1
            if controller is None or template.is_expendable or not is_the_first_too_many:
                continue
            if not self._waives(_code_of(pod), template):
                played.left_out[controller] = self._missing(pod)
        played.waived |= simulation.controllers.waived

    def _code_of_the_block(self, template: Template, awaited: Replica | None) -> Code:
        """The awaited pod's code, unless the PDB would refuse the eviction in any case."""
        pdbs = template.group.budgets
        today = self._templates.blocks.get((template.pod.namespace, pdbs))
        if today is None:
            return _code_of(awaited) if awaited else Code.NO_HEADROOM
        is_shut_for_good = today.severity is Severity.PERMANENT or len(pdbs) > 1
        surge_has_tried = bool(self._simulation.controllers.detached.get(template.controller))
        if awaited and (surge_has_tried or not is_shut_for_good):
            return _code_of(awaited)
        if today.is_left_to_surge and not is_shut_for_good:
            return Code.NO_HEADROOM
        return today.code

    def _went_dark(self, pod: Replica, loss: Loss) -> None:
        """Records an outage, since `pod` was the last ready one of its controller."""
        template = pod.template
        controller = template.controller
        if controller is None or pod.host is None or controller in self._played.outages:
            return
        is_missed = template.group.is_replica and pod.is_made_again and not template.is_expendable
        if not is_missed or loss.cause is OutageCause.UNTOLD:
            return
        if self._waives(Code.GOES_DARK, template):
            return
        awaited = self._awaited_by(controller)
        if loss.cause is OutageCause.EVICTED:
            # Room would not have helped a replacement that was made in this same moment.
            delayed = self._simulation.delayed[controller]
            if any(other.wanted_since < self._simulation.now for other in delayed):
                loss = Loss(OutageCause.NO_ROOM)
            elif self._simulation.controllers.unmade[controller]:
                loss = Loss(OutageCause.NOT_MADE)
            elif pod.is_detached:
                loss = Loss(OutageCause.SLOW_START)
        timeout = pod.held_until - (pod.detached_at or 0)
        missing = self._missing(awaited) if awaited else None
        self._played.outages[controller] = TrialOutage(template, loss, timeout, missing)

    def _waives(self, code: Code, template: Template) -> bool:
        is_waived = self._upgrade.waives(code, template)
        if is_waived:
            self._played.waived.add((template.controller, code))
        return is_waived

    def _awaited_by(self, counted: Counted) -> Replica | None:
        """A pod that `counted` waits for: one with no node, or else one that has not been made."""
        unmade = self._simulation.controllers.unmade[counted]
        return self._pending(counted) or next(iter(unmade), None)

    def _pending(self, counted: Counted) -> Replica | None:
        return next((pod for pod in self._simulation.delayed[counted] if pod.host is None), None)

    def _missing(self, pod: Replica) -> Missing:
        template = pod.template
        if refused := pod.refused:
            awaits = refused.awaits
            awaits_a_node = (
                isinstance(awaits, PodWebhook | ControllerKey) and self._pending(awaits) is not None
            )
            return Missing(
                template, refused.code, refusal=refused.refusal, is_for_want_of_room=awaits_a_node
            )
        no_room = None
        if template.sets_node_name:
            no_room = _BY_NODE_NAME
        elif self._explains:
            no_room = self._simulation.scheduler.explain(pod.profile)
        return Missing(template, Code.NOWHERE_TO_GO, no_room, is_for_want_of_room=True)


def _code_of(awaited: Replica) -> Code:
    return awaited.refused.code if awaited.refused else Code.NOWHERE_TO_GO
