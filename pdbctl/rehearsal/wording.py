"""The message and the fix for each thing that a trial can meet."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from msgspec.structs import replace

from pdbctl.check import advice
from pdbctl.check.codes import Code
from pdbctl.check.facts import Facts
from pdbctl.check.findings import Finding
from pdbctl.model import phrases
from pdbctl.model.objects import Budget
from pdbctl.model.taints import CORDON
from pdbctl.model.values import counted, format_duration
from pdbctl.platforms.rows import KARPENTER, KUBECTL, Ending, Platform
from pdbctl.policy.annotations import NON_READY_TTL, SURGE_TIMEOUT
from pdbctl.rehearsal.outcomes import Missing, OutageCause, TrialBlock, TrialBlockKey, TrialOutage
from pdbctl.rehearsal.templates import Template
from pdbctl.rehearsal.upgrade import Upgrade
from pdbctl.surge import eligibility

EXTRA_NODES_FLAG = "--extra-nodes"
_ADD_A_NODE = "Add a node before the drain."
_A_NODE_FOR_GOOD = (
    "Keep that node afterwards, and make it as large as the others, since other pods may fill it."
)
_LOST_WITHOUT_ASKING = {
    Code.BARE_POD: "Give these pods a controller if they matter, since nothing re-creates them.",
    Code.LOCAL_STORAGE: "Keep nothing there that matters, since the data goes with the pod.",
}


class Texts(NamedTuple):
    message: str
    fix: str


def block(today: Finding | None, key: TrialBlockKey, trial_block: TrialBlock) -> Finding:
    """The finding for a trial's block. `today` is why its PDBs refuse pods already, if they do."""
    if trial_block.missing:
        what, fix = _what_becomes_of(trial_block.missing)
        return Finding(key.code, f"pdb/{key.pdbs[0]} waits for a replacement that {what}", fix)
    if today and today.code is key.code and not today.is_left_to_surge:
        return today
    message = f"pdb/{key.pdbs[0]} waits for pods that are not ready, or that nothing makes again."
    fix = "Get all of its pods ready first, and keep pods with no controller out of it."
    return Finding(key.code, message, fix)


def _what_becomes_of(missing: Missing) -> tuple[str, str]:
    """The end of a sentence about that pod, and the fix."""
    if refusal := missing.refusal:
        if missing.code is Code.NOT_MODELLED:
            return f"may find no node. {refusal.why}", refusal.remedy
        verb = "is not" if refusal.is_certain else "may not be"
        return f"{verb} made. {refusal.why}", refusal.remedy
    assert missing.no_room
    return f"fits no node: {missing.no_room.why}.", missing.no_room.remedy


def with_room_for_other_trials(fix: str, missing_pods: Iterable[Missing | None]) -> str:
    """The fix is one trial's. This adds the first other node that some trial needs, if any."""
    no_rooms = [missing.no_room for missing in missing_pods if missing and missing.no_room]
    remedies = dict.fromkeys(no_room.remedy for no_room in no_rooms if no_room.fits_a_copy)
    steps = [phrases.as_a_clause(remedy) for remedy in remedies]
    others = [step for step in steps if step.lower() not in fix.lower()]
    is_about_room = len(others) < len(steps)
    if not (is_about_room and others):
        return fix
    return f"{fix} Some trials need other room, so to be sure also {others[0]}"


def released(finding: Finding) -> Finding:
    when = "once the node is cordoned" if finding.code is Code.HELD_BY_OPERATOR else "in time"
    return replace(finding, message=f"{finding.message} This takes it to let go {when}.")


def never_cordoned(finding: Finding) -> Finding:
    fix = "Cordon the node yourself. Many operators let go then, and Karpenter never cordons."
    return replace(finding, fix=fix, commands=(), alternative_commands=())


def outlasted_by_jobs(finding: Finding, limit: float) -> Finding:
    message = f"{finding.message} That may take longer than {format_duration(limit)}."
    fix = phrases.either(
        "Upgrade at a time when these Jobs do not run.",
        f"Delete pdb/{finding.pdbs[0]}, if their pods may start again elsewhere.",
    )
    return replace(finding, code=Code.TOO_SLOW, message=message, fix=fix, commands=())


