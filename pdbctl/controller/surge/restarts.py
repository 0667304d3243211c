"""How often a Deployment may be restarted, since any pod could call the webhook."""

from typing import NamedTuple

from pdbctl.model.objects import WorkloadKey

_AT_ONCE, _PERIOD = 3, 60.0


class _Spent(NamedTuple):
    latest: str  # the annotation's value, so that one restart is counted once
    paid_off_at: float


class RestartLimit:
    """Three at once, then one a minute. Restarts that other replicas made count too."""

    def __init__(self) -> None:
        self._spent: dict[WorkloadKey, _Spent] = {}

    def allows(self, key: WorkloadKey, now: float) -> bool:
        spent = self._spent.get(key)
        return spent is None or spent.paid_off_at - now <= (_AT_ONCE - 1) * _PERIOD

    def count(self, key: WorkloadKey, restarted_at: str, now: float) -> None:
        self._spent = {each: it for each, it in self._spent.items() if it.paid_off_at > now}
        latest, paid_off_at = self._spent.get(key, ("", now))
        if latest != restarted_at:
            self._spent[key] = _Spent(restarted_at, paid_off_at + _PERIOD)
