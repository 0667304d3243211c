"""Who we are to which API server: a bare URL, a kubeconfig, or the pod's service account."""

import base64
import math
import os
import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

import anyio
from kubernetes_asyncio.client import Configuration
from kubernetes_asyncio.config import ConfigException, load_incluster_config
from kubernetes_asyncio.config.kube_config import KubeConfigLoader

from pdbctl.errors import UserError
from pdbctl.kube.credentials import kubeconfig, oidc, plugins
from pdbctl.kube.transport.pools import Pem, Tls
from pdbctl.kube.transport.proxies import proxy_for

_POD_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
_TOKEN_FILE_LIFETIME = 60
_EXPIRY_MARGIN = 10
_SHORTEST_LIFETIME = 1
_LOADER_DEADLINE = 120  # it runs gcloud for the gcp auth-provider


@dataclass(frozen=True, repr=False)
class Identity:
    configuration: Configuration
    namespace: str
    tls: Tls = field(default_factory=Tls)
    authorization: str = ""
    impersonation: tuple[tuple[str, str], ...] = ()
    refresh_at: float = math.inf  # wall-clock time, as a plugin states it

    @property
    def server(self) -> str:
        return str(self.configuration.host)

    @property
    def headers(self) -> list[tuple[str, str]]:
        value = " ".join(self.authorization.split())  # a token file ends in a newline
        headers = list(self.impersonation)
        if value:
            headers.append(("Authorization", value))
        return headers


class Credentials:
    """`share_stderr` lets an exec plugin write to our stderr even when that is no terminal."""

    def __init__(
        self, apiserver: str, kubeconfig_path: str, context: str, *, share_stderr: bool = False
    ) -> None:
        self._apiserver = apiserver
        self._paths = [] if apiserver else kubeconfig.find(kubeconfig_path)
        self._context = context
        self._share_stderr = share_stderr

    async def load(self) -> Identity:
        """Reads files and runs plugins afresh each time."""
        if self._apiserver:
            return _identity(Configuration(host=self._apiserver))
        files = kubeconfig.Kubeconfig(self._paths, self._context)
        if files.is_empty():
            return _in_cluster()
        files.selected()  # checked outside the `try`, since its errors already name the file
        try:
            identity = await self._from_kubeconfig(files)
        except RecursionError:  # aliases can nest deeper than the text does
            raise UserError(f"the kubeconfig {files.source} is nested too deeply") from None
        except Exception as error:  # the loader raises whatever a malformed entry trips over
            cause = str(error) or type(error).__name__
            where = "" if files.source in cause else f" of {files.source}"
            raise UserError(f"cannot load context {files.context}{where}: {cause}") from None
        self._context = files.context  # `kubectl config use-context` must not move us
        return identity

    async def _from_kubeconfig(self, files: kubeconfig.Kubeconfig) -> Identity:
        user = files.user()
        identity = await _without_plugins(files)
        provider = user.get("auth-provider", {})
        if "tokenFile" in user:
            return replace(identity, refresh_at=time.time() + _TOKEN_FILE_LIFETIME)
        if "token" in user or provider.get("name") == "gcp":
            return identity
        if provider.get("name") == "oidc":
            config = provider.get("config") or {}
            token = await oidc.id_token(config, _EXPIRY_MARGIN, files.save_tokens)
            return _issued(identity, token, oidc.expiry(token))
        if "exec" in user:
            authority = identity.tls.authority
            credential = await plugins.run(
                user["exec"], files.cluster(), authority, share_stderr=self._share_stderr
            )
            if pair := credential.key_pair():
                certificate, key = pair
                identity = replace(identity, tls=Tls(authority, certificate, key))
            return _issued(identity, credential.token, credential.expiry())
        return identity


