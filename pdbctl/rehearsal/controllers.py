"""The workloads' controllers in a trial: which pods they can make, and which have to wait.

A refused pod is filed under the one thing that it awaits, and is tried again only when that
changes. No controller watches a quota, so in some trials that try comes after a back-off.
"""

import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping

from pdbctl.check.codes import Code
from pdbctl.creation import refusals
from pdbctl.creation.quotas import Quota
from pdbctl.model.no_replacement import Refusal
from pdbctl.rehearsal.replicas import Action, Awaited, Replica, WhyUnmade
from pdbctl.rehearsal.templates import ControllerKey, Counted, Template, Templates
from pdbctl.rehearsal.upgrade import Luck, Upgrade

_UNMODELLED = (
    "Drain one of its nodes by hand, to see that it finds another. Then waive NotModelled."
)


class Controllers:
    """Makes the pods of one trial, or holds them back while something refuses them.

    `ready` is the simulation's count of ready pods, and `on_made` gets each pod that is made.
    `after_a_back_off` applies an action to a pod at its controller's next try.
    """

    def __init__(
        self,
        templates: Templates,
        upgrade: Upgrade,
        luck: Luck,
        dice: random.Random,
        ready: Mapping[Counted, int],
        on_made: Action,
        after_a_back_off: Callable[[Action, Replica], None],
    ) -> None:
        self._upgrade = upgrade
        self._luck = luck
        self._dice = dice
        self._ready = ready
        self._on_made = on_made
        self._after_a_back_off = after_a_back_off
        self._ledgers = {quota: ledger.copy() for quota, ledger in templates.ledgers.items()}
        self._ledgers_today = templates.ledgers
        self._awaiting = defaultdict[Awaited, dict[Replica, None]](dict)
        self._backing_off: set[Replica] = set()
        # For each ordered StatefulSet, this has the names of its unready pods by ordinal.
        self._unready = defaultdict[ControllerKey | None, dict[int, str]](dict)
        self.detached = defaultdict[ControllerKey | None, dict[Replica, None]](dict)
        self.unmade = defaultdict[Counted, dict[Replica, None]](dict)
        self.waived: set[tuple[ControllerKey | None, Code]] = set()

    def make(self, pod: Replica) -> None:
        """Makes the pod now, or as soon as nothing refuses it."""
        template = pod.template
        was_refused = pod.refused is not None
        pod.refused = self.why_not(template)
        if pod.refused:
            self._awaiting[pod.refused.awaits][pod] = None
            for counted in template.counted_by:
                self.unmade[counted][pod] = None
            return
        if was_refused:
            for counted in template.counted_by:
                del self.unmade[counted][pod]
        for quota in template.quotas:
            self._ledgers[quota].charge(template.pod.usage)
        self._on_made(pod)

    def why_not(self, template: Template) -> WhyUnmade | None:
        """The first refusal of a new pod that counts in this trial and is not waived."""
        for refused in self._causes(template):
            if not (refused.refusal.is_certain or self._luck.doubts_turn_out_badly):
                continue
            if not self._upgrade.waives(refused.code, template):
                return refused
            self.waived.add((template.controller, refused.code))
        return None

    def pod_has_gone(self, template: Template) -> None:
        """Refunds the pod's quotas, which count it for as long as it is terminating."""
        for quota in template.quotas:
            self._ledgers[quota].refund(template.pod.usage)
        for quota in template.quotas:
            for pod in self._those_that_await(quota):
                # The going of its own pod wakes a controller at once.
                is_woken = pod.template.controller == template.controller
                if is_woken or not self._luck.controllers_back_off:
                    self._try_again(pod)
                elif pod not in self._backing_off:
                    self._backing_off.add(pod)
                    self._after_a_back_off(self._try_again, pod)

    def pod_is_unready(self, template: Template) -> None:
        if template.ordinal is not None:
            self._unready[template.controller][template.ordinal] = template.pod.name

    def pod_is_ready(self, template: Template) -> None:
        if template.ordinal is not None:
            self._unready[template.controller].pop(template.ordinal, None)
        for counted in template.counted_by:
            for pod in self._those_that_await(counted):
                self._try_again(pod)

    def a_quota_refuses(self, controller: ControllerKey | None) -> bool:
        unmade = self.unmade.get(controller, ()) if controller else ()
        return any(pod.refused and isinstance(pod.refused.awaits, Quota) for pod in unmade)

    def all_unmade(self) -> list[Replica]:
        return [pod for pods in self._awaiting.values() for pod in pods]

    def _those_that_await(self, changed: Awaited) -> list[Replica]:
        """They come in any order, since each controller tries again by itself."""
        pods = list(self._awaiting.get(changed, ()))
        self._dice.shuffle(pods)
        return pods

    def _try_again(self, pod: Replica) -> None:
        self._backing_off.discard(pod)
        if pod.refused:  # It may have been made during its back-off.
            del self._awaiting[pod.refused.awaits][pod]
            self.make(pod)

    def _causes(self, template: Template) -> Iterator[WhyUnmade]:
        """Every refusal of a new pod, in the order in which the pod would meet them."""
        if template.ordinal is not None:
            unready = self._unready[template.controller]
            lowest = min(unready, default=template.ordinal)
            if lowest < template.ordinal:
                yield WhyUnmade(refusals.by_order(unready[lowest]), awaits=template.controller)
        if template.refusal:
            yield WhyUnmade(template.refusal)
        for webhook in template.webhooks:
            if not self._ready[webhook]:
                yield WhyUnmade(refusals.by_a_webhook(webhook), awaits=webhook)
        for quota in template.quotas:
            ledger = self._ledgers[quota]
            if words := ledger.words_against(template.pod.usage):
                needed = ledger.limits_to_admit(template.pod.usage, self._ledgers_today[quota])
                for_a_surge = bool(self.detached.get(template.controller))
                refusal = refusals.by_a_full_quota(quota, words, needed, for_a_surge=for_a_surge)
                yield WhyUnmade(refusal, awaits=quota)
        unmodelled = template.profile.placement.unmodelled
        if unmodelled and template.budgets:
            why = f"The model leaves out {' and '.join(unmodelled)}."
            yield WhyUnmade(Refusal(why, _UNMODELLED, is_certain=False), code=Code.NOT_MODELLED)
