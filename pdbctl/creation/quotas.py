"""A ResourceQuota's limits on pods, and whether it has room for one more.

Usage is summed from the pods, and not read from the quota's status, so that it can follow a drain.

https://github.com/kubernetes/kubernetes/blob/master/pkg/quota/v1/evaluator/core/pods.go
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from pdbctl.placement import quantities
from pdbctl.placement.objects import NodeRequirement, PlacedPod, QuotaUsage

POD_OBJECTS = "count/pods"  # unlike "pods", it also counts those that have finished
# A quota may leave "requests." out of the names of these.
_SHORT_NAMES = ("cpu", "memory", "ephemeral-storage", "hugepages-")


class Limit(NamedTuple):
    name: str  # as the quota has it
    resource: str  # as a pod's `QuotaUsage` has it
    hard: int

    @classmethod
    def of(cls, name: str, hard: int) -> "Limit":
        return cls(name, f"requests.{name}" if name.startswith(_SHORT_NAMES) else name, hard)


@dataclass(frozen=True, eq=False)
class Quota:
    namespace: str
    name: str
    limits: tuple[Limit, ...] = ()
    scopes: tuple[NodeRequirement, ...] = ()  # they have the operators of a node's requirements
    is_unreadable: bool = False

    def covers(self, usage: QuotaUsage) -> bool:
        scopes = dict(usage.scopes)
        return all(scope.matches(scopes) for scope in self.scopes)

    def must_be_stated(self, usage: QuotaUsage) -> list[str]:
        """The limits that refuse the pod, since one of its containers does not state them."""
        return [limit.name for limit in self.limits if limit.resource in usage.unstated]


class Ledger:
    """How much of one quota is used."""

    def __init__(self, quota: Quota, pods: Iterable[PlacedPod] = ()) -> None:
        """`pods` are of its namespace, and need not all be in its scopes."""
        self.quota = quota
        self._used = Counter[str]()
        self._most_for_one_pod = Counter[str]()
        for pod in pods:
            if not quota.covers(pod.usage):
                continue
            if pod.is_finished:
                self._used[POD_OBJECTS] += quantities.ONE
            else:
                self.charge(pod.usage)
                self._most_for_one_pod |= Counter(dict(pod.usage.amounts))

    def copy(self) -> "Ledger":
        copy = Ledger(self.quota)
        copy._used = self._used.copy()
        copy._most_for_one_pod = self._most_for_one_pod
        return copy

    def charge(self, usage: QuotaUsage) -> None:
        for resource, amount in usage.amounts:
            self._used[resource] += amount

    def refund(self, usage: QuotaUsage) -> None:
        for resource, amount in usage.amounts:
            self._used[resource] -= amount

    def exceeded_by(self, usage: QuotaUsage) -> list[Limit]:
        """The limits that one more such pod would exceed, among the resources that it asks for."""
        asked = dict(usage.amounts)
        return [
            limit
            for limit in self.quota.limits
            if limit.resource in asked
            and self._used[limit.resource] + asked[limit.resource] > limit.hard
        ]

    def words_against(self, usage: QuotaUsage) -> str:
        """What the API server would say of one more such pod, or nothing if it has room."""
        exceeded = self.exceeded_by(usage)
        if not exceeded:
            return ""
        asked = dict(usage.amounts)
        requested = _listed((limit, asked[limit.resource]) for limit in exceeded)
        used = _listed((limit, self._used[limit.resource]) for limit in exceeded)
        limited = _listed((limit, limit.hard) for limit in exceeded)
        amounts = f"requested: {requested}, used: {used}, limited: {limited}"
        return f"exceeded quota: {self.quota.name}, {amounts}"

    def limits_to_admit(self, usage: QuotaUsage, today: "Ledger") -> str:
        """New values for the limits that refuse that pod, at this moment or today.

        Each leaves room for the quota's largest pod, so all of its workloads get the same advice.
        """
        needed = []
        for limit in dict.fromkeys(today.exceeded_by(usage) + self.exceeded_by(usage)):
            used_at_most = max(limit.hard, today._used[limit.resource])
            needed.append((limit, used_at_most + today._most_for_one_pod[limit.resource]))
        return _listed(needed)


def _listed(amounts: Iterable[tuple[Limit, int]]) -> str:
    return ",".join(
        f"{limit.name}={quantities.as_written(limit.resource, amount)}" for limit, amount in amounts
    )
