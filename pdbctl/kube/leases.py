"""A Lease as the lock of an election."""

import math
from datetime import UTC, datetime
from typing import Any

from pdbctl.kube import errors
from pdbctl.kube.client import Client
from pdbctl.kube.codecs import parse
from pdbctl.kube.resources import LEASES
from pdbctl.runtime.election import Record


class LeaseLock:
    def __init__(self, client: Client, namespace: str, name: str) -> None:
        self._client = client
        self._namespace = namespace
        self._name = name
        self._lease: dict[str, Any] | None = None

    def __str__(self) -> str:
        return f"{self._namespace}/{self._name}"

    async def read(self) -> Record | None:
        try:
            body = await self._client.request("get", LEASES, self._namespace, self._name)
        except errors.NotFoundError:
            self._lease = None
            return None
        self._lease = parse(body, dict)
        spec = self._lease.get("spec") or {}
        holder, duration = spec.get("holderIdentity") or "", spec.get("leaseDurationSeconds") or 0
        return Record(holder, duration, spec.get("renewTime"))

    async def write(self, holder: str, duration: float) -> bool:
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        lease: dict[str, Any] = self._lease or {"metadata": {"name": self._name}}
        spec = dict(lease.get("spec") or {})
        if holder and holder != spec.get("holderIdentity"):
            spec |= {"acquireTime": now, "leaseTransitions": spec.get("leaseTransitions", -1) + 1}
        spec |= {"holderIdentity": holder, "leaseDurationSeconds": math.ceil(duration)}
        lease = lease | {"spec": spec | {"renewTime": now}}
        verb, name = ("update", self._name) if self._lease else ("create", "")
        try:
            body = await self._client.request(verb, LEASES, self._namespace, name, body=lease)
        except (errors.ConflictError, errors.AlreadyExistsError):
            return False
        except errors.NotFoundError:
            if verb == "create":
                raise  # its namespace is missing
            return False
        self._lease = parse(body, dict)
        return True
