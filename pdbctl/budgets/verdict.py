"""Whether a workload should have a PDB, which one, and why.

The reasons are tried in a fixed order: what the workload shows by itself, then users' PDBs, then
its neighbours, and last its readiness. *Twins* are workloads of one kind with one selector; they
share the PDB of one of them, the *holder*. What can't be read is `unknown`, and never absent.
"""

from enum import StrEnum
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from pdbctl.budgets import live_overlap, overlap, readiness
from pdbctl.budgets.readiness import FEWEST_REPLICAS
from pdbctl.inventory.view import NamespaceView
from pdbctl.model import pods
from pdbctl.model.objects import Budget, BudgetSpec, Desired, Workload, WorkloadKey
from pdbctl.model.phrases import first_few
from pdbctl.model.selectors import Requirement, Selector
from pdbctl.policy.annotations import ENABLED, Policy, Source

_MOST_NAMED = 3  # PDBs or workloads in one message


class Reason(StrEnum):
    TERMINATING = "Terminating"
    OPTED_OUT = "OptedOut"
    EXPENDABLE = "Expendable"
    UNRESOLVED = "Unresolved"
    USER_BUDGET = "UserBudget"
    POSSIBLE_USER_BUDGET = "PossibleUserBudget"
    SHARED_BUDGET = "SharedBudget"
    TOO_FEW_REPLICAS = "TooFewReplicas"
    SELECTOR_OVERLAP = "SelectorOverlap"
    WAITING_FOR_READY = "WaitingForReady"
    PROTECTED = "Protected"


class DeleteCause(StrEnum):
    """Why a PDB is deleted, where the workload's reason does not say it."""

    WORKLOAD_GONE = "WorkloadGone"
    TTL_EXPIRED = "NonReadyTTLExpired"
    DUPLICATE = "DuplicateBudget"


class Verdict(Struct, frozen=True):
    reason: Reason
    message: str
    desired: Desired | None = None
    unknown: bool = False  # something could not be read, so nothing may be written
    cause: DeleteCause | None = None
    rests_on: tuple[WorkloadKey, ...] = ()  # read these afresh before deleting on this verdict
    user_budgets: tuple[str, ...] = ()  # those that select its pods, or may
    holder: WorkloadKey | None = None  # of the PDB that it shares
    relaxed: str | None = None  # why the budget is not the one asked for
    expires_at: float | None = None


def verdict_for(view: NamespaceView, key: WorkloadKey, now: float) -> Verdict:
    """The first reason that applies, in the order of docs/behaviour.md."""
    namespace = view.namespace
    if namespace is None or namespace.unreadable:
        return Verdict(Reason.UNRESOLVED, "Its namespace could not be read.", unknown=True)
    if key.kind not in view.config.kinds:
        message = "Rollouts are not being read; see enable_rollouts."
        return Verdict(Reason.UNRESOLVED, message, unknown=True)
    workload = view.workloads.get(key)
    if workload is None:
        cause = DeleteCause.WORKLOAD_GONE
        return Verdict(Reason.TERMINATING, "It is gone.", cause=cause, rests_on=(key,))
    if workload.unreadable:
        # With no UID nothing was decoded, so not even its replicas are known.
        return past_a_limit(workload if workload.uid else None, workload.unreadable)
    if workload.deleting or namespace.deleting:
        subject = "It" if workload.deleting else "Its namespace"
        return Verdict(Reason.TERMINATING, f"{subject} is being deleted.")
    policy = view.policy_of(workload)
    if not _is_enabled(view, workload, policy):
        return _opted_out(policy)
    if view.is_expendable(workload):
        return _expendable(view, workload)
    if (base := pods.base_selector(workload)) is None:
        return _unresolved(workload)
    if covering := view.users.covering(workload):
        return _under_users_budgets(workload, [view.budgets[name] for name in covering])
    return _verdict_among_neighbours(view, workload, base, now)


def past_a_limit(workload: Workload | None, why: str) -> Verdict:
    """The verdict where work was given up: the PDB stays, unless it could only block a drain."""
    if workload and workload.replicas < FEWEST_REPLICAS:
        return _too_few(workload)
    return _unknown(why)


