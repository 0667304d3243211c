"""Finding and merging kubeconfig files the way kubectl does."""

import copy
import os
from pathlib import Path
from typing import Any

import yaml
from kubernetes_asyncio.config.kube_config import ConfigNode

from pdbctl.errors import UserError

_SECTIONS = ("clusters", "contexts", "users")


def find(explicit: str) -> list[Path]:
    if explicit:
        paths = [Path(each).expanduser() for each in explicit.split(os.pathsep) if each]
        for path in paths:
            if not path.exists():
                raise UserError(f"the kubeconfig {path} does not exist")
        return paths
    listed = os.environ.get("KUBECONFIG") or os.path.expanduser("~/.kube/config")  # noqa: PTH111
    return [Path(each) for each in listed.split(os.pathsep) if each and Path(each).exists()]


class Kubeconfig:
    """The first file to name an entry, or a current context, wins.

    The client library's own merge takes the last current context, and quotes whole entries,
    tokens included, in its errors.
    """

    def __init__(self, paths: list[Path], context: str) -> None:
        self.source = os.pathsep.join(map(str, paths))
        self._files = {path: _read(path) for path in paths}
        self._as_read = copy.deepcopy(self._files)
        self._entries: dict[str, dict[str, ConfigNode]] = {section: {} for section in _SECTIONS}
        for path, content in self._files.items():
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

    def user(self) -> dict[str, Any]:
        name = self.selected().get("user")
        return self._fields("users", name) if name else {}

    def for_loader(self) -> dict[str, Any]:
        """Just the selected context, in the shape that the client library loads."""
        selected = self.selected()
        return {
            "current-context": self.context,
            "contexts": [self._entries["contexts"][self.context]],
            "clusters": [self._cluster_node(selected.get("cluster", ""))],
            "users": [self._user_node(selected["user"])] if self.user() else [],
        }

    def _cluster_node(self, name: str) -> ConfigNode:
        cluster = self._fields("clusters", name)
        if not (server := cluster.get("server")):
            raise UserError(f"the cluster {name!r} in the kubeconfig {self.source} has no server")
        if "://" not in str(server):
            uses_tls = any(key.startswith(("certificate", "insecure")) for key in cluster)
            cluster = cluster | {"server": f"{'https' if uses_tls else 'http'}://{server}"}
        node = self._entries["clusters"][name]
        return ConfigNode(node.name, node.value | {"cluster": cluster}, node.path)

    def _user_node(self, name: str) -> ConfigNode:
        node = self._entries["users"][name]
        user = {key: value for key, value in self._fields("users", name).items() if value}
        plugin = user.get("exec")
        if isinstance(plugin, dict) and "/" in (command := str(plugin.get("command"))):
            user["exec"] = plugin | {"command": str(Path(node.path or "").parent / command)}
        return ConfigNode(node.name, node.value | {"user": user}, node.path)

    def save_refreshed_tokens(self, _merged: object) -> None:
        """An OIDC refresh token may work only once, so kubectl must get the new one too."""
        for path, content in self._files.items():
            if content != self._as_read[path]:
                path.write_text(yaml.safe_dump(content), encoding="utf-8")

    def _fields(self, section: str, name: str) -> dict[str, Any]:
        singular = section.removesuffix("s")
        if name not in self._entries[section]:
            known = ", ".join(self._entries[section]) or "none"
            message = f"the kubeconfig {self.source} has no {singular} {name!r}; it has: {known}"
            raise UserError(message)
        fields = self._entries[section][name].value.get(singular) or {}
        if not isinstance(fields, dict):
            raise UserError(f"the {singular} {name!r} in the kubeconfig {self.source} is malformed")
        return fields


def _read(path: Path) -> dict[str, Any]:
    try:
        content = yaml.safe_load(path.read_bytes()) or {}
    except OSError as error:
        raise UserError(f"cannot read the kubeconfig {path}: {error.strerror}") from None
    except yaml.YAMLError as error:
        # Only the line: the parser's own message quotes the file, which holds credentials.
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}" if mark else ""
        raise UserError(f"the kubeconfig {path} is not valid YAML{where}") from None
    if not (isinstance(content, dict) and all(map(_is_named_list, map(content.get, _SECTIONS)))):
        raise UserError(f"{path} is not a kubeconfig")
    return content


def _is_named_list(section: object) -> bool:
    if not isinstance(section, list):
        return section is None
    return all(isinstance(entry, dict) and isinstance(entry.get("name"), str) for entry in section)
