"""`drains`' report for people. It needs no colour, and its bars are plain ASCII."""

from pdbctl.check.codes import Severity
from pdbctl.cli.repeats import Repeats
from pdbctl.cli.terminal import Page
from pdbctl.model.phrases import first_few
from pdbctl.model.values import counted, format_duration, format_time, parse_time
from pdbctl.tracking.report import Draining, DrainsReport, Finished, PodLeft, ShownOutage

_BAR = 20  # characters
_LEGEND = "'=' is draining, '!' is dark"
_MOST_NAMED = 6
_OF_ANOTHER_NIGHT = 4 * 3600  # a drain that starts this long after the last gets a new timeline


def page_of(report: DrainsReport, seconds_back: float) -> Page:
    page = Page(width_in_a_pipe=80)
    if not report.draining:
        page.paragraph("No node is draining.")
    repeats = Repeats(page)
    waiting = []
    for draining in report.draining:
        if _only_waits(draining):
            waiting.append(draining.node)
        else:
            _show_draining(page, repeats, draining)
    if waiting:
        _show_waiting(page, waiting)
    for drains in _by_night(report.finished):
        _show_timeline(page, drains)
    page.gap()
    page.paragraph(summary(report, format_duration(seconds_back)), style="bold")
    return page


def _by_night(finished: list[Finished]) -> list[list[Finished]]:
    """The drains in order, split wherever no node was draining for hours."""
    nights: list[list[Finished]] = []
    for drain in sorted(finished, key=_start):
        if not nights or _start(drain) > max(map(_end, nights[-1])) + _OF_ANOTHER_NIGHT:
            nights.append([])
        nights[-1].append(drain)
    return nights


def _only_waits(drain: Draining) -> bool:
    """Whether the node only waits its turn, with no outage and no pod that will be stuck."""
    will_be_stuck = any(pod.severity is Severity.PERMANENT for pod in drain.pods)
    return drain.waiting and not will_be_stuck and not drain.dark


def _show_waiting(page: Page, nodes: list[str]) -> None:
    names = first_few(nodes, _MOST_NAMED)
    page.gap()
    verb = "waits its" if len(nodes) == 1 else "wait their"
    page.paragraph(f"{counted(len(nodes), 'node')} {verb} turn: {names}")


def _state(drain: Draining) -> str:
    if drain.seconds is None:
        return "is draining"
    if drain.waiting:
        return f"has waited its turn for {format_duration(drain.seconds)}"
    return f"has been draining for {format_duration(drain.seconds - (drain.waited or 0))}"


def _show_draining(page: Page, repeats: Repeats, drain: Draining) -> None:
    page.gap()
    page.paragraph(f"{drain.node} {_state(drain)}", style="bold")
    left = f"{counted(len(drain.pods), 'pod')} left"
    if not drain.pods:
        left = "It is empty, uncordoned or gone, but the controller has yet to record that."
    elif drain.pods_moved is not None:
        done = _BAR * drain.pods_moved // (drain.pods_moved + len(drain.pods))
        bar = ("#" * done).ljust(_BAR, ".")
        left = f"[{bar}] {drain.pods_moved:,} moved, {len(drain.pods):,} left"
    page.paragraph(left, label="  ")
    for pods in _grouped_by_cause(drain.pods):
        first = pods[0]
        names = ", ".join(f"{pod.namespace}/{pod.name}" for pod in pods)
        page.paragraph(names, label="  Pods  " if len(pods) > 1 else "  Pod   ")
        why = f"{first.code}: {first.message}" if first.code else first.message
        about = f"{first.namespace}/{first.name}"
        style = "yellow" if first.code else "dim"
        repeats.paragraph(why, subject=about, label="        ", style=style)
        if first.fix:
            repeats.fix(first.fix, subject=about, labels=("        Fix: ", "        Or:  "))
    for outage in drain.dark:
        _show_outage(page, outage)


def _grouped_by_cause(pods: list[PodLeft]) -> list[list[PodLeft]]:
    """Pods that stay for the same reason are shown together, and those with a code come first."""
    by_cause: dict[tuple[str, str], list[PodLeft]] = {}
    for pod in pods:
        by_cause.setdefault((pod.code or "", pod.message), []).append(pod)
    groups = [by_cause[cause] for cause in sorted(by_cause)]
    return sorted(groups, key=lambda group: group[0].code is None)


