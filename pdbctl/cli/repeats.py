"""Printing once a paragraph that several findings share."""

from collections.abc import Sequence
from typing import NamedTuple

from pdbctl.cli.markdown import MarkdownPage
from pdbctl.cli.terminal import Page
from pdbctl.model import phrases

AnyPage = Page | MarkdownPage
_ONE_LINE = 80  # anything shorter is quicker to read again than to look up


class _Place(NamedTuple):
    subject: str
    label: str


class Repeats:
    """Prints paragraphs. In place of a long one that came before, it says where that was."""

    def __init__(self, page: AnyPage) -> None:
        self._page = page
        self._first_place: dict[str, _Place] = {}  # by the paragraph's text

    def paragraph(self, text: str, *, subject: str, label: str, style: str = "") -> None:
        if text not in self._first_place:
            self._first_place[text] = _Place(subject, label)
        elif len(text) > _ONE_LINE:
            first = self._first_place[text]
            which = "" if first.label == label else f'under "{first.label.strip(" :")}" '
            text = f"The same as {which}for {first.subject}, above."
        self._page.paragraph(text, label=label, style=style)

    def fix(
        self,
        fix: str,
        *,
        subject: str,
        labels: tuple[str, str] = ("  Fix   ", "  Or    "),
        commands: Sequence[Sequence[str]] = (),
        alternative_commands: Sequence[Sequence[str]] = (),
    ) -> None:
        """Prints a fix's recommendation and its alternative, each followed by its own commands."""
        parts = zip(phrases.parts_of(fix), labels, (commands, alternative_commands), strict=True)
        for text, label, own_commands in parts:
            self.paragraph(text, subject=subject, label=label)
            for words in own_commands:
                self._page.command(words, indent=len(label))
