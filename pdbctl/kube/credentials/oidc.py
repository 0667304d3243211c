"""The `oidc` auth-provider. The client library's own does not verify the issuer's certificate."""

import base64
import math
import re
import ssl
import time
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import quote_plus

import aiohttp
import anyio
import msgspec

from pdbctl.errors import UserError
from pdbctl.kube.transport.proxies import proxy_for
from pdbctl.model.values import without_password

_DEADLINE = aiohttp.ClientTimeout(10)


class _Claims(msgspec.Struct):
    exp: float | None = None


class _Discovery(msgspec.Struct):
    token_endpoint: str


class _Answer(msgspec.Struct):
    id_token: str | None = None
    refresh_token: str | None = None
    error: str | None = None


def expiry(token: str) -> float:
    """When the token expires, in wall-clock time. One that is not a JWT counts as expired."""
    try:
        _, payload, _ = token.split(".")
        claims = msgspec.json.decode(base64.urlsafe_b64decode(f"{payload}=="), type=_Claims)
    except (ValueError, msgspec.DecodeError):
        return 0
    return math.inf if claims.exp is None else claims.exp


async def id_token(
    config: Mapping[str, Any], margin: float, save: Callable[[dict[str, str]], None]
) -> str:
    """The stored token if it lasts `margin` seconds more, or else a new one, which is saved."""
    settings = {key: str(value) for key, value in config.items() if value}
    token = settings.get("id-token", "")
    if expiry(token) > time.time() + margin:
        return token
    for key in ("refresh-token", "idp-issuer-url", "client-id"):
        if key not in settings:
            raise UserError(f"the OIDC id-token is missing or has expired, and there is no {key}")
    issuer = settings["idp-issuer-url"].rstrip("/")
    save({})  # a refresh token may work only once, so first see that its successor can be kept
    try:
        connector = aiohttp.TCPConnector(ssl=_trust(settings))
        async with aiohttp.ClientSession(connector=connector, timeout=_DEADLINE) as session:
            endpoint = await _token_endpoint(session, issuer)
            with anyio.CancelScope(shield=True):  # once redeemed, the new tokens must be saved
                tokens = await _redeem(session, endpoint, settings)
                save(tokens)
        return tokens["id-token"]
    except TimeoutError:
        cause = "no answer in time"
    except aiohttp.ClientResponseError as error:  # its text may quote the answer
        cause = f"HTTP {error.status}"
    except (aiohttp.ClientError, OSError, ValueError, UserError) as error:
        cause = str(error) or type(error).__name__
    raise UserError(without_password(f"cannot refresh the OIDC token at {issuer}: {cause}"))


def _trust(settings: dict[str, str]) -> ssl.SSLContext:
    try:
        if data := settings.get("idp-certificate-authority-data"):
            pem = base64.b64decode(data).decode("ascii", "ignore")
            if not pem:  # which would mean the system's roots
                raise ValueError("it is empty")
            context = ssl.create_default_context(cadata=pem)
        else:
            context = ssl.create_default_context(cafile=settings.get("idp-certificate-authority"))
    except (OSError, ValueError) as error:
        raise UserError(f"cannot load idp-certificate-authority: {error}") from None
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # as for the API server
    return context


async def _token_endpoint(session: aiohttp.ClientSession, issuer: str) -> str:
    url = f"{issuer}/.well-known/openid-configuration"
    async with session.get(url, proxy=proxy_for(url), raise_for_status=True) as response:
        try:
            return msgspec.json.decode(await response.read(), type=_Discovery).token_endpoint
        except msgspec.DecodeError:
            raise UserError("its discovery document names no token_endpoint") from None


async def _redeem(
    session: aiohttp.ClientSession, url: str, settings: dict[str, str]
) -> dict[str, str]:
    """Exchanges the refresh token for new tokens, and returns them under the kubeconfig's keys."""
    client = settings["client-id"]
    secret = settings.get("client-secret", "")
    grant = {"grant_type": "refresh_token", "refresh_token": settings["refresh-token"]}
    basic = base64.b64encode(f"{quote_plus(client)}:{quote_plus(secret)}".encode()).decode()
    named = {"client_id": client} | ({"client_secret": secret} if secret else {})
    # Issuers differ in where they want the client named, so kubectl tries both, in this order.
    accept = {"Accept": "application/json"}
    in_a_header = ({"Authorization": f"Basic {basic}"} | accept, grant)
    in_the_form = (accept, grant | named)
    for headers, form in (in_a_header, in_the_form):
        async with session.post(url, data=form, headers=headers, proxy=proxy_for(url)) as response:
            try:
                answer = msgspec.json.decode(await response.read(), type=_Answer)
            except msgspec.DecodeError:
                answer = _Answer()
        if response.ok and not answer.error:
            if not answer.id_token:
                raise UserError("the answer has no id_token; log in with the scope openid")
            renewed = {"refresh-token": answer.refresh_token} if answer.refresh_token else {}
            return {"id-token": answer.id_token} | renewed
    # Only the standard code: a description may quote the token.
    code = re.fullmatch(r"(invalid|unauthorized|unsupported)_[a-z_]+", answer.error or "")
    raise UserError(f"HTTP {response.status}" + (f": {code[0]}" if code else ""))
