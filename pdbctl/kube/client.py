"""Requests to the API server: each with a deadline, fresh credentials and a typed error."""

import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from functools import cache, partial
from http import HTTPStatus
from typing import Any, NamedTuple, Self

import aiohttp
import anyio
from multidict import CIMultiDict

from pdbctl import __version__
from pdbctl.errors import UserError
from pdbctl.kube.credentials.identity import Credentials, Identity
from pdbctl.kube.transport import errors
from pdbctl.kube.transport.pools import Transports
from pdbctl.kube.transport.resources import LEASES, Resource
from pdbctl.model.values import without_password
from pdbctl.runtime.backoff import Backoff

REQUEST_DEADLINE = 15
_CONNECT_DEADLINE = 5
_SHORTEST_REFRESH_GAP = 1  # so that a lasting 401 does not run an exec plugin without pause
_READ_ATTEMPTS = 11  # as in client-go
_READ_BACKOFF = Backoff(first=0.01, longest=0.1)  # only a floor: the server says how long
_WRITE_METHODS = {"create": "POST", "update": "PUT", "patch": "PATCH", "delete": "DELETE"}


class _Request(NamedTuple):
    verb: str
    resource: Resource
    namespace: str = ""
    name: str = ""
    query: Mapping[str, object] | None = None
    body: object = None
    accept: str = "application/json"
    timeout: float = REQUEST_DEADLINE
    leader_only: bool = True
    patch_type: str = "merge"

    @property
    def needs_leadership(self) -> bool:
        """A write does, unless it is to the Lease, which is how a replica becomes the leader."""
        is_a_write = self.verb in _WRITE_METHODS
        return is_a_write and self.leader_only and self.resource is not LEASES

    def __str__(self) -> str:
        where = f" in namespace {self.namespace}" if self.namespace else ""
        return f"{self.verb} {self.resource}{where}"


class Client:
    """`retry_reads` sleeps on a Retry-After, so it is for commands and not for the controller."""

    def __init__(self, credentials: Credentials, *, retry_reads: bool = False) -> None:
        self._credentials = credentials
        self._retry_reads = retry_reads
        self._refreshing = anyio.Lock()
        self._refreshed_at = 0.0
        self._transports = Transports()
        self._identity: Identity
        self._headers: CIMultiDict[str]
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
        """Makes a request, and returns the whole body. `options` are other fields of `_Request`."""
        request = _Request(verb, resource, namespace, name, **options)
        try:
            async with await self._open(request) as response:
                return await response.read()
        except (aiohttp.ClientError, OSError) as error:
            raise self._no_answer(request, error) from None

    @asynccontextmanager
    async def stream(
        self, verb: str, resource: Resource, namespace: str = "", **options: Any
    ) -> AsyncIterator[aiohttp.StreamReader]:
        request = _Request(verb, resource, namespace, **options)
        try:
            # On exit, this closes a connection whose body was not read to its end.
            async with await self._open(request) as response:
                yield response.content
        except (aiohttp.ClientError, OSError) as error:
            raise self._no_answer(request, error) from None

    def _open(self, request: _Request) -> Awaitable[aiohttp.ClientResponse]:
        if self._retry_reads and request.verb not in _WRITE_METHODS:
            attempt = partial(self._attempt, request)
            return _READ_BACKOFF.retry(attempt, errors.if_asked_to_wait, _READ_ATTEMPTS)
        return self._attempt(request)

    async def _attempt(self, request: _Request) -> aiohttp.ClientResponse:
        if time.time() >= self._identity.refresh_at:
            await self._refresh(self._identity)
        identity = self._identity
        response = await self._send(request)
        if response.status == HTTPStatus.UNAUTHORIZED:
            response.close()
            await self._refresh(identity)
            response = await self._send(request)
        if response.status >= HTTPStatus.MULTIPLE_CHOICES:  # anything but a success
            async with response:
                body = await response.read()
                retry_after = response.headers.get("Retry-After", "")
            error = errors.from_status(str(request), body, response.status, retry_after)
            error.warnings = response.headers.getall("Warning", [])
            raise error
        return response

    async def _send(self, request: _Request) -> aiohttp.ClientResponse:
        # The library's stubs ask for dicts, which cannot repeat a header.
        transport: Any = await self._transports.newest(request.timeout)
        method = _WRITE_METHODS.get(request.verb, "GET")
        identity = self._identity
        if request.needs_leadership and not self.may_write():
            raise errors.NotLeadingError(f"cannot {request}: this replica is not the leader")
        headers = self._headers.copy()
        headers["Accept"] = request.accept
        if method == "PATCH":
            headers["Content-Type"] = f"application/{request.patch_type}-patch+json"
        code = "<error>"
        try:
            response: aiohttp.ClientResponse = await transport.request(
                method,
                identity.server + request.resource.path(request.namespace, request.name),
                query_params=request.query,
                headers=headers,
                body=request.body,
                _preload_content=False,
                _request_timeout=_deadline(request.timeout),
            )
            code = str(response.status)
            return response
        finally:
            self.on_response(method, code)

    def _no_answer(self, request: _Request, error: Exception) -> errors.KubeError:
        cause = "no answer in time" if isinstance(error, TimeoutError) else str(error)
        message = f"cannot {request} at {self.server}: {cause or type(error).__name__}"
        return errors.KubeError(without_password(message))

    async def _refresh(self, stale: Identity) -> None:
        """Of several requests that find the same credentials stale, only the first loads anew."""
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
        self._headers = CIMultiDict([*identity.headers, ("User-Agent", f"pdbctl/{__version__}")])


@cache
def _deadline(seconds: float) -> aiohttp.ClientTimeout:
    return aiohttp.ClientTimeout(seconds, sock_connect=_CONNECT_DEADLINE)
