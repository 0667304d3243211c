"""Reading a Deployment afresh, and the one kind of write that pdbctl makes to a workload."""

from typing import NamedTuple

import msgspec

from pdbctl.kube.client import Client
from pdbctl.kube.decoding import codecs
from pdbctl.kube.transport import errors
from pdbctl.kube.transport.resources import WORKLOADS
from pdbctl.model import surge
from pdbctl.model.objects import Deployment, Kind, WorkloadKey
from pdbctl.model.surge import Record
from pdbctl.policy.config import Config

_DEPLOYMENTS = WORKLOADS[Kind.DEPLOYMENT]
# Not one that starts with kubectl: Flux strips what such a manager wrote, a second restart.
_FIELD_MANAGER = "pdbctl"


class Fresh(NamedTuple):
    deployment: Deployment
    version: int


class Restart(NamedTuple):
    at: str | None  # None takes the template's annotation off


async def read(client: Client, config: Config, key: WorkloadKey) -> Fresh | None:
    try:
        body = await client.request("get", _DEPLOYMENTS, key.namespace, key.name)
    except errors.NotFoundError:
        return None
    _, version, deployment = codecs.workloads(Kind.DEPLOYMENT, config).decode(body)
    return Fresh(deployment, version) if isinstance(deployment, Deployment) else None


async def write(
    client: Client,
    seen: Fresh,
    record: Record | None,
    restart: Restart | None,
    *,
    leader_only: bool,
) -> None:
    """Changes that very version, or raises `ConflictError`. `replicas` is never touched."""
    state = msgspec.json.encode(record).decode() if record else None
    patch: dict[str, object] = {
        "metadata": {"resourceVersion": str(seen.version), "annotations": {surge.STATE: state}}
    }
    if restart:
        patch["spec"] = {
            "template": {"metadata": {"annotations": {surge.RESTARTED_AT: restart.at}}}
        }
    namespace, _, name = seen.deployment.key
    query = {"fieldManager": _FIELD_MANAGER}
    await client.request(
        "patch", _DEPLOYMENTS, namespace, name, body=patch, query=query, leader_only=leader_only
    )
