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
from typing import NamedTuple

from rich.cells import cell_len, chop_cells, set_cell_size
from rich.console import Console
from rich.live import Live
from rich.text import Text

from pdbctl.logs import printable

WIDTH = 100
_NARROWEST = 60
_GAP = "  "
_SECONDS_BETWEEN_SPINNER_UPDATES = 0.2
_SECONDS_BETWEEN_PROGRESS_LINES = 5.0

# Text, or text and its style.
Cell = str | tuple[str, str]


class _Styled(NamedTuple):
    text: str
    style: str


def _console(*, stderr: bool = False) -> Console:
    stream = sys.stderr if stderr else sys.stdout
    styled = stream.isatty() and not os.environ.get("NO_COLOR")
    return Console(stderr=stderr, force_terminal=styled, soft_wrap=True, highlight=False)


class Page:
    """Collects lines, and prints them at the end of its `with` block."""

    def __init__(self, width_in_a_pipe: int = WIDTH) -> None:
        self._console = _console()
        on_a_terminal = min(WIDTH, max(self._console.width, _NARROWEST))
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
        """Adds an empty line, unless it would be the first, or follow another."""
        if self._lines and self._lines[-1]:
            self._lines.append([])

    def title(self, text: str, *, style: str = "") -> None:
        self.gap()
        self.paragraph(text, style=style)

    def paragraph(self, text: str, *, label: str = "", style: str = "") -> None:
        lines = textwrap.wrap(printable(text), self._width - len(label), break_on_hyphens=False)
        margin = label
        for line in lines:
            self._lines.append([(margin, "dim"), (line, style)])
            margin = " " * len(label)

    def line(self, text: str, *, label: str) -> None:
        """Adds a line that is never broken, so that a terminal can make a link of a file's name."""
        self._lines.append([(label, "dim"), printable(text)])

    def command(self, words: Sequence[str], indent: int) -> None:
        """Adds a command, broken only between words so that it can be pasted."""
        line = " " * indent
        for word in (printable(shlex.quote(word)) for word in words):
            is_too_long = len(f"{line}{word} \\") > self._width
            if line.strip() and is_too_long:
                self._lines.append([(f"{line}\\", "cyan")])
                line = " " * (indent + 2)
            line += f"{word} "
        self._lines.append([(line.rstrip(), "cyan")])

    def fits(self, rows: Iterable[Sequence[Cell]]) -> bool:
        widths = _column_widths(rows)
        return sum(widths) + len(_GAP) * (len(widths) - 1) <= self._width

    def table(self, headings: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
        """Keeps names whole where it can: a last cell that does not fit gets a line of its own.

        rich's own Table would break them, and takes seconds over thousands of rows.
        """
        styled_rows = [[_styled((heading, "bold")) for heading in headings]]
        styled_rows += [[_styled(cell) for cell in row] for row in rows]
        leading_widths = _column_widths(styled_rows)[:-1]
        last_width = self._width - sum(leading_widths) - len(_GAP) * len(leading_widths)
        # The widest of the other columns gives way, until the last has room for its heading.
        while last_width < len(headings[-1]):
            leading_widths[leading_widths.index(max(leading_widths))] -= 1
            last_width += 1
        widths = [*leading_widths, last_width]
        for *leading, last in styled_rows:
            if cell_len(last.text) <= last_width:
                self._row([*leading, last], widths)
                continue
            self._row([*leading, _Styled("", last.style)], widths)
            for part in chop_cells(last.text, self._width):
                self._lines.append([" " * (self._width - cell_len(part)), (part, last.style)])

    def _row(self, cells: list[_Styled], widths: list[int]) -> None:
        """Adds a row. A cell that is wider than its column is folded onto further lines."""
        folded = (chop_cells(cell.text, width) for cell, width in zip(cells, widths, strict=True))
        for parts in itertools.zip_longest(*folded, fillvalue=""):
            line = [
                _Styled(set_cell_size(part, width) + _GAP, cell.style)
                for part, width, cell in zip(parts, widths, cells, strict=True)
            ]
            # No line ends in spaces.
            while len(line) > 1 and not line[-1].text.strip():
                line.pop()
            last = line.pop()
            self._lines.append([*line, (last.text.rstrip(), last.style)])


def _column_widths(rows: Iterable[Sequence[Cell]]) -> list[int]:
    columns = zip(*rows, strict=True)
    return [max(cell_len(_text(cell)) for cell in column) for column in columns]


def _styled(cell: Cell) -> _Styled:
    text, style = (cell, "") if isinstance(cell, str) else cell
    return _Styled(printable(text), style)


def _text(cell: Cell) -> str:
    if isinstance(cell, str):
        return cell
    text, _ = cell
    return text


def print_json(document: object) -> None:
    sys.stdout.write(json.dumps(document, indent=2) + "\n")


def tell(*messages: str) -> None:
    """Writes each message to stderr, on a line of its own."""
    sys.stderr.writelines(f"{printable(message)}\n" for message in messages)


def notes(messages: Iterable[str]) -> None:
    tell(*(f"note: {message}" for message in messages))


def not_checked(gaps: Iterable[str]) -> None:
    tell(*(f"error: not checked: {gap}" for gap in gaps))


@contextmanager
def live() -> Iterator[Callable[[Page], None]]:
    """Gives a function that shows a page in place of the last one. It needs a terminal."""
    with Live(console=Console(highlight=False), auto_refresh=False) as screen:
        yield lambda page: screen.update(page.as_text(), refresh=True)


@contextmanager
def progress(doing: str) -> Iterator[Callable[[], None]]:
    """Yields a function to call at each step of some long work.

    The count of steps is shown beside a spinner on a terminal, and elsewhere every few seconds.
    """
    console = _console(stderr=True)
    status = console.status(Text(doing))  # For a plain string, rich would load its table of emoji.
    show: Callable[[str], None] = status.update if console.is_terminal else tell
    period = _SECONDS_BETWEEN_PROGRESS_LINES
    if console.is_terminal:
        period = _SECONDS_BETWEEN_SPINNER_UPDATES
    count = 0
    shown_at = time.monotonic()

    def advance() -> None:
        nonlocal count, shown_at
        count += 1
        if time.monotonic() >= shown_at + period:
            shown_at = time.monotonic()
            show(f"{doing}: {count:,}")

    if console.is_terminal:
        status.start()
    try:
        yield advance
    finally:
        if console.is_terminal:
            status.stop()
