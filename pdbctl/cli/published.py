"""The settings that a release has published, so that a command decides as its controller does."""

from pdbctl.cli import terminal
from pdbctl.errors import UserError
from pdbctl.kube.client import Client
from pdbctl.kube.decoding import wire
from pdbctl.kube.decoding.codecs import Json, parse
from pdbctl.kube.transport import errors
from pdbctl.kube.transport.resources import CONFIG_MAPS
from pdbctl.settings import loading
from pdbctl.settings.model import Settings

_KEY = "config.toml"


async def adopt(client: Client, own: Settings) -> tuple[Settings, str | None]:
    """Also gives the ConfigMap that it read."""
    if own.settings_from is None:
        return own, None
    try:
        return laid_under(own, await client.request("get", CONFIG_MAPS, *own.settings_from))
    except (errors.NotFoundError, errors.ForbiddenError) as error:
        return without(own, "does not exist" if error.code == 404 else "may not be read")


def laid_under(own: Settings, config_map: Json) -> tuple[Settings, str | None]:
    source = "/".join(own.settings_from or ())
    if (text := (parse(config_map, wire.ConfigMap).data or {}).get(_KEY)) is None:
        return without(own, f"has no {_KEY}")
    try:
        settings = loading.with_published(own, text, f"ConfigMap {source}")
    except UserError as error:
        raise UserError(f"{error}; to go on without it, give --settings-from=''") from None
    terminal.note(f"note: using the settings in ConfigMap {source}; your own override them")
    return settings, source


def without(own: Settings, why: str) -> tuple[Settings, None]:
    """Only a ConfigMap that the user has named must be there."""
    source = "/".join(own.settings_from or ())
    if source != Settings.model_fields["settings_from"].default:
        raise UserError(f"ConfigMap {source} (settings_from) {why}")
    terminal.note(f"note: using only your own settings: ConfigMap {source} {why}")
    return own, None
