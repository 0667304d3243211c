"""What the controller would do to a namespace, by deciding until nothing is left to write."""

from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from pdbctl.budgets import affected, manifest
from pdbctl.budgets.decision import Create, Decision, Delete, Update, Write, decide
from pdbctl.budgets.verdict import Verdict
from pdbctl.inventory.changes import Change
from pdbctl.inventory.store import NamespaceStore
from pdbctl.inventory.view import NamespaceView
from pdbctl.model import limits
from pdbctl.model.objects import Budget, WorkloadKey


class Forecast(Struct, frozen=True):
    """What would become of one workload."""

    key: WorkloadKey
    verdict: Verdict  # once the writes have landed
    writes: list[Write]
    waits_for: tuple[str, ...]  # PDBs in the way that the controller cannot move
    pdb: str | None  # acted on, or covering it

    @property
    def action(self) -> str:
        return self.writes[-1].action if self.writes else "none"

    @property
    def message(self) -> str:
        waits = f" It waits for {', '.join(self.waits_for)} to make room." if self.waits_for else ""
        return self.verdict.message + waits


def written(write: Create | Update) -> Budget:
    """The PDB as it is after the write."""
    desired = write.desired
    if isinstance(write, Update):
        before = write.seen
    else:
        before = Budget(desired.workload.namespace, write.name, desired.spec, generation=1)
    labels, annotations = manifest.with_ours(write.name, desired, before.labels, before.annotations)
    generation = before.generation
    if before.spec != desired.spec:
        generation += 1
    return replace(
        before,
        labels=labels,
        annotations=annotations,
        owners=(desired.owner,),
        spec=desired.spec,
        generation=generation,
    )


def forecast(store: NamespaceStore, now: float) -> list[Forecast]:
    """Each workload's forecast. The writes are applied to the store, which is left changed."""
    writes: dict[WorkloadKey, list[Write]] = {key: [] for key in store.workload_keys()}
    decisions: dict[WorkloadKey, Decision] = {}
    due = set(writes)
    wakes_all = False

    def wake(view: NamespaceView, change: Change) -> None:
        nonlocal wakes_all
        try:
            if not wakes_all:
                due.update(affected.workloads(view, change))
        except limits.TooComplexError:
            wakes_all = True

    store.on_change = wake
    while this_round := sorted(writes if wakes_all else due & writes.keys()):
        due.clear()
        wakes_all = False
        deleted = []
        for key in this_round:
            decision = decide(store, key, now)
            decisions[key] = decision
            write = decision.write
            if write is None or decision.in_the_way:
                continue
            writes[key].append(write)
            if isinstance(write, Delete):
                deleted.append(write.name)
            else:
                store.put_budget(write.name, written(write))
        # As in a cluster, a delete takes a while to show.
        for name in deleted:
            store.put_budget(name, None)
    return [_result(store, key, decisions[key], writes[key]) for key in writes]


def _result(view: NamespaceView, key: WorkloadKey, last: Decision, writes: list[Write]) -> Forecast:
    pdb = writes[-1].name if writes else _covering_pdb(view, key, last.verdict)
    waits_for = (last.leaving.name,) if last.leaving else last.in_the_way
    return Forecast(key, last.verdict, writes=writes, waits_for=waits_for, pdb=pdb)


def _covering_pdb(view: NamespaceView, key: WorkloadKey, verdict: Verdict) -> str | None:
    """The name of our PDB that covers the workload, or else of the first of the users' that do."""
    if ours := view.own.held_by(verdict.holder or key):
        return ours.name
    if workload := view.workloads.get(key):
        with suppress(limits.TooComplexError), view.limit:
            return min(view.users.covering(workload), default=None)
    return None
