"""Output as Markdown, for a ticket or a pull request.

Text from a cluster is never read as markup.
"""

import re
import shlex
import sys
from collections.abc import Sequence

from pdbctl.logs import printable

_MARKUP = re.compile(r"[\\`*_\[\]<>|~&!#$]")
# GitHub and others make links, mentions and pictures of these even when they are escaped.
_LINKED = re.compile(r"@|://|www\.|#\d|GH-\d|(?<!\d):[\w+-]+:", re.IGNORECASE)
# pdbctl's own sentences put commands between backticks. Markdown shows those as code.
_COMMAND = re.compile(r"`(?:pdbctl|kubectl|helm) [^`]*`[.,]?(?!\S)")
_COMMAND_OR_WORD = re.compile(rf"{_COMMAND.pattern}|\S+")
_SHORTEST_FENCE = 3


class MarkdownPage:
    """A page with those methods of `terminal.Page` that `items.show` calls. It ignores styles."""

    def __init__(self) -> None:
        self._lines: list[str] = []

    def heading(self, text: str) -> None:
        self._block(f"## {as_text(text)}")
        self._lines.append("")

    def title(self, text: str, *, style: str = "") -> None:
        self._lines.append(f"- [ ] **{as_text(text)}**")

    def bullet(self, text: str) -> None:
        self._lines.append(f"- {as_text(text)}")

    def paragraph(self, text: str, *, label: str = "", style: str = "") -> None:
        """Adds a paragraph, or with a label, a bullet under the last title."""
        if text and label:
            self.line(text, label=label)
        elif text:
            self._block(as_text(text))

    def line(self, text: str, *, label: str) -> None:
        self._lines.append(f"  - {label.strip()}: {as_text(text)}")

    def command(self, words: Sequence[str], indent: int) -> None:
        command = printable(shlex.join(words))
        fence = "`" * max(_longest_run_of_backticks(command) + 1, _SHORTEST_FENCE)
        self._lines += (f"    {line}" for line in (f"{fence}sh", command, fence))

    def print(self) -> None:
        sys.stdout.writelines(f"{line}\n" for line in self._lines)

    def _block(self, line: str) -> None:
        if self._lines and self._lines[-1]:
            self._lines.append("")
        self._lines.append(line)


def as_text(text: str) -> str:
    """Escapes the text, so that Markdown shows it as it is and makes no link of it."""
    return " ".join(map(_word_as_text, _COMMAND_OR_WORD.findall(printable(text))))


def _word_as_text(word: str) -> str:
    if _COMMAND.fullmatch(word):
        return word
    if not _LINKED.search(word):
        return _MARKUP.sub(r"\\\g<0>", word)
    if "`" not in word:
        return f"`{word}`"
    fence = "`" * (_longest_run_of_backticks(word) + 1)
    return f"{fence} {word} {fence}"


def _longest_run_of_backticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
