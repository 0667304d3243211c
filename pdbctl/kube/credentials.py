"""Who we are to which API server: a bare URL, a kubeconfig, or the pod's service account."""

import ipaddress
import logging
import math
import os
import sys
import time
import urllib.request
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

import anyio
from kubernetes_asyncio.client import Configuration
from kubernetes_asyncio.config import ConfigException, load_incluster_config
from kubernetes_asyncio.config.kube_config import KubeConfigLoader

from pdbctl.errors import UserError
from pdbctl.kube import kubeconfig

_POD_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
_TOKEN_FILE_LIFETIME = 60
_EXPIRY_MARGIN = 10
_PLUGIN_DEADLINE = 120  # one may wait for a login in a browser

# The loader logs an error just before it raises it, which would say everything twice.
logging.getLogger(KubeConfigLoader.__module__).addFilter(lambda _: sys.exception() is None)


@dataclass(frozen=True, repr=False)
class Identity:
    configuration: Configuration
    headers: list[tuple[str, str]]
    namespace: str
    refresh_at: float  # wall-clock time, as a plugin states it

    @property
    def server(self) -> str:
        return str(self.configuration.host)


class Credentials:
    def __init__(self, apiserver: str, kubeconfig_path: str, context: str) -> None:
        self._apiserver = apiserver
        self._paths = [] if apiserver else kubeconfig.find(kubeconfig_path)
        self._context = context

    async def load(self) -> Identity:
        """Reads token files and runs plugins afresh each time."""
        configuration = Configuration(host=self._apiserver)
        headers: list[tuple[str, str]] = []
        namespace, refresh_at = _pod_namespace(), math.inf
        if not self._apiserver:
            files = kubeconfig.Kubeconfig(self._paths, self._context)
            if files.is_empty():
                refresh_at = _load_in_cluster(configuration)
            else:
                refresh_at = await _load_kubeconfig(configuration, files)
                self._context = files.context  # `kubectl config use-context` must not move us
                namespace = files.selected().get("namespace") or namespace
                headers = _impersonation(files.user())
        if token := configuration.api_key.get("BearerToken"):
            headers.append(("Authorization", " ".join(token.split())))
        # Resolved once: aiohttp would do it for each request, and let a netrc entry break auth.
        configuration.trust_env = False
        configuration.proxy = configuration.proxy or proxy_for(str(configuration.host))
        # Python 3.13 refuses some CAs that kubectl accepts. The chain is still verified.
        configuration.disable_strict_ssl_verification = True
        return Identity(configuration, headers, namespace, refresh_at)


def proxy_for(url: str) -> str | None:
    target = urlsplit(url)
    host, proxies = target.hostname or "", urllib.request.getproxies_environment()
    if host == "localhost" or urllib.request.proxy_bypass_environment(target.netloc, proxies):  # type: ignore[attr-defined]
        return None
    networks = ["127.0.0.0/8", "::1", *proxies.get("no", "").split(",")]
    if any(_is_in(host, network.strip()) for network in networks):
        return None
    proxy = proxies.get(target.scheme)
    return proxy if not proxy or "://" in proxy else f"http://{proxy}"


def _is_in(host: str, network: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host) in ipaddress.ip_network(network, strict=False)
    return False


def _pod_namespace() -> str:
    try:
        return _POD_NAMESPACE.read_text(encoding="utf-8").strip()
    except OSError:
        return "default"


def _load_in_cluster(configuration: Configuration) -> float:
    if "KUBERNETES_SERVICE_HOST" not in os.environ:
        raise UserError(
            "no credentials: found no kubeconfig (--kubeconfig, KUBECONFIG, ~/.kube/config), "
            "no --apiserver, and no in-cluster service account"
        )
    try:
        load_incluster_config(configuration, try_refresh_token=False)
    except (ConfigException, OSError) as error:
        raise UserError(f"no credentials: no kubeconfig, and in-cluster: {error}") from None
    return time.time() + _TOKEN_FILE_LIFETIME


async def _load_kubeconfig(configuration: Configuration, files: kubeconfig.Kubeconfig) -> float:
    content = files.for_loader()
    try:
        loader = KubeConfigLoader(
            content, config_base_path=None, config_persister=files.save_refreshed_tokens
        )
        with anyio.fail_after(_PLUGIN_DEADLINE):
            await loader.load_and_set(configuration)
    except Exception as error:  # the loader raises whatever a malformed entry trips over
        cause = str(error) or type(error).__name__
        raise UserError(f"cannot load context {files.context} of {files.source}: {cause}") from None
    if expiry := getattr(loader, "exec_plugin_expiry", None):
        return float(max(expiry.timestamp() - _EXPIRY_MARGIN, time.time() + 1))
    return time.time() + _TOKEN_FILE_LIFETIME if files.user().get("tokenFile") else math.inf


def _impersonation(user: dict[str, Any]) -> list[tuple[str, str]]:
    headers = [("Impersonate-User", user.get("as")), ("Impersonate-Uid", user.get("as-uid"))]
    headers += [("Impersonate-Group", group) for group in user.get("as-groups") or []]
    for key, extras in (user.get("as-user-extra") or {}).items():
        headers += [(f"Impersonate-Extra-{quote(key, safe='')}", extra) for extra in extras]
    return [(name, str(value)) for name, value in headers if value]
