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
    for rule in job.spec.pod_failure_policy.rules:
        about = (each.type for each in rule.on_pod_conditions or () if each.status == "True")
        if "DisruptionTarget" in about:
            if rule.action != "Count":
                return rule.action != "Ignore"
            break
    return job.status.failed >= job.spec.backoff_limit or job.spec.backoff_limit_per_index == 0
