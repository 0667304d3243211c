"""`rehearse`'s report for people. It leads with the verdict and the change that helps most."""

import shlex
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from msgspec.structs import replace

from pdbctl.cli import items, terminal
from pdbctl.cli.items import Item, Urgency
from pdbctl.cli.repeats import Repeats
from pdbctl.model import phrases
from pdbctl.model.values import counted, format_duration
from pdbctl.platforms.rows import BY_NAME, KUBECTL, Ending
from pdbctl.rehearsal.entries import Dark, Entry
from pdbctl.rehearsal.report import NodeDrain, PoolVerdict, Rehearsal, name_of

_VERDICTS = {
    "finishes": ("finishes", "green"),
    "may_stick": ("may stick", "yellow"),
    "sticks": ("sticks", "red"),
}
_STYLES = {"will": "bold red", "may": "bold yellow"}
# A forced drain is told by its outages.
_ENDINGS = {
    Ending.FAILS: "{platform} gives up.",
    Ending.WAITS: "The drain waits.",
    Ending.SKIPPED: "The node is never chosen, and stays as it is.",
}
_MOST_NAMED = 12


class Shown(NamedTuple):
    report: Rehearsal
    is_a_scale_down: bool
    namespace: str | None  # only its entries are listed

    @property
    def listed(self) -> Rehearsal:
        report = self.report
        if self.namespace is None:
            return report
        return replace(
            report,
            stuck=[entry for entry in report.stuck if entry.namespace == self.namespace],
            dark=[outage for outage in report.dark if outage.namespace == self.namespace],
            pending=[entry for entry in report.pending if entry.namespace == self.namespace],
            notices=[entry for entry in report.notices if entry.namespace == self.namespace],
        )


def show(shown: Shown) -> None:
    report = shown.report
    listed = shown.listed
    with terminal.Page() as page:
        repeats = Repeats(page)
        for line, colour in _pools(report):
            page.paragraph(line, style=colour)
        page.gap()
        for line, colour in _verdict(shown):
            page.paragraph(line, style=f"bold {colour}")
        if report.advice:
            page.paragraph(_first_step(report.advice), label="Do first: ")
        alike: dict[tuple[str, str, str], list[Dark]] = {}
        for outage in listed.dark:
            alike.setdefault((outage.certainty, outage.message, outage.fix), []).append(outage)
        for item in _items(listed, list(alike.values())):
            items.show(page, repeats, item)
        for _, notices in groupby(sorted(_other_notices(listed), key=_by_code), _by_code):
            _show_notices(page, list(notices))
        _show_slowest_nodes(page, report)
        page.gap()
        page.paragraph(_last_line(shown))


def markdown(shown: Shown) -> None:
    report = shown.report
    listed = shown.listed
    summary = [line for line, _ in (*_pools(report), *_verdict(shown))]
    if report.advice:
        summary.append(f"Do first: {_first_step(report.advice)}")
    entries = [
        *_items(listed, [[outage] for outage in listed.dark]),
        *map(_notice, _other_notices(listed)),
    ]
    left_out = [*report.notes, *(f"not checked: {gap}" for gap in report.not_checked)]
    items.print_as_a_checklist([*summary, _last_line(shown)], entries, left_out)


def _pools(report: Rehearsal) -> Iterator[tuple[str, str]]:
    """A line and its colour for each pool. There are none if no node has a platform's labels."""
    if not _has_a_platform(report):
        return
    for pool in report.pools:
        verdict, colour = _VERDICTS[pool.verdict]
        name = f"Pool {pool.name}" if pool.name else "The unnamed pool"
        size = counted(len(pool.nodes), "node")
        yield f"{name} ({size}, {pool.platform}) {verdict}. Assumed: {pool.assumed}.", colour


