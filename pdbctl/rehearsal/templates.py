"""All that a trial needs to know of each pod and PDB. It is worked out once, for all trials."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from pdbctl.check.applying import NotCheckedError
from pdbctl.check.codes import Code
from pdbctl.check.facts import Facts
from pdbctl.check.findings import Finding
from pdbctl.check.holds import holds
from pdbctl.creation.objects import Admission
from pdbctl.creation.quotas import Ledger, Quota
from pdbctl.creation.webhooks import PodWebhook
from pdbctl.drain.groups import PodGroup
from pdbctl.drain.snapshot import Snapshot
from pdbctl.model.no_replacement import Refusal
from pdbctl.placement.objects import Layout, PlacedPod
from pdbctl.placement.profiles import Profile, Profiles
from pdbctl.rehearsal import budgets, traits
from pdbctl.rehearsal.budgets import BudgetTerms
from pdbctl.rehearsal.standing import StandingRefusals, ordinal_of
from pdbctl.rehearsal.surges import SurgeFinder, Surging, as_made_anew

# The others, such as a StatefulSet, make a replacement only once the old pod has gone.
_REPLACE_AT_ONCE = ("Deployment", "ReplicaSet", "ReplicationController", "Rollout", "Job")


class ControllerKey(NamedTuple):
    """Names what makes a pod again, such as a Deployment or an operator's resource."""

    namespace: str
    name: str  # as Kind/name


Counted = ControllerKey | BudgetTerms | PodWebhook  # whatever goes by a count of ready pods


@dataclass(eq=False, slots=True)
class Template:
    """What a pod of today shares with each of its replacements."""

    pod: PlacedPod
    profile: Profile
    group: PodGroup
    controller: ControllerKey | None
    budgets: tuple[BudgetTerms, ...]
    counted_by: tuple[Counted, ...]
    start_up: float | None  # None if no pod of its controller shows it
    surge: Surging | None
    is_starting: bool  # it is not ready, but too young to be called broken
    health_is_unknown: bool  # it is not ready, and a new pod of it may or may not turn ready
    is_expendable: bool  # a placeholder, which nobody misses
    is_an_agent: bool  # it goes with its node, and the next node gets its own
    # The rest decides whether its replacement is made.
    refusal: Refusal | None  # by admission, whatever happens in the trial
    quotas: tuple[Quota, ...]
    webhooks: tuple[PodWebhook, ...]
    ordinal: int | None  # only in a StatefulSet that makes its pods in order
    waived_codes: frozenset[str]  # by pdbctl/ignore on its workload or its PDBs, in lower case

    @property
    def is_replaced_at_once(self) -> bool:
        return self.group.kind in _REPLACE_AT_ONCE

    def turns_ready(self, *, is_lucky: bool) -> bool:
        """Whether a new pod from this template turns ready, once it has a node."""
        says_nothing_of_health = self.pod.deleting or not self.pod.node
        if self.pod.ready or says_nothing_of_health:
            return True
        return is_lucky if self.health_is_unknown else self.is_starting

    @property
    def sets_node_name(self) -> bool:
        return bool(self.group.workload and self.group.workload.sets_node_name)

    @property
    def has_a_doubt(self) -> bool:
        if self.refusal and not self.refusal.is_certain:
            return True
        if self.budgets and self.profile.placement.unmodelled:
            return True
        return any(webhook.has_match_conditions for webhook in self.webhooks)


