"""Reading the drains of the moment, and the record of earlier ones."""

from contextlib import suppress

from pdbctl.drain.snapshot import Snapshot
from pdbctl.kube.client import Client
from pdbctl.kube.decoding import codecs, wire
from pdbctl.kube.reader import Reader
from pdbctl.kube.transport import errors
from pdbctl.kube.transport.resources import CONFIG_MAPS
from pdbctl.loading import loader
from pdbctl.loading.reads import Reads
from pdbctl.model.objects import Node, ObjectKey
from pdbctl.policy.scope import WHOLE_CLUSTER
from pdbctl.tracking import record

_WORTH_NARROWING = 20  # with more nodes or namespaces, one list of each kind costs less


async def present(client: Client, reads: Reads, now: float) -> Snapshot:
    """A snapshot of the draining nodes, and of the namespaces that have a pod on one."""
    all_nodes = reads.each(codecs.NODES, within=WHOLE_CLUSTER)
    nodes = [node async for node in all_nodes if node.is_draining(reads.config.drain_taints)]
    if len(nodes) <= _WORTH_NARROWING:
        namespaces = await _namespaces_with_pods_on(client, nodes)
        if len(namespaces) <= _WORTH_NARROWING:
            reads.read_in = sorted(namespaces)
    if not reads.read_in:
        return Snapshot(now, {}, {}, {}, nodes=nodes, notes=reads.notes)
    needs = loader.Needs(nodes=nodes, drained={node.name for node in nodes})
    return await loader.load(reads, needs, now)


async def _namespaces_with_pods_on(client: Client, nodes: list[Node]) -> set[str]:
    namespaces = set()
    for node in nodes:
        async for pod in Reader(client, codecs.POD_METADATA, on_node=node.name).each():
            namespaces.add(pod.namespace)
    return namespaces


async def recorded(
    client: Client, reads: Reads, config_map: ObjectKey, otherwise_in: str = ""
) -> record.Record:
    """The record of earlier drains. If there is none to read, it is empty and a note says why.

    `otherwise_in` is a namespace to look in if that ConfigMap does not exist.
    """
    if not config_map.name:
        reads.note("only the present is shown: drain_history is empty, so no record is kept")
        return record.empty()
    address = "/".join(config_map)
    try:
        address, reply = await _found(client, reads, config_map, otherwise_in)
        data = codecs.parse(reply, wire.ConfigMap).data or {}
        if corrupt := record.corrupt_keys(data):
            reads.note(
                f"earlier drains may be missing: ConfigMap {address} keeps what "
                f"could not be decoded under {', '.join(corrupt)}"
            )
        if text := data.get(record.KEY):
            return record.decode(text)
        why = f"it has no {record.KEY}"
    except errors.NotFoundError:
        why = (
            "it does not exist; the controller makes it at the first drain, "
            "and --lease-namespace names another namespace"
        )
    except errors.ForbiddenError:
        why = "it may not be read"
    except (record.CorruptError, record.LaterVersionError) as error:
        why = str(error)
    reads.note(f"only the present is shown, with no record from ConfigMap {address}: {why}")
    return record.empty()


async def _found(
    client: Client, reads: Reads, config_map: ObjectKey, otherwise_in: str
) -> tuple[str, bytes]:
    """The record's address and ConfigMap. If neither place has one, the first's error stands."""
    namespace, name = config_map
    address = f"{namespace}/{name}"
    try:
        return address, await client.request("get", CONFIG_MAPS, namespace, name)
    except errors.NotFoundError:
        if otherwise_in and otherwise_in != namespace:
            with suppress(errors.NotFoundError, errors.ForbiddenError):
                reply = await client.request("get", CONFIG_MAPS, otherwise_in, name)
                other = f"{otherwise_in}/{name}"
                reads.note(f"the record is from ConfigMap {other}, since {address} does not exist")
                return other, reply
        raise
