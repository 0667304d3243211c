"""`nodes`' report for people: each cause once, and first those that pin the most idle CPU."""

from collections.abc import Hashable, Iterable
from typing import NamedTuple

from pdbctl.check.pin_rules import Pin
from pdbctl.check.pins import by_cause
from pdbctl.check.standing import cause_of
from pdbctl.cli import items, terminal
from pdbctl.cli.check.report import subject
from pdbctl.cli.items import Item, Urgency
from pdbctl.cli.nodes.report import NodeReport, NodesReport, idle_cpu
from pdbctl.cli.repeats import Repeats
from pdbctl.model.phrases import first_few
from pdbctl.model.values import counted, format_time

_MOST_NAMED = 8
_MOST_COMMANDS = 8


class _Cause(NamedTuple):
    pin: Pin
    nodes: list[NodeReport]


def show(report: NodesReport) -> None:
    with terminal.Page() as page:
        repeats = Repeats(page)
        page.paragraph(_summary(report), style="bold red" if report.pinned else "bold")
        for item in _items(report):
            items.show(page, repeats, item)


def markdown(report: NodesReport) -> None:
    left_out = [*report.notes, *(f"not checked: {gap}" for gap in report.not_checked)]
    items.print_as_a_checklist([_summary(report)], _items(report), left_out)


def _summary(report: NodesReport) -> str:
    size = counted(len(report.nodes), "node")
    if pinned := report.pinned:
        summary = f"{len(pinned):,} of {size} cannot be drained, with {_cpu(pinned)} idle."
    elif report.notes or report.not_checked:
        summary = f"No pin was found on {size}, but see what was left out or assumed."
    else:
        summary = f"No node is pinned, out of {len(report.nodes):,}."
    if report.waived:
        summary += f" {report.waived:,} waived."
    if report.namespace:
        summary += f" Only the causes in the namespace {report.namespace} are listed."
    return summary


def _items(report: NodesReport) -> list[Item]:
    causes = sorted(_causes(report.nodes), key=lambda cause: -idle_cpu(cause.nodes))
    return [_item(report, cause) for cause in causes]


def _causes(nodes: list[NodeReport]) -> Iterable[_Cause]:
    """Each cause once, with all the nodes that it pins.

    A cause is shown as it is on an autoscaler's node, if it pins one, since that fix frees any
    node.
    """
    autoscaled_first = sorted(nodes, key=lambda node: not node.has_an_autoscaler)
    by_name = {node.name: node for node in nodes}
    causes: dict[Hashable, _Cause] = {}
    for pin, names in by_cause({node.name: node.pins for node in autoscaled_first}):
        cause = causes.setdefault(cause_of(pin.finding), _Cause(pin, nodes=[]))
        cause.nodes.extend(by_name[name] for name in names)
    return causes.values()


def _item(report: NodesReport, cause: _Cause) -> Item:
    pin, nodes = cause
    finding = pin.finding
    size = counted(len(nodes), "node")
    about = f"{', '.join(subject(finding))} in {finding.namespace}" if finding.namespace else size
    emptiest_first = sorted(nodes, key=lambda node: -node.idle_cpu)
    names = [
        f"{node.name} ({node.cpu_percent}% CPU, {node.memory_percent}% memory)"
        for node in emptiest_first
    ]
    details = [
        ("Pins", f"{size}, with {_cpu(nodes)} idle: {first_few(names, _MOST_NAMED)}"),
        ("Why", finding.message),
    ]
    if pin.since:
        details.append(("Since", format_time(pin.since)))
    shown = finding.commands[:_MOST_COMMANDS]
    if more := len(finding.commands) - len(shown):
        details.append(("More", f"-o json has {counted(more, 'further command')}."))
    alternatives = (command for command in shown if command in finding.alternative_commands)
    return Item(
        namespace=finding.namespace,
        urgency=Urgency.BLOCK,
        title=f"{finding.code}: {about}",
        style="bold red" if pin.is_lasting else "bold yellow",
        subject=about,
        details=details,
        fix=finding.fix,
        commands=[finding.in_full(report.kubectl, command) for command in shown],
        alternative_commands=[finding.in_full(report.kubectl, command) for command in alternatives],
    )


def _cpu(nodes: list[NodeReport]) -> str:
    return f"{round(idle_cpu(nodes), 1):,g} CPU"
