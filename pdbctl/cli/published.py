"""The settings that a release has published, so that a command decides as its controller does."""

from typing import NamedTuple

from pdbctl.cli import terminal
from pdbctl.errors import UserError
from pdbctl.kube import errors, wire
from pdbctl.kube.client import Client
from pdbctl.kube.codecs import parse
from pdbctl.kube.resources import CONFIG_MAPS
from pdbctl.settings import loading
from pdbctl.settings.model import Settings

_KEY = "config.toml"


class Adopted(NamedTuple):
    settings: Settings
    source: str | None = None  # the ConfigMap, if one was read


async def adopt(client: Client, own: Settings) -> Adopted:
    """Only a ConfigMap that the user has named must be there, since most clusters have none."""
    if own.settings_from is None:
        return Adopted(own)
    source = "/".join(own.settings_from)
    is_default = source == Settings.model_fields["settings_from"].default
    try:
        body = await client.request("get", CONFIG_MAPS, *own.settings_from)
    except (errors.NotFoundError, errors.ForbiddenError) as error:
        why = "does not exist" if error.code == 404 else "may not be read"
    else:
        if (text := (parse(body, wire.ConfigMap).data or {}).get(_KEY)) is not None:
            try:
                settings = loading.with_published(own, text, f"ConfigMap {source}")
            except UserError as error:
                raise UserError(f"{error}; to go on without it, give --settings-from=''") from None
            terminal.note(f"note: using the settings in ConfigMap {source}, below any of your own")
            return Adopted(settings, source)
        why = f"has no {_KEY}"
    if not is_default:
        raise UserError(f"ConfigMap {source} (settings_from) {why}")
    terminal.note(f"note: using only your own settings: ConfigMap {source} {why}")
    return Adopted(own)