def _is_enabled(view: NamespaceView, workload: Workload, policy: Policy) -> bool:
    if policy.enabled.value or policy.enabled.source is Source.WORKLOAD:
        return policy.enabled.value
    # A Namespace that pdbctl is forbidden to read may be what opted the workload in, and a 403
    # must not cost the workload a PDB that it already has.
    is_forbidden = view.namespace is not None and view.namespace.is_forbidden
    return is_forbidden and bool(view.own.selecting(workload))


def _under_users_budgets(workload: Workload, covering: list[Budget]) -> Verdict:
    if readable := [budget.name for budget in covering if not budget.unreadable]:
        message = f"Someone else's PDB selects its pods: {_listed(readable)}."
        return Verdict(Reason.USER_BUDGET, message, user_budgets=tuple(readable))
    first = covering[0]
    return past_a_limit(workload, f"PDB {first.name} may select its pods, but {first.unreadable}")


def _verdict_among_neighbours(
    view: NamespaceView, workload: Workload, base: Selector, now: float
) -> Verdict:
    members, others = _twins_and_others(view, workload)
    holder = _holder(view, members)
    if holder and holder is not workload:
        shared = verdict_for(view, holder.key, now)
        if shared.desired:
            message = f"It has the same selector as {holder.key}, whose PDB covers both."
            return Verdict(Reason.SHARED_BUDGET, message, holder=holder.key)
        if workload.replicas >= FEWEST_REPLICAS:
            # What denies the holder a PDB denies its twin one too.
            return replace(shared, cause=None)
    held = view.own.held_by(workload.key)
    names = {name for member in members for name in view.users.possibly_covering(member)}
    possible = tuple(sorted(names))
    if possible and not held:
        message = f"Someone else's PDB may select its pods at run time: {_listed(possible)}."
        return Verdict(Reason.POSSIBLE_USER_BUDGET, message, user_budgets=possible)
    if workload.replicas < FEWEST_REPLICAS:
        return _too_few(workload)
    selector, by_template = overlap.narrow(view, base, members, others, held)
    kept_out, by_live_pods = live_overlap.exclusions(view, workload, members, selector)
    if inseparable := sorted({*by_template, *by_live_pods}):
        message = f"Its selector also matches the pods of {_listed(inseparable)}."
        return Verdict(Reason.SELECTOR_OVERLAP, message)
    if kept_out:
        selector = selector.plus(*kept_out)
    selector.check_size()
    candidate = _Candidate(workload, members, selector, tuple(kept_out), user_budgets=possible)
    return _verdict_on_readiness(view, candidate, held, now)


class _Candidate(NamedTuple):
    """A workload that only its readiness could still deny a PDB."""

    workload: Workload
    members: list[Workload]  # those that the PDB covers: the workload and its twins
    selector: Selector
    kept_out: tuple[Requirement, ...]
    user_budgets: tuple[str, ...]  # those that may come to select its pods


def _verdict_on_readiness(
    view: NamespaceView, candidate: _Candidate, held: Budget | None, now: float
) -> Verdict:
    """A PDB is first made when it has headroom. After that, only a TTL takes it away."""
    workload = candidate.workload
    members = candidate.members
    policy = view.policy_of(workload)
    budget, relaxed = _budget(workload, policy, shared=len(members) > 1)
    eviction_policy = policy.eviction_policy.value
    spec = replace(budget, selector=candidate.selector, eviction_policy=eviction_policy.value)
    # A status that doesn't matter wakes nobody when it changes, so it must not be read here.
    reads_status = all(readiness.matters(view, member) for member in members)
    headroom = readiness.headroom(members, spec) if reads_status else None
    if not held and not headroom:
        return Verdict(Reason.WAITING_FOR_READY, readiness.describe(members, spec))
    clock = readiness.clock(held, headroom, policy.non_ready_ttl.value, now)
    if clock.expires_at is not None and clock.expires_at <= now:
        message = f"It has not been ready since {clock.since}, which is past its non-ready TTL."
        keys = tuple(member.key for member in members)
        return Verdict(
            Reason.WAITING_FOR_READY, message, cause=DeleteCause.TTL_EXPIRED, rests_on=keys
        )
    message = f"{spec.describe()} of {_replicas(sum(member.replicas for member in members))}."
    desired = Desired(
        workload=workload.key,
        workload_uid=workload.uid,
        spec=spec,
        copied_labels=workload.labels,
        non_ready_since=clock.since,
        kept_out=candidate.kept_out,
    )
    return Verdict(
        Reason.PROTECTED,
        message,
        desired,
        user_budgets=candidate.user_budgets,
        relaxed=relaxed,
        expires_at=clock.expires_at,
    )


