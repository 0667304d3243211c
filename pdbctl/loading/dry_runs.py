"""Asking the API server whether it would admit each workload's next pod, with a dry-run create.

A dry run stores nothing. It does call the cluster's webhooks, which must have no side effects then.
What got no answer is named in a note, and never counts as admitted.
"""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import msgspec
from msgspec.structs import replace

from pdbctl.drain.snapshot import Snapshot
from pdbctl.kube.decoding import creation, topology
from pdbctl.kube.decoding.creation import WholeTemplate
from pdbctl.kube.transport.errors import ForbiddenError
from pdbctl.loading.asking import Answers, Asker, Question
from pdbctl.loading.reads import Reads
from pdbctl.loading.source import ClusterSource
from pdbctl.model import pods
from pdbctl.model.objects import Pod, WorkloadKey
from pdbctl.model.phrases import first_few
from pdbctl.model.selectors import Operator, Requirement, Selector
from pdbctl.policy.scope import WHOLE_CLUSTER

_MOST_NAMESPACES_NAMED = 10
_POD_SECURITY = "pod-security.kubernetes.io/enforce"


async def answers(
    reads: Reads, snapshot: Snapshot, moving: Iterable[Pod], *, asks: bool
) -> Answers:
    """The API server's answer for each workload that has a template and a `moving` pod."""
    examples = _one_pod_of_each_workload(snapshot, moving)
    if not examples:
        return {}
    if not (asks and isinstance(reads.source, ClusterSource)):
        why = "a dump cannot be asked" if asks else "--no-ask-admission is given"
        await _note_not_asked(reads, why, {key.namespace for key in examples})
        return {}
    questions = await _questions(reads, snapshot, examples)
    asker = Asker(reads.source.try_creating)
    with reads.progress("Asking admission") as advance:
        await asker.ask_all(questions, advance)
    if asker.forbidden:
        where = first_few(sorted(asker.forbidden), 1)
        await _note_not_asked(reads, f"you may not create pods in {where}", asker.forbidden)
    if asker.unanswered:
        names = first_few(sorted(f"{key.namespace}/{key}" for key in asker.unanswered), 1)
        reads.note(f"admission gave no answer about a new pod of {names}: {asker.last_failure}")
    return asker.answers


def _one_pod_of_each_workload(snapshot: Snapshot, moving: Iterable[Pod]) -> dict[WorkloadKey, Pod]:
    examples: dict[WorkloadKey, Pod] = {}
    for pod in moving:
        key = pods.workload_of(pod)
        store = snapshot.stores.get(pod.namespace)
        if key and store and store.workloads.get(key):
            examples.setdefault(key, pod)
    return examples


async def _questions(
    reads: Reads, snapshot: Snapshot, examples: Mapping[WorkloadKey, Pod]
) -> list[Question]:
    questions = []
    for kind in sorted({key.kind for key in examples}):
        async for template in reads.each(creation.templates(kind)):
            if template is None or template.workload not in examples:
                continue
            key = template.workload
            workload = snapshot.stores[key.namespace].workloads.get(key)
            if body := _next_pod(template, examples[key]):
                rolled_out = bool(workload and workload.rolled_out)
                questions.append(Question(key, body, rolled_out))
    return questions


def _next_pod(template: WholeTemplate, running: Pod) -> dict[str, Any] | None:
    """The pod as its controller would send it, unlike `running`, which admission has changed."""
    body = msgspec.json.decode(template.encoded)
    if not (isinstance(body, dict) and body.get("spec") and running.controller):
        return None
    # Only the controller itself may be allowed to hold up its own deletion.
    owner = replace(running.controller, block_owner_deletion=False)
    given = body.get("metadata") or {}
    added = {key: value for key, value in running.labels.items() if key in pods.SET_BY_CONTROLLERS}
    metadata = {
        "generateName": f"{owner.name}-",
        "labels": (given.get("labels") or {}) | added,
        "annotations": given.get("annotations") or {},
        "ownerReferences": [msgspec.to_builtins(owner)],
    }
    # A StatefulSet's template is invalid until each of its claims is among its volumes.
    spec = body["spec"]
    volumes = [
        volume for volume in spec.get("volumes") or () if volume.get("name") not in template.claims
    ]
    for name in template.claims:
        claim = {"claimName": f"{name}-{running.name}"}
        volumes.append({"name": name, "persistentVolumeClaim": claim})
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": metadata,
        "spec": spec | {"volumes": volumes},
    }


async def _note_not_asked(reads: Reads, why: str, namespaces: set[str]) -> None:
    note = f"admission was not asked whether it would accept the new pods, since {why}"
    has_a_level = Selector().plus(Requirement(_POD_SECURITY, Operator.EXISTS))
    enforcing = []
    with suppress(ForbiddenError):  # The loader has noted that namespaces may not be listed.
        labelled = reads.each(topology.NAMESPACE_LABELS, has_a_level, within=WHOLE_CLUSTER)
        async for name, labels in labelled:
            if name in namespaces and labels.get(_POD_SECURITY) != "privileged":
                enforcing.append(name)
    if enforcing:
        names = first_few(sorted(enforcing), _MOST_NAMESPACES_NAMED)
        note += f"; Pod Security is enforced in {names}"
    reads.note(note)
