"""The read-only face of a namespace's store. Decisions are given nothing else."""

from collections.abc import Mapping
from itertools import chain, islice

from pdbctl.inventory.old_pods import OldPods
from pdbctl.inventory.own_budgets import OwnBudgets
from pdbctl.inventory.user_budgets import UserBudgets
from pdbctl.inventory.workloads import Workloads
from pdbctl.model import pods
from pdbctl.model.limits import WorkLimit
from pdbctl.model.objects import Budget, Namespace, Pod, PodMetadata, Workload, WorkloadKey
from pdbctl.model.selectors import Labels
from pdbctl.policy.annotations import Policy, Source, Sourced, resolve
from pdbctl.policy.config import Config

MOST_BUDGETS_PER_POD = 20  # no more are looked for, since two are already a fault


class NamespaceView:
    """Each PDB in `budgets` is in either `own` or `users`."""

    config: Config
    limit: WorkLimit  # `with view.limit:` bounds the work of the queries inside it
    namespace: Namespace | None = None  # None until it has been read
    workloads: Workloads
    budgets: Mapping[str, Budget]
    own: OwnBudgets
    users: UserBudgets
    priorities: Mapping[str, int]  # the value of each PriorityClass that has been read
    old_pods: OldPods

    def workload_keys(self) -> list[WorkloadKey]:
        """Every workload, and every absent one that still has a PDB of ours."""
        return sorted({*self.workloads, *self.own})

    def policy_of(self, workload: Workload) -> Policy:
        return resolve(workload, self.namespace or Namespace(workload.key.namespace), self.config)

    def is_expendable(self, workload: Workload, pod: Pod | None = None) -> bool:
        """Whether its pods are placeholders, which hold spare room until they are preempted.

        - It is a Deployment whose template has no port and no claim.
        - That template names a PriorityClass of negative value, as was read or as `pod` shows.
        - No annotation on the Deployment itself asks for a PDB, or for surge.
        """
        name = workload.placeholder_class
        if not name:
            return False
        priority = self.priorities.get(name)
        if priority is None and pod and pod.priority_class == name:
            priority = pod.priority
        if priority is None or priority >= 0:
            return False
        policy = self.policy_of(workload)
        asked_for = Sourced(value=True, source=Source.WORKLOAD)
        return asked_for not in (policy.enabled, policy.surge)

    def lacks_priority_of(self, workload: Workload) -> bool:
        """Whether only the value of its PriorityClass could show that it is expendable."""
        name = workload.placeholder_class
        # Only Kubernetes' own classes may have this prefix, and they are the highest of all.
        if not name or name.startswith("system-"):
            return False
        return name not in self.priorities

    def budgets_selecting(self, labels: Labels) -> list[Budget]:
        """Everyone's, but no more than `MOST_BUDGETS_PER_POD`."""
        ours = (
            coverage.name
            for coverage in self.own.selecting_pod(labels)
            if self.own.has_landed(coverage)
        )
        names = islice(chain(ours, self.users.selecting_pod(labels)), MOST_BUDGETS_PER_POD)
        return [self.budgets[name] for name in sorted(names)]

    def workloads_of(self, pod: PodMetadata) -> set[WorkloadKey]:
        """The workloads that must yield if someone else's PDB selects this live pod."""
        keys = {coverage.workload for coverage in self.own.selecting_pod(pod.labels)}
        owner = pods.workload_of(pod)
        if owner and self.workloads.get(owner):
            return keys | {owner}
        return keys | {workload.key for workload in self.workloads.selecting_pod(pod.labels)}
