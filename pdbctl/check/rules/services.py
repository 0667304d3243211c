"""The rule for a Service that would lose a pod when surge detaches it."""

from pdbctl.check.codes import Code
from pdbctl.check.facts import Facts
from pdbctl.check.findings import Finding
from pdbctl.model import phrases
from pdbctl.model.objects import Pod, Service, Workload
from pdbctl.model.selectors import Labels
from pdbctl.model.surge import TEMPLATE_HASH

_FIX = f"Take {TEMPLATE_HASH} out of the Service's selector."


def selected_by_hash(facts: Facts, controller: str) -> Finding | None:
    services = facts.snapshot.services_by_hash.get(facts.namespace)
    deployment = facts.workloads.get(controller)
    if not services or deployment is None:
        return None
    if not (deployment.supports_surge and facts.would_surge(deployment)):
        return None
    pods = [pod for pod in facts.pods_of(controller) if pod.is_active]
    if (pods or facts.node) and not facts.snapshot.is_simulated:
        labels = [_before_a_detach(pod) for pod in pods if facts.node in (None, pod.node)]
        selecting = [service for service in services if any(map(service.selector.matches, labels))]
        verb = "selects"
    else:  # a template does not show its hash
        selecting = [service for service in services if _may_select(service, deployment)]
        verb = "may select"
    if not selecting:
        return None
    names = phrases.named("service", sorted(service.name for service in selecting))
    message = (
        f"{names} {verb} the pods of {controller} by {TEMPLATE_HASH}, which surge changes. "
        "So the old pod gets no traffic from it while its replacement starts."
    )
    return Finding(Code.SELECTED_BY_HASH, message, _FIX, workloads=(controller,))


def _before_a_detach(pod: Pod) -> Labels:
    if pod.is_detached and pod.detachment:
        return {**pod.labels, TEMPLATE_HASH: pod.detachment.hash}
    return pod.labels


def _may_select(service: Service, deployment: Workload) -> bool:
    """Whether it has other labels than the hash, and all of them are in the template."""
    terms = [term for term in service.selector.requirements if term.key != TEMPLATE_HASH]
    return bool(terms) and all(term.matches(deployment.pod_labels) for term in terms)


RULES = (selected_by_hash,)
