"""Which proxy a request goes through, by Go's rules, so that it is the one kubectl takes."""

import ipaddress
import os
import re
from urllib.parse import urlsplit

from pdbctl.errors import UserError

_DEFAULT_PORTS = {"http": "80", "https": "443"}
_LOOPBACK = ("127.0.0.0/8", "::1")


def proxy_for(url: str, configured: str | None = None) -> str | None:
    """The proxy's URL, if any. `configured` is a kubeconfig's proxy-url, which ignores NO_PROXY."""
    if configured:
        return _usable(str(configured), "the kubeconfig's proxy-url")
    scheme, _, rest = url.lower().partition("://")
    if scheme not in _DEFAULT_PORTS:
        return None
    name, proxy = _variable(f"{scheme}_proxy")
    authority = re.split(r"[/?#]", rest)[0]
    _, _, address = authority.rpartition("@")
    host, port = _split(address)
    if not proxy or _is_exempt(host, port or _DEFAULT_PORTS[scheme]):
        return None
    return _usable(proxy, name)


def _is_exempt(host: str, port: str) -> bool:
    _, no_proxy = _variable("no_proxy")
    entries = [*_LOOPBACK, *no_proxy.lower().split(",")]
    return host == "localhost" or any(_covers(entry, host, port) for entry in entries)


def _variable(name: str) -> tuple[str, str]:
    """Its name as it is spelt in the environment, and its value. Upper case wins."""
    name = name.upper() if os.environ.get(name.upper()) else name
    return name, os.environ.get(name, "")


def _split(address: str) -> tuple[str, str]:
    match = re.fullmatch(r"(\[.*\]|[^:]*):(\d*)", address)
    host, port = match.groups() if match else (address, "")
    return host.strip("[]"), port


def _covers(entry: str, host: str, port: str) -> bool:
    """Whether one entry of NO_PROXY exempts that host and port."""
    if entry.strip() == "*":
        return True
    pattern, only_port = _split(entry.strip())
    if not pattern or only_port not in ("", port):
        return False
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        if pattern.startswith((".", "*.")):
            return host.endswith(pattern.removeprefix("*"))
        return host == pattern or host.endswith(f".{pattern}")
    try:
        network = ipaddress.ip_network(pattern, strict=False)
    except ValueError:
        return False
    return (getattr(address, "ipv4_mapped", None) or address) in network


def _usable(proxy: str, source: str) -> str:
    """The proxy's full URL, or an error that never quotes it, since it may hold a password."""
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    try:
        parts = urlsplit(proxy)
        is_valid = bool(parts.scheme and parts.hostname) and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid:
        raise UserError(f"{source} is not a valid URL")
    if parts.scheme not in _DEFAULT_PORTS:
        raise UserError(
            f"{source} names a {parts.scheme}:// proxy, and only http:// and https:// are "
            "supported; run `kubectl proxy`, and pass its URL as --apiserver"
        )
    return proxy
