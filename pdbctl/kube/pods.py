"""Listing live pods, metadata only, to learn whose pods the users' PDBs select."""

from collections import defaultdict

from pdbctl.inventory.store import NamespaceStore
from pdbctl.kube import codecs
from pdbctl.kube.client import Client
from pdbctl.kube.reader import Reader
from pdbctl.model.objects import Desired, ObjectKey, WorkloadKey


async def look_up_budget(
    client: Client, store: NamespaceStore, key: ObjectKey, *, retry_on_429: bool = False
) -> None:
    """Records the workloads whose live pods a PDB in doubt selects."""
    if not store.users.is_in_doubt(key.name):
        return
    selector = store.budgets[key.name].spec.selector
    reader = Reader(client, codecs.PODS, key.namespace, retry_on_429=retry_on_429)
    pods = reader.each(selector, metadata_only=True)
    found = {each async for pod in pods for each in store.workloads_of(pod)}
    # If it has changed meanwhile, that change has queued a look-up of its own.
    if store.users.is_in_doubt(key.name) and store.budgets[key.name].spec.selector == selector:
        store.saw_pods_of(key.name, found, complete=True)


async def look_up_before_create(client: Client, store: NamespaceStore, desired: Desired) -> None:
    """Records the users' PDBs that select a pod which the new PDB would.

    One list of those pods answers for every PDB in doubt, however many there are.
    """
    reader = Reader(client, codecs.PODS, desired.workload.namespace)
    found: defaultdict[str, set[WorkloadKey]] = defaultdict(set)
    for pod in [pod async for pod in reader.each(desired.selector, metadata_only=True)]:
        for name in store.users.selecting_pod(pod.labels):
            found[name] |= {desired.workload, *store.workloads_of(pod)}
    for name, keys in found.items():
        store.saw_pods_of(name, keys, complete=False)