class Templates:
    """The template of every pod in the cluster, with the blocks and the quotas of today."""

    def __init__(self, snapshot: Snapshot, layout: Layout, admission: Admission) -> None:
        self.snapshot = snapshot
        self.layout = layout
        self.profiles = Profiles(layout)
        self._admission = admission
        self.facts: dict[str, Facts] = {}
        # Why PDBs refuse pods today, by the namespace and the names of those PDBs.
        self.blocks: dict[tuple[str, tuple[str, ...]], Finding] = {}
        self.released: list[Finding] = []  # the blocks that are taken to end by themselves
        self.ledgers: dict[Quota, Ledger] = {}  # as the upgrade begins
        self.not_checked: list[str] = []
        self.all: list[Template] = []
        for namespace in sorted(snapshot.stores):
            self._add_namespace(namespace)
        self.all.sort(key=lambda template: template.pod.key)

    def _add_namespace(self, namespace: str) -> None:
        held = holds(self.snapshot, namespace, None)
        facts = held.facts
        self.facts[namespace] = facts
        self.not_checked += self.snapshot.unreadable(namespace)
        try:
            blocks = {block.pdbs: block for block in held.by_budgets}
        except NotCheckedError as error:
            self.not_checked.append(f"namespace {namespace}: {error}")
            return
        for block in blocks.values():
            if budgets.ends_by_itself(facts, block):
                self.released.append(block)
            if block.code is not Code.STALE_STATUS:
                self.blocks[namespace, block.pdbs] = block
        terms = {
            name: budgets.terms_of(facts, name, blocks.get((name,))) for name in facts.selected
        }
        surges = SurgeFinder(facts, self.profiles)
        for groups in facts.groups.by_controller.values():
            self.all += self._of_one_controller(facts, groups, terms, surges)
        self._open_ledgers(facts)

    def _open_ledgers(self, facts: Facts) -> None:
        """Counts each quota's use, without the terminating pods, which go before the upgrade."""
        for quota in self._admission.quotas_in(facts.namespace):
            if quota.is_unreadable:
                name = f"{quota.namespace}/{quota.name}"
                self.not_checked.append(f"resourcequota {name}: it could not be decoded")
            pods = (pod for group in facts.groups for pod in _placed(group) if not pod.deleting)
            self.ledgers[quota] = Ledger(quota, pods)

    def _of_one_controller(
        self,
        facts: Facts,
        groups: list[PodGroup],
        terms: dict[str, BudgetTerms],
        surges: SurgeFinder,
    ) -> Iterator[Template]:
        siblings = [pod for group in groups for pod in _placed(group)]
        start_ups = traits.believable_start_ups(siblings)
        slowest = max(start_ups.values(), default=None)
        now = self.snapshot.now
        is_surging = any(
            pod.is_detached and pod.detachment and pod.detachment.ends_at > now for pod in siblings
        )
        labels = self.layout.labels_of(facts.namespace)
        all_quotas = self._admission.quotas_in(facts.namespace)
        all_webhooks = self._admission.webhooks
        standing_refusals = StandingRefusals(self._admission, siblings, now)
        for group in groups:
            controller = None
            if group.controller:
                controller = ControllerKey(facts.namespace, group.controller)
            controllers = [controller] if controller else []
            own_budgets = tuple(terms[name] for name in group.budgets)
            waived_codes = _waived_codes(group, own_budgets)
            shares_a_pdb = any(
                sum(other.active for other in facts.selected[name].groups) > 1
                for name in group.budgets
            )
            for pod in _placed(group):
                surge = surges.of(group, pod)
                ordinal = ordinal_of(group, pod)
                is_starting = traits.is_starting(pod, slowest or 0, now, is_awaited=is_surging)
                if is_starting and ordinal is not None:
                    is_starting = not traits.has_let_a_later_pod_start(pod, siblings)
                if is_starting:
                    is_untried = traits.is_of_an_untried_revision(pod, siblings)
                    is_overdue = not is_surging and traits.is_overdue(pod, slowest, now)
                    health_is_unknown = is_untried or is_overdue
                else:
                    health_is_unknown = traits.may_be_cured_by_a_restart(pod, siblings)
                quotas = tuple(quota for quota in all_quotas if quota.covers(pod.usage))
                served = (webhook for webhook in all_webhooks if webhook.is_served_by(pod))
                asked = (webhook for webhook in all_webhooks if webhook.is_asked_about(pod, labels))
                as_replaced = as_made_anew(pod) if surge and pod.is_detached else pod
                yield Template(
                    pod=pod,
                    profile=self.profiles.of(as_replaced),
                    group=group,
                    controller=controller,
                    budgets=own_budgets,
                    counted_by=(*controllers, *own_budgets, *served),
                    start_up=start_ups.get(pod.name, slowest),
                    surge=surge,
                    is_starting=is_starting,
                    health_is_unknown=health_is_unknown and not pod.ready,
                    is_expendable=facts.is_expendable(group),
                    is_an_agent=traits.is_a_nodes_agent(group, pod, shares_a_pdb=shares_a_pdb),
                    refusal=standing_refusals.of(group, pod, quotas),
                    quotas=quotas,
                    webhooks=tuple(asked),
                    ordinal=ordinal,
                    waived_codes=waived_codes,
                )


def _placed(group: PodGroup) -> Iterator[PlacedPod]:
    return (pod for pod in group.pods if isinstance(pod, PlacedPod))


def _waived_codes(group: PodGroup, own_budgets: tuple[BudgetTerms, ...]) -> frozenset[str]:
    codes = {code for terms in own_budgets for code in terms.budget.waived_codes}
    if group.workload:
        codes.update(group.workload.waived_codes)
    return frozenset(codes)
