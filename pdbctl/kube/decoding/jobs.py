"""Decoding whether a Job can afford to lose a pod to a drain."""

from pdbctl.kube.decoding import wire


class _FailureRule(wire.Wire, frozen=True):
    action: str = ""
    on_pod_conditions: tuple[wire.Condition, ...] | None = None


class _FailurePolicy(wire.Wire, frozen=True):
    rules: tuple[_FailureRule, ...] = ()


class _Spec(wire.Wire, frozen=True):
    backoff_limit: int = 6
    backoff_limit_per_index: int | None = None
    pod_failure_policy: _FailurePolicy = _FailurePolicy()


class _Status(wire.Wire, frozen=True):
    failed: int = 0


class Job(wire.MetadataOnly, frozen=True):
    spec: _Spec = _Spec()
    status: _Status = _Status()


def is_on_last_try(job: Job) -> bool:
    """Whether one more evicted pod fails it. Its failure policy may say what an eviction does."""
    action = _action_on_eviction(job.spec.pod_failure_policy)
    if action != "Count":
        return action != "Ignore"
    return job.status.failed >= job.spec.backoff_limit or job.spec.backoff_limit_per_index == 0


def _action_on_eviction(policy: _FailurePolicy) -> str:
    """The action of the first rule that matches an eviction. With none, it counts as a failure."""
    for rule in policy.rules:
        for condition in rule.on_pod_conditions or ():
            if condition.type == "DisruptionTarget" and condition.status == "True":
                return rule.action
    return "Count"
