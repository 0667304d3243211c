"""A Lease as the lock of an election, and as a witness that etcd was restored.

It is written every few seconds and read straight from etcd, so any backup holds an older one. A
Lease whose version has gone down is called rewound. The first to write it afterwards sets a new
acquireTime, so that a replica that never saw the older version learns of the restore too.
"""

import math
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from pdbctl.kube.client import Client
from pdbctl.kube.decoding.codecs import parse
from pdbctl.kube.transport import errors
from pdbctl.kube.transport.resources import LEASES
from pdbctl.model.values import whole_number
from pdbctl.runtime.election import LeaseRecord

_Lease = dict[str, Any]


class LeaseLock:
    def __init__(
        self, client: Client, namespace: str, name: str, on_rewind: Callable[[], None]
    ) -> None:
        self._client = client
        self._namespace = namespace
        self._name = name
        self._on_rewind = on_rewind
        self._lease: _Lease | None = None
        self._is_rewound = False  # and nobody has written it since

    def __str__(self) -> str:
        return f"{self._namespace}/{self._name}"

    async def read(self) -> LeaseRecord | None:
        before = self._lease
        try:
            body = await self._client.request("get", LEASES, self._namespace, self._name)
            self._lease = parse(body, dict)
        except errors.NotFoundError:
            self._lease = None
        if before != self._lease:
            self._is_rewound = _version(self._lease) < _version(before)
            if self._is_rewound or _was_restamped(before, self._lease):
                self._on_rewind()
        if self._lease is None or self._is_rewound:  # a backup can't say who leads now
            return None
        spec = self._lease.get("spec") or {}
        holder = spec.get("holderIdentity") or ""
        duration = spec.get("leaseDurationSeconds") or 0
        return LeaseRecord(holder, duration, spec.get("renewTime"))

    async def write(self, holder: str, duration: float) -> bool:
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        lease: _Lease = self._lease or {"metadata": {"name": self._name}}
        spec = dict(lease.get("spec") or {})
        if holder and holder != spec.get("holderIdentity"):
            spec |= {"acquireTime": now, "leaseTransitions": spec.get("leaseTransitions", -1) + 1}
        elif self._is_rewound:
            spec["acquireTime"] = now  # for a standby that missed the older version
        spec |= {"holderIdentity": holder, "leaseDurationSeconds": math.ceil(duration)}
        lease = lease | {"spec": spec | {"renewTime": now}}
        verb = "update" if self._lease else "create"
        name = self._name if self._lease else ""
        try:
            body = await self._client.request(verb, LEASES, self._namespace, name, body=lease)
        except (errors.ConflictError, errors.AlreadyExistsError):
            return False
        except errors.NotFoundError:
            if verb == "create":
                raise  # its namespace is missing
            return False
        self._lease = parse(body, dict)
        self._is_rewound = False
        return True


def _version(lease: _Lease | None) -> int:
    if not lease:
        return 0
    return whole_number(lease["metadata"]["resourceVersion"]) or 0


def _was_restamped(before: _Lease | None, after: _Lease | None) -> bool:
    """Whether it was acquired anew with no change of leader counted, as only a rewind causes."""
    if not before or not after:
        return False
    old = before.get("spec") or {}
    new = after.get("spec") or {}
    changed_hands = new.get("leaseTransitions", 0) > old.get("leaseTransitions", 0)
    return new.get("acquireTime") != old.get("acquireTime") and not changed_hands
