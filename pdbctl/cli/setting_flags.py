"""Giving a command a flag for each of its settings, and `--config`.

typer reads a command's flags from its function's signature. So `with_settings` wraps the function
in one whose signature has those flags, and which turns them back into one `Settings`.
"""

import functools
import inspect
from collections.abc import Callable, Set
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from pdbctl.cli.commands import COMMANDS
from pdbctl.settings import loading
from pdbctl.settings.model import Settings

SWITCHES = {name for name, field in Settings.model_fields.items() if field.annotation is bool}

_POINTER = "For settings, such as --context and --config, see `pdbctl run --help`."
_CONFIG_HELP = "A TOML file of settings. A flag beats PDBCTL_<NAME>, which beats the file."


class CommandWithSettings(TyperCommand):
    """A command whose help lists only its own flags, and points to `run` for the settings."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[Any]] = {"Arguments": [], "Options": [], "Settings": []}
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                sections[_heading_of(parameter)].append(record)
        if self.name != "run":
            del sections["Settings"]
        for heading, records in sections.items():
            if records:
                with formatter.section(heading):
                    formatter.write_dl(records)
        if self.name != "run":
            formatter.write_paragraph()
            formatter.write_text(_POINTER)


def _heading_of(parameter: Any) -> str:
    """The section of the help that lists this parameter.

    A setting that `run` does not take is in no other help, so it counts as the command's own.
    """
    if parameter.name == "config" or parameter.name in COMMANDS["run"].flags:
        return "Settings"
    return "Arguments" if parameter.param_type_name == "argument" else "Options"


def with_settings(command: Callable[..., None], names: Set[str]) -> Callable[..., None]:
    """Replaces the command's `settings` parameter with `--config` and a flag for each name."""
    in_order = [name for name in Settings.model_fields if name in names]

    @functools.wraps(command)
    def wrapper(config: str | None, **given: Any) -> None:
        values = {name: given.pop(name) for name in in_order}
        flags = {name: value for name, value in values.items() if value is not None}
        command(settings=loading.load(flags, config), **given)

    own = dict(inspect.signature(command).parameters)
    del own["settings"]
    config_option = typer.Option("--config", metavar="PATH", help=_CONFIG_HELP)
    parameters = [*own.values(), _parameter("config", Annotated[str | None, config_option])]
    parameters += [_flag(name) for name in in_order]
    wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapper


def negated(flag: str) -> str:
    """`--no-debug` for `--debug`."""
    return f"--no-{flag.removeprefix('--')}"


def _flag(name: str) -> inspect.Parameter:
    flag = loading.flag_for(name)
    help_text = _help_of(name)
    if name in SWITCHES:
        option = typer.Option(f"{flag}/{negated(flag)}", help=help_text, show_default=False)
        return _parameter(name, Annotated[bool | None, option])
    option = typer.Option(flag, help=help_text, metavar="VALUE", show_default=False)
    if isinstance(Settings.model_fields[name].default, list):
        return _parameter(name, Annotated[list[str] | None, option])
    return _parameter(name, Annotated[str | None, option])


def _help_of(name: str) -> str | None:
    field = Settings.model_fields[name]
    default = field.default
    if not default:
        return field.description
    if default is True:
        default = "true"
    elif isinstance(default, list):
        default = ",".join(default)
    return f"{field.description} Default: {default}"


def _parameter(name: str, annotation: Any) -> inspect.Parameter:
    keyword = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(name, keyword, default=None, annotation=annotation)
