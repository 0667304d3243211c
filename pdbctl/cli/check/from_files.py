"""Checking manifests, on the pods and statuses that they would give."""

import time
from collections import defaultdict
from contextlib import suppress

from msgspec.structs import replace

from pdbctl.budgets.forecast import forecast
from pdbctl.cli.check.report import Report
from pdbctl.cli.inputs import Stores
from pdbctl.drain import simulation
from pdbctl.drain.check import DrainCheck
from pdbctl.drain.survey import Circumstances
from pdbctl.inventory.store import NamespaceStore
from pdbctl.manifests.objects import Manifests
from pdbctl.model.limits import TooComplexError
from pdbctl.model.objects import Kind, Pod


def check(
    stores: Stores, manifests: Manifests, managed: tuple[Kind, ...], report: Report
) -> Report:
    """Workloads of the `managed` kinds first get the PDBs that pdbctl would give them."""
    pods: defaultdict[str, list[Pod]] = defaultdict(list)
    for pod in manifests.other_pods():
        pods[pod.namespace].append(pod)
    keys = (key for store in stores.values() for key in store.workloads)
    most_named = simulation.names_for_each(sum(key.kind is Kind.STATEFUL_SET for key in keys))
    circumstances = Circumstances(
        is_claim_shared=lambda *claim: manifests.claim_is_shared.get(claim, False),
        unseen_kinds=tuple(sorted(manifests.skipped)),
    )
    checks = []
    for name, store in stores.items():
        if managed and store.config.manages(name):
            _run_the_controller(store, managed)
        for key in store.workloads:
            pods[name] += simulation.pods_of(store, store.workloads[key], most_named)
        with suppress(TooComplexError):  # the check meets the same limit, and says so
            for budget in simulation.with_statuses(store, pods[name]):
                store.put_budget(budget.name, budget)
        checks.append(DrainCheck(store, name, circumstances))
        for pod in pods.pop(name, ()):
            checks[-1].add(pod)
    report.skipped, report.places = manifests.skipped, manifests.places
    return report.take(checks)


def _run_the_controller(store: NamespaceStore, managed: tuple[Kind, ...]) -> None:
    everything, store.config = store.config, replace(store.config, kinds=managed)
    forecast(store, time.time())
    store.config, store.on_change = everything, lambda store, change: None