def too_slow(workload: str, time_needed: str | None, limit: float, platform: Platform) -> Texts:
    """The texts for a slow workload. `time_needed` is None if it is forced before that shows."""
    allowed = format_duration(limit)
    if time_needed is None:
        message = f"{workload} needs more than the limit of {allowed} to leave a node."
    else:
        message = f"{workload} needs up to {time_needed} to leave a node, over {allowed}."
    shorten = "Shorten what takes the time: the wait for its PDB, its start-up or its grace period."
    if not platform.for_a_longer_limit:
        return Texts(message, f"{shorten} {platform.title}'s limit cannot be raised.")
    return Texts(message, phrases.either(platform.for_a_longer_limit, shorten))


def keeps_coming_back(finding: Finding, platform: Platform) -> Finding:
    message = f"{finding.message} {platform.title} waits until the node is empty."
    return replace(finding, message=message)


def will_not_start(budget: Budget, platform: Platform) -> Finding:
    message = (
        f"{platform.title} does not start an upgrade while any PDB has {budget.spec.describe()}."
    )
    fix = (
        f"Give pdb/{budget.name} maxUnavailable: 1, at its source too. `pdbctl check` shows what "
        "that lets go."
    )
    return Finding(
        Code.NEVER_ALLOWS_EVICTION, message, fix, pdbs=(budget.name,), namespace=budget.namespace
    )


def without_kubectls_flags(finding: Finding, platform: Platform) -> Finding:
    """The finding with a fix that names no flag of kubectl's, unless kubectl is the drainer."""
    if platform is KUBECTL or finding.code not in _LOST_WITHOUT_ASKING:
        return finding
    return replace(finding, fix=_LOST_WITHOUT_ASKING[finding.code])


def left_out(workload: str, missing: Missing) -> Texts:
    what, fix = _what_becomes_of(missing)
    if missing.no_room and missing.no_room.fits_a_copy:
        fix += f" {_A_NODE_FOR_GOOD}"
    return Texts(f"After the last node, a pod of {workload} {what}", fix)


def outage(
    facts: Facts,
    workload: str,
    trial_outage: TrialOutage,
    platform: Platform,
    *,
    is_always_stranded: bool,
) -> Texts:
    message, fix = _cause_of(facts, workload, trial_outage, platform)
    stranded_by = trial_outage.stranded_by
    if stranded_by is None:
        return Texts(message, fix)
    what, remedy = _what_becomes_of(stranded_by)
    if stranded_by.refusal:  # Neither surge nor a second replica would help while that lasts.
        verb = "stays" if stranded_by.refusal.is_certain else "may stay"
        lead = "It loses its last ready pod"
        if trial_outage.loss.cause is OutageCause.FORCED:
            lead = message.removesuffix(".")
        return Texts(f"{lead}, and {verb} down, since its replacement {what}", remedy)
    if remedy not in fix:
        fix += f" In any case, {phrases.as_a_clause(remedy)}"
    verb = "stays" if is_always_stranded else "may stay"
    until = "a node is back" if platform.reuses_nodes else "a node is added"
    message += f" It {verb} down until {until}"
    if what in message:
        return Texts(f"{message}.", fix)
    return Texts(f"{message}, since its replacement {what}", fix)


def _cause_of(facts: Facts, workload: str, trial_outage: TrialOutage, platform: Platform) -> Texts:
    template = trial_outage.template
    cause = trial_outage.loss.cause
    if cause is OutageCause.FORCED:
        return _forced(platform)
    if cause is OutageCause.WENT_WITH_ITS_NODE:
        return _went_with_its_node(platform)
    if preemptor := trial_outage.loss.by:
        by = "/".join(preemptor.controller or preemptor.pod.key)
        message = (
            f"Its last ready pod is preempted for a pod of {by}, which fits no node otherwise."
        )
        return Texts(f"{message} Neither a PDB nor surge stops that.", _ADD_A_NODE)
    if cause is OutageCause.SLOW_START:
        needs = format_duration(template.start_up or 0)
        has = format_duration(trial_outage.timeout)
        message = f"Its surge fails, since it took {needs} to start and the timeout is {has}."
        return Texts(message, f"Annotate the Deployment with a longer {SURGE_TIMEOUT}.")
    if cause is OutageCause.EVICTED:
        return _why_nothing_protects(facts, workload, template)
    return _for_want_of_a_replacement(trial_outage)


