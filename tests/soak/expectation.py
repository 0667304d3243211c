"""Which PDB of pdbctl's each of the cast should be under, worked out from the docs."""

import time

from tests.sandbox import oracle
from tests.sandbox.objects import selector
from tests.soak.changes import IN_THE_WINDOW, PRIMARY, SOLO


class Expectation:
    def __init__(self, namespace, workloads, pods_of, budgets):
        self._is_dev = namespace["metadata"]["labels"].get("env") == "dev"
        self._workloads = workloads
        self._pods_of = pods_of
        self._users = [budget for budget in budgets if not oracle.is_ours(budget)]

    def budgets_over(self, name):
        """Each list that would be right for one of its pods: whose PDB, and `maxUnavailable`."""
        twins = [app for app in ("web", "twin") if app in self._workloads]
        group = twins if name in twins else [name]
        running = [app for app in group if self._pods_of[app]]
        if any(map(self._refuses, running)) or all(len(self._pods_of[app]) < 2 for app in running):
            return [[]]
        is_shared = sum(not self._refuses(app) for app in group) > 1
        budget = 1 if is_shared else self._by_the_rules(name)
        right = [[(holder, budget)] for holder in group if len(self._pods_of[holder]) >= 2]
        # A PDB that may come to select its pods prevents a create, and removes nothing.
        may_yield = any(
            budget["spec"].get("selector") == selector(SOLO | PRIMARY) for budget in self._users
        )
        return [*right, []] if name == "solo" and may_yield else right

    def _refuses(self, name):
        meta = self._workloads[name]["metadata"]
        template = self._workloads[name]["spec"]["template"]
        is_off = meta.get("annotations", {}).get("pdbctl/enabled") or self._tier(name) == "off"
        pods = [*self._pods_of[name], template]
        is_covered = any(oracle.selects(budget, pod) for budget in self._users for pod in pods)
        return bool(is_off) or is_covered

    def _tier(self, name):
        return self._workloads[name]["metadata"].get("labels", {}).get("tier")

    def _by_the_rules(self, name):
        if self._tier(name) == "large" and len(self._pods_of[name]) >= 3:
            return 2
        if name in ("api", "steady") and time.time() % 60 < 30:
            return IN_THE_WINDOW
        return "50%" if self._is_dev else 1
