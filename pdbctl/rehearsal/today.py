"""Filling a simulation with the pods as they are today."""

import math
from collections import Counter

from pdbctl.placement.profiles import Profile
from pdbctl.rehearsal.simulation import Simulation
from pdbctl.rehearsal.templates import ControllerKey, Template, Templates

_MOST_MISSING = 1000  # of one workload; more would change nothing but the time that a trial takes


def populate(simulation: Simulation, templates: Templates) -> Counter[ControllerKey | None]:
    """Adds today's pods, and gives how many each controller lacks before the upgrade begins."""
    active = [template for template in templates.all if template.pod.is_active]
    for template in active:
        if template.pod.node:
            _add_running(simulation, template, templates.snapshot.now)
    for template in active:
        if not template.pod.node:
            _add_pending(simulation, template)
    # Whether a pod can be made depends on all of the above.
    for template in templates.all:
        if template.pod.deleting and not template.pod.is_finished:
            _finish_stopping(simulation, template, templates.profiles.of(template.pod))
    lacking = Counter(template.controller for template in active if template.pod.unschedulable)
    replicas = Counter(template.controller for template in active if not template.pod.is_detached)
    one_of_each = {template.controller: template for template in active}
    for controller, template in one_of_each.items():
        missing = _replicas_yet_to_be_made(simulation, template, replicas[controller])
        for _ in range(missing):
            simulation.create(template)
        if not simulation.controllers.detached.get(controller):
            lacking[controller] += missing
    return lacking


def _add_pending(simulation: Simulation, template: Template) -> None:
    pod = simulation.new_replica(template)
    pod.wanted_since = -math.inf
    if _waits_only_for_the_scheduler(simulation, template):
        simulation.queue.add(pod)


def _finish_stopping(simulation: Simulation, template: Template, profile: Profile) -> None:
    """Removes a pod that is terminating today, since it goes before the upgrade begins."""
    if host := simulation.scheduler.hosts.get(template.pod.node):
        simulation.cluster.unbind(profile, host)
        if _is_made_once_gone(template):
            simulation.create(template)


def _add_running(simulation: Simulation, template: Template, now: float) -> None:
    pod = simulation.add_as_it_runs(template, age=now - (template.pod.started_at or now))
    if template.pod.is_detached:
        simulation.set_available(pod, available=False)
        simulation.controllers.detached[template.controller][pod] = None
        pod.detached_at = 0
        pod.held_until = pod.surge.seconds_of_hold_left() if pod.surge else 0


def _is_made_once_gone(template: Template) -> bool:
    """Whether a terminating pod's replacement is yet to be made, and not among today's pods."""
    workload = template.group.workload
    if workload is None or template.is_replaced_at_once:
        return False
    return template.group.active < workload.replicas


def _waits_only_for_the_scheduler(simulation: Simulation, template: Template) -> bool:
    """Whether a pending pod may get a node, and is not held by a gate or an unmodelled rule."""
    if simulation.controllers.detached.get(template.controller):
        return True  # `check` too takes a surge that is under way to have its chance.
    if template.pod.unschedulable:
        return not simulation.scheduler.has_room_for(template.profile)
    return template.is_starting


def _replicas_yet_to_be_made(simulation: Simulation, template: Template, active: int) -> int:
    """How many pods the workload lacks because a surge has just begun or they are refused."""
    workload = template.group.workload
    if workload is None or not template.is_replaced_at_once or active >= workload.replicas:
        return 0
    detached = simulation.controllers.detached.get(template.controller)
    is_surging = template.surge is not None and bool(detached)
    if is_surging or simulation.controllers.why_not(template):
        return min(workload.replicas - active, _MOST_MISSING)
    return 0
