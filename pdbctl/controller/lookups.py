"""Listing live pods, where templates can't tell whose pods a user's PDB selects."""

from collections import defaultdict

from pdbctl.core.model import ObjectKey, WorkloadKey
from pdbctl.core.selectors import Selector
from pdbctl.core.user_budgets import Work
from pdbctl.core.view import NamespaceView
from pdbctl.kube import codecs
from pdbctl.kube.client import Client
from pdbctl.kube.reader import Reader

# While one label set at run time could put a pod under a user's PDB and one of ours.
REPEAT_WHILE_EXPOSED = 30.0


async def look_up_budget(client: Client, view: NamespaceView, key: ObjectKey) -> set[Work]:
    """Finds the workloads whose live pods a PDB in doubt selects."""
    if key.name not in view.users.in_doubt:
        return set()
    selector = view.budgets[key.name].spec.selector
    found: set[WorkloadKey] = set()
    async for pod in Reader(client, codecs.PODS, key.namespace).each(selector, metadata_only=True):
        found |= view.workloads_of(pod)
    if key.name not in view.users.in_doubt or view.budgets[key.name].spec.selector != selector:
        return set()  # the change has queued a look-up of its own
    return view.saw_pods_of(key.name, found, complete=True)


async def look_up_before_create(
    client: Client, view: NamespaceView, key: WorkloadKey, selector: Selector
) -> set[Work]:
    """Finds the users' PDBs that select a pod which the new PDB would.

    One list of those pods answers for every PDB in doubt, however many there are.
    """
    reader = Reader(client, codecs.PODS, key.namespace)
    pods = [pod async for pod in reader.each(selector, metadata_only=True)]
    found: defaultdict[str, set[WorkloadKey]] = defaultdict(set)
    for pod in pods:
        for name in view.users.selecting_pod(pod.labels):
            found[name] |= {key, *view.workloads_of(pod)}
    return {
        work
        for name, keys in found.items()
        for work in view.saw_pods_of(name, keys, complete=False)
    }
