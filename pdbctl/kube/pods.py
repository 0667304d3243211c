"""Listing live pods, metadata only, to learn whose PDBs really select them."""

from contextlib import suppress

from pdbctl.inventory.census import Census
from pdbctl.inventory.store import NamespaceStore
from pdbctl.kube import codecs
from pdbctl.kube.client import Client
from pdbctl.kube.reader import Reader
from pdbctl.model import limits
from pdbctl.model.objects import ObjectKey, WorkloadKey
from pdbctl.model.selectors import Selector


async def look_up_budget(client: Client, store: NamespaceStore, key: ObjectKey) -> None:
    """Records the workloads whose live pods a user's PDB in doubt selects."""
    if not store.users.is_in_doubt(key.name) or store.budgets[key.name].unreadable:
        return
    selector = store.budgets[key.name].spec.selector
    found: set[WorkloadKey] = set()
    async for pod in Reader(client, codecs.PODS, key.namespace).each(selector, metadata_only=True):
        with suppress(limits.TooComplexError), limits.bounded():
            found |= store.workloads_of(pod)
    # If it has changed meanwhile, that change has queued a look-up of its own.
    if store.users.is_in_doubt(key.name) and store.budgets[key.name].spec.selector == selector:
        store.saw_pods_of(key.name, found, complete=True)


async def take_census(
    client: Client, census: Census, namespace: str, selector: Selector | None
) -> Census:
    """Of the pods that the selector selects, or with none, of the whole namespace."""
    async for pod in Reader(client, codecs.PODS, namespace).each(selector, metadata_only=True):
        census.add(pod)
    return census
