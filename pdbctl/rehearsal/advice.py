"""The one change that helps a pool's upgrade most."""

from collections import Counter

from pdbctl.check.codes import Code
from pdbctl.model import phrases
from pdbctl.rehearsal import wording
from pdbctl.rehearsal.entries import Dark, Entry
from pdbctl.rehearsal.run import ForWantOfRoom, Results
from pdbctl.rehearsal.upgrade import Upgrade


def first_step(
    upgrade: Upgrade, results: Results, stuck: list[Entry], dark: list[Dark], pending: list[Entry]
) -> str | None:
    """The advice, or None if nothing goes wrong.

    It is about the first block, or else the outages that last, the pending pods, or the other
    outages. It is to add nodes where that helps more than the problem's own fix.
    """
    as_asked = ForWantOfRoom.among(results.trials)
    freed = len(as_asked.blocks - results.remaining.blocks)
    prevented = len(as_asked.outages - results.remaining.outages)
    shortened = len(as_asked.stranded - results.remaining.stranded)
    placed = len(as_asked.pending - results.remaining.pending)
    lasting = [outage for outage in dark if outage.seconds is None]
    if stuck:
        first = stuck[0]
        key = (first.namespace, tuple(first.pdbs), first.code, first.then)
        room_frees_it = key in as_asked.blocks
        room_helps_most = freed > 0 and (room_frees_it or first.certainty == "may")
        otherwise = _fix_for(first)
    elif lasting or (dark and not pending):
        fixes = Counter(outage.fix for outage in lasting or dark)
        ((commonest_fix, count),) = fixes.most_common(1)
        room_helps_most = prevented + shortened >= count
        helped = [
            f"{outage.workload} in {outage.namespace}"
            for outage in dark
            if outage.fix == commonest_fix
        ]
        otherwise = f"For {phrases.first_few(helped, 1)}: {commonest_fix}"
    elif pending:
        room_helps_most = placed > 0
        otherwise = _fix_for(pending[0])
    else:
        return None
    more_nodes_suffice = results.room_is_enough and results.enough_nodes > upgrade.extra_nodes
    if room_helps_most and more_nodes_suffice:
        effects = [
            wording.Effect("frees", freed, "stuck drain"),
            wording.Effect("prevents", prevented, "outage"),
            wording.Effect("shortens", shortened, "outage"),
            wording.Effect("finds room for", placed, "workload"),
        ]
        return wording.add_nodes(upgrade, results.enough_nodes, effects)
    return otherwise


def _fix_for(entry: Entry) -> str:
    """The entry's fix, led by the name of what it applies to."""
    if not entry.namespace:
        return f"For {phrases.first_few([f'node/{name}' for name in entry.nodes], 1)}: {entry.fix}"
    subject = phrases.named("pdb", entry.pdbs) or ", ".join(entry.workloads) or "a pod"
    is_a_block = entry.then is not None
    if entry.workloads and (entry.code in (Code.NOT_REPLACED, Code.NOT_MODELLED) or not is_a_block):
        subject = ", ".join(entry.workloads)  # The fix is about the workload, and not its PDB.
    return f"For {subject} in {entry.namespace}: {entry.fix}"
