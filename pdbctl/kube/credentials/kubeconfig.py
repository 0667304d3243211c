"""Finding and merging kubeconfig files the way kubectl does."""

import os
import sys
from functools import partial
from pathlib import Path
from typing import Any

import yaml
from kubernetes_asyncio.config.kube_config import ConfigNode

from pdbctl.errors import UserError

_SECTIONS = ("clusters", "contexts", "users")
# These are kept from the client library, which would leave each version in a temporary file.
_INLINE = ("certificate-authority-data", "client-certificate-data", "client-key-data")


def find(explicit: str) -> list[Path]:
    if explicit:
        paths = [Path(entry).expanduser() for entry in explicit.split(os.pathsep) if entry]
        for path in paths:
            if not path.exists():
                raise UserError(f"the kubeconfig {path} does not exist")
        return paths
    # Path.expanduser would raise for a user who has no home, as in a container.
    listed = os.environ.get("KUBECONFIG") or os.path.expanduser("~/.kube/config")  # noqa: PTH111
    return [Path(entry) for entry in listed.split(os.pathsep) if entry and Path(entry).exists()]


class Kubeconfig:
    """The first file to name an entry, or a current context, wins.

    The client library's own merge takes the last current context, and quotes whole entries,
    tokens included, in its errors.
    """

    def __init__(self, paths: list[Path], context: str) -> None:
        self.source = os.pathsep.join(map(str, paths))
        self._entries: dict[str, dict[str, ConfigNode]] = {section: {} for section in _SECTIONS}
        for path in paths:
            content = _read(path)
            context = context or content.get("current-context") or ""
            for section in _SECTIONS:
                for entry in content.get(section) or []:
                    node = ConfigNode(f"{path}: {section}", entry, str(path.absolute()))
                    self._entries[section].setdefault(entry["name"], node)
        self.context = context

    def is_empty(self) -> bool:
        return not self.context and not self._entries["contexts"]

    def selected(self) -> dict[str, Any]:
        """The context's own fields."""
        if not self.context:
            raise UserError(f"the kubeconfig {self.source} has no current context; pass --context")
        return self._fields("contexts", self.context)

    def cluster(self) -> dict[str, Any]:
        name = self.selected().get("cluster", "")
        cluster = self._fields("clusters", name)
        server = cluster.get("server")
        if not server:
            raise UserError(f"the cluster {name!r} in the kubeconfig {self.source} has no server")
        if "://" not in str(server):
            uses_tls = any(key.startswith(("certificate", "insecure")) for key in cluster)
            server = f"{'https' if uses_tls else 'http'}://{server}"
        return _given(cluster) | {"server": server}

    def user(self) -> dict[str, Any]:
        name = self.selected().get("user")
        if not name:
            return {}
        user = _given(self._fields("users", name))
        plugin = user.get("exec")
        if isinstance(plugin, dict):
            command = str(plugin.get("command"))
            if "/" in command:  # a path is relative to the kubeconfig; a bare name is on PATH
                user["exec"] = plugin | {"command": str(self._file_of_user().parent / command)}
        return user

    def for_loader(self, leave_out: list[str]) -> dict[str, Any]:
        """Just the selected context, in the shape that the client library loads."""

        def entry(kind: str, fields: dict[str, Any]) -> ConfigNode:
            # Inline data beats a path to the same thing, so that path is left out too.
            overridden = [key.removesuffix("-data") for key in _INLINE if key in fields]
            left_out = {*_INLINE, *overridden, *leave_out}
            kept = {key: value for key, value in fields.items() if key not in left_out}
            node = self._entries[f"{kind}s"][self.selected().get(kind, "")]
            return ConfigNode(node.name, node.value | {kind: kept}, node.path)

        cluster = self.cluster()
        user = self.user()
        return {
            "current-context": self.context,
            "contexts": [self._entries["contexts"][self.context]],
            "clusters": [entry("cluster", cluster)],
            "users": [entry("user", user)] if user else [],
        }

    def save_tokens(self, tokens: dict[str, str]) -> None:
        """Saves tokens in the user's auth-provider, since a refresh token may work only once.

        The file is read again, as it may have changed meanwhile, and written in place, which keeps
        its mode, owner and links. With no tokens, this only checks that it could be.
        """
        path = self._file_of_user()
        try:
            with path.open("r+b") as file:
                content = _with_tokens(file.read(), self.selected()["user"], tokens)
                if tokens:
                    file.seek(0)
                    file.write(content)
                    file.truncate()
        except OSError as error:
            raise UserError(
                f"cannot save new tokens in {path}: {error.strerror or error}"
            ) from None
        except (yaml.YAMLError, LookupError):
            raise UserError(f"cannot save new tokens in {path}: it has changed") from None

    def _file_of_user(self) -> Path:
        return Path(self._entries["users"][self.selected()["user"]].path or "")

    def _fields(self, section: str, name: str) -> dict[str, Any]:
        singular = section.removesuffix("s")
        if not isinstance(name, str):
            raise UserError(f"the name of a {singular} in the kubeconfig {self.source} is not text")
        if name not in self._entries[section]:
            known = ", ".join(self._entries[section]) or "none"
            message = f"the kubeconfig {self.source} has no {singular} {name!r}; it has: {known}"
            raise UserError(message)
        fields = self._entries[section][name].value.get(singular) or {}
        if not isinstance(fields, dict):
            raise UserError(f"the {singular} {name!r} in the kubeconfig {self.source} is malformed")
        return fields


def _given(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value}


def _with_tokens(content: bytes, user: str, tokens: dict[str, str]) -> bytes:
    """Edits YAML's nodes, since Go would read some values differently once Python respelt them."""
    root: Any = yaml.compose(content, yaml.SafeLoader)
    entries = [
        entry for entry in _child(root, "users").value if _child(entry, "name").value == user
    ]
    config = _child(_child(_child(entries[0], "user"), "auth-provider"), "config")
    config.value = [(key, value) for key, value in config.value if key.value not in tokens]
    text = partial(yaml.ScalarNode, "tag:yaml.org,2002:str")
    key_style = '"' if config.flow_style else None  # JSON stays JSON
    config.value += [(text(key, style=key_style), text(tokens[key], style='"')) for key in tokens]
    return str(yaml.serialize(root, width=sys.maxsize, allow_unicode=True)).encode()


def _child(node: object, key: str) -> Any:
    if not isinstance(node, yaml.MappingNode):
        raise KeyError(key)
    yaml.SafeLoader("").flatten_mapping(node)  # the key may come through a `<<`
    return {name.value: value for name, value in node.value}[key]


def _read(path: Path) -> dict[str, Any]:
    try:
        content = yaml.safe_load(path.read_bytes()) or {}
    except OSError as error:
        raise UserError(f"cannot read the kubeconfig {path}: {error.strerror}") from None
    except RecursionError:
        raise UserError(f"the kubeconfig {path} is nested too deeply") from None
    except Exception as error:  # not only YAMLError: 2026-13-01 is a ValueError
        # Only the line: the parser's own message quotes the file, which holds credentials.
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}" if mark else ""
        raise UserError(f"the kubeconfig {path} is not valid YAML{where}") from None
    if isinstance(content, dict) and all(_is_named_list(content.get(key)) for key in _SECTIONS):
        return content
    raise UserError(f"{path} is not a kubeconfig")


def _is_named_list(section: object) -> bool:
    if not isinstance(section, list):
        return section is None
    return all(isinstance(entry, dict) and isinstance(entry.get("name"), str) for entry in section)
