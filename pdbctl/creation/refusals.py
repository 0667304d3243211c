"""The words for each cause of a `Refusal`, and what an answer of the API server's means."""

import re

from msgspec.structs import replace

from pdbctl.creation.quotas import Quota
from pdbctl.creation.webhooks import PodWebhook
from pdbctl.model import phrases
from pdbctl.model.no_replacement import Refusal

_LONGEST_QUOTE = 600
# The pod's name is random, and would make each report differ from the last.
_NAME_OF_THE_POD = re.compile(r'^(Error creating: )?(pods|Pod) "[^"]*" is (forbidden|invalid): ')
_BY_A_POLICY = re.compile("admission webhook|AdmissionPolicy")
# These come from Kubernetes' own plugins, which answer the same whoever asks. Each has its remedy.
_CERTAIN = {
    re.compile("violates PodSecurity"): (
        "Change its template to meet the namespace's Pod Security level."
    ),
    re.compile(r"no PriorityClass with name|RuntimeClass \S+ not found"): (
        "Create that class again, or take it out of its template."
    ),
    re.compile(r"usage per|limit to request ratio|must be less than or equal to \S+ limit"): (
        "Change its requests and limits to suit the namespace's LimitRange."
    ),
    re.compile(r"failed quota: \S+ must specify"): (
        "Give each of its containers the requests and limits that the quota asks for."
    ),
}
_OTHERWISE = "Change its template, or the policy that refuses its pod."
_AS_THE_USER = (
    "It was asked as you, and a policy that looks at the user may let a controller through."
)
_IN_A_ROLLOUT = "It is in mid-rollout, and its old pods are made from an earlier template."


def by_a_dry_run(message: str, *, rolled_out: bool) -> Refusal:
    refusal = _by_the_server(
        "The API server refuses a trial of its pod", message, rolled_out=rolled_out
    )
    if _remedy_if_certain(message):
        return refusal
    return replace(refusal, why=f"{refusal.why} {_AS_THE_USER}")


def by_an_earlier_try(message: str, *, rolled_out: bool) -> Refusal:
    """The refusal that a Deployment's condition ReplicaFailure shows in its `message`."""
    return _by_the_server("The API server has refused a new pod", message, rolled_out=rolled_out)


def _by_the_server(lead: str, message: str, *, rolled_out: bool) -> Refusal:
    words = _NAME_OF_THE_POD.sub("", message)[:_LONGEST_QUOTE]
    why = f'{lead}: "{words}".'
    remedy = _remedy_if_certain(message)
    if not rolled_out:
        return Refusal(f"{why} {_IN_A_ROLLOUT}", remedy or _OTHERWISE, is_certain=False)
    return Refusal(why, remedy or _OTHERWISE, is_certain=remedy is not None)


def _remedy_if_certain(message: str) -> str | None:
    if _BY_A_POLICY.search(message):  # its author may have used any words
        return None
    return next((remedy for words, remedy in _CERTAIN.items() if words.search(message)), None)


def by_a_full_quota(quota: Quota, words: str, needed: str, *, for_a_surge: bool) -> Refusal:
    step = f"Raise the ResourceQuota {quota.name} to {needed}"
    if for_a_surge:
        return Refusal(
            f'A quota has no room for it while surge keeps the old pod: "{words}".',
            f"{step}, which leaves room for one more of any of its pods.",
        )
    return Refusal(
        f'A quota has no room for it: "{words}".',
        f"{step}, which leaves room for one more of any of its pods while the old one stops.",
    )


def by_a_strict_quota(quota: Quota, unstated: list[str]) -> Refusal:
    """A doubtful refusal, since a LimitRange might fill in what the pod does not state."""
    return Refusal(
        f"The ResourceQuota {quota.name} needs each container to state {', '.join(unstated)}.",
        "Give each of its containers the requests and limits that the quota asks for.",
        is_certain=False,
    )


def by_order(lower_pod: str) -> Refusal:
    return Refusal(
        f"Under OrderedReady a StatefulSet makes no pod until pod/{lower_pod} is ready.",
        f"Get pod/{lower_pod} ready before the drain.",
    )


def by_a_broken_revision(broken_pod: str) -> Refusal:
    return Refusal(
        f"Its StatefulSet may make it as it made pod/{broken_pod}, at a revision that never "
        "turned ready.",
        "Finish the StatefulSet's rollout, or undo it, before the drain.",
        is_certain=False,
    )


def by_a_webhook(webhook: PodWebhook) -> Refusal:
    service = "/".join(webhook.service)
    verb = "may have to" if webhook.has_match_conditions else "must"
    why = (
        f"The webhook {webhook.name} {verb} approve each new pod, and fails closed. "
        f"Its Service {service} would have no ready pod."
    )
    remedy = phrases.either(
        f"Keep a pod of the Service {service} ready, with two replicas under a PDB or with surge.",
        f"Leave the webhook's own pods out of {webhook.configuration}.",
    )
    return Refusal(why, remedy, is_certain=not webhook.has_match_conditions)
