"""What a stream of live pods shows that templates can't: under whose selectors they really are.

A pod may have labels that its template lacks. A scan finds three things, for the store to record:
the workloads whose pods a user's PDB selects, the labels that pods have during a rollout, and the
foreign pods under a workload's selector. For those it works out *exclusions*: requirements that
would keep them out of the workload's PDB.
"""

from collections import defaultdict
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from typing import NamedTuple

from pdbctl.inventory.memory import ForeignPods
from pdbctl.inventory.view import NamespaceView
from pdbctl.model import limits, ownership, pods
from pdbctl.model.objects import Kind, Owner, PodMetadata, Workload, WorkloadKey
from pdbctl.model.selectors import Operator, Requirement, Selector

MOST_EXCLUDED = 20  # other controllers whose pods one workload's PDB can keep out
_MOST_EXCLUSIONS = 10  # ways to keep out one controller's pods that are remembered

_Pairs = set[tuple[str, str]]  # labels, each as its key and value


class _OtherPods(NamedTuple):
    """The pods of one other controller that a workload's selector matches."""

    workload: WorkloadKey | None  # if the controller is one that pdbctl reads
    common_labels: _Pairs


class PodScan:
    """It keeps no pod, only a summary for each workload and PDB."""

    def __init__(
        self,
        view: NamespaceView,
        about_to_cover: WorkloadKey | None = None,
        *,
        of_all_pods: bool = False,
    ) -> None:
        """`about_to_cover` names a workload whose new PDB would select every pod that is added."""
        self._view = view
        # Only a scan of the whole namespace is sure to meet each old pod of a rollout.
        rolling = view.old_pods.unseen if of_all_pods else ()
        self.labels_in_rollouts: dict[WorkloadKey, dict[str, set[str]]] = {
            key: {} for key in rolling
        }
        self._about_to_cover = {about_to_cover} if about_to_cover else set()
        # The workloads whose pods each user's PDB selects, by that PDB's name and selector.
        self.under_users: defaultdict[tuple[str, Selector | None], set[WorkloadKey]]
        self.under_users = defaultdict(set)
        # By the workload whose selector matches them, and then by their controller's name.
        self._foreign: defaultdict[WorkloadKey, dict[str, _OtherPods]] = defaultdict(dict)
        # The labels that a workload's own pods have and its template lacks.
        self._added_at_run_time: defaultdict[WorkloadKey, _Pairs] = defaultdict(set)

    def add(self, pod: PodMetadata) -> None:
        self._note_labels(pods.workload_of(pod), pod)
        # A pod that is too much work to match is skipped. Its workloads meet the same limit, and
        # so are `Unresolved` already.
        with suppress(limits.TooComplexError), self._view.limit:
            view = self._view
            for budget in view.budgets_selecting(pod.labels):
                if view.own.workload_of(budget.name) is None:
                    selected = self.under_users[budget.name, budget.spec.selector]
                    selected |= self._about_to_cover | view.workloads_of(pod)
            if not pod.deleting:
                for workload in view.workloads.selecting_pod(pod.labels):
                    self._add_under(workload, pod)
                    # A long name is cut short in its ReplicaSet's, so `workload_of` may miss it.
                    self._note_labels(workload.key, pod)

    async def read(self, live: AsyncIterator[PodMetadata]) -> "PodScan":
        async for pod in live:
            self.add(pod)
        return self

    def foreign_pods(self) -> dict[WorkloadKey, tuple[ForeignPods, ...]]:
        return {
            key: tuple(
                ForeignPods(name, theirs.workload, tuple(self._exclusions(key, theirs)))
                for name, theirs in sorted(by_controller.items())
            )
            for key, by_controller in self._foreign.items()
        }

    def overreaching(self, key: WorkloadKey) -> frozenset[Requirement]:
        """The recorded exclusions that one of the workload's own pods has come to match."""
        held = self._view.own.held_by(key)
        recorded = ownership.kept_out(held)[:MOST_EXCLUDED] if held else ()
        return frozenset(
            exclusion
            for exclusion in recorded
            for label, value in self._added_at_run_time[key]
            if not exclusion.matches({label: value})
        )

    def _note_labels(self, key: WorkloadKey | None, pod: PodMetadata) -> None:
        if key in self.labels_in_rollouts:
            for label, values in pods.label_terms(pod.labels).items():
                self.labels_in_rollouts[key].setdefault(label, set()).update(values)

    def _add_under(self, workload: Workload, pod: PodMetadata) -> None:
        """Notes a pod that the workload's selector matches, as its own or as a foreign one."""
        owner = pod.controller
        maker_key = pods.workload_of(pod)
        maker = self._view.workloads.get(maker_key) if maker_key else None
        labels = {
            (label, value)
            for label, value in pod.labels.items()
            if label not in pods.SET_BY_CONTROLLERS
        }
        # A pod with no controller spoils no count, so it is taken for the workload's own.
        if owner is None or _is_own(workload, owner, maker):
            added = self._added_at_run_time[workload.key]
            if len(added) < limits.MOST_RELATED:
                added |= labels - workload.pod_labels.items()
            return
        name = str(maker.key) if maker else f"{owner.kind}/{owner.name}"
        by_controller = self._foreign[workload.key]
        if name in by_controller:
            by_controller[name].common_labels.intersection_update(labels)
        elif len(by_controller) < MOST_EXCLUDED:
            by_controller[name] = _OtherPods(maker.key if maker else None, labels)

    def _exclusions(self, key: WorkloadKey, theirs: _OtherPods) -> Iterator[Requirement]:
        """The requirements that would each keep out their pods and none of ours, best first."""
        workload = self._view.workloads.get(key)
        other = self._view.workloads.get(theirs.workload) if theirs.workload else None
        ours = self._added_at_run_time[key].union(workload.pod_labels.items() if workload else ())
        our_keys = {label for label, _ in ours}
        # A selector never changes, so its labels also keep out that workload's future pods.
        lasting = other.selector.required_labels() if other and other.selector else {}
        templated = other.pod_labels if other else {}

        def most_lasting_first(pair: tuple[str, str]) -> tuple[bool, bool, str, str]:
            label, value = pair
            return label not in lasting, label not in templated, label, value

        usable = sorted(theirs.common_labels - ours, key=most_lasting_first)
        for label, value in usable[:_MOST_EXCLUSIONS]:
            if other or label in our_keys:
                yield Requirement(label, Operator.NOT_IN, (value,))
            else:  # Each Job of a CronJob has the key with a new value.
                yield Requirement(label, Operator.DOES_NOT_EXIST)


def _is_own(workload: Workload, owner: Owner, maker: Workload | None) -> bool:
    """Whether a pod that the workload selects is its own or a twin's. `maker` made the pod."""
    if maker:
        return pods.are_twins(workload, maker)
    # A ReplicaSet whose name points to no workload was adopted by this one, or had its name cut.
    return owner.kind == "ReplicaSet" and workload.key.kind is not Kind.STATEFUL_SET