def _show_timeline(page: Page, drains: list[Finished]) -> None:
    page.gap()
    first = _start(drains[0])
    span = max(max(map(_end, drains)) - first, 1)
    day, _, _ = format_time(first).partition("T")
    page.paragraph(f"{day}, over {format_duration(round(span))} ({_LEGEND})", style="bold")
    rows = [["UTC", "", "TOOK", "OUTCOME", "MOVED"]]
    for drain in drains:
        took = format_duration(_took(drain))
        if drain.approximate:
            took = f"~{took}"
        moved = str(drain.pods_moved)
        if drain.pods_left:
            moved += f"/{drain.pods_moved + drain.pods_left}"
        _, _, clock = format_time(_start(drain)).removesuffix("Z").partition("T")
        rows.append([clock, _bar(drain, first, span), took, drain.outcome, moved])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    heading, *leads = (_padded(row, widths) for row in rows)
    page.line("NODE", label=heading)
    for drain, lead in zip(drains, leads, strict=True):
        if page.fits([[lead + drain.node]]):
            page.line(f"{lead}{drain.node}", label="")
        else:
            page.line(lead.rstrip(), label="")
            page.line(drain.node, label="  Node  ")
        _show_blocks(page, drain)
        for outage in drain.dark:
            _show_outage(page, outage)


def _padded(row: list[str], widths: list[int]) -> str:
    return "".join(f"{cell:<{width}}  " for cell, width in zip(row, widths, strict=True))


def _bar(drain: Finished, first: float, span: float) -> str:
    """Draws one drain. All bars share an axis of time, from `first` and `span` seconds long."""

    def cells(start: float, seconds: float) -> range:
        """At least one cell, and none outside the bar."""
        left = int((start - first) / span * _BAR)
        left = min(max(left, 0), _BAR - 1)
        right = round((start + seconds - first) / span * _BAR)
        right = min(max(right, left + 1), _BAR)
        return range(left, right)

    marks = dict.fromkeys(cells(_start(drain), _took(drain)), "=")
    for outage in drain.dark:
        seconds = span if outage.seconds is None else outage.seconds
        marks |= dict.fromkeys(cells(parse_time(outage.started) or first, seconds), "!")
    return f"|{''.join(marks.get(cell, ' ') for cell in range(_BAR))}|"


def _show_blocks(page: Page, drain: Finished) -> None:
    longest = sorted(drain.blocks, key=lambda block: -block.seconds)
    for block in longest[:_MOST_NAMED]:
        about = f"PDB {block.namespace}/{block.pdb}" if block.pdb else f"a pod in {block.namespace}"
        held_for = format_duration(block.seconds)
        page.paragraph(f"{held_for} by {about} ({block.code})", label="  Held  ")
    more = len(longest) - _MOST_NAMED
    if more > 0:
        page.paragraph(f"by {more:,} more, which -o json lists", label="  Held  ")


def _show_outage(page: Page, outage: ShownOutage) -> None:
    text = f"{outage.namespace}/{outage.workload} {length_of(outage)}. {outage.cause}"
    page.paragraph(text, label="  Dark  ", style="red")


def length_of(outage: ShownOutage) -> str:
    if outage.seconds is None:
        return f"since {outage.started}, and still is"
    about = "~" if outage.approximate else ""
    return f"for {about}{format_duration(outage.seconds)}"


def summary(report: DrainsReport, since: str) -> str:
    outages = [outage for drain in report.finished for outage in drain.dark]
    if not report.finished:
        return f"No finished drain is on record for the last {since}."
    text = f"{counted(len(report.finished), 'drain')} ended in the last {since}, with "
    text += counted(len(outages), "outage") if outages else "no outage"
    if seconds_dark := sum(outage.seconds or 0 for outage in outages):
        text += f" ({format_duration(seconds_dark)} dark in all)"
    if lasting := sum(outage.seconds is None for outage in outages):
        text += f". Still dark: {counted(lasting, 'workload')}"
    if surged := sum(drain.surged for drain in report.finished):
        text += f". Surge moved {counted(surged, 'pod')}"
    has_a_rough_drain = any(drain.approximate for drain in report.finished)
    if has_a_rough_drain or any(outage.approximate for outage in outages):
        return f"{text}. A ~ marks a time that was not all seen."
    return f"{text}."


def _start(drain: Finished) -> float:
    """When the drain's turn came, which is after any time that it waited."""
    return (parse_time(drain.started) or 0) + drain.waited


def _took(drain: Finished) -> int:
    return drain.seconds - drain.waited


def _end(drain: Finished) -> float:
    return _start(drain) + _took(drain)
