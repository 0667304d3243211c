"""The loop that lists the live pods of our own PDBs, when they seem to hold someone else's."""

import time
from collections.abc import Iterator

from pdbctl.budgets import look_ups
from pdbctl.budgets.decision import decide
from pdbctl.budgets.verdict import Reason
from pdbctl.controller.context import Context, ControlLoop
from pdbctl.inventory.census import Census
from pdbctl.inventory.view import NamespaceView
from pdbctl.kube.pods import take_census
from pdbctl.model import pods
from pdbctl.model.objects import WorkloadKey
from pdbctl.runtime.loop import Done, Result


class StrangerLookupLoop(ControlLoop[WorkloadKey]):
    def __init__(self, context: Context) -> None:
        super().__init__("stranger-lookups", context)
        self.follow(context.stores.changes, look_ups.own_budgets)
        self.follow(context.stores.changes, look_ups.with_known_strangers, after=look_ups.REPEAT)

    def keys_in(self, view: NamespaceView) -> Iterator[WorkloadKey]:
        yield from view.own.strangers
        yield from (key for key in view.own if look_ups.may_hold_strangers(view, key))

    def log_fields(self, key: WorkloadKey) -> dict[str, str]:
        return {"namespace": key.namespace, "kind": key.kind, "workload": key.name}

    async def reconcile(self, key: WorkloadKey) -> Result:
        store = self.context.stores[key.namespace]
        if look_ups.may_hold_strangers(store, key) or _has_lost_its_pdb(store, key):
            selector = pods.base_selector(store.workloads[key])
            census = await take_census(self.context.client, Census(store), key.namespace, selector)
            store.record(census, complete_for=key)
        return Done(look_ups.REPEAT) if _has_lost_its_pdb(store, key) else Done()


def _has_lost_its_pdb(view: NamespaceView, key: WorkloadKey) -> bool:
    """Then there is no status to say when the strangers have gone."""
    has_strangers = key in view.own.strangers
    return (
        has_strangers and decide(view, key, time.time()).verdict.reason is Reason.SELECTOR_OVERLAP
    )