def _identity(configuration: Configuration) -> Identity:
    """The identity in a configuration that the client library has loaded."""
    # Resolved once: aiohttp would do it for each request, and let a netrc entry break auth.
    configuration.trust_env = False
    configuration.connection_pool_maxsize = 0  # no limit: each watch holds a connection for good
    configuration.proxy = proxy_for(str(configuration.host), configuration.proxy)
    # Python 3.13 refuses some CAs that kubectl accepts. The chain is still verified.
    configuration.disable_strict_ssl_verification = True
    tls = Tls(
        authority=_path(configuration.ssl_ca_cert),
        certificate=_path(configuration.cert_file),
        key=_path(configuration.key_file),
    )
    authorization = configuration.api_key.get("BearerToken", "")
    return Identity(configuration, _pod_namespace(), tls, authorization)


def _path(file: str | None) -> Path | None:
    return Path(file) if file else None


def _issued(identity: Identity, token: str | None, expiry: float) -> Identity:
    """With the token that a plugin or an issuer gave, to be refreshed shortly before it expires."""
    refresh_at = max(expiry - _EXPIRY_MARGIN, time.time() + _SHORTEST_LIFETIME)
    return replace(
        identity, authorization=f"Bearer {token}" if token else "", refresh_at=refresh_at
    )


def _pod_namespace() -> str:
    try:
        return _POD_NAMESPACE.read_text(encoding="utf-8").strip()
    except OSError:
        return "default"


def _in_cluster() -> Identity:
    if "KUBERNETES_SERVICE_HOST" not in os.environ:
        raise UserError(
            "no credentials: found no kubeconfig (--kubeconfig, KUBECONFIG, ~/.kube/config), "
            "no --apiserver, and no in-cluster service account"
        )
    configuration = Configuration()
    try:
        load_incluster_config(configuration, try_refresh_token=False)
    except (ConfigException, OSError) as error:
        raise UserError(f"no credentials: no kubeconfig, and in-cluster: {error}") from None
    return replace(_identity(configuration), refresh_at=time.time() + _TOKEN_FILE_LIFETIME)


async def _without_plugins(files: kubeconfig.Kubeconfig) -> Identity:
    """The server, certificates and static credentials. The library also runs the gcp provider."""
    cluster = files.cluster()
    user = files.user()
    configuration = Configuration()
    provider = user.get("auth-provider", {})

    def save_gcp_token(_: object) -> None:
        files.save_tokens({key: str(provider["config"][key]) for key in ("access-token", "expiry")})

    leave_out = ["exec"] if provider.get("name") == "gcp" else ["exec", "auth-provider"]
    loader = KubeConfigLoader(
        files.for_loader(leave_out), config_base_path=None, config_persister=save_gcp_token
    )
    with anyio.fail_after(_LOADER_DEADLINE):
        await loader.load_and_set(configuration)
    identity = _identity(configuration)
    tls = identity.tls
    if identity.server.startswith("https"):
        tls = Tls(
            _inline(cluster, "certificate-authority-data") or tls.authority,
            _inline(user, "client-certificate-data") or tls.certificate,
            _inline(user, "client-key-data") or tls.key,
        )
    namespace = files.selected().get("namespace") or identity.namespace
    return replace(identity, namespace=namespace, tls=tls, impersonation=_impersonation(user))


def _inline(fields: dict[str, Any], key: str) -> Pem:
    try:
        return base64.b64decode(fields.get(key, ""))
    except (ValueError, TypeError):
        raise UserError(f"its {key} is not base64") from None


def _impersonation(user: dict[str, Any]) -> tuple[tuple[str, str], ...]:
    headers = [("Impersonate-User", user.get("as")), ("Impersonate-Uid", user.get("as-uid"))]
    headers += [("Impersonate-Group", group) for group in user.get("as-groups") or []]
    for key, extras in (user.get("as-user-extra") or {}).items():
        headers += [(f"Impersonate-Extra-{quote(key, safe='')}", extra) for extra in extras]
    return tuple((name, str(value)) for name, value in headers if value)
