"""What the controller would do to a namespace, by deciding until nothing is left to write."""

from msgspec import Struct
from msgspec.structs import replace

from pdbctl.core import marks
from pdbctl.core.decision import Create, Decision, Delete, Update, Write, decide
from pdbctl.core.model import Budget, WorkloadKey
from pdbctl.core.verdict import Verdict
from pdbctl.core.view import NamespaceView


class Outlook(Struct, frozen=True):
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
    labels, annotations = marks.stamp(write.name, desired, before.labels, before.annotations)
    generation = before.generation + (before.spec != desired.spec)
    return replace(
        before,
        spec=desired.spec,
        generation=generation,
        labels=labels,
        annotations=annotations,
        owners=(desired.owner,),
    )


def forecast(view: NamespaceView, now: float) -> list[Outlook]:
    """Leaves the view as the namespace would then be."""
    writes: dict[WorkloadKey, list[Write]] = {key: [] for key in view.workload_keys()}
    decisions: dict[WorkloadKey, Decision] = {}
    due = set(writes)
    while due:
        this_round, due = sorted(due), set()
        deleted = []
        for key in this_round:
            decision = decisions[key] = decide(view, key, now)
            if (write := decision.write) is None or decision.in_the_way:
                continue
            writes[key].append(write)
            if isinstance(write, Delete):
                deleted.append(write.name)
            else:
                due |= writes.keys() & view.put_budget(write.name, written(write))
        # As in a cluster, a delete takes a while to show.
        for name in deleted:
            due |= writes.keys() & view.put_budget(name, None)
    return [_outlook(view, key, decisions[key], writes[key]) for key in writes]


def _outlook(view: NamespaceView, key: WorkloadKey, last: Decision, writes: list[Write]) -> Outlook:
    verdict = last.verdict
    covering = view.own.held_by(verdict.holder or key)
    names = [
        *(write.name for write in writes[-1:]),
        *([covering.name] if covering else view.users.covering(key)),
    ]
    waits_for = (last.leaving.name,) if last.leaving else last.in_the_way
    return Outlook(key, verdict, writes, waits_for, next(iter(names), None))
