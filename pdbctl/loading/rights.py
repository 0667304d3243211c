"""The rights that each command reads with, and finding out which of them someone lacks."""

from collections.abc import Iterable
from typing import NamedTuple

from pdbctl.kube.client import Client
from pdbctl.kube.decoding import wire
from pdbctl.kube.decoding.codecs import parse
from pdbctl.kube.transport import errors, resources
from pdbctl.kube.transport.resources import Resource
from pdbctl.model.objects import Kind
from pdbctl.policy.scope import WHOLE_CLUSTER

CLUSTER_SCOPED = (
    resources.CSI_NODES,
    resources.NAMESPACES,
    resources.NODE_CLAIMS,
    resources.NODE_POOLS,
    resources.NODES,
    resources.VOLUMES,
    *resources.WEBHOOK_CONFIGURATIONS,
)
_ANY_NAME = "pdbctl"  # the API server looks at rights before it looks for the object


class Right(NamedTuple):
    verb: str
    resource: Resource

    def __str__(self) -> str:
        return f"{self.verb} {self.resource}"


def _to(verb: str, *needed: Resource) -> frozenset[Right]:
    return frozenset(Right(verb, resource) for resource in needed)


# These include the rights that a command can do without. `lacking` adds those to list workloads.
FOR_PLAN = _to("list", resources.NAMESPACES, resources.PODS, resources.BUDGETS)
FOR_PLAN |= _to("list", resources.SERVICES)
FOR_PLAN |= _to("get", resources.CLAIMS)
FOR_CLEANUP = _to("list", resources.PODS, resources.BUDGETS)
FOR_CHECK = FOR_PLAN | _to("list", resources.AUTOSCALERS)
FOR_DRAINS = FOR_CHECK | _to("get", resources.NAMESPACES, resources.JOBS, resources.SERVICES)
FOR_DRAINS |= _to("list", resources.NODES, resources.ENDPOINT_SLICES)
FOR_DRAINS |= _to("list", *resources.WEBHOOK_CONFIGURATIONS)
FOR_PLACEMENT = FOR_DRAINS | _to("list", resources.CLAIMS, resources.VOLUMES)
FOR_PLACEMENT |= _to("list", resources.CSI_NODES, resources.QUOTAS)
FOR_PLACEMENT |= _to("list", resources.NODE_CLAIMS, resources.NODE_POOLS)


FOR_NODES = FOR_CHECK | _to("list", resources.NODES, resources.NODE_POOLS)
FOR_NODES |= _to("list", resources.CLAIMS, resources.VOLUMES, resources.CSI_NODES)


def to_list(needed: Iterable[Resource]) -> frozenset[Right]:
    return _to("list", *needed)


async def lacking(
    client: Client, needed: frozenset[Right], kinds: Iterable[Kind], read_in: list[str]
) -> list[Right]:
    """The rights that are refused. It tries a request for each, which suits any authorizer."""
    needed |= to_list(resources.WORKLOADS[kind] for kind in kinds)
    if read_in != [WHOLE_CLUSTER]:  # named namespaces are read one by one
        needed -= _to("list", resources.NAMESPACES)
        needed |= _to("get", resources.NAMESPACES)
    refused = []
    for right in sorted(needed, key=str):
        if right.resource in resources.CUSTOM and not await is_served(client, right.resource):
            continue  # kubectl makes no role for a resource that the cluster lacks
        for namespace in read_in:
            if await _is_refused(client, right, namespace):
                refused.append(right)
                break
    return refused


async def _is_refused(client: Client, right: Right, namespace: str) -> bool:
    name = ""
    if right.verb == "get":
        name = namespace or _ANY_NAME
    if right.resource in CLUSTER_SCOPED:
        namespace = ""
    try:
        await client.request(right.verb, right.resource, namespace, name, query={"limit": 1})
    except errors.ApiError as error:
        return isinstance(error, errors.ForbiddenError)
    return False


class _Discovery(wire.Wire, frozen=True):
    resources: tuple[wire.Reference, ...] = ()


async def is_served(client: Client, resource: Resource) -> bool:
    """Whether the cluster has a custom resource, by discovery.

    Someone without the right gets 403 for a custom resource, even where it is not installed.
    """
    try:
        # With no plural, the path is the API group's, which answers with its list of resources.
        reply = await client.request("get", resource._replace(plural=""))
    except errors.NotFoundError:
        return False
    except errors.ForbiddenError:
        return True
    return any(served.name == resource.plural for served in parse(reply, _Discovery).resources)