def _forced(platform: Platform) -> Texts:
    message = f"It goes dark when {platform.title} forces its drain at the limit."
    if platform is KUBECTL:
        message = "It goes dark if its stuck drain is forced."
    return Texts(message, "Free the drain first.")


def _went_with_its_node(platform: Platform) -> Texts:
    taint = platform.autoscaler_taint or CORDON.key
    message = "Its replacement lands on the drained node, and is lost with it."
    if platform is KARPENTER:
        message = (
            "Karpenter never evicts a pod that tolerates its taint, so it goes with its node, "
            "whatever its PDB says."
        )
    return Texts(message, f"Take nodeName and any toleration of {taint} out of its template.")


def _for_want_of_a_replacement(trial_outage: TrialOutage) -> Texts:
    what = "has waited for a node."
    fix = _ADD_A_NODE
    if trial_outage.missing:
        what, fix = _what_becomes_of(trial_outage.missing)
    if trial_outage.loss.cause is OutageCause.TTL_EXPIRED:
        message = "Its last ready pod goes once pdbctl has removed its PDB, at the non-ready TTL."
        if not trial_outage.missing:
            return Texts(message, f"Get its pods ready first, or give it a longer {NON_READY_TTL}.")
        return Texts(f"{message} Its replacement {what}", fix)
    if trial_outage.template.surge:
        return Texts(f"Its surge fails, since the replacement {what}", fix)
    return Texts(f"Its last ready pod goes while a replacement {what}", fix)


def _why_nothing_protects(facts: Facts, workload: str, template: Template) -> Texts:
    if words := facts.quota_refusal(template.group.workload):
        return Texts(advice.defeated_by_a_quota(workload, words), advice.RAISE_THE_QUOTA)
    groups = [group for group in facts.groups.by_controller[workload] if group.ready]
    if sum(group.ready for group in groups) > 1:
        message = "Its last ready pod goes before another has started, and no PDB prevents that."
        return Texts(message, advice.against_going_dark(facts, groups))
    message = "It has one ready pod."
    owner = template.group.workload
    if owner and eligibility.asks_for_surge(facts.view, owner):
        obstacles = eligibility.obstacles_to(facts.view, owner, facts.snapshot.shared_claims)
        if obstacles:
            first = obstacles[0]
            message += f" Surge won't move it ({first}): {first.explanation}."
    return Texts(message, advice.against_going_dark(facts, groups))


class Effect(NamedTuple):
    verb: str
    number: int
    noun: str


def add_nodes(upgrade: Upgrade, count: int, effects: list[Effect]) -> str:
    benefits = ", ".join(
        f"{verb} {counted(number, noun)}" for verb, number, noun in effects if number
    )
    platform = upgrade.platform
    how = "Keep or add {nodes}" if upgrade.removes else platform.for_extra_nodes
    step = how.format(
        count=count,
        nodes=counted(count, "extra node"),
        more=counted(count - upgrade.extra_nodes, "more node"),
    )
    sentence = f"{step} ({EXTRA_NODES_FLAG} {count}), which {benefits}."
    if upgrade.fixed_at_a_time is None and count > 1:
        sentence += f" {platform.title} then drains {count} nodes at once."
    return sentence


def assumed(upgrade: Upgrade) -> str:
    """What a pool's verdict rests on, as clauses."""
    clauses = []
    if upgrade.platform is KARPENTER and upgrade.autoscaled:
        clauses.append("new nodes as the pods need")
    elif upgrade.extra_nodes or not upgrade.removes:
        clauses.append(counted(upgrade.extra_nodes, "extra node"))
    clauses.append(f"{upgrade.at_a_time:,} at a time")
    if upgrade.cordons_first:
        clauses.append("all cordoned first")
    first = upgrade.nodes[0]
    limit = upgrade.limit_on(first)
    when = f" at {format_duration(limit)}" if limit < math.inf else ""
    ending = "is forced" if upgrade.ending_on(first) is Ending.FORCED else upgrade.ending
    return ", ".join([*clauses, f"a blocked drain {ending}{when}"])