def _verdict(shown: Shown) -> Iterator[tuple[str, str]]:
    report = shown.report
    verdict, colour = _VERDICTS[report.verdict]
    if report.verdict == "may_stick" and report.trials_stuck:
        verdict += f" (it did in {report.trials_stuck:,} of {report.trials:,} trials)"
    if report.verdict == "finishes":
        verdict += f" in about {format_duration(report.seconds)}"
    if report.not_checked:
        verdict += ", as far as it was checked"
    noun = "scale-down" if shown.is_a_scale_down else "upgrade"
    size = counted(len(report.nodes), "node")
    yield f"The {noun} of {size} {verdict}. {_outages(report)}", colour
    if report.pending:
        verb = "will" if all(entry.certainty == "will" for entry in report.pending) else "may"
        workloads = {(entry.namespace, *entry.workloads) for entry in report.pending}
        yield f"Afterwards, {counted(len(workloads), 'workload')} {verb} lack a pod.", "yellow"
    if shown.namespace:
        yield f"Only what is in the namespace {shown.namespace} is listed.", "default"


def _outages(report: Rehearsal) -> str:
    if not report.dark:
        return "No workload goes dark."
    # One workload may go dark in the upgrades of several pools.
    everyone = {(outage.namespace, outage.workload) for outage in report.dark}
    certain_outages = [outage for outage in report.dark if outage.certainty == "will"]
    certain = len({(outage.namespace, outage.workload) for outage in certain_outages})
    if not certain:
        return f"{counted(len(everyone), 'workload')} may go dark."
    uncertain = len(everyone) - certain
    others = f", and {uncertain:,} more may" if uncertain else ""
    return f"{counted(certain, 'workload')} will go dark{others}."


def _first_step(advice: str) -> str:
    recommendation, _ = phrases.parts_of(advice)  # Its entry shows the alternative.
    return recommendation


def _last_line(shown: Shown) -> str:
    report = shown.report
    needed = _extra_nodes(shown)
    line = f"Extra nodes needed: {needed}. Played {counted(report.trials, 'time')}."
    return f"{line} {report.waived:,} waived." if report.waived else line


def _extra_nodes(shown: Shown) -> str:
    report = shown.report
    if report.extra_nodes_needed == 0:
        return "0"
    if report.extra_nodes_needed and not _has_a_platform(report):
        return f"{report.extra_nodes_needed:,} in all, each like the node it replaces"
    answers = []
    numbers = [
        f"{pool.extra_nodes_needed:,} for {name_of(pool)}"
        for pool in report.pools
        if pool.extra_nodes_needed
    ]
    if numbers:
        answers.append(f"{', '.join(numbers)}, including any that the platform adds")
    for pool in report.pools:
        if pool.extra_nodes_needed is None:
            answers.append(_no_number_is_enough(shown, pool))
    return "; ".join(answers)


def _no_number_is_enough(shown: Shown, pool: PoolVerdict) -> str:
    words = "no number of them is enough"
    if len(shown.report.pools) > 1:
        words += f" for {name_of(pool)}"
    if shown.is_a_scale_down or BY_NAME[pool.platform].reuses_nodes:
        return words
    return f"{words}, as each only replaces an old node early"


def _has_a_platform(report: Rehearsal) -> bool:
    return [pool.platform for pool in report.pools] != [KUBECTL.name]


def _items(report: Rehearsal, outages: list[list[Dark]]) -> Iterator[Item]:
    for entry in report.stuck:
        item = _item(entry, f"{entry.certainty.capitalize()} stick", Urgency.BLOCK)
        yield item._replace(details=[*item.details, *_ending_of(entry, report)])
    yield from map(_dark, outages)
    # A pending pod is not told again where its workload sticks for that cause, or stays down.
    stuck = {
        (entry.namespace, name, entry.code) for entry in report.stuck for name in entry.workloads
    }
    down = {(outage.namespace, outage.workload) for outage in report.dark if outage.seconds is None}
    for entry in report.pending:
        workload = entry.namespace, entry.workloads[0]
        if workload not in down and (*workload, entry.code) not in stuck:
            yield _item(entry, f"{entry.certainty.capitalize()} lack a pod", Urgency.OUTAGE)


