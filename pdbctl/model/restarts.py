"""What release 0.2.0 left on a Deployment, and all that follows from it.

That release surged by restarting the Deployment. Nothing writes its two annotations any more, but a
surge that it began is still held to its deadline, and `cleanup` removes its record.

Only this module knows the keys. The decoder puts the record on the `Workload`, where `surge.answer`
and `cleanup` look at it.
"""

from collections.abc import Mapping

from msgspec import Struct

from pdbctl.model.values import parse_time

_RECORD = "pdbctl/surge-state"  # on the Deployment; a `Restart` as JSON
_STAMP = "pdbctl/restarted-at"  # on its pod template, which is what restarted it
_MAY_GO_AFTER_THE_DEADLINE_FOR = 3600


class Restart(Struct, frozen=True, gc=False, rename="camel"):
    """The record of one such surge.

    Its methods take the Deployment's `rolled_out`: no pod of an earlier template is left.
    """

    pod_uid: str
    pod: str
    deadline: str  # once it has failed, the end of the hour in which the pod may go
    failed: bool = False

    @property
    def ends_at(self) -> float:
        return parse_time(self.deadline) or 0

    def is_under_way(self, now: float, *, rolled_out: bool) -> bool:
        return not (self.failed or rolled_out) and now < self.ends_at

    def lets_go(self, pod_uid: str, now: float, *, rolled_out: bool) -> bool:
        """Whether that pod has had its surge, so that it is not to be held again."""
        if pod_uid != self.pod_uid:
            return False
        if self.failed:
            return now < self.ends_at
        return not rolled_out and now < self.ends_at + _MAY_GO_AFTER_THE_DEADLINE_FOR


def text_in(annotations: Mapping[str, str]) -> str:
    """The record's JSON among a Deployment's annotations, or an empty text."""
    return annotations.get(_RECORD, "")


def patch_that_removes_the_record() -> dict[str, object]:
    return {"metadata": {"annotations": {_RECORD: None}}}


def is_the_record(key: str) -> bool:
    """Whether this annotation is the record, and so no mistake of a user's."""
    return key == _RECORD


def is_the_stamp(key: str) -> bool:
    """Whether this annotation is the pod template's stamp, and so no mistake of a user's."""
    return key == _STAMP
