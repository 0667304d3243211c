"""What only trials can show of one node's drain: replacements that are refused, or that preempt."""

from msgspec.structs import replace

from pdbctl.check.codes import Code
from pdbctl.creation.objects import Admission
from pdbctl.drain.snapshot import Snapshot
from pdbctl.model.no_replacement import Refusal
from pdbctl.model.objects import Kind, ObjectKey, Pod
from pdbctl.model.pods import workload_of
from pdbctl.placement.drained_node import to_be_replaced
from pdbctl.placement.objects import Layout
from pdbctl.rehearsal.outcomes import Played
from pdbctl.rehearsal.run import with_doubts
from pdbctl.rehearsal.templates import ControllerKey, Templates
from pdbctl.rehearsal.trial import play
from pdbctl.rehearsal.upgrade import EvictionOrder, Upgrade


def added_to(
    snapshot: Snapshot,
    layout: Layout,
    admission: Admission,
    node: str,
    autoscaled: frozenset[str],
    *,
    is_tight: bool,
) -> Snapshot:
    """The snapshot with its `refusals` and `preemptors`. `is_tight` if room may be lacking."""
    pods = to_be_replaced(layout, {node})
    may_be_refused = any(_might_be_refused(pod, snapshot, admission) for pod in pods)
    may_preempt = is_tight and len({pod.placement.priority for pod in layout.pods}) > 1
    if not (may_preempt or may_be_refused):
        return snapshot
    templates = Templates(snapshot, layout, admission)
    upgrade = Upgrade([node], removes=True, autoscaled=autoscaled, heeds_annotations=False)
    trials = [play(templates, upgrade, seed, explains=False) for seed in range(len(EvictionOrder))]
    trials += with_doubts(templates, upgrade, count=1)
    return replace(
        snapshot, refusals=_refusals(trials, templates, node), preemptors=_preemptors(trials)
    )


def _refusals(trials: list[Played], templates: Templates, node: str) -> dict[ObjectKey, Refusal]:
    """Why replacements would be refused, by pod. One pod stands for each controller."""
    by_controller: dict[ControllerKey | None, Refusal] = {}
    for trial in trials:
        awaited = (block.missing for block in trial.blocks.values())
        for missing in (*trial.left_out.values(), *awaited):
            if missing and missing.refusal and missing.code is Code.NOT_REPLACED:
                by_controller.setdefault(missing.template.controller, missing.refusal)
    by_pod = {}
    for template in templates.all:
        if template.pod.node == node and template.controller in by_controller:
            by_pod[template.pod.key] = by_controller.pop(template.controller)
    return by_pod


def _preemptors(trials: list[Played]) -> dict[tuple[str, str], str]:
    """For each controller whose last ready pod is preempted, whose pod takes its place."""
    preemptors: dict[tuple[str, str], str] = {}
    for trial in trials:
        for victim, outage in trial.outages.items():
            if preemptor := outage.loss.by:
                preemptors.setdefault(victim, "/".join(preemptor.controller or preemptor.pod.key))
    return preemptors


def _might_be_refused(pod: Pod, snapshot: Snapshot, admission: Admission) -> bool:
    """Whether anything could refuse the pod's replacement. If not, the slow trials are skipped."""
    if admission.webhooks or admission.quotas_in(pod.namespace):
        return True
    key = workload_of(pod)
    store = snapshot.stores.get(pod.namespace)
    workload = store.workloads.get(key) if key and store else None
    if workload is None:
        return False
    if admission.answers.get(workload.key) or workload.create_failure:
        return True
    return workload.key.kind is Kind.STATEFUL_SET and not workload.all_ready
