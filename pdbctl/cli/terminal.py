"""Output for people. Text from a cluster or a file is never read as markup or as an escape."""

import itertools
import json
import os
import shlex
import sys
import textwrap
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich.cells import cell_len, chop_cells, set_cell_size
from rich.console import Console
from rich.text import Text

from pdbctl.logs import printable

WIDTH = 100
_GAP = "  "

# Text, or text and its style.
Cell = str | tuple[str, str]


def _console(*, stderr: bool = False) -> Console:
    styled = (sys.stderr if stderr else sys.stdout).isatty() and not os.environ.get("NO_COLOR")
    return Console(stderr=stderr, force_terminal=styled, soft_wrap=True, highlight=False)


class Page:
    """Collects lines, and prints them at the end of its `with` block."""

    def __init__(self, width_in_a_pipe: int = WIDTH) -> None:
        self._console = _console()
        on_a_terminal = min(WIDTH, max(self._console.width, 60))
        self._width = on_a_terminal if sys.stdout.isatty() else width_in_a_pipe
        self._lines: list[list[Cell]] = []

    def __enter__(self) -> "Page":
        return self

    def __exit__(self, *_: object) -> None:
        self.print()

    def as_text(self) -> Text:
        return Text("\n").join(Text.assemble(*line) for line in self._lines)

    def print(self) -> None:
        if self._console.is_terminal:
            self._console.print(self.as_text())
        else:
            sys.stdout.writelines("".join(map(_text, line)) + "\n" for line in self._lines)

    def gap(self) -> None:
        if self._lines and self._lines[-1]:
            self._lines.append([])

    def paragraph(self, text: str, *, label: str = "", style: str = "") -> None:
        lines = textwrap.wrap(printable(text), self._width - len(label), break_on_hyphens=False)
        for number, line in enumerate(lines):
            self._lines.append([(" " * len(label) if number else label, "dim"), (line, style)])

    def line(self, text: str, *, label: str) -> None:
        """Never broken, so that a terminal can make a link of a file's name."""
        self._lines.append([(label, "dim"), printable(text)])

    def command(self, words: Sequence[str], indent: int) -> None:
        """Broken only between words, so that it can be pasted."""
        line = " " * indent
        for word in (printable(shlex.quote(word)) for word in words):
            if line.strip() and len(line) + len(word) + 2 > self._width:
                self._lines.append([(f"{line}\\", "cyan")])
                line = " " * (indent + 2)
            line += f"{word} "
        self._lines.append([(line.rstrip(), "cyan")])

    def fits(self, rows: Iterable[Sequence[Cell]]) -> bool:
        widths = [max(cell_len(_text(cell)) for cell in each) for each in zip(*rows, strict=True)]
        return sum(widths) + len(_GAP) * (len(widths) - 1) <= self._width

    def table(self, headings: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
        """Keeps names whole where it can: a last cell that does not fit gets a line of its own.

        rich's own Table would break them, and takes seconds over thousands of rows.
        """
        cells = [
            [(printable(_text(cell)), "" if isinstance(cell, str) else cell[1]) for cell in row]
            for row in ([(heading, "bold") for heading in headings], *rows)
        ]
        *widths, _ = (max(cell_len(text) for text, _ in each) for each in zip(*cells, strict=True))
        while (room := self._width - sum(widths) - len(_GAP) * len(widths)) < len(headings[-1]):
            widths[widths.index(max(widths))] -= 1
        for *leading, (last, style) in cells:
            fits = cell_len(last) <= room
            self._row([*leading, (last if fits else "", style)], [*widths, room])
            for part in [] if fits else chop_cells(last, self._width):
                self._lines.append([" " * (self._width - cell_len(part)), (part, style)])

    def _row(self, cells: list[tuple[str, str]], widths: list[int]) -> None:
        folded = (chop_cells(text, width) for (text, _), width in zip(cells, widths, strict=True))
        for parts in itertools.zip_longest(*folded, fillvalue=""):
            line = [
                (set_cell_size(part, width) + _GAP, style)
                for part, width, (_, style) in zip(parts, widths, cells, strict=True)
            ]
            while len(line) > 1 and not line[-1][0].strip():
                line.pop()
            self._lines.append([*line[:-1], (line[-1][0].rstrip(), line[-1][1])])


def _text(cell: Cell) -> str:
    return cell if isinstance(cell, str) else cell[0]


def print_json(document: object) -> None:
    sys.stdout.write(json.dumps(document, indent=2) + "\n")


def note(*messages: str) -> None:
    sys.stderr.writelines(f"{printable(each)}\n" for each in messages)


@contextmanager
def live() -> Iterator[Callable[[Page], None]]:
    """Gives a function that shows a page in place of the last one. It needs a terminal."""
    from rich.live import Live

    with Live(console=Console(highlight=False), auto_refresh=False) as screen:
        yield lambda page: screen.update(page.as_text(), refresh=True)


@contextmanager
def progress(doing: str) -> Iterator[Callable[[], None]]:
    """Gives a function to call for each step: a spinner on a terminal, else a line at times."""
    console, count, shown_at = _console(stderr=True), 0, time.monotonic()
    status, period = console.status(doing), 0.2 if console.is_terminal else 5

    def advance() -> None:
        nonlocal count, shown_at
        count += 1
        if time.monotonic() >= shown_at + period:
            shown_at = time.monotonic()
            (status.update if console.is_terminal else note)(f"{doing}: {count:,}")

    if console.is_terminal:
        status.start()
    try:
        yield advance
    finally:
        if console.is_terminal:
            status.stop()
