"""Running a kubeconfig's exec plugin, by the client.authentication.k8s.io protocol.

The plugin gets its request in a variable, and prints an ExecCredential. It has a deadline unless a
person is there to log in, and it is killed if it is still running when we stop waiting. What it
wrote to stderr may be quoted in an error, but only with its secrets taken out.
"""

import base64
import json
import math
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import FileIO
from pathlib import Path
from subprocess import DEVNULL
from typing import Any

import anyio
import anyio.to_thread
import msgspec
from kubernetes_asyncio.config.dateutil import parse_rfc3339

from pdbctl.errors import UserError
from pdbctl.kube.transport.pools import Pem

_UNATTENDED_DEADLINE = 120
_CLOSE_DEADLINE = 1
_STDIN = 0
_STDERR = 2
_CHUNK = 2**16
_STDERR_IN_AN_ERROR = 1000  # characters, from its end
_TLS_FIELDS = ("tls-server-name", "insecure-skip-tls-verify")
_CLUSTER_FIELDS = ("server", *_TLS_FIELDS, "proxy-url", "disable-compression")
_EXTENSION = "client.authentication.k8s.io/exec"
_SECRET_SETTING = re.compile(r"(?:secret|token|password|key)[\w-]*[=\0]([^\0]{6,})", re.IGNORECASE)


class _Variable(msgspec.Struct):
    name: str
    value: str = ""


class _Plugin(msgspec.Struct, rename="camel"):
    api_version: str
    command: str
    args: list[str] = []
    env: list[_Variable] = []
    install_hint: str = ""
    interactive_mode: str = "IfAvailable"
    provide_cluster_info: bool = False


class Credential(msgspec.Struct, rename="camel"):
    token: str | None = None
    client_certificate_data: str | None = None
    client_key_data: str | None = None
    expiration_timestamp: str | None = None

    def key_pair(self) -> tuple[bytes, bytes] | None:
        certificate = self.client_certificate_data
        key = self.client_key_data
        return (certificate.encode(), key.encode()) if certificate and key else None

    def expiry(self) -> float:
        stated = self.expiration_timestamp
        return parse_rfc3339(stated).timestamp() if stated else math.inf


class _Output(msgspec.Struct, rename="camel"):
    api_version: str
    status: Credential


async def run(
    entry: dict[str, Any], cluster: dict[str, Any], authority: Pem, *, share_stderr: bool
) -> Credential:
    """Runs the plugin, and returns the credential that it prints.

    It writes to our stderr if that is shared or a terminal. Otherwise only an error shows that
    text.
    """
    try:
        given = {key: value for key, value in entry.items() if value}
        plugin = msgspec.convert(given, _Plugin, strict=False)
    except msgspec.ValidationError as error:
        raise UserError(f"its exec entry is malformed: {error}") from None
    interactive = plugin.interactive_mode != "Never" and os.isatty(_STDIN)
    spec: dict[str, object] = {"interactive": interactive}
    if plugin.provide_cluster_info:
        spec["cluster"] = _cluster_info(cluster, authority)
    request = {"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec}
    variables = {variable.name: variable.value for variable in plugin.env}
    environment = os.environ | variables | {"KUBERNETES_EXEC_INFO": json.dumps(request)}
    try:
        if plugin.interactive_mode == "Always" and not interactive:
            raise UserError("has interactiveMode Always, and stdin is not a terminal")
        return _decode(plugin, await _output(plugin, environment, interactive, share_stderr))
    except FileNotFoundError:
        problem = " ".join(["was not found.", *plugin.install_hint.split()])
    except OSError as error:
        problem = f"cannot be run: {error.strerror}"
    except UserError as error:
        problem = str(error)
    raise UserError(f"the exec plugin {plugin.command} {problem}")


def _cluster_info(cluster: dict[str, Any], authority: Pem) -> dict[str, Any]:
    info = {key: cluster[key] for key in _CLUSTER_FIELDS if cluster.get(key)}
    pem = authority.read_bytes() if isinstance(authority, Path) else authority
    if pem:
        info["certificate-authority-data"] = base64.b64encode(pem).decode()
    extensions = {
        entry.get("name"): entry.get("extension") for entry in cluster.get("extensions", [])
    }
    return info | {"config": extensions.get(_EXTENSION)}


async def _output(
    plugin: _Plugin, environment: dict[str, str], interactive: bool, share_stderr: bool
) -> bytes:
    is_attended = os.isatty(_STDERR)  # a person may take any time over a login, or interrupt it
    stdout = bytearray()
    stderr = bytearray()
    with _pipe() as (from_stdout, to_stdout), _pipe() as (from_stderr, to_stderr):
        with to_stdout, to_stderr:
            process = await anyio.open_process(
                [plugin.command, *plugin.args],
                env=environment,
                stdin=None if interactive else DEVNULL,
                stdout=to_stdout,
                stderr=None if share_stderr or is_attended else to_stderr,
            )
        try:
            with anyio.move_on_after(None if is_attended else _UNATTENDED_DEADLINE) as deadline:
                async with anyio.create_task_group() as tasks:
                    tasks.start_soon(_collect, from_stderr, stderr)
                    await _collect(from_stdout, stdout)
                await process.wait()
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    process.kill()
            with anyio.move_on_after(_CLOSE_DEADLINE, shield=True):
                await process.aclose()
    if deadline.cancelled_caught:
        problem = f"gave no answer in {_UNATTENDED_DEADLINE} s"
    elif process.returncode:
        problem = f"failed with exit code {process.returncode}"
    else:
        return bytes(stdout)
    said = _without_secrets(stderr.decode(errors="replace"), plugin, environment, stdout).strip()
    raise UserError(f"{problem}: {said[-_STDERR_IN_AN_ERROR:]}" if said else problem)


@contextmanager
def _pipe() -> Iterator[tuple[FileIO, FileIO]]:
    """A real pipe. uvloop's would be a socket, which a script cannot open as /dev/stdout."""
    reading, writing = os.pipe()
    with FileIO(reading) as source, FileIO(writing, "w") as sink:
        yield source, sink


async def _collect(pipe: FileIO, into: bytearray) -> None:
    while chunk := await anyio.to_thread.run_sync(pipe.read, _CHUNK, abandon_on_cancel=True):
        into += chunk


def _without_secrets(
    text: str, plugin: _Plugin, environment: dict[str, str], stdout: bytearray
) -> str:
    """The text with secrets masked. A plugin that is run with `set -x` repeats them on stderr."""
    given = "\0".join([*plugin.args, *map("=".join, environment.items())])
    # Any long word of its output may be a token, or a line of a key whose breaks JSON has escaped.
    printed = re.findall(r"[\w.~+/=-]{16,}", stdout.decode(errors="replace").replace("\\n", " "))
    for secret in sorted([*_SECRET_SETTING.findall(given), *printed], key=len, reverse=True):
        text = text.replace(secret, "***")
    return text


def _decode(plugin: _Plugin, stdout: bytes) -> Credential:
    try:
        output = msgspec.json.decode(stdout, type=_Output)
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise UserError("did not print an ExecCredential with a status") from None
    if output.api_version != plugin.api_version:
        raise UserError(f"answered in {output.api_version}, not in {plugin.api_version}")
    if not (output.status.token or output.status.key_pair()):
        raise UserError("gave neither a token, nor a certificate with its key")
    with suppress(Exception):  # the library's parser raises whatever it trips over
        output.status.expiry()
        return output.status
    raise UserError("gave an expirationTimestamp that is not a time")
