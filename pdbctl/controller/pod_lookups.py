"""The loop that lists live pods, where templates can't tell whose pods a user's PDB selects."""

from pdbctl.budgets import look_ups
from pdbctl.controller.context import Context, ControlLoop
from pdbctl.inventory.view import NamespaceView
from pdbctl.kube.pods import look_up_budget
from pdbctl.model.objects import ObjectKey
from pdbctl.runtime.loop import Done, Result


class PodLookupLoop(ControlLoop[ObjectKey]):
    def __init__(self, context: Context) -> None:
        super().__init__("pod-lookups", context)
        self.follow(context.stores.changes, look_ups.users_budgets)
        self.follow(context.stores.changes, look_ups.strays_to_recheck, after=look_ups.REPEAT)

    def keys_in(self, view: NamespaceView) -> list[ObjectKey]:
        return [view.budgets[name].key for name in view.users]

    def log_fields(self, key: ObjectKey) -> dict[str, str]:
        return {"namespace": key.namespace, "pdb": key.name}

    async def reconcile(self, key: ObjectKey) -> Result:
        store = self.context.stores[key.namespace]
        store.users.recount(key.name)
        await look_up_budget(self.context.client, store, key)
        return Done(look_ups.REPEAT) if look_ups.may_come_to_overlap(store, key.name) else Done()
