"""Rules for a pod that holds up a drain, or may, with no PDB to blame. It may have finished.

Each is about one pod that the drain of a named node would evict. No fix here has a command that
removes a finalizer or forces a delete, since those can lose data or start a second copy.
"""

from pdbctl.check.codes import Code
from pdbctl.check.facts import Facts
from pdbctl.check.findings import Finding
from pdbctl.check.rules import karpenter
from pdbctl.model import phrases
from pdbctl.model.objects import Pod
from pdbctl.model.values import format_duration, format_time

_JOB_TRACKING = "batch.kubernetes.io/job-tracking"  # the Job controller removes it promptly
TIME_TO_CLEAN_UP = 10  # a kubelet takes a moment to report a pod that it has had to kill
_FORCING = "Forcing the delete may start a second copy while the first still runs, or lose data."


def why_it_stays(facts: Facts, pod: Pod) -> Finding | None:
    """The first block that applies, so that a pod is named by one of them only."""
    rules = (
        _node_not_ready,
        karpenter.held_by_its_annotation,
        _webhook_down,
        _stuck_terminating,
        _still_stopping,
    )
    for rule in rules:
        if finding := rule(facts, pod):
            return finding
    return None


def _node_not_ready(facts: Facts, pod: Pod) -> Finding | None:
    # The API server deletes a finished pod without waiting for the kubelet.
    if not (facts.drained_node and facts.drained_node.kubelet_is_silent) or pod.is_finished:
        return None
    message = (
        f"The kubelet of {facts.node} is silent (Ready is Unknown), so pod/{pod.name} cannot go."
    )
    fix = phrases.either(
        f"Bring node/{facts.node} back.",
        "Make sure that the machine is off, and only then give the node the taint "
        f"node.kubernetes.io/out-of-service:NoExecute. {_FORCING}",
    )
    return Finding(Code.NODE_NOT_READY, message, fix, (("describe", f"node/{facts.node}"),))


def _webhook_down(facts: Facts, pod: Pod) -> Finding | None:
    if pod.deleting:
        return None
    asked = facts.snapshot.webhooks.get(pod.namespace, ())
    # pdbctl can't evaluate matchConditions, so a webhook that has some may never be asked.
    always_asked = (webhook for webhook in asked if not webhook.has_match_conditions)
    down = next((webhook for webhook in always_asked if webhook.is_down), None)
    if down is None:
        return None
    service = "/".join(down.service or ())
    message = (
        f"The webhook {down.name} must approve the eviction of pod/{pod.name}, "
        f"but its Service {service} has no ready endpoint."
    )
    fix = phrases.either(
        f"Get a pod of the Service {service} ready.",
        f"If its product was uninstalled, delete {down.configuration}.",
    )
    return Finding(Code.WEBHOOK_DOWN, message, fix, (("describe", down.configuration),))


def _stuck_terminating(facts: Facts, pod: Pod) -> Finding | None:
    ended = pod.grace_ends_at
    slack = 0 if _finalizers(pod) else TIME_TO_CLEAN_UP
    if ended is None or facts.snapshot.now < ended + slack:
        return None
    cause = "it has no finalizer, so its kubelet has yet to stop it"
    fix = f"See its Events and the kubelet's log, for a volume that won't unmount. {_FORCING}"
    if pod.finalizers:
        cause = f"it waits for the finalizer {', '.join(pod.finalizers)}"
        fix = (
            "Repair the controller that is to remove the finalizer. Removing it by hand skips "
            "that controller's clean-up, and may lose data."
        )
    message = f"pod/{pod.name} is still there after its grace period: {cause}."
    return Finding(Code.STUCK_TERMINATING, message, fix, (("describe", f"pod/{pod.name}"),))


def _still_stopping(facts: Facts, pod: Pod) -> Finding | None:
    if (ends := pod.grace_ends_at) is None:
        return None
    left = ends - facts.snapshot.now
    elapsed = pod.grace_seconds - left
    if max(left, elapsed) <= facts.view.config.drain_patience:
        return None
    grace = format_duration(pod.grace_seconds)
    message = (
        f"pod/{pod.name} is stopping, and its grace period of {grace} ends at {format_time(ends)}."
    )
    fix = (
        "Wait, or see in its log what it is finishing. Deleting it with a shorter grace period "
        "kills it in the middle of that, and may lose data."
    )
    return Finding(Code.STILL_STOPPING, message, fix, (("describe", f"pod/{pod.name}"),))


def has_finalizer(facts: Facts, pod: Pod) -> Finding | None:
    names = ", ".join(_finalizers(pod))
    if not names or _stuck_terminating(facts, pod):
        return None
    fix = f"Check that the controller which removes {names} runs, since these pods wait for it."
    return Finding(Code.HAS_FINALIZER, f"pod/{pod.name} has the finalizer {names}.", fix)


def eviction_webhook(facts: Facts, pod: Pod) -> Finding | None:
    asked = facts.snapshot.webhooks.get(pod.namespace, ())
    if pod.deleting or not asked or _webhook_down(facts, pod):
        return None
    names = ", ".join(dict.fromkeys(webhook.name for webhook in asked))
    verb = "may be" if all(webhook.has_match_conditions for webhook in asked) else "is"
    message = f"The webhook {names} {verb} asked about the eviction of pod/{pod.name}."
    fix = f"If the drain stalls, look in the drainer's output for a refusal by the webhook {names}."
    return Finding(Code.EVICTION_WEBHOOK, message, fix)


def not_evicted(pods: list[Pod], hints: list[Finding]) -> Finding:
    """The finding for pods that stay while the drain watch sees others go. `hints` are notices."""
    first = pods[0].name
    sentences = [f"Other pods were evicted from the node, and nothing known holds pod/{first}."]
    sentences += [hint.message for hint in hints if hint.pods == (first,)]
    message = " ".join(sentences)
    fix = "Read the drainer's output: it may skip these pods, have been refused, or have stopped."
    return Finding(Code.NOT_EVICTED, message, fix, pods=tuple(sorted(pod.name for pod in pods)))


def _finalizers(pod: Pod) -> list[str]:
    return [name for name in pod.finalizers if name != _JOB_TRACKING]


RULES = (why_it_stays, has_finalizer, eviction_webhook)
