"""The `pdbctl` command line: finding the command, importing it, and telling how it failed.

The application starts with a placeholder for each command, which is enough to list them in
`--help`. Only the command that is asked for is imported, and takes its placeholder's place.
"""

import errno
import functools
import gc
import importlib
import io
import os
import sys
from collections.abc import Callable
from typing import Annotated, Any

import structlog
import typer
from typer.core import TyperGroup

from pdbctl import __version__, logs
from pdbctl.cli import exit_codes
from pdbctl.cli.commands import COMMANDS
from pdbctl.cli.setting_flags import SWITCHES, CommandWithSettings, negated, with_settings
from pdbctl.errors import UserError
from pdbctl.settings import loading

_TOP_LEVEL = ("--help", "-h", "--version", "--install-completion", "--show-completion")
_SWITCH_FLAGS = {loading.flag_for(name) for name in SWITCHES}
# What a command imports or reads is kept, or freed at once, so there are few cycles to collect.
_ALLOCATIONS_BETWEEN_COLLECTIONS = 100_000
# Help is in no docstring, since the image runs with those stripped.
_HELP = """\
Budgets for replicated workloads, surge for lone ones, and the reason for any stuck drain.

\b
Examples:
  pdbctl rehearse              how an upgrade of each pool would go
  pdbctl nodes                 which nodes cannot be drained, and whose it is
  pdbctl check --node node-1   what would hold up this node's drain
  pdbctl plan                  what the controller would do
  pdbctl drains                what each drain waits for, and what happened in earlier ones
  pdbctl run                   the controller; flags with no command mean this too
"""


def main() -> None:
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    arguments = normalise(sys.argv[1:])
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    is_run = arguments[:1] == ["run"]
    if is_run:
        logs.configure("info", "auto")
    else:
        logs.configure("warning", "console")
    try:
        application()(arguments, prog_name="pdbctl")
    except UserError as error:
        if is_run and not sys.stderr.isatty():
            structlog.get_logger().error("cannot_start", error=str(error))
        else:
            sys.stderr.write(f"error: {logs.printable(str(error))}\n")
            for line in getattr(error, "__notes__", ()):
                sys.stderr.write(f"{logs.printable(line)}\n")
        sys.exit(exit_codes.COULD_NOT_FINISH)
    except Exception:
        structlog.get_logger().exception("crashed")
        sys.exit(exit_codes.COULD_NOT_FINISH)
    finally:
        gc.freeze()  # Otherwise Python searches all that was imported for garbage, only to exit.


def application(*names: str) -> typer.Typer:
    """The command line, with the commands that are named, or with all if none is."""
    app = typer.Typer(
        cls=_LazyCommands,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 100},
    )
    app.callback(help=_HELP)(_top_level)
    for name in names or COMMANDS:
        app.command(name, help=COMMANDS[name].summary)(_placeholder)
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"pdbctl {__version__}")
        raise typer.Exit


_VERSION = typer.Option("--version", callback=_print_version, help="Print the version.")


def _top_level(version: Annotated[bool, _VERSION] = False) -> None:
    """Does nothing. typer reads from this signature the flags that come before a command."""


def _placeholder() -> None:
    """Stands for a command in `--help`. `_LazyCommands` swaps in the real one to run it."""


class _LazyCommands(TyperGroup):
    def resolve_command(self, ctx: Any, args: list[str]) -> tuple[str | None, Any, list[str]]:
        name, placeholder, rest = super().resolve_command(ctx, args)
        if name is None:  # a shell is completing a word that is no command
            return name, placeholder, rest
        return name, _import_command(name), rest


def _import_command(name: str) -> Any:
    command = COMMANDS[name]
    module = importlib.import_module(command.module)
    function = _with_write_errors_told(with_settings(getattr(module, name), command.flags))
    if name != "run":  # `run` logs them, once it knows the log's format
        function = _with_unknown_variables_told(function)
    app = typer.Typer(add_completion=False, rich_markup_mode=None)
    help_text = f"{command.summary}\n\n{module.HELP}"
    app.command(name, cls=CommandWithSettings, help=help_text)(function)
    return typer.main.get_command(app)


def _with_unknown_variables_told(command: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(command)
    def wrapper(**flags: Any) -> None:
        for name, nearest in loading.unknown_variables().items():
            warning = f"warning: {name} is not a setting; the nearest is {nearest}"
            sys.stderr.write(f"{logs.printable(warning)}\n")
        command(**flags)

    return wrapper


def _with_write_errors_told(command: Callable[..., None]) -> Callable[..., None]:
    """Makes the command exit 2 if its output meets a closed pipe or a full disk.

    Left to typer, a closed pipe would exit 1, and pass for a verdict.
    """

    @functools.wraps(command)
    def wrapper(**flags: Any) -> None:
        try:
            try:
                command(**flags)
            finally:
                sys.stdout.flush()
        except OSError as error:
            if error.errno not in (errno.EPIPE, errno.ENOSPC):
                raise
            # Python flushes once more as it exits, and that must not fail too.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            if error.errno == errno.EPIPE:
                raise typer.Exit(exit_codes.COULD_NOT_FINISH) from None
            raise UserError(f"cannot write: {error.strerror}") from None

    return wrapper


def normalise(arguments: list[str]) -> list[str]:
    """Puts the command first, `run` if there is none, and reads `--debug=false` as `--no-debug`."""
    words = [_spell_switch(word) for word in arguments]
    if not words or words[0] in _TOP_LEVEL:
        return words
    if not words[0].startswith("-"):
        return words
    for position, word in enumerate(words[1:], start=1):
        if word in COMMANDS and not _awaits_a_value(words[position - 1]):
            return [word, *words[:position], *words[position + 1 :]]
    return ["run", *words]


def _awaits_a_value(word: str) -> bool:
    """Whether the next word is this flag's value, as `plan` is in `--context plan`."""
    if not word.startswith("-") or "=" in word:
        return False
    is_a_switch = word.replace("--no-", "--", 1) in _SWITCH_FLAGS
    return not is_a_switch


def _spell_switch(word: str) -> str:
    """`--debug` for `--debug=true`, and `--no-debug` for `--debug=false`. Other words stay."""
    flag, _, value = word.partition("=")
    if flag not in _SWITCH_FLAGS:
        return word
    spellings = {"true": flag, "false": negated(flag)}
    return spellings.get(value.strip().lower(), word)
