"""The one renderer of a report's items, for the terminal and for Markdown."""

from collections.abc import Iterable, Sequence
from enum import IntEnum
from itertools import groupby
from typing import NamedTuple

from pdbctl.cli.markdown import MarkdownPage
from pdbctl.cli.repeats import AnyPage, Repeats

Commands = Sequence[Sequence[str]]


class Urgency(IntEnum):
    """A checklist is in this order."""

    BLOCK = 0
    OUTAGE = 1
    OTHER = 2


class Item(NamedTuple):
    """One thing for someone to act on."""

    namespace: str  # empty if it is about nodes alone
    urgency: Urgency
    title: str
    style: str  # the title's, on a terminal
    subject: str  # how a later item refers to this one
    details: Sequence[tuple[str, str]]  # each has a label of up to five letters
    fix: str = ""
    commands: Commands = ()
    alternative_commands: Commands = ()  # those among them that carry out the fix's alternative


def show(page: AnyPage, repeats: Repeats, item: Item) -> None:
    page.title(item.title, style=item.style)
    for label, text in item.details:
        margin = f"  {label:<6}"
        if label == "Why":
            repeats.paragraph(text, subject=item.subject, label=margin)
        elif label == "File":
            page.line(text, label=margin)
        else:
            page.paragraph(text, label=margin)
    recommended = [command for command in item.commands if command not in item.alternative_commands]
    repeats.fix(
        item.fix,
        subject=item.subject,
        commands=recommended,
        alternative_commands=item.alternative_commands,
    )


def print_as_a_checklist(
    summary: Iterable[str], items: Iterable[Item], left_out: Iterable[str]
) -> None:
    """Prints Markdown with a section for each namespace, the most urgent first.

    Each section stands by itself, so that it can be sent to that namespace's owner alone.
    """
    page = MarkdownPage()
    for sentence in summary:
        page.paragraph(sentence)
    in_order = sorted(items, key=lambda item: (item.namespace, item.urgency))
    sections = [list(own) for _, own in groupby(in_order, key=lambda item: item.namespace)]
    for section in sorted(sections, key=lambda section: section[0].urgency):
        page.heading(section[0].namespace or "Nodes")
        repeats = Repeats(page)
        for item in section:
            show(page, repeats, item)
    if notes := list(left_out):
        page.heading("Left out or assumed")
        for note in notes:
            page.bullet(note)
    page.print()
