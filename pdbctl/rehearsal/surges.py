"""What surge would do about a pod during a trial. The answers are `drain.outcome`'s."""

from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from pdbctl.check.facts import Facts
from pdbctl.drain.groups import PodGroup
from pdbctl.drain.outcome import surge_answer
from pdbctl.drain.snapshot import Snapshot
from pdbctl.model.objects import Workload
from pdbctl.model.pods import UNKNOWN
from pdbctl.model.surge import TEMPLATE_HASH
from pdbctl.placement.drained_node import as_detached
from pdbctl.placement.objects import PlacedPod
from pdbctl.placement.profiles import Profile, Profiles
from pdbctl.policy.annotations import Policy
from pdbctl.surge import states
from pdbctl.surge.answer import Hold, Start, is_marked


class Situation(NamedTuple):
    """The inputs of surge's decision that change during a trial."""

    is_blocked: bool  # its PDBs would refuse its eviction
    ready: int  # the number of its Deployment's ready pods
    another_is_detached: bool


@dataclass(eq=False)
class SurgeTerms:
    """Surge's answers for one pod, each worked out once.

    Replicas that no earlier surge has marked get the same answers, so they share one of these.
    """

    snapshot: Snapshot
    pod: PlacedPod
    deployment: Workload
    policy: Policy
    drain_patience: float
    detached: Profile
    may_be_deleted: bool  # its PDBs would never let it go, so pdbctl does not evict it
    _answers: dict[Situation, bool] = field(default_factory=dict)

    def starts(self, situation: Situation) -> bool:
        """Whether surge would move a ready pod that is not detached."""
        if situation not in self._answers:
            pod = replace(self.pod, ready=True, deleting=False, phase="Running")
            siblings = [replace(pod, count=situation.ready)]
            if situation.another_is_detached:
                siblings.append(as_detached(pod))
            snapshot = self._once_it_has_waited() if situation.is_blocked else self.snapshot
            answer = surge_answer(pod, snapshot, is_blocked=situation.is_blocked, siblings=siblings)
            self._answers[situation] = isinstance(answer, Start | Hold)
        return self._answers[situation]

    def _once_it_has_waited(self) -> Snapshot:
        """The snapshot at the time when surge retries a failure, for a drain that keeps asking."""
        record = self.pod.detachment
        if record is None or not record.failed:
            return self.snapshot
        next_try = record.ends_at + self.drain_patience
        return replace(self.snapshot, now=max(self.snapshot.now, next_try))

    def seconds_of_hold_left(self) -> float:
        """How long a pod that is detached today is still held. It may get one more timeout."""
        answer = surge_answer(self.pod, self.snapshot, is_blocked=False)
        if isinstance(answer, Hold) and self.pod.detachment:
            return self.pod.detachment.ends_at - self.snapshot.now
        return self.policy.surge_timeout.value if isinstance(answer, Start) else 0


class Surging(NamedTuple):
    # For the pod as it is, with any record of a surge that failed or is under way.
    today: SurgeTerms
    afresh: SurgeTerms  # for its replacements


class SurgeFinder:
    def __init__(self, facts: Facts, profiles: Profiles) -> None:
        self._facts = facts
        self._profiles = profiles
        self._has_a_part: dict[PodGroup, bool] = {}
        self._shared: dict[tuple[PodGroup, Profile], SurgeTerms] = {}

    def of(self, group: PodGroup, pod: PlacedPod) -> Surging | None:
        """The pod's terms, or None if surge has no part to play for its workload."""
        deployment = group.workload
        if group not in self._has_a_part:
            self._has_a_part[group] = deployment is not None and self._plays_a_part(deployment)
        if deployment is None or not self._has_a_part[group]:
            return None
        fresh = as_made_anew(pod)
        key = group, self._profiles.of(fresh)
        if key not in self._shared:
            self._shared[key] = self._terms(deployment, fresh)
        afresh = self._shared[key]
        is_special = pod.is_detached or is_marked(pod, deployment)
        return Surging(self._terms(deployment, pod) if is_special else afresh, afresh)

    def _plays_a_part(self, deployment: Workload) -> bool:
        facts = self._facts
        if not (deployment.supports_surge and facts.view.config.has_webhook):
            return False
        if facts.snapshot.full_quotas is None and facts.quota_refusal(deployment):
            return False  # A quota has defeated it, and no trial can follow one that was not read.
        is_under_way = any(pod.is_detached for pod in facts.pods_of(str(deployment.key)))
        return is_under_way or facts.would_surge(deployment)

    def _terms(self, deployment: Workload, pod: PlacedPod) -> SurgeTerms:
        view = self._facts.view
        return SurgeTerms(
            snapshot=self._facts.snapshot,
            pod=pod,
            deployment=deployment,
            policy=view.policy_of(deployment),
            drain_patience=view.config.drain_patience,
            detached=self._profiles.of(as_detached(pod)),
            may_be_deleted=states.may_be_deleted(view, states.Surge(pod, deployment, ())),
        )


def as_made_anew(pod: PlacedPod) -> PlacedPod:
    """The pod as its replacement would be, with none of surge's marks."""
    labels = pod.labels
    if pod.is_detached:
        former_hash = pod.detachment.hash if pod.detachment else UNKNOWN
        labels = {**labels, TEMPLATE_HASH: former_hash}
    return replace(pod, uid="", labels=labels, detachment=None)
