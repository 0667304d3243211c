"""Keeping the record of drains in its ConfigMap. A failure to do so only logs one warning.

Changes are gathered into one write every two seconds. Each write reads the ConfigMap first, and
adopts a version that someone else has stored, so that nothing is overwritten unseen.
"""

from collections.abc import Callable
from typing import Any

import anyio
import structlog

from pdbctl.kube.client import Client
from pdbctl.kube.decoding.codecs import parse
from pdbctl.kube.transport import errors
from pdbctl.kube.transport.resources import CONFIG_MAPS
from pdbctl.model import ownership
from pdbctl.runtime.backoff import Backoff
from pdbctl.tracking import record
from pdbctl.tracking.record import CorruptError, LaterVersionError, Record

_LARGEST_CONFIG_MAP = 2**20  # bytes, of all its values
_BETWEEN_WRITES = 2.0
_RETRY = Backoff(first=_BETWEEN_WRITES, longest=60)
# Half a minute in all. Waiting loses nothing, since the news waits too.
_FIRST_READ = Backoff(first=0.25, longest=8)
_FIRST_READ_ATTEMPTS = 8

log = structlog.get_logger()


class _NoRoomError(errors.KubeError):
    is_transient = False


class Storage:
    def __init__(
        self,
        client: Client,
        namespace: str,
        name: str,
        adopt: Callable[[Record], None],
        encode: Callable[[], str],
    ) -> None:
        """`adopt` is given each record that someone else has stored, and `encode` returns ours.

        If `name` is empty, nothing is read or written.
        """
        self._client = client
        self._namespace = namespace
        self._name = name
        self._adopt = adopt
        self._encode = encode
        self._changed = anyio.Event()
        self._is_closing = False
        self._waiting = anyio.CancelScope()
        self._known_version = ""
        self._has_warned = False
        self._is_corrupt = False  # the record, at the known version

    def changed(self) -> None:
        self._changed.set()

    def close(self) -> None:
        """Makes `run` return, once it has tried to write what has changed."""
        self._is_closing = True
        self._waiting.cancel()

    async def load(self) -> bool:
        """Reads the stored record. Returns True if it was read, or does not exist yet."""
        try:
            if self._name:
                await _FIRST_READ.retry(self._read, errors.if_transient, _FIRST_READ_ATTEMPTS)
        except (errors.KubeError, LaterVersionError) as error:
            self._warn(error)
            return False
        return bool(self._name)

    async def run(self) -> None:
        failures = 0
        next_write = 0.0
        is_last = False
        while not is_last:
            with anyio.CancelScope() as self._waiting:
                if not self._is_closing:
                    backoff = _RETRY.delay(failures) if failures else 0
                    await anyio.sleep_until(next_write + backoff)
                    await self._changed.wait()
            is_last = self._is_closing
            if self._changed.is_set():
                await anyio.sleep_until(next_write)
                self._changed = anyio.Event()
                is_settled = await self._write_or_give_up()
                failures = 0 if is_settled else failures + 1
                next_write = anyio.current_time() + _BETWEEN_WRITES
            if failures:
                self._changed.set()

    async def _write_or_give_up(self) -> bool:
        """Tries one write. Returns False if it failed in a way that is worth a retry."""
        try:
            await self._write()
        except (errors.ConflictError, errors.AlreadyExistsError, errors.NotLeadingError):
            return False
        except (errors.KubeError, LaterVersionError) as error:
            self._warn(error)
            return errors.if_transient(error) is None
        return True

    async def _write(self) -> None:
        """Reads the ConfigMap, and writes it back with our record and no other change."""
        if not self._name:
            self._encode()  # it also drops from memory the drains that would not fit
            return
        try:
            stored = await self._read()
        except (errors.KubeError, LaterVersionError):
            self._encode()
            raise
        labels = {ownership.MANAGED_BY: ownership.MANAGER}
        body = stored or {"metadata": {"name": self._name, "labels": labels}}
        data = body.get("data") or {}
        if stored and self._is_corrupt:
            data[record.key_for_corrupt(data)] = data[record.KEY]
        body["data"] = data | {record.KEY: self._encode()}
        _check_room(body["data"])
        verb = "update" if stored else "create"
        name = self._name if stored else ""
        reply = await self._client.request(verb, CONFIG_MAPS, self._namespace, name, body=body)
        self._known_version = parse(reply, dict)["metadata"]["resourceVersion"]
        self._is_corrupt = False
        self._has_warned = False

    async def _read(self) -> dict[str, Any] | None:
        try:
            reply = await self._client.request("get", CONFIG_MAPS, self._namespace, self._name)
        except errors.NotFoundError:
            return None
        stored: dict[str, Any] = parse(reply, dict)
        version = stored["metadata"]["resourceVersion"]
        if version != self._known_version:
            self._take_in(stored.get("data") or {})
        self._known_version = version
        return stored

    def _take_in(self, data: dict[str, str]) -> None:
        self._is_corrupt = False
        if record.KEY not in data:
            return
        try:
            self._adopt(record.decode(data[record.KEY]))
        except CorruptError as error:
            self._is_corrupt = True
            key = record.key_for_corrupt(data)
            # This is told once for each version, and must not silence a write that then fails.
            message = f"{error}; the next write moves it to the key {key}"
            log.warning("drain_history_unavailable", config_map=self._config_map, error=message)

    def _warn(self, error: Exception) -> None:
        emit = log.debug if self._has_warned else log.warning
        emit("drain_history_unavailable", config_map=self._config_map, error=str(error))
        self._has_warned = True

    @property
    def _config_map(self) -> str:
        return f"{self._namespace}/{self._name}"


def _check_room(data: dict[str, str]) -> None:
    """Raises if corrupt records leave no room. The API server's error would not say what to do."""
    size = sum(len(text.encode()) for text in data.values())
    if size > _LARGEST_CONFIG_MAP and record.corrupt_keys(data):
        raise _NoRoomError(
            "the record does not fit in the ConfigMap's 1 MiB beside what could not be decoded; "
            "save a copy of the ConfigMap, and delete it"
        )
