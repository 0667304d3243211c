"""Recent restarts: this replica's, and the others' as the Deployments showed them."""

from typing import NamedTuple

from msgspec.structs import replace

from pdbctl.model.objects import WorkloadKey
from pdbctl.model.surge import Record
from pdbctl.surge.restart import ALLOWED_AFTER_FAILURE, deadline_of

_AT_ONCE, _PERIOD = 3, 60.0


class _History(NamedTuple):
    latest: Record
    refilled_at: float  # when it may be restarted three times at once again


class RestartLimit:
    def __init__(self) -> None:
        self._of: dict[WorkloadKey, _History] = {}

    def permit(self, key: WorkloadKey, record: Record, now: float) -> Record | None:
        """The record to write, or None to let the pod go.

        Any pod could call the webhook, so it is three restarts at once, then one a minute. And a
        pod keeps its first deadline, even if something wipes the record from the Deployment.
        """
        if (history := self._of.get(key)) is None:
            return record
        first = deadline_of(history.latest)
        if history.latest.pod_uid == record.pod_uid and now < first + ALLOWED_AFTER_FAILURE:
            record = replace(record, deadline=min(record.deadline, history.latest.deadline))
        is_too_often = history.refilled_at - now > (_AT_ONCE - 1) * _PERIOD
        is_refused = deadline_of(record) <= now or (record.restarted_at and is_too_often)
        return None if is_refused else record

    def count(self, key: WorkloadKey, record: Record, now: float) -> None:
        """The same restart may be given any number of times."""
        history = self._of.get(key)
        if record.restarted_at is None or (history and history.latest == record):
            return
        for each, (latest, _) in list(self._of.items()):
            if deadline_of(latest) + ALLOWED_AFTER_FAILURE < now:
                del self._of[each]
        self._of[key] = _History(record, max(history.refilled_at if history else 0, now) + _PERIOD)
