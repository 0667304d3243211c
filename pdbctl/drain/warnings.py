"""What blocks no pod now, but is likely a mistake."""

from collections.abc import Iterator

from pdbctl.drain.findings import Code, Finding
from pdbctl.drain.fixes import Fixes
from pdbctl.drain.remedies import remedy
from pdbctl.drain.survey import Survey
from pdbctl.drain.tally import Tally
from pdbctl.model import pods
from pdbctl.model.objects import Workload
from pdbctl.policy import annotations
from pdbctl.policy.annotations import IGNORE, Source

_CODES = {code.lower() for code in Code}


def of_workload(survey: Survey, workload: Workload) -> Iterator[Finding]:
    name, groups = str(workload.key), survey.groups_of.get(str(workload.key), [])
    if survey.circumstances.node and not any(each.here for each in groups):
        return
    problems = [
        it.value for it in survey.view.policy_of(workload).problems if it.source is Source.WORKLOAD
    ]
    problems += [*_ignored(workload.misplaced_keys), *_unknown_codes(workload.waives)]
    if problems:
        fix = "Correct it, among the workload's own annotations. `pdbctl plan KIND/NAME` checks it."
        yield Finding(Code.INVALID_ANNOTATION, " ".join(problems), fix, workloads=(name,))
    if workload.replicas >= 2 and not workload.deleting and _is_unprotected(survey, workload):
        seen = sum(each.alive for each in groups)
        uncovered = sum(each.alive for each in groups if not each.budgets)
        share = "its pods" if uncovered == seen else f"{uncovered} of its {seen} pods"
        message = f"{name} has {workload.replicas} replicas, and no PDB covers {share}."
        fix = "Run pdbctl, or write a PDB. `pdbctl plan` says what pdbctl would do, and why."
        yield Finding(Code.UNPROTECTED, message, fix, workloads=(name,))


def of_namespace(survey: Survey) -> Iterator[Finding]:
    if (namespace := survey.view.namespace) is None or survey.circumstances.node:
        return
    problems = [*annotations.problems_of(namespace), *_ignored(namespace.misplaced_keys)]
    if problems:
        fix = "Correct it, among the namespace's annotations."
        yield Finding(Code.INVALID_ANNOTATION, " ".join(problems), fix)


def of_budget(survey: Survey, planner: Fixes, tally: Tally) -> Iterator[Finding]:
    name, (_, node, minimums, *_) = tally.budget.name, survey.circumstances
    if not node and (problems := _unknown_codes(tally.budget.waives)):
        fix = "Correct it, among the PDB's annotations."
        yield Finding(Code.INVALID_ANNOTATION, " ".join(problems), fix, pdbs=(name,))
    if not (tally.groups or node or survey.has_crowded_pods):
        yield _selects_nothing(survey, tally)
    scaled = [it for it in tally.workloads if minimums.get(it.key, it.replicas) < it.replicas]
    leans_on_jobs = tally.replicas and any(it.is_short_lived and it.alive for it in tally.groups)
    if not (scaled or leans_on_jobs) or (node and not any(each.here for each in tally.groups)):
        return
    is_told = any(each.blocked for each in tally.groups) and tally.never_allows()
    if tally.never_allows(minimums) and not (is_told or tally.holds_only_jobs):
        fewest = tally.count(minimums).capacity
        rule = tally.budget.spec.describe()
        when = "the autoscaler's minimum" if scaled else "once its Jobs have ended"
        message = f"{rule} allows no eviction at {fewest}, {when}."
        fix, commands = remedy(survey, planner.for_budget(name), (name,), tally.groups)
        lasting = tuple(each for each in commands if each[0] in ("patch", "delete"))  # no drain yet
        workloads = tuple(str(each.key) for each in scaled)
        yield Finding(Code.BLOCKS_AT_MINIMUM, message, fix, lasting, (name,), workloads)


def _ignored(misplaced_keys: tuple[str, ...]) -> list[str]:
    return [f"{each}, where pdbctl ignores it." for each in misplaced_keys]


def _unknown_codes(waived: tuple[str, ...]) -> list[str]:
    return [f"{IGNORE}: {each!r} is no code." for each in waived if each not in _CODES]


def _selects_nothing(survey: Survey, tally: Tally) -> Finding:
    budget, unseen = tally.budget, survey.circumstances.unseen_kinds
    selector = budget.spec.selector
    wanted = (", ".join(map(str, selector.requirements)) or "{}") if selector else None
    why = f"no pod matches {wanted}" if wanted else "it has no selector"
    fix = "Correct its selector or delete it, unless its pods are yet to come."
    if unseen and selector:
        why = f"no pod in these files matches {wanted}"
        fix = (
            f"Its pods may come from an object that was skipped ({', '.join(unseen[:5])}): "
            "check the rendered manifests, or the cluster."
        )
    elif survey.circumstances.now is None and selector:
        fix = (
            "If its workload is in another file, check the two together. Else correct its selector."
        )
    elif manager := survey.manager_of(budget.name):
        fix = f"Unless its pods are yet to come, correct it at its source ({manager.name})."
    message = f"PDB {budget.name} protects nothing: {why}."
    return Finding(Code.SELECTS_NOTHING, message, fix, pdbs=(budget.name,))


def _is_unprotected(survey: Survey, workload: Workload) -> bool:
    groups = survey.groups_of.get(str(workload.key), [])
    if any(each.alive for each in groups):
        return any(each.here and not each.budgets for each in groups)
    future_pod = pods.pod_labels(workload, workload.pod_labels)
    return workload.selector is not None and not survey.view.budgets_selecting(future_pod)
