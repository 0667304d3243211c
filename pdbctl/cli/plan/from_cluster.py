"""Reading `plan`'s snapshot from a cluster. This imports the Kubernetes client."""

from collections.abc import Callable

from pdbctl.cli.cluster import ClusterReads, NeededRights, visit
from pdbctl.cli.plan.sources import LoadedForPlan
from pdbctl.loading import loader, rights
from pdbctl.policy.config import Config
from pdbctl.settings.model import Settings


def read_cluster(
    settings: Settings,
    configure: Callable[[Settings], Config],
    namespace: str | None,
    now: float,
    *,
    may_narrow: bool,
) -> LoadedForPlan:
    async def read(cluster: ClusterReads) -> LoadedForPlan:
        return LoadedForPlan(
            await loader.load(cluster, loader.FOR_PLAN, now),
            cluster.config,
            where=f"namespace {cluster.namespace}" if cluster.namespace else "scope",
            settings_from=cluster.settings_from,
        )

    needs = NeededRights("plan", rights.FOR_PLAN)
    return visit(settings, configure, namespace, read, needs=needs, may_narrow=may_narrow)