def _item(entry: Entry, lead: str, urgency: Urgency) -> Item:
    names = entry.workloads or [f"pdb/{name}" for name in entry.pdbs]
    about = f"{entry.namespace}/{_listed(names)}".strip("/") or counted(len(entry.nodes), "node")
    return Item(
        namespace=entry.namespace,
        urgency=urgency,
        title=f"{lead}: {about} ({entry.code})",
        style=_STYLES[entry.certainty],
        subject=about,
        details=[("On", _listed(entry.nodes)), ("Why", entry.message)],
        fix=entry.fix,
        commands=list(map(shlex.split, entry.commands)),
        alternative_commands=list(map(shlex.split, entry.alternative_commands)),
    )


def _ending_of(entry: Entry, report: Rehearsal) -> Iterator[tuple[str, str]]:
    """The line on what becomes of a blocked drain, if there is one."""
    if entry.then not in _ENDINGS:
        return
    # Two platforms may each have a pool of one name.
    pools = (
        pool
        for pool in report.pools
        if pool.name == entry.pool and set(pool.nodes).issuperset(entry.nodes)
    )
    platform = BY_NAME[next(pools).platform]
    yield "Then", _ENDINGS[entry.then].format(platform=platform.title)


def _notice(entry: Entry) -> Item:
    return _item(entry, "Notice", Urgency.OTHER)


def _dark(alike: list[Dark]) -> Item:
    first = alike[0]
    names = [f"{outage.namespace}/{outage.workload} ({_length_of(outage)})" for outage in alike]
    return Item(
        namespace=first.namespace,
        urgency=Urgency.OUTAGE,
        title=f"{first.certainty.capitalize()} go dark: {_listed(names)}",
        style=_STYLES[first.certainty],
        subject=f"{first.namespace}/{first.workload}",
        details=[("Why", first.message)],
        fix=first.fix,
    )


def _length_of(outage: Dark) -> str:
    return "for good" if outage.seconds is None else format_duration(outage.seconds)


def _other_notices(report: Rehearsal) -> list[Entry]:
    return [notice for notice in report.notices if notice not in report.pending]


def _show_notices(page: terminal.Page, alike: list[Entry]) -> None:
    page.gap()
    first = alike[0]
    page.paragraph(f"{first.code}: {counted(len(alike), 'notice')}", style="bold")
    names = [f"{notice.namespace}/{', '.join(notice.workloads)}".rstrip("/") for notice in alike]
    page.paragraph(_listed(list(dict.fromkeys(names))), label="  In    ")
    page.paragraph(first.message, label="  Why   " if len(alike) == 1 else "  E.g.  ")
    page.paragraph(first.fix, label="  Note  ")


def _show_slowest_nodes(page: terminal.Page, report: Rehearsal) -> None:
    nodes = report.nodes
    skips = (entry for entry in report.stuck if entry.then is Ending.SKIPPED)
    skipped = {name for entry in skips for name in entry.nodes}

    def length_of(node: NodeDrain) -> str:
        is_never_drained = node.name in skipped and not node.seconds
        return "never" if is_never_drained else format_duration(node.seconds)

    page.gap()
    slowest = sorted(nodes, key=lambda node: -node.seconds)[:_MOST_NAMED]
    rows = [[node.name, str(node.pods), length_of(node)] for node in nodes if node in slowest]
    page.table(("NODE", "PODS", "DRAIN"), rows)
    if more := len(nodes) - len(rows):
        page.paragraph(f"And {more:,} more that take no longer, which -o json lists.")


def _by_code(entry: Entry) -> int:
    return entry.code.rank


def _listed(names: list[str]) -> str:
    return phrases.first_few(names, _MOST_NAMED)
