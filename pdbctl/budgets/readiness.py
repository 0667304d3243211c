"""Headroom (more ready replicas than a budget requires), and the clock that runs without it."""

from typing import NamedTuple

from msgspec.structs import replace

from pdbctl.inventory.view import NamespaceView
from pdbctl.model.objects import Budget, BudgetSpec, Workload
from pdbctl.model.ownership import KEPT_OUT, stored_clock
from pdbctl.model.values import format_time, parse_time

FEWEST_REPLICAS = 2  # With fewer, a PDB could only block a drain.


class NonReadyClock(NamedTuple):
    since: str | None = None
    expires_at: float | None = None


def matters(view: NamespaceView, workload: Workload) -> bool:
    """Whether a decision reads the status. Once a PDB is there, mostly only a TTL does."""
    held = view.own.held_by(workload.key)
    if held is None or workload.replicas < FEWEST_REPLICAS:
        return True
    if held.counts_no_pods or stored_clock(held) or KEPT_OUT in held.annotations:
        return True
    return bool(view.policy_of(workload).non_ready_ttl.value)


def differ_only_in_status(old: Workload, new: Workload) -> bool:
    old_with_new_status = replace(
        old,
        ready=new.ready,
        running=new.running,
        status_is_current=new.status_is_current,
        rolled_out=new.rolled_out,
    )
    return new == old_with_new_status


def headroom(members: list[Workload], spec: BudgetSpec) -> bool | None:
    """Whether the budget would allow an eviction now; None while a status is behind its spec."""
    if not all(member.status_is_current for member in members):
        return None
    if len(members) > 1:
        return all(member.all_ready for member in members)
    return members[0].ready > spec.required(members[0].pod_count)


def describe(members: list[Workload], spec: BudgetSpec) -> str:
    """Why there is no headroom."""
    for member in members:
        if not member.status_is_current:
            return f"The status of {member.key} is behind its spec."
    ready = sum(min(member.ready, member.pod_count) for member in members)
    replicas = sum(member.pod_count for member in members)
    return f"{ready} of {replicas} replicas are ready; a PDB needs {spec.required(replicas) + 1}."


def clock(held: Budget | None, has_headroom: bool | None, ttl: float, now: float) -> NonReadyClock:
    """Since when the PDB has had no headroom, and when its TTL ends.

    A clock starts only under a TTL, and on a current status. Only headroom clears it.
    """
    if held is None or has_headroom:
        return NonReadyClock()
    since = stored_clock(held)
    started = parse_time(since) if since else None
    may_start = bool(ttl) and has_headroom is not None
    if started is None and not may_start:
        return NonReadyClock()
    if started is None or started > now:
        since = format_time(now)
        started = int(now)
    # The stored time is cut to whole seconds; the extra one keeps a TTL from ending early.
    return NonReadyClock(since, started + ttl + 1 if ttl else None)