def _twins_and_others(
    view: NamespaceView, workload: Workload
) -> tuple[list[Workload], list[Workload]]:
    """Those that share one PDB with it, itself included, and others whose pods it would select."""
    selected = view.workloads.selected_by(pods.base_selector(workload))
    others = [other for other in selected if other is not workload]
    if not others:
        return [workload], []
    twins = {other.key: other for other in others if pods.are_twins(workload, other)}
    sharing = {key: twin for key, twin in twins.items() if _may_share(view, twin)}
    # No label tells twins apart, so one that has pods and may not share spoils it for them all.
    if any(twin.replicas > 0 for key, twin in twins.items() if key not in sharing):
        return [workload], others
    members = [workload, *(twin for twin in sharing.values() if not twin.deleting)]
    members.sort(key=lambda member: (member.created, member.key.name))  # The oldest come first.
    return members, [other for other in others if other.key not in twins]


def _may_share(view: NamespaceView, twin: Workload) -> bool:
    if not _is_enabled(view, twin, view.policy_of(twin)) or view.is_expendable(twin):
        return False
    return not view.users.covering(twin)


def _holder(view: NamespaceView, members: list[Workload]) -> Workload | None:
    """The twin whose PDB covers them all: the oldest that has one, or else the oldest."""
    eligible = [member for member in members if member.replicas >= FEWEST_REPLICAS]
    holding = [member for member in eligible if view.own.held_by(member.key)]
    return next(iter(holding or eligible), None)


def _budget(workload: Workload, policy: Policy, shared: bool) -> tuple[BudgetSpec, str | None]:
    """The budget to use, and why it was relaxed if the one asked for would block every drain."""
    asked = policy.budget.value
    one_at_a_time = BudgetSpec(max_unavailable=1)
    if shared:
        return one_at_a_time, None
    if asked.required(workload.replicas) < workload.replicas:
        return asked, None
    return one_at_a_time, (
        f"{asked.describe()} of {_replicas(workload.replicas)} would never allow an eviction, "
        "so the PDB has maxUnavailable: 1."
    )


def _too_few(workload: Workload) -> Verdict:
    return Verdict(Reason.TOO_FEW_REPLICAS, f"It has {_replicas(workload.replicas)}.")


def _unknown(why: str) -> Verdict:
    return Verdict(Reason.UNRESOLVED, f"{why[0].upper()}{why[1:]}.", unknown=True)


def _opted_out(policy: Policy) -> Verdict:
    if policy.enabled.source is Source.SETTING:
        return Verdict(Reason.OPTED_OUT, f"opt_in is set, and {ENABLED} is not true.")
    key = ENABLED if isinstance(policy.enabled.source, Source) else "enabled"
    return Verdict(Reason.OPTED_OUT, f"{key} is false in {policy.enabled.source}.")


def _expendable(view: NamespaceView, workload: Workload) -> Verdict:
    name = workload.placeholder_class
    message = (
        f"Its pods only hold spare room: priorityclass/{name} has the value "
        f"{view.priorities[name]}, and they have no port and no claim."
    )
    return Verdict(Reason.EXPENDABLE, message)


def _unresolved(workload: Workload) -> Verdict:
    if (target := workload.template_from) is None:
        return Verdict(Reason.UNRESOLVED, "It has no usable selector.")
    message = f"Its workloadRef names {target}, which is missing."
    return Verdict(Reason.UNRESOLVED, message, rests_on=(target,))


def _replicas(count: int) -> str:
    return "1 replica" if count == 1 else f"{count} replicas"


def _listed(names: list[str] | tuple[str, ...]) -> str:
    return first_few(names, _MOST_NAMED)
