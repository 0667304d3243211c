"""Requests to the API server: each with a deadline, fresh credentials and a typed error."""

import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from typing import Any, Self

import aiohttp
import anyio
from kubernetes_asyncio.client.rest import RESTClientObject
from multidict import CIMultiDict

from pdbctl import __version__
from pdbctl.errors import UserError
from pdbctl.kube import errors
from pdbctl.kube.credentials import Credentials, Identity
from pdbctl.kube.resources import LEASES, Resource
from pdbctl.model.values import without_password

REQUEST_DEADLINE = 15
_CONNECT_DEADLINE = 5
_SHORTEST_REFRESH_GAP = 1  # a 401 that new credentials don't cure must not run a plugin hot
_METHODS = {"create": "POST", "update": "PUT", "patch": "PATCH", "delete": "DELETE"}


class Client:
    def __init__(self, credentials: Credentials) -> None:
        self._credentials = credentials
        self._refreshing = anyio.Lock()
        self._refreshed_at = 0.0
        self._transports: list[Any] = []  # the newest is in use; watches may still hold others
        self._identity: Identity
        self.may_write: Callable[[], bool] = lambda: True
        self.on_response: Callable[[str, str], None] = lambda method, code: None

    async def __aenter__(self) -> Self:
        self._adopt(await self._credentials.load())
        return self

    async def __aexit__(self, *_: object) -> None:
        with anyio.move_on_after(1, shield=True):
            for transport in self._transports:
                await transport.close()

    @property
    def server(self) -> str:
        return without_password(self._identity.server)

    @property
    def namespace(self) -> str:
        """The pod's own, or the context's."""
        return self._identity.namespace

    async def request(
        self, verb: str, resource: Resource, namespace: str = "", name: str = "", **options: Any
    ) -> bytes:
        """The whole body. `options` are those of `stream`."""
        async with self.stream(verb, resource, namespace, name, **options) as content:
            return await content.read()

    @asynccontextmanager
    async def stream(
        self,
        verb: str,
        resource: Resource,
        namespace: str = "",
        name: str = "",
        *,
        query: Mapping[str, object] | None = None,
        body: object = None,
        accept: str = "application/json",
        timeout: float = REQUEST_DEADLINE,
    ) -> AsyncIterator[aiohttp.StreamReader]:
        doing = f"{verb} {resource}" + (f" in namespace {namespace}" if namespace else "")
        method = _METHODS.get(verb, "GET")

        async def send() -> aiohttp.ClientResponse:
            if method != "GET" and resource != LEASES and not self.may_write():
                raise errors.NotLeadingError(f"cannot {doing}: this replica is not the leader")
            headers = CIMultiDict(self._identity.headers, Accept=accept)
            headers["User-Agent"] = f"pdbctl/{__version__}"
            if method == "PATCH":
                headers["Content-Type"] = "application/merge-patch+json"
            code = "<error>"
            try:
                response: aiohttp.ClientResponse = await self._transports[-1].request(
                    method,
                    self._identity.server + resource.path(namespace, name),
                    query_params=query,
                    headers=headers,
                    body=body,
                    _preload_content=False,
                    _request_timeout=aiohttp.ClientTimeout(timeout, sock_connect=_CONNECT_DEADLINE),
                )
                code = str(response.status)
                return response
            finally:
                self.on_response(method, code)

        try:
            if time.time() >= self._identity.refresh_at:
                await self._refresh(self._identity)
            identity = self._identity
            response = await send()
            if response.status == 401:
                response.close()
                await self._refresh(identity)
                response = await send()
            async with response:  # this closes a connection whose body was not read to its end
                if response.status >= 300:
                    wait = response.headers.get("Retry-After", "")
                    raise errors.from_status(doing, await response.read(), response.status, wait)
                yield response.content
        except (aiohttp.ClientError, OSError) as error:
            cause = "no answer in time" if isinstance(error, TimeoutError) else str(error)
            message = f"cannot {doing} at {self.server}: {cause or type(error).__name__}"
            raise errors.KubeError(without_password(message)) from None

    async def _refresh(self, stale: Identity) -> None:
        async with self._refreshing:
            if self._identity is not stale:
                return
            await anyio.sleep_until(self._refreshed_at + _SHORTEST_REFRESH_GAP)
            try:
                self._adopt(await self._credentials.load())
            except UserError as error:
                raise errors.KubeError(f"cannot refresh the credentials: {error}") from None
            finally:
                self._refreshed_at = anyio.current_time()

    def _adopt(self, identity: Identity) -> None:
        new = identity.configuration
        old = self._identity.configuration if self._transports else None
        if old and old.host != new.host:
            other = without_password(identity.server)
            raise UserError(f"the kubeconfig now names another server, {other}")
        if old is None or (old.cert_file, old.ssl_ca_cert) != (new.cert_file, new.ssl_ca_cert):
            try:
                self._transports.append(RESTClientObject(new))
            except OSError as error:
                raise UserError(f"cannot load the kubeconfig's certificates: {error}") from None
        self._identity = identity
