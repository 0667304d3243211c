"""Sparing the conversion of a Deployment when only its counts of pods have changed.

That is the commonest change, and converting takes five times as long as parsing.
"""

import dataclasses
from collections.abc import Callable, Container

import msgspec
from msgspec.structs import replace

from pdbctl.kube.decoding import convert, deployments, wire
from pdbctl.kube.decoding.codecs import Codec
from pdbctl.model.objects import Kind, ObjectKey, Workload, WorkloadKey


class RememberedDeployments:
    """Its `codec` gives just what the plain one does, whatever is remembered or forgotten."""

    def __init__(self, plain: Codec[Workload], keeps: Callable[[str], bool]) -> None:
        """`keeps` takes a namespace. Nobody would tell of a delete in any other."""
        self._convert_in_full = plain.convert
        self._keeps = keeps
        self._known: dict[WorkloadKey, tuple[int, Workload]] = {}  # each with its fingerprint
        self.codec = dataclasses.replace(plain, convert=self._convert)

    def forget_if_deleted(self, key: ObjectKey, workload: Workload | None) -> None:
        if workload is None:
            self._known.pop(WorkloadKey(key.namespace, Kind.DEPLOYMENT, key.name), None)

    def forget_all_but(self, present: Container[ObjectKey]) -> None:
        """A list that broke off may have shown some whose delete nobody will tell of."""
        self._known = {
            key: known
            for key, known in self._known.items()
            if ObjectKey(key.namespace, key.name) in present
        }

    def _convert(self, source: wire.Workload) -> Workload:
        meta = source.metadata
        if not isinstance(source, deployments.WholeWorkload) or not self._keeps(meta.namespace):
            return self._convert_in_full(source)
        fingerprint = _fingerprint(source)
        key = WorkloadKey(meta.namespace, Kind.DEPLOYMENT, meta.name)
        known_fingerprint, known = self._known.get(key, (None, None))
        if known and known_fingerprint == fingerprint and not known.unreadable:
            workload = convert.with_counts(known, source)
        else:
            workload = self._convert_in_full(source)
        if known and workload == known:
            workload = known  # The informer keeps the old copy too, so they share it.
        self._known[workload.key] = (fingerprint, workload)
        return workload


def _fingerprint(source: deployments.WholeWorkload) -> int:
    """Of all that a conversion reads, but for what `convert.with_counts` does."""
    metadata = replace(source.metadata, resource_version="")
    failure = deployments.replica_failure(source.status.conditions)
    return hash(msgspec.json.encode((metadata, source.spec, failure)))
