"""Requests to the API server: each with a deadline, fresh credentials and a typed error."""

import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any, Self

import aiohttp
import anyio
from multidict import CIMultiDict

from pdbctl import __version__
from pdbctl.errors import UserError
from pdbctl.kube import errors
from pdbctl.kube.credentials import Credentials, Identity
from pdbctl.kube.resources import LEASES, Resource
from pdbctl.kube.transports import Transports
from pdbctl.model.values import without_password
from pdbctl.runtime.backoff import Backoff

REQUEST_DEADLINE = 15
_CONNECT_DEADLINE = 5
_SHORTEST_REFRESH_GAP = 1  # a 401 that new credentials don't cure must not run a plugin hot
_READ_ATTEMPTS = 11  # as in client-go
_READ_BACKOFF = Backoff(first=0.01, longest=0.1)  # only a floor: the server says how long
_METHODS = {"create": "POST", "update": "PUT", "patch": "PATCH", "delete": "DELETE"}


class Client:
    """`retry_reads` sleeps on a Retry-After, so it is for commands and not for the controller."""

    def __init__(self, credentials: Credentials, *, retry_reads: bool = False) -> None:
        self._credentials = credentials
        self._retry_reads = retry_reads
        self._refreshing = anyio.Lock()
        self._refreshed_at = 0.0
        self._transports = Transports()
        self._identity: Identity
        self.may_write: Callable[[], bool] = lambda: True
        self.on_response: Callable[[str, str], None] = lambda method, code: None

    async def __aenter__(self) -> Self:
        self._adopt(await self._credentials.load())
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._transports.close()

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
        leader_only: bool = True,
    ) -> AsyncIterator[aiohttp.StreamReader]:
        doing = f"{verb} {resource}" + (f" in namespace {namespace}" if namespace else "")
        method = _METHODS.get(verb, "GET")
        held = AsyncExitStack()  # the latest response, and the pool that it came from
        retry_after = ""

        async def send() -> aiohttp.ClientResponse:
            await held.aclose()
            if method != "GET" and leader_only and resource != LEASES and not self.may_write():
                raise errors.NotLeadingError(f"cannot {doing}: this replica is not the leader")
            headers = CIMultiDict(self._identity.headers, Accept=accept)
            headers["User-Agent"] = f"pdbctl/{__version__}"
            if method == "PATCH":
                headers["Content-Type"] = "application/merge-patch+json"
            # The library's stubs ask for dicts, which cannot repeat a header.
            transport: Any = await held.enter_async_context(self._transports.borrow())
            code = "<error>"
            try:
                response: aiohttp.ClientResponse = await transport.request(
                    method,
                    self._identity.server + resource.path(namespace, name),
                    query_params=query,
                    headers=headers,
                    body=body,
                    _preload_content=False,
                    _request_timeout=aiohttp.ClientTimeout(timeout, sock_connect=_CONNECT_DEADLINE),
                )
                code = str(response.status)
                # On exit, this closes a connection whose body was not read to its end.
                return await held.enter_async_context(response)
            finally:
                self.on_response(method, code)

        async def attempt() -> aiohttp.StreamReader:
            nonlocal retry_after
            if time.time() >= self._identity.refresh_at:
                await self._refresh(self._identity)
            identity = self._identity
            response = await send()
            if response.status == 401:
                response.close()
                await self._refresh(identity)
                response = await send()
            if response.status >= 300:
                retry_after = response.headers.get("Retry-After", "")
                raise errors.from_status(doing, await response.read(), response.status, retry_after)
            return response.content

        def if_asked_to_wait(error: Exception) -> float | None:
            if isinstance(error, errors.ApiError) and error.code >= 500 and retry_after.isdecimal():
                return error.retry_after
            return errors.if_throttled(error)

        attempts = _READ_ATTEMPTS if self._retry_reads and method == "GET" else 1
        try:
            async with held:
                yield await _READ_BACKOFF.retry(attempt, if_asked_to_wait, attempts)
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
                fresh = await self._credentials.load()
                if fresh.server != stale.server:
                    other = without_password(fresh.server)
                    raise UserError(f"the kubeconfig now names another server, {other}")
                self._adopt(fresh)
            except UserError as error:
                raise errors.KubeError(f"cannot refresh the credentials: {error}") from None
            finally:
                self._refreshed_at = anyio.current_time()

    def _adopt(self, identity: Identity) -> None:
        self._transports.configure(identity.configuration, identity.tls)
        self._identity = identity
