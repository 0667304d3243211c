"""Surge's writes to a pod. Each applies only to the very version that it was decided on."""

from http import HTTPStatus

import msgspec

from pdbctl.kube.client import Client
from pdbctl.kube.decoding import codecs
from pdbctl.kube.transport.errors import ApiError, KubeError
from pdbctl.kube.transport.resources import EVICTIONS, PODS
from pdbctl.model import surge
from pdbctl.model.objects import Owner, Pod
from pdbctl.surge.marks import Marks


async def mark(client: Client, pod: Pod, marks: Marks, *, leader_only: bool = True) -> Pod:
    """Patches surge's marks onto the pod and returns it. A changed pod raises `ConflictError`."""
    annotations: dict[str, str | None] = {
        surge.DETACHED: msgspec.json.encode(marks.record).decode()
    }
    # A null removes the annotation, which surge may do only if it was surge that set it.
    if marks.do_not_disrupt or _surge_holds_karpenter(pod):
        annotations[surge.DO_NOT_DISRUPT] = marks.do_not_disrupt
    metadata: dict[str, object] = {"resourceVersion": str(pod.version), "annotations": annotations}
    if marks.controller:
        # A strategic merge goes by UID, so the pod's other owners stay as they are.
        former = [{"uid": pod.controller.uid, "$patch": "delete"}] if pod.controller else []
        metadata["ownerReferences"] = [*former, _reference(marks.controller)]
        metadata["labels"] = {surge.TEMPLATE_HASH: marks.hash}
    reply = await client.request(
        "patch",
        PODS,
        pod.namespace,
        pod.name,
        body={"metadata": metadata},
        patch_type="strategic-merge",
        query={"fieldManager": "pdbctl"},
        leader_only=leader_only,
    )
    return codecs.PODS.decode(reply).item


def _surge_holds_karpenter(pod: Pod) -> bool:
    if not pod.is_detached or pod.detachment is None:
        return False
    return pod.detachment.holds_karpenter


async def evict(client: Client, pod: Pod) -> KubeError | None:
    """Evicts the pod. Returns the refusal, if the pod was not let go.

    Someone's webhook that is down gives 500, or no answer in time, for as long as it stays down. So
    those are refusals too. If the pod did go after all, no later write to this version applies.
    """
    metadata = {"name": pod.name, "annotations": {surge.READ_LIVE: "true"}}
    body = _eviction(metadata) | {"deleteOptions": _this_version_of(pod)}
    try:
        await client.request("create", EVICTIONS, pod.namespace, pod.name, body=body)
    except ApiError as error:
        said_no = error.is_refusal or is_from_a_budget(error)
        if said_no or error.code >= HTTPStatus.INTERNAL_SERVER_ERROR:
            return error
        raise
    except KubeError as error:
        if error.is_expected_race:
            raise
        return error
    return None


async def try_evicting(client: Client, namespace: str, name: str) -> None:
    """A dry run, which calls the admission webhooks and changes nothing."""
    body = _eviction({"name": name})
    await client.request("create", EVICTIONS, namespace, name, body=body, query={"dryRun": "All"})


async def delete(client: Client, pod: Pod) -> None:
    await client.request("delete", PODS, pod.namespace, pod.name, body=_this_version_of(pod))


def is_from_a_budget(refusal: KubeError) -> bool:
    """Whether a PDB refused the eviction. PDBs come last, so every webhook then agreed."""
    if not isinstance(refusal, ApiError) or refusal.is_from_a_webhook:
        return False
    if "failed calling webhook" in str(refusal):
        return False
    return "disruption budget" in str(refusal) or "PodDisruptionBudget" in str(refusal)


def _eviction(metadata: object) -> dict[str, object]:
    return {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": metadata}


def _this_version_of(pod: Pod) -> dict[str, object]:
    return {"preconditions": {"uid": pod.uid, "resourceVersion": str(pod.version)}}


def _reference(owner: Owner) -> dict[str, object]:
    """An ownerReference with no blockOwnerDeletion, which would take a right on the owner."""
    named = {"apiVersion": owner.api_version, "kind": owner.kind, "name": owner.name}
    return named | {"uid": owner.uid, "controller": True}
