"""The refusals that stand whatever happens in a trial, as objects or the API server show."""

from functools import cached_property

from msgspec.structs import replace

from pdbctl.creation import refusals
from pdbctl.creation.objects import Admission
from pdbctl.creation.quotas import Quota
from pdbctl.drain.groups import PodGroup
from pdbctl.model.no_replacement import Refusal
from pdbctl.model.objects import Kind, Workload
from pdbctl.model.values import whole_number
from pdbctl.placement.objects import PlacedPod
from pdbctl.rehearsal import traits
from pdbctl.surge import quota


def ordinal_of(group: PodGroup, pod: PlacedPod) -> int | None:
    """The pod's ordinal, or None unless its StatefulSet makes its pods in order."""
    if not (group.workload and group.workload.is_ordered):
        return None
    _, _, digits = pod.name.rpartition("-")
    return whole_number(digits)


class StandingRefusals:
    """Finds what would refuse new pods of one controller, whose pods are the `siblings`."""

    def __init__(self, admission: Admission, siblings: list[PlacedPod], now: float) -> None:
        self._admission = admission
        self._siblings = siblings
        self._now = now

    def of(self, group: PodGroup, pod: PlacedPod, quotas: tuple[Quota, ...]) -> Refusal | None:
        workload = group.workload
        refusal = self._by_admission(workload, pod, quotas)
        if refusal or workload is None or workload.key.kind is not Kind.STATEFUL_SET:
            return refusal
        ordinal = ordinal_of(group, pod)
        return self._by_an_absent_pod(workload, ordinal) or self._by_a_rollout(workload)

    def _by_admission(
        self, workload: Workload | None, pod: PlacedPod, quotas: tuple[Quota, ...]
    ) -> Refusal | None:
        """The API server's refusal, if any.

        A past refusal by a quota counts only if no quota was read, since the trials follow those.
        Any other past refusal counts only if no dry run gave a newer answer.
        """
        if workload:
            failure = workload.create_failure
            was_by_a_quota = bool(quota.words_in(failure))
            if was_by_a_quota and self._admission.quotas is None:
                return refusals.by_an_earlier_try(failure, rolled_out=workload.rolled_out)
            if workload.key in self._admission.answers:
                return self._admission.answers[workload.key]
            if failure and not was_by_a_quota:
                return refusals.by_an_earlier_try(failure, rolled_out=workload.rolled_out)
        for resource_quota in quotas:
            if unstated := resource_quota.must_be_stated(pod.usage):
                return refusals.by_a_strict_quota(resource_quota, unstated)
        return None

    def _by_an_absent_pod(self, workload: Workload, ordinal: int | None) -> Refusal | None:
        """A doubtful refusal, if an ordered StatefulSet lacks a pod with a lower ordinal.

        The trials follow only the pods that exist, and nothing shows why that pod does not.
        """
        if ordinal is None or len(self._names) >= workload.replicas:
            return None
        lower = (
            f"{workload.key.name}-{number}" for number in range(workload.first_ordinal, ordinal)
        )
        absent = next((name for name in lower if name not in self._names), None)
        return replace(refusals.by_order(absent), is_certain=False) if absent else None

    def _by_a_rollout(self, workload: Workload) -> Refusal | None:
        if workload.rolled_out or self._broken_pod is None:
            return None
        return refusals.by_a_broken_revision(self._broken_pod.name)

    @cached_property
    def _names(self) -> set[str]:
        return {pod.name for pod in self._siblings}

    @cached_property
    def _broken_pod(self) -> PlacedPod | None:
        return traits.broken_pod_of_a_new_revision(self._siblings, self._now)
