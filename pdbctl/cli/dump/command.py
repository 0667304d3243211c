"""`pdbctl dump`: reading the cluster and its published settings, and printing them as a List."""

import sys
import time
from typing import NamedTuple

import msgspec

from pdbctl.cli import inputs, published
from pdbctl.cli.cluster import ClusterReads, NeededRights, visit
from pdbctl.cli.dump.settings_text import only_published
from pdbctl.kube.decoding import wire
from pdbctl.kube.decoding.codecs import parse
from pdbctl.kube.transport.errors import ForbiddenError
from pdbctl.kube.transport.resources import CONFIG_MAPS
from pdbctl.loading import pinned, rights
from pdbctl.loading.dumping import contents, listing
from pdbctl.model.values import format_time
from pdbctl.settings.model import Settings

HELP = """\
It holds only the fields that pdbctl reads: no environment value, command, argument or certificate.

\b
Examples:
  pdbctl dump > dump.json
  pdbctl rehearse -f dump.json -l pool=old
  pdbctl check -f dump.json -f fix.yaml
"""


class _Contents(NamedTuple):
    items: list[bytes]  # each is JSON already
    annotations: dict[str, str]


def dump(settings: Settings) -> None:
    """Prints the dump only once all is read, so that a failure leaves none that looks whole."""
    now = time.time()
    dumped = visit(
        settings,
        configure=lambda adopted: inputs.looking_at_everything(adopted.config(now)),
        namespace=None,
        job=_read,
        needs=NeededRights("dump", rights.to_list(contents.SHAPES)),
        has_no_namespace_flag=True,
    )
    metadata = {"creationTimestamp": format_time(now), "annotations": dumped.annotations}
    write = sys.stdout.buffer.write
    write(b'{"apiVersion":"v1","kind":"List","metadata":%b,' % msgspec.json.encode(metadata))
    write(b'"items":[\n')
    write(b",\n".join(dumped.items))
    write(b"\n]}\n")


async def _read(cluster: ClusterReads) -> _Contents:
    by_resource = await listing.trimmed_objects(cluster)
    items = [item for listed in by_resource.values() for item in listed]
    listed = list(by_resource)
    try:
        if await cluster.get(pinned.EXISTS, *pinned.STATUS):
            items.append(_config_map(*pinned.STATUS, uid="-", data={}))
        listed.append(CONFIG_MAPS)
    except ForbiddenError:
        cluster.note(
            f"the ConfigMap {'/'.join(pinned.STATUS)} may not be read, so the dump does not "
            "show whether cluster-autoscaler runs"
        )
    annotations = {contents.LISTED: ",".join(map(str, listed))}
    if cluster.settings_from:
        items.append(await _trimmed_settings(cluster, cluster.settings_from))
        annotations[contents.SETTINGS_FROM] = cluster.settings_from
    return _Contents(items, annotations)


async def _trimmed_settings(cluster: ClusterReads, source: str) -> bytes:
    namespace, _, name = source.partition("/")
    reply = await cluster.client.request("get", CONFIG_MAPS, namespace, name)
    text = published.text_in(reply) or ""
    uid = parse(reply, wire.MetadataOnly).metadata.uid
    return _config_map(namespace, name, uid=uid, data={published.KEY: only_published(text)})


def _config_map(namespace: str, name: str, *, uid: str, data: dict[str, str]) -> bytes:
    """A ConfigMap as JSON. Having any `uid` marks it as a cluster's object, and not a manifest."""
    config_map = {
        "apiVersion": CONFIG_MAPS.api_version,
        "kind": CONFIG_MAPS.kind,
        "metadata": {"namespace": namespace, "name": name, "uid": uid},
        "data": data,
    }
    return msgspec.json.encode(config_map)
