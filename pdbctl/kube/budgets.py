"""Writing PDBs without ever touching one that has changed hands."""

from collections.abc import Callable
from typing import Any, NamedTuple

import anyio
import msgspec

from pdbctl.kube.client import Client
from pdbctl.kube.decoding import codecs
from pdbctl.kube.reader import Reader
from pdbctl.kube.transport import errors
from pdbctl.kube.transport.resources import BUDGETS
from pdbctl.model.objects import Budget, ObjectKey

Manifest = dict[str, Any]

_UPDATE_ATTEMPTS = 5
_UPDATE_DEADLINE = 30


class WriteResult(NamedTuple):
    written: bool
    now: Budget | None  # what has that name now, as far as we know
    before: Budget | None = None  # what an update overwrote


class BudgetWriter:
    def __init__(self, client: Client, on_conflict: Callable[[], None] = lambda: None) -> None:
        self._client = client
        self._on_conflict = on_conflict
        self.read = Reader(client, codecs.BUDGETS).get

    async def create(self, key: ObjectKey, manifest: Manifest) -> WriteResult:
        try:
            body = await self._client.request("create", BUDGETS, key.namespace, body=manifest)
        except errors.AlreadyExistsError:
            return WriteResult(written=False, now=await self.read(key))
        return WriteResult(written=True, now=_decode(body))

    async def update(
        self,
        seen: Budget,
        needs_edit: Callable[[Budget], bool],
        edit: Callable[[Manifest], Manifest],
    ) -> WriteResult:
        """Reads the PDB, and writes it back edited. `needs_edit` must check that it is ours."""

        async def attempt() -> WriteResult:
            raw = await self._client.request("get", BUDGETS, *seen.key)
            fresh = _decode(raw)
            is_gone = fresh.uid != seen.uid or fresh.deleting
            if is_gone or not needs_edit(fresh):
                return WriteResult(written=False, now=fresh)
            manifest = edit(msgspec.json.decode(raw))
            try:
                body = await self._client.request("update", BUDGETS, *seen.key, body=manifest)
            except errors.ConflictError:
                self._on_conflict()
                raise
            return WriteResult(written=True, now=_decode(body), before=fresh)

        try:
            with anyio.fail_after(_UPDATE_DEADLINE):
                return await errors.BACKOFF.retry(attempt, errors.if_conflict, _UPDATE_ATTEMPTS)
        except errors.NotFoundError:
            return WriteResult(written=False, now=None)
        except TimeoutError:
            raise errors.KubeError(f"cannot update {BUDGETS}: no answer in time") from None

    async def delete(self, seen: Budget) -> WriteResult:
        """Deletes that very version, or nothing."""
        options = {"preconditions": {"uid": seen.uid, "resourceVersion": str(seen.version)}}
        try:
            await self._client.request("delete", BUDGETS, *seen.key, body=options)
        except errors.NotFoundError:
            return WriteResult(written=False, now=None)
        except errors.ConflictError:
            self._on_conflict()
            return WriteResult(written=False, now=await self.read(seen.key))
        return WriteResult(written=True, now=None)


def _decode(body: bytes) -> Budget:
    return codecs.BUDGETS.decode_echo(body).item
