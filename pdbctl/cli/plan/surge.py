"""What `plan` says of surge."""

from collections.abc import Iterator, Mapping

from pdbctl.cli.inputs import Stores
from pdbctl.drain.eligibility import Eligibility, assess
from pdbctl.model.objects import ObjectKey, WorkloadKey

Surges = dict[WorkloadKey, Eligibility]  # only those for which it is asked


def claims_to_read(stores: Stores) -> Iterator[ObjectKey]:
    for namespace, store in stores.items():
        for workload in (store.workloads[key] for key in store.workloads):
            if workload.rolling and assess(store, workload, lambda claim: True).is_asked:
                yield from (ObjectKey(namespace, name) for name in workload.rolling.claims)


def assess_all(stores: Stores, claim_is_shared: Mapping[tuple[str, str], bool]) -> Surges:
    found = {}
    for namespace, store in stores.items():
        shared = {name for (at, name), yes in claim_is_shared.items() if yes and at == namespace}
        for key in store.workloads:
            if (each := assess(store, store.workloads[key], shared.__contains__)).is_asked:
                found[key] = each
    return found


def describe(surge: Eligibility) -> str:
    if surge.obstacle:
        return f"No ({surge.obstacle}): {surge.obstacle.explanation}."
    return "Yes: an eviction waits until a replacement is available."
