"""The fewest replicas that autoscalers leave a workload."""

from collections.abc import Iterable

from pdbctl.model.objects import WorkloadKey

SCALED_OBJECT = "ScaledObject"
Minimum = tuple[WorkloadKey, int]


def hpa_name(kind: str, name: str) -> str:
    """The name of the autoscaler's HPA. KEDA makes one for each ScaledObject."""
    return f"keda-hpa-{name}" if kind == SCALED_OBJECT else name


def lowest(minimums: Iterable[Minimum | None]) -> dict[WorkloadKey, int]:
    """Each workload's lowest minimum, since any of its autoscalers may scale it down."""
    by_workload: dict[WorkloadKey, int] = {}
    for pair in minimums:
        if pair:
            key, minimum = pair
            by_workload[key] = min(minimum, by_workload.get(key, minimum))
    return by_workload
