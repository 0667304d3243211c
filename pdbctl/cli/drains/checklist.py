"""`drains`' report as a checklist: what holds each drain now, what held one, and what went dark."""

from collections.abc import Iterator

from pdbctl.cli import items
from pdbctl.cli.drains import table
from pdbctl.cli.items import Item, Urgency
from pdbctl.model.values import counted, format_duration
from pdbctl.tracking.report import Draining, DrainsReport, Finished, PodLeft, ShownOutage


def show(report: DrainsReport, since: float) -> None:
    entries: list[Item] = []
    for draining in report.draining:
        entries += _held_now(draining)
        entries += (_outage(draining.node, outage) for outage in draining.dark)
    for drain in report.finished:
        entries += _held_then(drain)
        entries += (_outage(drain.node, outage) for outage in drain.dark)
    summary = [_under_way(report.draining), table.summary(report, format_duration(since))]
    left_out = [*report.notes, *(f"not checked: {gap}" for gap in report.not_checked)]
    items.print_as_a_checklist(summary, entries, left_out)


def _under_way(draining: list[Draining]) -> str:
    if not draining:
        return "No node is draining."
    nodes = counted(len(draining), "node")
    if outages := sum(len(drain.dark) for drain in draining):
        return f"Draining now: {nodes}, with {counted(outages, 'outage')} so far."
    return f"Draining now: {nodes}."


def _held_now(drain: Draining) -> Iterator[Item]:
    pods_by_cause: dict[tuple[str, str], list[PodLeft]] = {}
    for pod in drain.pods:
        if pod.code:
            pods_by_cause.setdefault((pod.namespace, pod.message), []).append(pod)
    for pods in pods_by_cause.values():
        first = pods[0]
        is_a_block = first.severity is not None and first.severity.is_a_block
        yield Item(
            namespace=first.namespace,
            urgency=Urgency.BLOCK if is_a_block else Urgency.OTHER,
            title=f"Holds the drain of {drain.node} ({first.code})",
            style="",
            subject=f"pod/{first.name}",
            details=[("Pods", ", ".join(pod.name for pod in pods)), ("Why", first.message)],
            fix=first.fix or "",
        )


def _held_then(drain: Finished) -> Iterator[Item]:
    for block in drain.blocks:
        about = f"pdb/{block.pdb}" if block.pdb else "a pod"
        title = (
            f"Held the drain of {drain.node} for {format_duration(block.seconds)}: {about} "
            f"({block.code})"
        )
        yield Item(
            block.namespace,
            Urgency.BLOCK,
            title,
            style="",
            subject=about,
            details=[("Began", drain.started)],
        )


def _outage(node: str, outage: ShownOutage) -> Item:
    return Item(
        namespace=outage.namespace,
        urgency=Urgency.OUTAGE,
        title=f"Went dark: {outage.workload}, {table.length_of(outage)}",
        style="",
        subject=outage.workload,
        details=[("On", node), ("Why", outage.cause)],
    )
