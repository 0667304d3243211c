"""The settings that a release has published, so that a command decides as its controller does.

A *release* is one installation of pdbctl, whose chart puts its settings in a ConfigMap. Here, `own`
are the user's settings, which override the release's.
"""

from typing import TYPE_CHECKING, NamedTuple

from pdbctl.cli import terminal
from pdbctl.errors import UserError
from pdbctl.kube.client import Client
from pdbctl.kube.decoding import wire
from pdbctl.kube.decoding.codecs import Json, parse
from pdbctl.kube.transport import errors
from pdbctl.kube.transport.resources import CONFIG_MAPS
from pdbctl.model.objects import ObjectKey
from pdbctl.settings import loading
from pdbctl.settings.model import Settings

if TYPE_CHECKING:
    from pdbctl.loading.dump import Dump

KEY = "config.toml"


class ForbiddenSettingsError(UserError):
    """The user has named a ConfigMap that they may not read."""


class Adopted(NamedTuple):
    settings: Settings
    source: str | None  # the ConfigMap that was read, as NAMESPACE/NAME


async def adopt(client: Client, own: Settings) -> Adopted:
    """Merges the user's settings with those of the ConfigMap that `settings_from` names."""
    if own.settings_from is None:
        return Adopted(own, source=None)
    namespace, name = own.settings_from
    try:
        return _merged(own, await client.request("get", CONFIG_MAPS, namespace, name))
    except errors.NotFoundError:
        return _only_own(own, "does not exist; the controller's chart would make it")
    except errors.ForbiddenError:
        return _only_own(own, "may not be read", ForbiddenSettingsError)


def adopt_from_dump(dump: "Dump", own: Settings) -> Adopted:
    """As `adopt`, from a dump. By default the ConfigMap is the one that the dump was made with."""
    if dump.settings_from and "settings_from" not in own.model_fields_set:
        own = own.model_copy(update={"settings_from": dump.settings_from})
    if own.settings_from is None:
        return Adopted(own, source=None)
    if config_map := dump.of(CONFIG_MAPS).get(ObjectKey(*own.settings_from)):
        return _merged(own, config_map)
    without_surge = "" if own.webhook_address else ", so surge is taken to be off"
    return _only_own(own, f"is not in the dump{without_surge}")


def text_in(config_map: Json) -> str | None:
    """The TOML that the ConfigMap holds."""
    data = parse(config_map, wire.ConfigMap).data or {}
    return data.get(KEY)


def _merged(own: Settings, config_map: Json) -> Adopted:
    source = _source_of(own)
    text = text_in(config_map)
    if text is None:
        return _only_own(own, f"has no {KEY}")
    try:
        settings = loading.with_published(own, text, f"ConfigMap {source}")
    except UserError as error:
        raise UserError(f"{error}; to go on without it, give --settings-from=''") from None
    terminal.tell(f"note: using the settings in ConfigMap {source}; your own override them")
    return Adopted(settings, source)


def _only_own(own: Settings, why: str, error: type[UserError] = UserError) -> Adopted:
    """Goes on with the user's settings alone, or raises if they named the ConfigMap themselves."""
    source = _source_of(own)
    if source != Settings.model_fields["settings_from"].default:
        raise error(f"ConfigMap {source} (settings_from) {why}")
    terminal.tell(f"note: using only your own settings: ConfigMap {source} {why}")
    return Adopted(own, source=None)


def _source_of(own: Settings) -> str:
    return "/".join(own.settings_from or ())
